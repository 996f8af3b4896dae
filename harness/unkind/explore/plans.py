"""The faults worth trying. A plan is the `inject` steps of one trial."""

import hashlib
import itertools
import json
from collections.abc import Iterator

from unkind.explore.baseline import Baseline
from unkind.explore.traffic import Shown, Source, Write
from unkind.model.objects import Object
from unkind.scenario.steps.injections import Inject

Plan = list[Object]
_HOLD = "2.5s"  # longer than the second for which Kubernetes' own controllers batch their work
_SLOW_LIST = "1s"
_MOST_OF_A_SORT = 4  # a loop's fifth write is like its fourth


def identity(plan: Plan) -> str:
    return hashlib.sha256(json.dumps(plan, sort_keys=True).encode()).hexdigest()[:10]


def describe(plan: Plan) -> str:
    return " + ".join(f"{step['target']}: {Inject.read(step).fault.describe()}" for step in plan)


def in_shard(plan: Plan, index: int, count: int) -> bool:
    """By content and not by position, so that shards agree even if their baselines differ a little."""
    return int(identity(plan), 16) % count == index - 1


def smaller(plan: Plan) -> list[Plan]:
    return [[step] for step in plan] if len(plan) > 1 else []


def plans(baseline: Baseline) -> list[Plan]:
    """Most promising first: a round of each kind of fault, so that a short budget still tries them all."""
    writes = _thinned(baseline.writes)
    # A create is the write that cannot simply be repeated, and the last has the most state behind it.
    writes.sort(key=lambda write: (write.verb != "create", -write.nth))
    events = sorted(baseline.shown, key=lambda event: not event.is_echo)
    streams = dict.fromkeys((event.target, event.resource) for event in baseline.shown)
    kinds = [
        [[_at(write, "crash-after")] for write in writes],
        [[_at(write, "lose-response")] for write in writes],
        [[_hold(event)] for event in events],
        [[_at(write, "fail-request", status=500)] for write in writes],
        [[_hold(event, expire=True)] for event in reversed(baseline.shown)],
        [plan for write in writes for plan in _restarts(write, baseline)],
        [[_refusal(*stream, verb, status)] for verb, status in (("watch", 429), ("list", 500)) for stream in streams],
        [[_at(write, "fail-request", status=409)] for write in writes if write.may_conflict],
        [[_at(write, "fail-request", status=429, headers={"Retry-After": "1"})] for write in writes],
    ]
    rounds = (plan for each in itertools.zip_longest(*kinds) for plan in each if plan)
    return [[{"name": step["fault"], **step} for step in plan] for plan in {identity(p): p for p in rounds}.values()]


def _thinned(writes: list[Write]) -> list[Write]:
    last = {write[:4]: write for write in writes}
    ranks = {sort: itertools.count(1) for sort in last}
    return [write for write in writes if next(ranks[write[:4]]) < _MOST_OF_A_SORT or write == last[write[:4]]]


def _match(write: Write) -> Object:
    return {"verb": write.verb, "resource": write.resource, "subresource": write.subresource, "nth": write.nth}


def _at(write: Write, fault: str, **settings: object) -> Object:
    return {"fault": fault, "target": write.target, "match": _match(write), **settings}


def _hold(event: Shown, **settings: object) -> Object:
    match = {"resource": event.resource, "nth": event.nth}
    return {"fault": "hold-watch", "target": event.target, "match": match, "for": _HOLD, **settings}


def _refusal(target: str, resource: str, verb: str, status: int) -> Object:
    """The apiserver's flow control answers in plain text, before any handler that would send a Status."""
    plain = {"body": "Too many requests, please try again later.", "headers": {"Retry-After": "1"}}
    match = {"verb": verb, "resource": resource, "nth": 1}
    return {
        "fault": "fail-request",
        "target": target,
        "match": match,
        "status": status,
        **(plain if status == 429 else {}),
    }


def _restarts(write: Write, baseline: Baseline) -> Iterator[Plan]:
    """A crash, after which one of the controller's caches fills slowly, or from the past."""
    order = baseline.writes.index(write)
    earlier = next((other for other in baseline.writes[:order] if other.target == write.target), write)
    own = (source for source in baseline.sources if source.target == write.target)
    for source in sorted(own, key=lambda source: source.resource != write.resource):
        yield [_at(write, "crash-after"), {**_on_list(source, "hold-request", write), "for": _SLOW_LIST}]
        if source.allows_stale:
            yield [_at(write, "crash-after"), _on_list(source, "stale-list", earlier)]


def _on_list(source: Source, fault: str, when: Write) -> Object:
    match = {"verb": "list", "resource": source.resource, "times": 1, **({"path": source.path} if source.path else {})}
    return {"fault": fault, "target": source.target, "match": match, "when": _match(when)}

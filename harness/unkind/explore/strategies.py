"""The faults worth trying. A strategy gives its best plans first, and is asked again once they have been tried."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from unkind import faults
from unkind.explore.baseline import Baseline
from unkind.explore.plans import Plan
from unkind.explore.traffic import Write
from unkind.explore.trial import Trial
from unkind.faults.fault import Fault
from unkind.model.calls import MatchFields

Strategy = Callable[[Baseline, Sequence[Trial]], Iterable[Plan]]
_HOLD = "2.5s"  # longer than the second for which Kubernetes' own controllers batch their work
_SLOW_LIST = "1s"
_MOST_OF_A_SORT = 4  # a loop's fifth write is like its fourth
_RETRY = {"Retry-After": "1"}


def at_each_write(fault: Callable[..., Fault], only: Callable[[Write], bool] = lambda write: True) -> Strategy:
    return lambda baseline, trials: (Plan((w.target, fault(**_match(w)))) for w in _writes(baseline) if only(w))


def held_watches(baseline: Baseline, trials: Sequence[Trial]) -> Iterator[Plan]:
    for event in sorted(baseline.shown, key=lambda event: not event.is_echo):
        yield Plan((event.target, faults.hold_watch(resource=event.resource, nth=event.nth, for_=_HOLD)))


def expired_watches(baseline: Baseline, trials: Sequence[Trial]) -> Iterator[Plan]:
    for event in reversed(baseline.shown):
        yield Plan((event.target, faults.hold_watch(resource=event.resource, nth=event.nth, for_=_HOLD, expire=True)))


def restarts(baseline: Baseline, trials: Sequence[Trial]) -> Iterator[Plan]:
    """A crash, after which one of the controller's caches fills slowly, or from the past."""
    for write in _writes(baseline):
        target, crash = write.target, (write.target, faults.crash_after(**_match(write)))
        first = next(other for other in baseline.writes if other.target == target)
        own = (source for source in baseline.sources if source.target == target)
        for source in sorted(own, key=lambda source: source.resource != write.resource):
            match: MatchFields = {"verb": "list", "resource": source.resource, "times": 1}
            if source.path:
                match["path"] = source.path
            yield Plan(crash, (target, faults.hold_request(**match, when=_match(write), for_=_SLOW_LIST)))
            if source.allows_stale:
                yield Plan(crash, (target, faults.stale_list(**match, when=_match(first))))


def refused_caches(baseline: Baseline, trials: Sequence[Trial]) -> Iterator[Plan]:
    """The apiserver's flow control answers in plain text, before any handler that would send a Status."""
    throttle = partial(faults.fail_request, 429, headers=_RETRY, body="Too many requests, please try again later.")
    for refuse in (partial(throttle, verb="watch"), partial(faults.fail_request, 500, verb="list")):
        for target, resource in dict.fromkeys((event.target, event.resource) for event in baseline.shown):
            yield Plan((target, refuse(resource=resource, nth=1)))


STRATEGIES: list[Strategy] = [
    at_each_write(faults.crash_after),
    at_each_write(faults.lose_response),
    held_watches,
    at_each_write(partial(faults.fail_request, 500)),
    expired_watches,
    restarts,
    refused_caches,
    at_each_write(partial(faults.fail_request, 409), only=lambda write: write.may_conflict),
    at_each_write(partial(faults.fail_request, 429, headers=_RETRY)),
]


def plans(baseline: Baseline, trials: Sequence[Trial] = ()) -> dict[str, Plan]:
    """By identity. The strategies take turns, so that a short budget still tries them all."""
    rounds = itertools.zip_longest(*(strategy(baseline, trials) for strategy in STRATEGIES))
    return {plan.identity: plan for each in rounds for plan in each if plan}


def _writes(baseline: Baseline) -> list[Write]:
    sorts: dict[Write, list[Write]] = {}
    for write in baseline.writes:
        sorts.setdefault(replace(write, nth=0, may_conflict=False), []).append(write)
    kept = {write for sort in sorts.values() for write in (*sort[: _MOST_OF_A_SORT - 1], sort[-1])}
    # A create is the write that cannot simply be repeated, and the last has the most state behind it.
    return sorted((w for w in baseline.writes if w in kept), key=lambda write: (write.verb != "create", -write.nth))


def _match(write: Write) -> MatchFields:
    return {"verb": write.verb, "resource": write.resource, "subresource": write.subresource, "nth": write.nth}

"""The faults worth trying, by the pattern of bug that they are after. All are things that Kubernetes may do."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from unkind import faults
from unkind.clusters.plane import APISERVER
from unkind.explore.baseline import Baseline
from unkind.explore.plans import Plan, Strike
from unkind.explore.traffic import Source, Stream, Write
from unkind.explore.trial import Trial
from unkind.faults.fault import Fault
from unkind.model.calls import MatchFields

_HOLD = "2.5s"  # longer than the second for which Kubernetes' own controllers batch their work
_BRIEF = "1s"
_AFTER_EVICTION = 5  # seconds for which a lost node stays away
_MOST_OF_A_SORT = 3  # a loop's fourth write is like its third
_RETRY = {"Retry-After": "1"}


def at_each_write(
    fault: Callable[..., Fault], only: Callable[[Write], bool] = lambda write: True
) -> Callable[[Baseline], Iterable[Plan]]:
    return lambda baseline: (Plan(_at(w, fault), promise=_promise(w)) for w in _writes(baseline) if only(w))


def lost_replies_behind_held_watches(baseline: Baseline) -> Iterator[Plan]:
    """The controller can tell neither from the answer nor from its cache that its write has happened."""
    for write in _writes(baseline):
        if _is_watched(baseline, write):
            lost = _at(write, partial(faults.lose_response, 504))
            yield Plan(lost, _held_from(write, write.resource), promise=_promise(write) ** 2)


def held_watches(baseline: Baseline) -> Iterator[Plan]:
    for write in _writes(baseline):
        if _is_watched(baseline, write):
            yield Plan(_held_from(write, write.resource), promise=max(_promise(write), 0.7 * (not write.is_start_up)))
    for stream in baseline.streams:
        yield Plan(_held(stream), promise=0.6 if stream.move else 0.2)
        if stream.last > 2:
            yield Plan(_held(stream, nth=stream.last - 1, times=10**6), promise=0.15)


def expired_watches(baseline: Baseline) -> Iterator[Plan]:
    revisited = {(each.move, each.cluster, each.resource) for each in baseline.revisits}
    for stream in baseline.streams:
        promise = 1 if (stream.move, stream.cluster, stream.resource) in revisited else 0.4
        yield Plan(_held(stream, expire=True), promise=promise)


def hidden_states(baseline: Baseline) -> Iterator[Plan]:
    """The test makes its next moves while a watch is held, so the list after its expiry shows only the last."""
    spans = {(each.cluster, each.resource, each.since, each.move): each.is_return for each in baseline.revisits}
    for first in baseline.streams:
        for last in baseline.streams:
            span = (first.cluster, first.resource, first.move, last.move)
            is_later = (first.target, first.resource) == (last.target, last.resource) and 0 < first.move < last.move
            if is_later and (span in spans or last.move == first.move + 1):
                hold = faults.hold_watch(resource=first.resource, expire=True)
                promise = {True: 1, False: 0.5, None: 0.2}[spans.get(span)]
                yield Plan(Strike(first.target, hold, first.move, last.move), promise=promise)


def two_lags(baseline: Baseline) -> Iterator[Plan]:
    """One cache catches up, and wakes the controller, while that of its own write is still behind."""
    for write in _writes(baseline):
        if write.verb in ("create", "delete") and _is_watched(baseline, write):
            for stream in baseline.streams:
                if (stream.target, stream.move) == (write.target, write.move) and stream.resource != write.resource:
                    strikes = _held_from(write, write.resource), _held_from(write, stream.resource, _BRIEF)
                    yield Plan(*strikes, promise=_promise(write))


def time_travel(baseline: Baseline) -> Iterator[Plan]:
    """A restart into an older view. Its watch is held, or that would catch up before the controller acts."""
    for revisit in baseline.revisits:
        for source in baseline.sources:
            own = [write for write in baseline.writes if write.target == source.target]
            done = [write for write in own if write.move == revisit.move]
            if not (
                done
                and source.allows_stale
                and (source.cluster, source.resource) == (revisit.cluster, revisit.resource)
            ):
                continue
            target, promise = source.target, 1 if revisit.is_return else 0.3
            hold = faults.hold_watch(
                resource=source.resource, when={"verb": "watch", "resource": source.resource}, for_=_HOLD
            )
            restart = _at(done[-1], faults.crash_after), Strike(target, hold, revisit.move)
            yield Plan(Strike(target, faults.stale_list(**_listing(source)), revisit.move), *restart, promise=promise)
            if revisit.was_deleted and (finalizing := next((w for w in own if w.move == revisit.since), None)):
                yield Plan(Strike(target, faults.stale_list(**_listing(source), when=_match(finalizing))), *restart)


def late_writes(baseline: Baseline) -> Iterator[Plan]:
    for write in _writes(baseline):
        if write.target.partition("/")[0] in baseline.leaders and not write.may_conflict:
            yield Plan(_at(write, partial(faults.late_write, _BRIEF)), promise=_promise(write))


def failing_webhooks(baseline: Baseline) -> Iterator[Plan]:
    for target in baseline.surroundings.webhooks:
        for move in _busy_moves(baseline):
            yield Plan(Strike(target, faults.fail_request(500, for_=_HOLD), move))
            yield Plan(Strike(target, faults.delay_request(_HOLD, for_=_HOLD), move), promise=0.7)


def apiserver_restarts(baseline: Baseline) -> Iterator[Plan]:
    for cluster in baseline.clusters:
        for move in _busy_moves(baseline):
            yield Plan(Strike(f"{cluster}/{APISERVER}", faults.kill(for_=_BRIEF), move))


def lost_nodes(baseline: Baseline) -> Iterator[Plan]:
    for target, timeout in baseline.surroundings.node_timeouts.items() if not baseline.has_bare_pods else ():
        for move in reversed(_busy_moves(baseline)):
            yield Plan(Strike(target, faults.kill(for_=timeout + _AFTER_EVICTION), move))


def slow_restarts(baseline: Baseline) -> Iterator[Plan]:
    """A crash, after which one of the controller's caches fills slowly."""
    for write in _writes(baseline):
        for source in (source for source in baseline.sources if source.target == write.target):
            slow = Strike(write.target, faults.hold_request(**_listing(source), when=_match(write), for_=_BRIEF))
            promise = _promise(write) * (1 if source.resource == write.resource else 0.2)
            yield Plan(_at(write, faults.crash_after), slow, promise=promise)


def refused_caches(baseline: Baseline) -> Iterator[Plan]:
    """The apiserver's flow control answers in plain text, before any handler that would send a Status."""
    throttle = partial(faults.fail_request, 429, headers=_RETRY, body="Too many requests, please try again later.")
    for verb, refuse in (("watch", throttle), ("list", partial(faults.fail_request, 500))):
        for source in baseline.sources:
            if verb in source.verbs:
                yield Plan(Strike(source.target, refuse(verb=verb, resource=source.resource, nth=1)))


def faults_in_recovery(baseline: Baseline, trial: Trial) -> Iterator[Plan]:
    """After a trial that passed: a crash in the writes with which the controller got over its one fault."""
    if trial.outcome != "passed" or len(trial.plan.strikes) > 1 or trial.plan.excuses:
        return
    usual = {write.sort: write.nth for write in sorted(baseline.writes, key=lambda write: write.nth)}
    unusual = {write.sort for write in trial.result.recovery if write.nth > usual.get(write.sort, 0)}
    writes = [write for write in trial.result.recovery if write.sort in unusual] or trial.result.recovery[:1]
    for write in writes[:2]:
        yield Plan(*trial.plan.strikes, _at(write, faults.crash_after), promise=1 if unusual else 0.1)


def _writes(baseline: Baseline) -> list[Write]:
    sorts: dict[tuple[object, ...], list[Write]] = {}
    for write in baseline.writes:
        sorts.setdefault((write.sort, write.move), []).append(write)
    kept = {write for sort in sorts.values() for write in (*sort[: _MOST_OF_A_SORT - 1], sort[-1])}
    return [write for write in baseline.writes if write in kept]


def _promise(write: Write) -> float:
    """A create is the write that cannot simply be repeated, least of all one with a generated name."""
    by_verb = 1 if write.is_unrepeatable else {"create": 0.7, "delete": 0.6}.get(write.verb, 0.5)
    return by_verb * (0.3 if write.is_start_up else 1)


def _busy_moves(baseline: Baseline) -> list[int]:
    return sorted({stream.move for stream in baseline.streams if stream.move})


def _is_watched(baseline: Baseline, write: Write) -> bool:
    return any((stream.target, stream.resource) == (write.target, write.resource) for stream in baseline.streams)


def _at(write: Write, fault: Callable[..., Fault]) -> Strike:
    return Strike(write.target, fault(**_match(write)))


def _held_from(write: Write, resource: str, length: str = _HOLD) -> Strike:
    return Strike(write.target, faults.hold_watch(resource=resource, when=_match(write), for_=length))


def _held(stream: Stream, *, expire: bool = False, **match: int) -> Strike:
    hold = partial(faults.hold_watch, resource=stream.resource, for_=_HOLD, expire=expire)
    return Strike(stream.target, hold(**match), stream.move)  # type: ignore[arg-type]


def _match(write: Write) -> MatchFields:
    return {"verb": write.verb, "resource": write.resource, "subresource": write.subresource, "nth": write.nth}


def _listing(source: Source) -> MatchFields:
    match: MatchFields = {"verb": "list", "resource": source.resource, "times": 1}
    return {**match, "path": source.path} if source.path else match


RECOVERY = "a second fault in recovery"
# Each has its weight, by what has found bugs in released software and by how long a trial takes.
STRATEGIES: dict[str, tuple[float, Callable[[Baseline], Iterable[Plan]]]] = {
    "a lost reply behind a held watch": (10, lost_replies_behind_held_watches),
    "hidden states": (9, hidden_states),
    "a held watch": (9, held_watches),
    "a crash after a write": (7, at_each_write(faults.crash_after)),
    "a refused write": (5, at_each_write(partial(faults.fail_request, 500))),
    "time travel": (4, time_travel),
    "a deposed leader's late write": (4, late_writes),
    "a lost reply": (4, at_each_write(faults.lose_response)),
    "an expired watch": (4, expired_watches),
    "a conflict": (4, at_each_write(partial(faults.fail_request, 409), only=lambda write: write.may_conflict)),
    "two watches that lag": (3, two_lags),
    RECOVERY: (3, lambda baseline: ()),  # its plans come from trials
    "a refused list or watch": (2, refused_caches),
    "a restart with a slow list": (2, slow_restarts),
    "a webhook that is down or slow": (2, failing_webhooks),
    "an apiserver restart": (1.5, apiserver_restarts),
    "a lost node": (1.5, lost_nodes),
    "a throttled write": (1, at_each_write(partial(faults.fail_request, 429, headers=_RETRY))),
}

"""What someone who opens a run needs to know first."""

import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple

from unkind.checks.audit import firings
from unkind.checks.explain import IDENTITY_FIELDS
from unkind.model.events import NEEDED_SIGKILL, Change, CheckEvent, ClusterEvent, FaultEvent, Outcome, ProcessEvent
from unkind.model.history import History
from unkind.model.objects import field_diff
from unkind.model.text import show
from unkind.model.verdict import Verdict
from unkind.report.lateness import LateWrite

Diff = list[tuple[str, str | None, str | None]]
CUT_SHORT = "The run was cut short before it reached a verdict."
_MOST_FIELDS = 40
_MOST_SUSPECTS = 3
_NOTABLY_LATE = 0.05  # a healthy watch is a few milliseconds behind


class FaultLine(NamedTuple):
    name: str
    target: str
    description: str
    fired: int


@dataclass(frozen=True)
class Story:
    name: str
    verdict: str
    sentence: str
    message: str
    change: Change | None
    diff: Diff
    faults: list[FaultLine]
    checks: list[CheckEvent]
    forced_stops: list[str]
    setting: str
    command: str
    suspects: list[LateWrite]


def outcome_of(history: History) -> Outcome:
    return next(iter(history.of(Outcome)), Outcome(verdict=Verdict.ERROR, message=CUT_SHORT))


def fault_lines(history: History) -> list[FaultLine]:
    fired = firings(history)
    injected = (event for event in history.of(FaultEvent) if event.state == "injected")
    return [FaultLine(event.name, event.target, event.detail, fired[event.name]) for event in injected]


def change_diff(change: Change, previous: Change | None) -> Diff:
    def short(value: Any) -> str | None:
        return None if value is None else show(value)

    if change.action == "DELETED":
        return [(".", "(the object)", None)]
    differences = field_diff(previous.object if previous else None, change.object)
    fields = (difference for difference in differences if difference[0] not in IDENTITY_FIELDS)
    diff = [(path, short(old), short(new)) for path, old, new in itertools.islice(fields, _MOST_FIELDS)]
    more = sum(1 for _ in fields)
    return [*diff, (f"... and {more} more fields", None, None)] if more else diff


def tell(history: History, lateness: dict[int, LateWrite]) -> Story:
    outcome, checks = outcome_of(history), history.of(CheckEvent)
    violated = sorted((check for check in checks if check.verdict == Verdict.FAIL), key=lambda check: check.expected)
    violation = next(iter(violated), None)
    found = history.events[violation.change] if violation and violation.change is not None else None
    change = found if isinstance(found, Change) else None
    return Story(
        name=history.header.get("name", ""),
        verdict=outcome.verdict,
        sentence=_sentence(history, outcome, violation),
        message=outcome.message or (violation.message if violation else ""),
        change=change,
        diff=change_diff(change, history.previous(change)) if change else [],
        faults=fault_lines(history),
        checks=checks,
        forced_stops=[
            f"{event.controller} at {event.time:.1f}s: {event.detail}"
            for event in history.of(ProcessEvent)
            if NEEDED_SIGKILL in event.detail
        ],
        setting=_setting(history),
        command=history.header.get("command", ""),
        suspects=_suspects(history, lateness, violation, change) if violation else [],
    )


def _moment_of(history: History, violation: CheckEvent) -> Change | CheckEvent:
    """A wait is violated when it runs out; any other check, by its change."""
    change = None if violation.change is None or violation.timed_out else history.events[violation.change]
    return change if isinstance(change, Change) else violation


def _sentence(history: History, outcome: Outcome, violation: CheckEvent | None) -> str:
    if violation and (outcome.verdict == Verdict.PASS or (outcome.verdict == Verdict.FAIL and not violation.expected)):
        moment = _moment_of(history, violation)
        active = [fault for fault, fired in history.faults_active_at(moment.seq) if fired]
        earlier = [fault for fault in history.of(FaultEvent) if fault.state == "fired" and fault.seq < moment.seq]
        named = " and ".join(f"'{fault.name}' on {fault.target}" for fault in active[:3] or earlier[-1:])
        cause = f"{'under' if active else 'after'} the fault {named}" if named else "before any fault had fired"
        what = f"the check '{violation.name}' was violated at {moment.time:.1f}s, {cause}."
        return f"Passed: as the test expected, {what}" if violation.expected else f"Failed: {what}"
    if outcome.verdict == Verdict.PASS:
        return "Passed: every check held, and every fault fired."
    opening = "Failed" if outcome.verdict == Verdict.FAIL else outcome.verdict.capitalize()
    first_line = outcome.message.partition("\n")[0]
    return f"{opening}: {first_line.partition('. ')[0].rstrip('.:')[:300]}."


def _setting(history: History) -> str:
    kinds = dict.fromkeys(
        f"{cluster.backend} back end, Kubernetes {cluster.kubernetes}, {cluster.nodes} nodes"
        for cluster in history.of(ClusterEvent)
    )
    return "; ".join([*(kinds or ["no cluster was started"]), f"unkind {history.header.get('unkind')}"])


def _suspects(
    history: History, lateness: dict[int, LateWrite], violation: CheckEvent, change: Change | None
) -> list[LateWrite]:
    """The write that made the offending change, and then the latest ones before it that were notably late."""
    moment = _moment_of(history, violation).time
    before = [late for late in reversed(lateness.values()) if late.request.started <= moment]
    culprit = [late for late in before if change and _is_about(late, change)][:1]
    others = [late for late in before if late.behind >= _NOTABLY_LATE and not any(late is each for each in culprit)]
    return [*culprit, *others][:_MOST_SUSPECTS]


def _is_about(late: LateWrite, change: Change) -> bool:
    request = late.request
    written = (request.cluster, request.resource, request.namespace, request.name)
    is_it = request.revision in (0, change.revision)  # the answer to a binding names no revision
    return request.committed and is_it and written == (change.cluster, change.resource, change.namespace, change.name)

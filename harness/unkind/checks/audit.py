"""Reasons why a run in which every check held still proves nothing."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from unkind.checks.revocations import refused_since_revocation
from unkind.model.calls import CHATTER, LEASES
from unkind.model.events import WEBHOOK_CALL, CheckEvent, FaultEvent, ProcessEvent, Recording, Request, Step
from unkind.model.history import History
from unkind.model.verdict import Verdict

# Anyone may ask these, and they are about the asker alone.
_INTRODUCTIONS = ("selfsubject", "tokenreviews.", "subjectaccessreviews.")
_ALLOW_IDLE = "If the test is about that, pass allow_idle."
_LOCKED_OUT = (
    "kept using a revoked token, and was granted no object, so nothing was tested. "
    f"Wait until it is at work before rotate_token, and check that it works afterwards. {_ALLOW_IDLE}"
)


def doubts(history: History) -> list[str]:
    return [*_unfired_faults(history), *_gaps(history)]


def firings(history: History) -> dict[str, int]:
    """How often each injected fault fired."""
    events = history.of(FaultEvent)
    fired = Counter(event.name for event in events if event.state == "fired")
    return {event.name: fired[event.name] for event in events if event.state == "injected"}


def idle_controllers(history: History, replicas: Mapping[str, Collection[str]]) -> list[str]:
    """Says of each controller that never got to work what it did instead."""
    started, doubts = {event.controller for event in history.of(ProcessEvent)}, []
    for name, each in sorted(replicas.items()):
        requests = [request for request in history.of(Request) if request.controller in each]
        reason = _idleness(name, requests, is_started=not started.isdisjoint(each))
        if reason and refused_since_revocation(history, each):
            # A violation shows what the revocation did; a pass would only show a controller that could do nothing.
            reason = None if any(check.verdict == Verdict.FAIL for check in history.of(CheckEvent)) else _LOCKED_OUT
        if reason:
            doubts.append(f"Controller '{name}' {reason}")
    return doubts


def _idleness(name: str, requests: list[Request], *, is_started: bool) -> str | None:
    if not requests and not is_started:
        return f"was never started, so nothing was tested. Start it, or leave it out. {_ALLOW_IDLE}"
    if not requests:
        return (
            "never used the proxy, so nothing was tested. "
            f"It must read the file that $KUBECONFIG names, or run with in_cluster; see logs/{name}.log."
        )
    if any(request.faults and not request.upstream_status for request in requests):
        return None  # it was the test that kept it from working
    for_objects = [r for r in requests if r.resource and not r.resource.startswith(_INTRODUCTIONS)]
    # A standby replica asks for its Lease alone; but to win the Lease and be denied the rest is to do nothing.
    telling = [r for r in for_objects if r.resource not in CHATTER] or [r for r in for_objects if r.resource == LEASES]
    if not all(map(_was_turned_away, telling)):
        return None
    if telling:
        last = telling[-1]
        return (
            f"was denied every object that it asked for, so nothing was tested: {last.verb} {last.resource} got "
            f"{last.status}. Apply its RBAC and its CRDs before it starts; see logs/{name}.log. {_ALLOW_IDLE}"
        )
    paths = ", ".join(list(dict.fromkeys(request.path.partition("?")[0] for request in requests))[:3])
    return (
        f"asked for {paths} and for no object, so nothing was tested. "
        f"Wait until it is at work, or see in logs/{name}.log what stopped it. {_ALLOW_IDLE}"
    )


def _was_turned_away(request: Request) -> bool:
    is_not_served = request.status == 404 and request.verb in ("list", "watch", "create")
    return request.status in (401, 403) or is_not_served


def never_fired(history: History, name: str) -> str:
    events = [event for event in history.of(FaultEvent) if event.name == name]
    begin, end = events[0].seq, events[-1].seq if events[-1].state == "healed" else len(history.events)
    controller = events[0].target.partition("/")[0]
    sent = Counter(
        " ".join(filter(None, [request.verb, request.resource, request.subresource]))
        for request in history.of(Request)
        if request.controller == controller and request.resource and begin < request.seq < end
    )
    traffic = ", ".join(f"{what} ({count}x)" for what, count in sent.most_common(8)) or "no request"
    told = f"Fault '{name}' ({events[0].detail}) never fired. While it was injected, {controller} sent: {traffic}."
    return told + _webhook_calls(history, events[0], range(begin, end))


def _webhook_calls(history: History, injected: FaultEvent, span: range) -> str:
    if not injected.target.endswith("/webhook"):
        return ""
    prefix = f"{WEBHOOK_CALL} {injected.target}: "
    marks = (step.mark for step in history.of(Step) if step.seq in span and step.mark.startswith(prefix))
    asked = Counter(mark.removeprefix(prefix) for mark in marks)
    if calls := ", ".join(f"{what} ({count}x)" for what, count in asked.most_common(8)):
        return f" Its webhook was asked about: {calls}."
    if " when " in injected.detail:  # calls are not looked at while it is dormant
        return " Its 'when' is about those requests, and not about the calls to the webhook."
    return " No call was seen to reach its webhook: check the configuration's rules, selectors and caBundle."


def _unfired_faults(history: History) -> Iterator[str]:
    return (never_fired(history, name) for name, count in firings(history).items() if not count)


def _gaps(history: History) -> Iterator[str]:
    for event in history.of(Recording):
        if event.gap:
            what = f"{event.resource} on {event.cluster}"
            yield f"The recording of {what} has a gap before {event.time:.1f}s: {event.gap}."

"""When a controller's exit under a fault is what it was designed to do."""

from unkind.model.calls import LEASES
from unkind.model.events import FaultEvent, ProcessEvent, Request
from unkind.model.history import History

_GAVE_UP = 1  # a panic is 2, and a signal is above 128
_LAPSE = 8  # a leader that has not renewed for so long is about to step down
_AFTER_OUTAGE = 5


def excuse_for_exit(history: History, controller: str, code: int, now: float, *, has_pod: bool) -> str | None:
    faults = history.of(FaultEvent)
    if not any(event.state == "fired" for event in faults):
        return None
    if has_pod and code == _GAVE_UP:
        return "its pod restarts it"
    started = max(e.time for e in history.of(ProcessEvent) if (e.controller, e.state) == (controller, "started"))
    requests = [r for r in history.of(Request) if r.controller == controller and r.started >= started]
    if not any(request.is_write or (request.verb == "watch" and request.status < 400) for request in requests):
        return "it had yet to begin its work"
    renewals = [request.time for request in requests if request.resource == LEASES and request.committed]
    if renewals and now - renewals[-1] > _LAPSE:
        return "it had lost its Lease"
    outages = [event for event in faults if event.target.endswith("/kube-apiserver") and event.state != "injected"]
    if outages and (outages[-1].state == "fired" or now - outages[-1].time < _AFTER_OUTAGE):
        return "the apiserver was down"
    return None

"""What a history tells about leader election."""

from collections.abc import Collection

from unkind.model.calls import LEASES
from unkind.model.events import ProcessEvent, Request
from unkind.model.history import History

_USUAL_TERM = 15
_RETRY_ROOM = 10  # a candidate counts the term from its own first look, and asks only every few seconds


def holders(history: History) -> list[Request]:
    """The latest write of each Lease."""
    writes = (r for r in history.of(Request) if r.resource == LEASES and r.verb != "delete" and r.committed)
    return list({(r.cluster, r.namespace, r.name): r for r in writes}.values())


def awaited_lease(history: History, running: Collection[str], now: float) -> Request | None:
    """A candidate's request for a Lease whose holder has ended, and that is soon to lapse."""
    ended = {e.controller: e.time for e in history.of(ProcessEvent) if e.state in ("killed", "exited", "stopped")}
    for held in holders(history) if ended else ():
        if (since := ended.get(held.controller, 0)) <= held.started:
            continue
        lease = (LEASES, held.cluster, held.namespace, held.name)
        asks = (r for r in history.of(Request) if r.started > since and r.controller in running)
        ask = next((r for r in asks if (r.resource, r.cluster, r.namespace, r.name) == lease), None)
        if ask and now < ask.time + _term(held) + _RETRY_ROOM:
            return ask
    return None


def _term(write: Request) -> int:
    match write.body:
        case {"spec": {"leaseDurationSeconds": int(term)}}:
            return term
    return _USUAL_TERM

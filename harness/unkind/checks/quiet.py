"""When something last happened that means the controllers have not finished."""

from collections.abc import Collection, Mapping

from unkind.model.calls import CHATTER
from unkind.model.events import Change, Event, FaultEvent, ProcessEvent, Request
from unkind.model.history import History

_LOOP = 3  # so many refusals of one write are a loop
_BACK_OFF = 2.5  # clients double their pause, and add some jitter


def is_activity(event: Event) -> bool:
    if isinstance(event, Change):
        return event.resource not in CHATTER and not event.listed
    if isinstance(event, Request):
        return event.resource not in CHATTER and (event.verb == "watch" or _is_refused_write(event))
    return isinstance(event, ProcessEvent) or (isinstance(event, FaultEvent) and event.state == "healed")


def last_activity(history: History) -> Event | None:
    return next(filter(is_activity, reversed(history.events)), None)


def _is_refused_write(request: Request) -> bool:
    return request.is_write and not 0 < request.status < 400


def expected_retry(history: History) -> tuple[Request, float] | None:
    """The latest write that is refused again and again while nothing changes, and by when it would be back."""
    times: dict[tuple[str, str, str], list[Request]] = {}
    granted = set()
    for event in reversed(history.events):
        if not isinstance(event, Request):
            if is_activity(event):
                break
        elif event.is_write and event.resource not in CHATTER:
            write = (event.controller, event.verb, event.path)
            # "It exists already" and "it is gone already" are what the controller was after.
            if not _is_refused_write(event) or (event.verb, event.status) in (("create", 409), ("delete", 404)):
                granted.add(write)
            elif write not in granted:
                refusals = times.setdefault(write, [])
                refusals.append(event)
                if len(refusals) == _LOOP:
                    return refusals[0], refusals[0].time + _BACK_OFF * (refusals[0].time - refusals[1].time)
    return None


def requests_since(history: History, time: float) -> list[Request]:
    return [r for r in history.of(Request) if r.started >= time and r.resource not in ("", *CHATTER)]


def first_contacts(history: History, replicas: Mapping[str, Collection[str]]) -> dict[str, float | None]:
    """When a replica of each controller first asked for objects after its latest start; None if it has not yet."""
    started = {event.controller: event.time for event in history.of(ProcessEvent) if event.state == "started"}
    requests = history.of(Request)
    return {
        name: next(
            (r.time for r in requests if r.controller in each and r.resource and r.started >= started[r.controller]),
            None,
        )
        for name, each in replicas.items()
    }


def describe(event: Event | None) -> str:
    if isinstance(event, Change):
        return f"{event.action} {event.reference} at {event.time:.3f}s"
    if isinstance(event, Request):
        answer = f", which got {event.status or 'no answer'}," if _is_refused_write(event) else ""
        return f"{event.controller} sent {event.verb} {event.path}{answer} at {event.time:.3f}s"
    if isinstance(event, ProcessEvent):
        return f"{event.controller} {event.state} at {event.time:.3f}s"
    return "nothing"

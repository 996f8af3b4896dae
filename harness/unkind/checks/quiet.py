"""When something last happened that means the controllers have not finished."""

from collections.abc import Iterable

from unkind.model.calls import LEASES
from unkind.model.events import Change, Event, FaultEvent, ProcessEvent, Request
from unkind.model.history import History

# Renewed or emitted all the time, by controllers that have nothing left to do.
CHATTER = (LEASES, "events", "events.events.k8s.io")


def is_activity(event: Event) -> bool:
    if isinstance(event, Change):
        return event.resource not in CHATTER and not event.listed
    if isinstance(event, Request):
        will_be_retried = event.status in (0, 429) or event.status >= 500
        return event.resource not in CHATTER and (event.verb == "watch" or (event.is_write and will_be_retried))
    return isinstance(event, ProcessEvent) or (isinstance(event, FaultEvent) and event.state == "healed")


def last_activity(history: History) -> Event | None:
    return next(filter(is_activity, reversed(history.events)), None)


def requests_since(history: History, time: float) -> list[Request]:
    return [r for r in history.of(Request) if r.started >= time and r.resource not in ("", *CHATTER)]


def first_contacts(history: History, controllers: Iterable[str]) -> dict[str, float | None]:
    """When each controller first asked for objects after its latest start; None if it has not yet."""
    started = {event.controller: event.time for event in history.of(ProcessEvent) if event.state == "started"}
    requests = history.of(Request)
    return {
        name: next(
            (r.time for r in requests if r.controller == name and r.resource and r.started >= started[name]),
            None,
        )
        for name in controllers
    }


def describe(event: Event | None) -> str:
    if isinstance(event, Change):
        return f"{event.action} {event.reference} at {event.time:.3f}s"
    if isinstance(event, Request):
        return f"{event.controller} sent {event.verb} {event.path} at {event.time:.3f}s"
    if isinstance(event, ProcessEvent):
        return f"{event.controller} {event.state} at {event.time:.3f}s"
    return "nothing"

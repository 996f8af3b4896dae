"""Reasons why a run in which every check held still proves nothing."""

from collections import Counter
from collections.abc import Iterator

from unkind.model.events import FaultEvent, ProcessEvent, Recording, Request
from unkind.model.history import History


def doubts(history: History) -> list[str]:
    return [*silent_controllers(history), *_unfired_faults(history), *_gaps(history)]


def firings(history: History) -> dict[str, int]:
    """How often each injected fault fired."""
    events = history.of(FaultEvent)
    fired = Counter(event.name for event in events if event.state == "fired")
    return {event.name: fired[event.name] for event in events if event.state == "injected"}


def silent_controllers(history: History) -> Iterator[str]:
    heard = {request.controller for request in history.of(Request)}
    for name in dict.fromkeys(event.controller for event in history.of(ProcessEvent)):
        if name not in heard:
            yield (
                f"Controller '{name}' never used the proxy, so nothing was tested. "
                f"It must read the file that $KUBECONFIG names; see logs/{name}.log."
            )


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
    return f"Fault '{name}' ({events[0].detail}) never fired. While it was injected, {controller} sent: {traffic}."


def _unfired_faults(history: History) -> Iterator[str]:
    return (never_fired(history, name) for name, count in firings(history).items() if not count)


def _gaps(history: History) -> Iterator[str]:
    for event in history.of(Recording):
        if event.gap:
            what = f"{event.resource} on {event.cluster}"
            yield f"The recording of {what} has a gap before {event.time:.1f}s: {event.gap}."

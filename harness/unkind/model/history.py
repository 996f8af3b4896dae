"""Everything that happened in a run, in the order in which it was recorded."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, TypeVar

from unkind.model.events import Change, Event, FaultEvent

E = TypeVar("E", bound=Event)


class History:
    """Append-only, so one thread may read while another adds."""

    def __init__(self, header: dict[str, Any] | None = None) -> None:
        self.header = header or {}
        self.events: list[Event] = []
        self._by_type: dict[type[Event], list[Any]] = defaultdict(list)
        self._changes: dict[tuple[str, str], list[Change]] = defaultdict(list)
        self._latest: dict[tuple[str, str, str], Change] = {}
        self._previous: dict[int, Change] = {}

    def add(self, event: Event) -> None:
        event.seq = len(self.events)
        self.events.append(event)
        if not (isinstance(event, Change) and event.echo):
            self._by_type[type(event)].append(event)
        if isinstance(event, Change):
            self._changes[event.cluster, event.resource].append(event)
            identity = (event.cluster, event.resource, event.uid or event.reference)
            if before := self._latest.get(identity):
                self._previous[event.seq] = before
            self._latest[identity] = event

    def of(self, kind: type[E]) -> list[E]:
        """Each change counts once: echoes are only in `events` and `changes`."""
        return self._by_type[kind]

    def before(self, event: Event) -> "History":
        """As it was just before that event."""
        earlier = History(self.header)
        for each in self.events[: event.seq]:
            earlier.add(each)
        return earlier

    def changes(self, cluster: str, resource: str) -> list[Change]:
        return self._changes[cluster, resource]

    def previous(self, change: Change) -> Change | None:
        """The same object's change before this one."""
        return self._previous.get(change.seq)

    def faults_active_at(self, seq: int) -> Iterator[tuple[FaultEvent, int]]:
        """Each fault that was injected and not yet healed, with how often it had fired."""
        active: dict[str, tuple[FaultEvent, int]] = {}
        for event in self.of(FaultEvent):
            if event.seq > seq:
                break
            if event.state == "injected":
                active[event.name] = (event, 0)
            elif event.state == "healed":
                active.pop(event.name, None)
            elif event.name in active:
                injected, fired = active[event.name]
                active[event.name] = (injected, fired + 1)
        return iter(active.values())

"""The states that a chosen set of objects went through."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from unkind.checks.resolution import recording_of
from unkind.model.errors import UsageError
from unkind.model.events import Change, Recording
from unkind.model.history import History
from unkind.model.objects import Object, Selector, labels_of, split_reference

ALL_NAMESPACES = "*"


@dataclass(frozen=True)
class Query:
    cluster: str
    resources: tuple[str, ...]  # as the user spelled them
    name: str | None
    namespace: str
    selector: str | None

    @classmethod
    def of(cls, cluster: str, what: str | Sequence[str], namespace: str | None, selector: str | None) -> "Query":
        Selector.parse(selector)
        references = [split_reference(reference) for reference in ([what] if isinstance(what, str) else what)]
        if not references or (len(references) > 1 and any(name for _, name in references)):
            raise UsageError(f"A check reads one object, or one or more whole resources, not {what!r}.")
        resources = tuple(spelling.lower() for spelling, _ in references)
        return cls(cluster, resources, references[0][1], namespace or "default", selector)

    def describe(self) -> str:
        what = " and ".join(self.resources) + (f"/{self.name}" if self.name else "")
        where = "" if self.namespace == "default" else f" in namespace {self.namespace}"
        return what + (f" with {self.selector}" if self.selector else "") + where


class Replay:
    """Follows a growing history. It shows the state as of event number `start`, and then each later one."""

    def __init__(self, history: History, query: Query, start: int) -> None:
        self._history, self.query, self._start = history, query, start
        self._selector = Selector.parse(query.selector)
        self._resources: list[str] = []
        self._objects: dict[str, dict[tuple[str, str], Object]] = {}
        self._cursor = 0
        self._waiting: list[Change | Recording] = []
        self.last_change: Change | None = None

    @property
    def resources(self) -> list[str]:
        """Their full names; empty until each of them is being recorded."""
        if not self._resources:
            recordings = [r for r in self._history.of(Recording) if r.cluster == self.query.cluster]
            found = [recording_of(recordings, spelling) for spelling in self.query.resources]
            if all(found):
                self._resources = [recording.resource for recording in found if recording]
                self._start = max(self._start, *(recording.seq + 1 for recording in found if recording))
        return self._resources

    @property
    def state(self) -> list[list[Object]]:
        return [list(self._objects[resource].values()) for resource in self._resources]

    @property
    def has_news(self) -> bool:
        if not self.resources or not self._objects:
            return bool(self.resources)
        self._collect()
        return bool(self._waiting)

    def advance(self, horizon: int | None = None) -> Iterator[Change | None]:
        """Moves through each new state, yielding the change that led to it, or None if it was listed.

        Watches have no common order, but revisions do. So with several resources, only the changes up to
        `horizon` are taken: the revision up to which all of them are known to be recorded.
        """
        if not self.resources:
            return
        if not self._objects:
            self._begin()
            yield None
        self._collect()
        if len(self._resources) > 1:
            self._waiting.sort(key=lambda event: event.revision)
        taken = 0
        try:
            for event in self._waiting:
                if horizon is not None and event.revision > horizon:
                    break
                taken += 1
                if isinstance(event, Recording):
                    yield None
                elif self._apply(event) and not event.listed:  # a list is a state only once it is whole
                    yield event
        finally:
            del self._waiting[:taken]

    def changes(self) -> Iterator[Change]:
        """Each change, in the whole history, that left an object matching the query."""
        for resource in self.resources:
            for change in self._history.changes(self.query.cluster, resource):
                if self._is_addressed(change) and (
                    not self.query.selector or self._selector.matches(labels_of(change.object))
                ):
                    yield change

    def _begin(self) -> None:
        self._cursor = self._start
        for resource in self._resources:
            self._objects[resource] = {}
            changes = self._history.changes(self.query.cluster, resource)
            latest = {(c.namespace, c.name): c for c in changes if c.seq < self._start and self._is_addressed(c)}
            for change in sorted(latest.values(), key=lambda change: change.seq):
                self._apply(change)

    def _collect(self) -> None:
        events = self._history.events[self._cursor :]
        self._cursor += len(events)
        self._waiting += [
            event
            for event in events
            if isinstance(event, Change | Recording)
            and event.cluster == self.query.cluster
            and event.resource in self._objects
            and (isinstance(event, Recording) or self._is_addressed(event))
        ]

    def _is_addressed(self, change: Change) -> bool:
        in_scope = not change.namespace or self.query.namespace in (ALL_NAMESPACES, change.namespace)
        return in_scope and self.query.name in (None, change.name)

    def _apply(self, change: Change) -> bool:
        objects, key = self._objects[change.resource], (change.namespace, change.name)
        obj = None if change.action == "DELETED" else change.object
        if obj is not None and self._selector.matches(labels_of(obj)):
            objects[key] = obj
        elif objects.pop(key, None) is None:
            return False
        self.last_change = change
        return True

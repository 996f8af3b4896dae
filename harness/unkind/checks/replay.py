"""The states that a chosen set of objects went through."""

from bisect import bisect_left
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from unkind.checks.index import lives
from unkind.checks.resolution import recording_of
from unkind.model.errors import UsageError
from unkind.model.events import Change, Recording
from unkind.model.history import History
from unkind.model.objects import Object, Selector, labels_of, split_reference

ALL_NAMESPACES = "*"
Key = tuple[str, str]  # namespace and name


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
        if not isinstance(namespace, str | None):
            raise UsageError(f"A namespace is one name, or '*' for all, not {namespace!r}.")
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
        self.history, self.query, self.start = history, query, start
        self._selector = Selector.parse(query.selector)
        self._resources: list[str] = []
        self._objects: dict[str, OrderedDict[Key, Object]] = {}  # a dict's first item gets slow as items go
        self._touched: dict[Key, Object | None] = {}
        self._had_any: bool | None = None
        self.is_namespaced = False
        self._cursor = 0
        self._waiting: list[Change | Recording] = []
        self.last_change: Change | None = None

    @property
    def resources(self) -> list[str]:
        """Their full names; empty until each of them is being recorded."""
        if not self._resources:
            recordings = [r for r in self.history.of(Recording) if r.cluster == self.query.cluster]
            found = [recording_of(recordings, spelling) for spelling in self.query.resources]
            if all(found):
                self._resources = [recording.resource for recording in found if recording]
                self.is_namespaced = any(recording.namespaced for recording in found if recording)
                self.start = max(self.start, *(recording.seq + 1 for recording in found if recording))
        return self._resources

    @property
    def state(self) -> list[list[Object]]:
        return [list(self._objects[resource].values()) for resource in self._resources]

    @property
    def objects(self) -> OrderedDict[Key, Object]:
        """Those of the first resource, without the cost of a copy."""
        return self._objects[self._resources[0]]

    @property
    def has_seen_any(self) -> bool:
        """Whether an object has matched the query by the present state, be it before `start`."""
        if self.last_change:
            return True
        if self._had_any is None:
            self._had_any = any(self._selects(c) for life in self._lives() for c in life if c.seq < self.start)
        return self._had_any

    def take_touched(self) -> dict[Key, Object | None]:
        """The objects that have changed since the last call. None stands for one that has left."""
        touched, self._touched = self._touched, {}
        return touched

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

    def changes(self) -> list[Change]:
        """Each change, in the whole history, that left an object matching the query."""
        return sorted((change for life in self._lives() for change in life if self._selects(change)), key=_seq)

    def all_changes(self) -> Iterator[Change]:
        """Those of the whole resources, whatever the name, namespace and labels."""
        for resource in self.resources:
            yield from self.history.changes(self.query.cluster, resource)

    def _lives(self) -> Iterator[list[Change]]:
        for resource in self.resources:
            for life in lives(self.history, self.query.cluster, resource, self.query.name):
                if self._is_addressed(life[0]):
                    yield life

    def _selects(self, change: Change) -> bool:
        return not self.query.selector or self._selector.matches(labels_of(change.object))

    def _begin(self) -> None:
        self._cursor = self.start
        self._objects = {resource: OrderedDict() for resource in self._resources}
        latest = (life[count - 1] for life in self._lives() if (count := bisect_left(life, self.start, key=_seq)))
        for change in sorted(latest, key=_seq):
            self._apply(change)

    def _collect(self) -> None:
        events = self.history.events[self._cursor :]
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
        self._touched[key] = objects.get(key)
        self.last_change = change
        return True


def _seq(change: Change) -> int:
    return change.seq

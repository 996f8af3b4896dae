"""Told against true: at each write by a controller, which of the objects that it watches it had not been shown."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from unkind.model.calls import CHATTER, Call
from unkind.model.events import Change, Delivery, Event, ProcessEvent, Request
from unkind.model.history import History
from unkind.model.objects import Selector, labels_of, matches_fields
from unkind.model.units import format_seconds

Key = tuple[str, str]
_MOST_OBJECTS = 20


@dataclass(slots=True)
class _News:
    """When an object's first unseen change reached the controller; shared by the writes that it was late for."""

    since: float
    shown_after: float | None = None


@dataclass(frozen=True, slots=True)
class Late:
    true: Change
    told: Change | None
    behind: float
    news: _News

    @property
    def shown_after(self) -> float | None:
        return self.news.shown_after

    def describe(self) -> str:
        what = "its deletion" if self.true.action == "DELETED" else "its latest change" if self.told else "it at all"
        end = "never shown" if self.shown_after is None else f"shown {_rounded(self.shown_after)} late"
        return f"{self.true.reference}: had not been shown {what} for {_rounded(self.behind)} ({end})"


@dataclass(frozen=True, slots=True)
class LateWrite:
    request: Request
    total: int
    objects: list[Late]

    @property
    def behind(self) -> float:
        return self.objects[0].behind

    def describe(self) -> str:
        request = self.request
        what = "/".join(filter(None, [request.resource, request.namespace, request.name, request.subresource]))
        return (
            f"{request.controller} sent {request.verb} {what} at {request.started:.3f}s, "
            f"up to {_rounded(self.behind)} behind on {self.total} watched object{'s' * (self.total > 1)}"
        )


def _rounded(length: float) -> str:
    return format_seconds(round(length, 3 if length < 1 else 1))


class _Scope(NamedTuple):
    controller: str
    cluster: str
    resource: str
    namespace: str
    name: str
    labels: str
    fields: str


def _scope_of(request: Request, call: Call) -> _Scope:
    selectors = (call.query.get(key, "") for key in ("labelSelector", "fieldSelector"))
    return _Scope(request.controller, request.cluster, request.resource, request.namespace, request.name, *selectors)


@dataclass
class _Unseen:
    told: Change | None
    true: Change
    news: _News


@dataclass
class _View:
    """What one life of a controller has been shown through one list-and-watch."""

    scope: _Scope
    floor: int = 0  # it has been shown everything up to this revision
    shown: dict[Key, int] = field(default_factory=dict)
    inside: dict[Key, Change] = field(default_factory=dict)
    unseen: dict[Key, _Unseen] = field(default_factory=dict)  # the longest overdue first

    def __post_init__(self) -> None:
        self._labels = Selector.parse(self.scope.labels)

    def changed(self, change: Change, now: float) -> None:
        key = (change.namespace, change.name)
        if self.scope.namespace not in ("", change.namespace) or self.scope.name not in ("", change.name):
            return
        before = self.inside.pop(key, None)
        if change.action != "DELETED" and self._selects(change):
            self.inside[key] = change
        elif before is None:
            return
        if change.revision <= max(self.floor, self.shown.get(key, 0)):
            return  # the proxy was quicker than the recorder
        unseen = self.unseen.setdefault(key, _Unseen(before, change, _News(now)))
        unseen.true = change
        if unseen.told is None and key not in self.inside:
            del self.unseen[key]  # it came and went, and a list would not show it either

    def show(self, key: Key, revision: int, now: float, history: History) -> None:
        self.shown[key] = max(revision, self.shown.get(key, 0))
        if (unseen := self.unseen.get(key)) is None:
            return
        if unseen.news.shown_after is None:
            unseen.news.shown_after = now - unseen.news.since
        if revision >= unseen.true.revision:
            del self.unseen[key]
            return
        following = unseen.true
        while (earlier := history.previous(following)) and earlier.revision > revision:
            following = earlier
        self.unseen[key] = _Unseen(earlier, unseen.true, _News(max(following.time, unseen.news.since)))

    def show_all(self, revision: int, now: float, history: History) -> None:
        self.floor = max(self.floor, revision)
        for key, unseen in list(self.unseen.items()):
            if unseen.true.revision <= revision:
                self.show(key, revision, now, history)

    def _selects(self, change: Change) -> bool:
        if not (self.scope.labels or self.scope.fields):
            return True
        obj = change.object
        return self._labels.matches(labels_of(obj)) and matches_fields(obj, self.scope.fields)


def late_writes(history: History) -> dict[int, LateWrite]:
    """By the seq of each write that was sent while its controller was behind."""
    return _Sweep(history).run()


class _Sweep:
    def __init__(self, history: History) -> None:
        self._history = history
        reads = [r for r in history.of(Request) if r.verb in ("list", "watch") and r.resource not in ("", *CHATTER)]
        self._calls = {request.seq: Call.of(request, with_body=False) for request in reads if request.status != 400}
        scopes = {r.seq: _scope_of(r, self._calls[r.seq]) for r in reads if r.seq in self._calls}
        # A list that no watch ever follows is a plain read, and keeps no cache that could go stale.
        watched = {scopes[request.seq] for request in reads if request.verb == "watch" and request.seq in scopes}
        self._scopes = {seq: scope for seq, scope in scopes.items() if scope in watched}
        self._view_of: dict[int, _View] = {}
        self._views: dict[tuple[str, str], dict[_Scope, _View]] = defaultdict(dict)
        self._present: dict[tuple[str, str], dict[Key, Change]] = defaultdict(dict)
        self._found: dict[int, LateWrite] = {}

    def run(self) -> dict[int, LateWrite]:
        for now, is_beginning, event in sorted(self._moments(), key=lambda moment: (moment[0], not moment[1])):
            if isinstance(event, Change):
                self._changed(event)
            elif isinstance(event, Delivery):
                self._delivered(event)
            elif isinstance(event, ProcessEvent) and event.state == "started":
                for views in self._views.values():
                    for scope in [scope for scope in views if scope.controller == event.controller]:
                        del views[scope]
            elif isinstance(event, Request) and event.is_write:
                self._wrote(event)
            elif isinstance(event, Request) and is_beginning:
                self._asked(event)
            elif isinstance(event, Request) and event.verb == "list" and event.status == 200:
                self._view_of[event.seq].show_all(event.revision, now, self._history)
        return self._found

    def _moments(self) -> Iterator[tuple[float, bool, Event]]:
        for event in self._history.events:
            if isinstance(event, Change) and event.echo:
                continue
            if not isinstance(event, Request):
                yield event.time, False, event
            elif event.is_write and event.resource not in CHATTER:
                yield event.started, True, event
            elif event.seq in self._scopes:
                yield from ((event.started, True, event), (event.time, False, event))

    def _changed(self, change: Change) -> None:
        place, key = (change.cluster, change.resource), (change.namespace, change.name)
        self._present[place][key] = change
        if change.action == "DELETED":
            del self._present[place][key]
        for view in self._views[place].values():
            view.changed(change, change.time)

    def _asked(self, request: Request) -> None:
        scope, call = self._scopes[request.seq], self._calls[request.seq]
        place = (scope.cluster, scope.resource)
        if (view := self._views[place].get(scope)) is None:
            view = self._views[place][scope] = _View(scope)
            for change in self._present[place].values():
                view.changed(change, request.started)
        self._view_of[request.seq] = view
        resumes_from = call.query.get("resourceVersion", "")
        if request.verb == "watch" and not call.is_streaming_list and resumes_from.isdecimal():
            view.show_all(int(resumes_from), request.started, self._history)

    def _delivered(self, delivery: Delivery) -> None:
        if view := self._view_of.get(delivery.watch):
            if delivery.action == "BOOKMARK":
                view.show_all(delivery.revision, delivery.time, self._history)
            else:
                view.show((delivery.namespace, delivery.name), delivery.revision, delivery.time, self._history)

    def _wrote(self, request: Request) -> None:
        every = (view for views in self._views.values() for view in views.values())
        behind = [view.unseen for view in every if view.unseen and view.scope.controller == request.controller]
        samples = (each for unseen in behind for each in itertools.islice(unseen.values(), 2 * _MOST_OBJECTS))
        late = [Late(each.true, each.told, request.started - each.news.since, each.news) for each in samples]
        if late:
            late.sort(key=lambda each: (-each.behind, each.true.namespace != request.namespace))
            self._found[request.seq] = LateWrite(request, sum(map(len, behind)), late[:_MOST_OBJECTS])

"""What the controllers did after the set-up, as the points at which a fault could strike."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from unkind.checks.quiet import is_activity
from unkind.explore.moments import Moments
from unkind.model.calls import CHATTER, LEASES, Call
from unkind.model.events import Change, Delivery, ProcessEvent, Request
from unkind.model.history import History


@dataclass(frozen=True)
class Write:
    target: str
    verb: str
    resource: str
    subresource: str
    nth: int  # among the successful requests of its sort
    may_conflict: bool = field(default=False, compare=False)
    is_unrepeatable: bool = field(default=False, compare=False)  # a second try would make a second object
    move: int = field(default=0, compare=False)
    is_start_up: bool = field(default=False, compare=False)

    @property
    def sort(self) -> tuple[str, str, str, str]:
        return self.target, self.verb, self.resource, self.subresource


@dataclass(frozen=True)
class Stream:
    """A watch that brings events during a move."""

    target: str
    cluster: str
    resource: str
    move: int
    last: int = field(default=1, compare=False)  # the number of its last event, counted from the move


@dataclass(frozen=True)
class Source:
    """A list that fills a cache of objects that change during the run."""

    target: str
    cluster: str
    resource: str
    path: str  # a pattern that tells it from the same controller's other lists of the resource
    allows_stale: bool
    verbs: tuple[str, ...] = field(default=(), compare=False)  # by which the resource is read after the set-up


class Traffic:
    def __init__(self, history: History, operators: Mapping[str, str]) -> None:
        """`operators` has the name of each installed operator by those of its replicas."""
        self._history, self._operators, self._moments = history, operators, Moments(history)
        self._homes = {(event.controller, event.cluster) for event in history.of(ProcessEvent)}
        changes = [c for c in history.of(Change) if not (c.listed or self._moments.is_set_up(c))]
        self._live = {(change.cluster, change.revision) for change in changes}
        self._changing = {(c.cluster, c.resource) for c in changes if c.resource not in CHATTER}

    def writes(self) -> dict[Write, Request]:
        """Those that had an effect."""
        moments, unclaimed, counts = self._moments, set(self._live), Counter[tuple[str, str, str, str]]()
        starts = {event.controller: event for event in reversed(self._history.of(ProcessEvent))}
        writes = {}
        for request in self._history.of(Request):
            if request.committed and request.resource not in CHATTER and not moments.is_set_up(request):
                sort = (self._target(request), request.verb, request.resource, request.subresource)
                counts[sort] += 1
                if _had_an_effect(self._history, request, unclaimed):
                    move, start = moments.move_of(request), starts.get(request.controller)
                    is_start_up = bool(start and not moments.is_set_up(start) and moments.move_of(start) == move)
                    traits = _may_conflict(request), _is_unrepeatable(request), move, is_start_up
                    writes[Write(*sort, counts[sort], *traits)] = request
        return writes

    def streams(self) -> list[Stream]:
        watches = {r.seq: r for r in self._history.of(Request) if r.verb == "watch" and r.resource not in CHATTER}
        listing = {seq for seq, request in watches.items() if Call.of(request).is_streaming_list}
        counts: Counter[tuple[str, str, str, int]] = Counter()
        for delivery in self._history.of(Delivery):
            watch = watches.get(delivery.watch)
            if delivery.action == "BOOKMARK":
                listing.discard(delivery.watch)
            elif watch and watch.seq not in listing and (watch.cluster, delivery.revision) in self._live:
                counts[self._target(watch), watch.cluster, watch.resource, self._moments.move_of(delivery)] += 1
        return [Stream(*stream, count) for stream, count in counts.items()]

    def sources(self) -> list[Source]:
        requests = self._history.of(Request)
        reads = [r for r in requests if r.verb in ("list", "watch") and (r.cluster, r.resource) in self._changing]
        later = {(self._target(r), r.resource, r.verb) for r in reads if not self._moments.is_set_up(r)}
        found = []
        for request in reads:
            call, target = Call.of(request), self._target(request)
            if request.verb == "list" or call.is_streaming_list:
                selector = next((key for key in ("fieldSelector", "labelSelector") if call.query.get(key)), None)
                path = f"{selector}={re.escape(call.query[selector])}(&|$)" if selector else ""
                allows_stale = call.query.get("resourceVersion") == "0"
                verbs = tuple(verb for verb in ("list", "watch") if (target, request.resource, verb) in later)
                found.append(Source(target, request.cluster, request.resource, path, allows_stale, verbs))
        return list(dict.fromkeys(found))

    def leaders(self) -> list[str]:
        """The controllers that hold a Lease."""
        writes = (r for r in self._history.of(Request) if r.resource == LEASES and r.committed)
        return list(dict.fromkeys(self._target(r) for r in writes if r.namespace != "kube-node-lease"))

    def longest_reaction(self) -> float:
        """The longest silence that a controller ended with a write."""
        revisions = {(r.cluster, r.revision) for r in self.writes().values()}
        longest, last = 0.0, None
        for event in filter(is_activity, self._history.events):
            if last and isinstance(event, Change) and (event.cluster, event.revision) in revisions:
                longest = max(longest, event.time - last.time)
            last = event
        return longest

    def _target(self, request: Request) -> str:
        """The name by which a fault is aimed at the way that the request took."""
        name = self._operators.get(request.controller, request.controller)
        return name if (request.controller, request.cluster) in self._homes else f"{name}/{request.cluster}"


def _may_conflict(request: Request) -> bool:
    """Only a conditional write can meet a 409. To a create it would say "it exists", which a controller may believe."""
    is_conditional = bool(re.search(r"'(resourceVersion|preconditions)'", str(request.body)))
    return request.verb == "update" or (request.verb != "create" and is_conditional)


def _is_unrepeatable(request: Request) -> bool:
    match request.verb, request.body:
        case "create", {"metadata": dict(metadata)} if not request.subresource:
            return not metadata.get("name")
    return False


def _had_an_effect(history: History, request: Request, unclaimed: set[tuple[str, int]]) -> bool:
    changes = history.changes(request.cluster, request.resource)
    if request.verb not in ("update", "patch"):
        return any(not change.listed for change in changes)  # a review, for example, stores nothing
    # A write that changes nothing is answered with the revision of an earlier one.
    revision = (request.cluster, request.revision)
    is_new = revision in unclaimed and any(
        c.revision == request.revision and c.time >= request.started for c in changes
    )
    unclaimed.discard(revision)
    # Removing the last finalizer deletes the object, and is answered with the revision before.
    ends_it = any(
        c.action == "DELETED" and c.name == request.name and -0.1 < c.time - request.time < 0.1 for c in changes
    )
    return is_new or ends_it

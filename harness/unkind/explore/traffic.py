"""What the controllers did in a run, as the points at which a fault could strike."""

import re
from collections import Counter
from dataclasses import dataclass, field

from unkind.model.calls import CHATTER, Call
from unkind.model.events import Change, Delivery, ProcessEvent, Request
from unkind.model.history import History


@dataclass(frozen=True)
class Write:
    target: str
    verb: str
    resource: str
    subresource: str
    nth: int  # among the successful requests of its sort
    may_conflict: bool = False


@dataclass(frozen=True)
class Shown:
    """A watch event."""

    target: str
    resource: str
    nth: int
    is_echo: bool = field(compare=False)  # of the controller's own write, which can vary with timing


@dataclass(frozen=True)
class Source:
    """A list that fills a cache of objects that change during the run."""

    target: str
    resource: str
    path: str  # a pattern that tells it from the same controller's other lists of the resource
    allows_stale: bool


def _target(history: History, request: Request) -> str:
    """The name by which a fault is aimed at the way that the request took."""
    is_own = any((e.controller, e.cluster) == (request.controller, request.cluster) for e in history.of(ProcessEvent))
    return request.controller if is_own else f"{request.controller}/{request.cluster}"


def effective_writes(history: History) -> list[Write]:
    made = {(change.cluster, change.revision) for change in history.of(Change) if not change.listed}
    counts: Counter[tuple[str, str, str, str]] = Counter()
    writes = []
    for request in history.of(Request):
        if request.committed and request.resource not in CHATTER:
            sort = (_target(history, request), request.verb, request.resource, request.subresource)
            counts[sort] += 1
            if _had_an_effect(history, request, made):
                writes.append(Write(*sort, counts[sort], _may_conflict(request)))
    return writes


def _may_conflict(request: Request) -> bool:
    """Only a conditional write can meet a 409. To a create it would say "it exists", which a controller may believe."""
    is_conditional = bool(re.search(r"'(resourceVersion|preconditions)'", str(request.body)))
    return request.verb == "update" or (request.verb != "create" and is_conditional)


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


def shown_events(history: History) -> list[Shown]:
    own = {(r.controller, r.cluster, r.revision) for r in history.of(Request) if r.committed}
    watches = {r.seq: r for r in history.of(Request) if r.verb == "watch" and r.resource not in CHATTER}
    listing = {seq for seq, request in watches.items() if Call.of(request, with_body=False).is_streaming_list}
    live = {(change.cluster, change.revision) for change in history.of(Change) if not change.listed}
    counts: Counter[tuple[str, str]] = Counter()
    shown = []
    for delivery in history.of(Delivery):
        if delivery.action == "BOOKMARK":
            listing.discard(delivery.watch)
        elif (watch := watches.get(delivery.watch)) and delivery.watch not in listing:
            stream = (_target(history, watch), watch.resource)
            counts[stream] += 1
            if (watch.cluster, delivery.revision) in live:
                is_echo = (watch.controller, watch.cluster, delivery.revision) in own
                shown.append(Shown(*stream, counts[stream], is_echo))
    return shown


def sources(history: History) -> list[Source]:
    changing = {(change.cluster, change.resource) for change in history.of(Change) if not change.listed}
    found = []
    for request in history.of(Request):
        if request.verb in ("list", "watch") and (request.cluster, request.resource) in changing:
            call = Call.of(request, with_body=False)
            if (request.verb == "list" or call.is_streaming_list) and request.resource not in CHATTER:
                selector = next((key for key in ("fieldSelector", "labelSelector") if call.query.get(key)), None)
                path = f"{selector}={re.escape(call.query[selector])}(&|$)" if selector else ""
                target = _target(history, request)
                found.append(Source(target, request.resource, path, call.query.get("resourceVersion") == "0"))
    return list(dict.fromkeys(found))

"""What the controllers did in a run, as the points at which a fault could strike."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from unkind.model.calls import CHATTER, Call
from unkind.model.events import Change, Delivery, Request
from unkind.model.history import History

Targets = Mapping[tuple[str, str], str]  # (controller, cluster) -> the name that a fault takes as its target


class Write(NamedTuple):
    target: str
    verb: str
    resource: str
    subresource: str
    nth: int  # among the successful requests of its sort
    may_conflict: bool = False


class Shown(NamedTuple):
    """A watch event."""

    target: str
    resource: str
    nth: int
    is_echo: bool  # of the controller's own write


class Source(NamedTuple):
    """A list that fills a cache of objects that change during the run."""

    target: str
    resource: str
    path: str  # a pattern that tells it from the same controller's other lists of the resource
    allows_stale: bool


def effective_writes(history: History, targets: Targets) -> list[Write]:
    made = {(change.cluster, change.revision) for change in history.of(Change) if not change.listed}
    counts: Counter[tuple[str, str, str, str]] = Counter()
    writes = []
    for request in history.of(Request):
        if request.committed and request.resource not in CHATTER:
            sort = (targets[request.controller, request.cluster], request.verb, request.resource, request.subresource)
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


def shown_events(history: History, targets: Targets) -> list[Shown]:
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
            stream = (targets[watch.controller, watch.cluster], watch.resource)
            counts[stream] += 1
            if (watch.cluster, delivery.revision) in live:
                shown.append(
                    Shown(*stream, counts[stream], (watch.controller, watch.cluster, delivery.revision) in own)
                )
    return shown


def sources(history: History, targets: Targets) -> list[Source]:
    changing = {(change.cluster, change.resource) for change in history.of(Change) if not change.listed}
    found = []
    for request in history.of(Request):
        if request.verb in ("list", "watch") and (request.cluster, request.resource) in changing:
            call = Call.of(request, with_body=False)
            if (request.verb == "list" or call.is_streaming_list) and request.resource not in CHATTER:
                selector = next((key for key in ("fieldSelector", "labelSelector") if call.query.get(key)), None)
                path = f"{selector}={re.escape(call.query[selector])}(&|$)" if selector else ""
                target = targets[request.controller, request.cluster]
                found.append(Source(target, request.resource, path, call.query.get("resourceVersion") == "0"))
    return list(dict.fromkeys(found))

"""What Kubernetes permits a read to be told about the past: stale lists and expired revisions. Free of I/O."""

from unkind.model.calls import Call
from unkind.model.objects import Object
from unkind.proxy import wire
from unkind.proxy.watch import INITIAL_EVENTS_END

_WATCH_ONLY = dict.fromkeys(["watch", "sendInitialEvents", "allowWatchBookmarks", "timeoutSeconds"])


def _asked_revision(call: Call) -> int | None:
    text = call.query.get("resourceVersion", "")
    return int(text) if text.isdecimal() else None


def _wants_exact(call: Call) -> bool:
    # With a limit and no rule for matching, a list's resourceVersion has always meant "exactly".
    implied = "Exact" if call.query.get("limit", "0") != "0" and _asked_revision(call) else ""
    return call.query.get("resourceVersionMatch", implied) == "Exact"


def allows_stale(call: Call, revision: int) -> bool:
    """Whether the state at `revision` is a lawful answer to this list."""
    asked = _asked_revision(call)
    return asked is not None and asked <= revision and not _wants_exact(call) and "continue" not in call.query


def is_expired(call: Call, compacted: int) -> bool:
    needs_history = _wants_exact(call) if call.verb == "list" else not call.is_streaming_list
    return needs_history and 0 < (_asked_revision(call) or 0) < compacted


def list_target(call: Call, stale: int | None, compacted: int) -> str:
    if stale:
        return wire.with_parameters(
            call, **_WATCH_ONLY, resourceVersion=stale, resourceVersionMatch="Exact", limit=None
        )
    if allows_stale(call, compacted - 1):
        # The real cache knows of no compaction, and might answer with a revision that counts as expired.
        return wire.with_parameters(call, resourceVersion=None, resourceVersionMatch=None)
    return call.target


def watch_target(call: Call, compacted: int) -> str:
    if call.is_streaming_list and allows_stale(call, compacted - 1):
        return wire.with_parameters(call, resourceVersion=None)
    return call.target


def streaming_list_from(call: Call, listing: Object) -> tuple[list[bytes], str]:
    """The initial events that stand for a list, and the watch that goes on from it."""
    revision = listing["metadata"]["resourceVersion"]
    kind = {"apiVersion": listing["apiVersion"], "kind": listing["kind"].removesuffix("List")}
    end = {**kind, "metadata": {"resourceVersion": revision, "annotations": {INITIAL_EVENTS_END: "true"}}}
    lines = [wire.watch_line("ADDED", {**kind, **item}) for item in listing["items"] or []]
    rest = wire.with_parameters(call, resourceVersion=revision, resourceVersionMatch=None, sendInitialEvents=None)
    return [*lines, wire.watch_line("BOOKMARK", end)], rest

"""What Kubernetes permits a read to be told about the past: stale lists and expired revisions. Free of I/O."""

import re

from unkind.model.calls import Call
from unkind.proxy import paging, wire

_WATCH_PATH = re.compile(r"/(api|apis/[^/]+)/[^/]+/watch/")
_WATCH_ONLY = dict.fromkeys(["watch", "sendInitialEvents", "allowWatchBookmarks", "timeoutSeconds"])


def _wants_exact(call: Call) -> bool:
    # With a limit and no rule for matching, a list's resourceVersion has always meant "exactly".
    implied = "Exact" if call.query.get("limit", "0") != "0" and call.asked_revision else ""
    return (call.query.get("resourceVersionMatch") or implied) == "Exact"


def allows_stale(call: Call, revision: int) -> bool:
    """Whether the state at `revision` is a lawful answer to this list."""
    asked = call.asked_revision
    if _WATCH_PATH.match(call.target):
        return False  # no list has such a path
    return asked is not None and asked <= revision and not _wants_exact(call) and not call.query.get("continue")


def is_expired(call: Call, compacted: int) -> bool:
    if call.verb == "list" and (token := call.query.get("continue")):
        return 0 < (paging.revision_in(token) or 0) < compacted
    needs_history = _wants_exact(call) if call.verb == "list" else not call.is_streaming_list
    return needs_history and 0 < (call.asked_revision or 0) < compacted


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

"""Which recorded objects a request or a watch was about."""

from collections.abc import Mapping
from dataclasses import replace

from unkind.model.calls import Call, Match
from unkind.model.events import Change, Recording, Request
from unkind.model.history import History
from unkind.model.objects import Object, labels_of


def selects(history: History, match: Match, request: Request, spellings: frozenset[str]) -> bool:
    """A request that does not carry its object has the labels that the object had then."""
    call = Call.of(request, with_body=bool(match.body or match.selector))
    is_about_stored = call.labels is None and (call.name or call.verb == "deletecollection")
    if not (match.selector and is_about_stored and match.without_selector.selects_request(call, spellings)):
        return match.selects_request(call, spellings)
    stored: list[Mapping[str, str] | None] = [labels_of(obj) for obj in _objects_around(history, request, call)]
    if not (stored and call.is_apply):  # an apply to a stored object carries only some of its labels
        stored.append(None)
    return any(match.selects_request(replace(call, labels=labels), spellings) for labels in stored)


def shows(history: History, cluster: str, match: Match, watch: Call) -> bool:
    """Whether the watch is one of the objects that the pattern asks for, as things are now."""
    if match.names_stream(watch):
        return True
    if match.body is not None:
        return False  # that is about an event, and so has to wait for one
    if match.name is None and match.selector is None and _has_namespace(history, cluster, watch, match.namespace):
        return True
    latest = {(c.namespace, c.name): c for c in history.changes(cluster, watch.resource)}
    present = (change.object for change in latest.values() if change.action != "DELETED")
    return any(match.selects_object(obj) and watch.carries(obj) for obj in present)


def _has_namespace(history: History, cluster: str, watch: Call, namespace: str | None) -> bool:
    recordings = (r for r in history.of(Recording) if (r.cluster, r.resource) == (cluster, watch.resource))
    is_namespaced = any(recording.namespaced for recording in recordings)
    return is_namespaced and any(change.name == namespace for change in history.changes(cluster, "namespaces"))


def _objects_around(history: History, request: Request, call: Call) -> list[Object]:
    """As they were when it was sent, and as it left them: the recorder may see either one first."""
    before, during = dict[tuple[str, str], Change](), list[Change]()
    for change in history.changes(request.cluster, request.resource):
        if call.namespace in ("", change.namespace) and call.name in ("", change.name):
            if change.time <= request.started:
                before[change.namespace, change.name] = change
            elif (
                change.time <= request.time
                or change.revision <= request.revision
                or (call.name and not before and not during)
            ):
                during.append(change)
    present = [change for change in before.values() if change.action != "DELETED" or call.name]
    return [obj for change in present + during if call.carries(obj := change.object)]

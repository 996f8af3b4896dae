"""What the test asked for in each move: its own objects, less what others have written into their status."""

import json
from dataclasses import dataclass

from unkind.explore.moments import Moments
from unkind.explore.state import workload_changes
from unkind.model.events import Change, Request
from unkind.model.history import History
from unkind.model.objects import Object

_Key = tuple[str, str, str, str]  # cluster, resource, namespace and name
_Wish = tuple[str, str]  # an object's UID and content


@dataclass(frozen=True)
class Revisit:
    """A move changes or deletes one of the test's objects, or makes it again."""

    move: int
    cluster: str
    resource: str
    since: int  # the move that last touched it, or 0
    is_return: bool  # it is made again, or changed back
    was_deleted: bool


class Intents:
    def __init__(self, history: History) -> None:
        moments, changes = Moments(history), workload_changes(history)
        made = {(r.cluster, r.revision) for r in history.of(Request) if r.committed and r.verb in ("create", "patch")}
        born = (change for change in changes if change.action == "ADDED")
        others = {c.uid for c in born if (c.cluster, c.revision) in made or c.object["metadata"].get("ownerReferences")}
        self._after: list[dict[_Key, _Wish]] = [{} for _ in range(len(moments.moves) + 1)]
        for change in (change for change in changes if change.uid not in others):
            key, wish = (change.cluster, change.resource, change.namespace, change.name), _wish(change)
            for state in self._after[0 if change.listed else moments.move_of(change) :]:
                state.pop(key, None)
                state.update({key: wish} if wish else {})

    def moves_like_the_last(self) -> list[int]:
        """After these, the test wanted just what it wants in the end."""
        wanted = [{key: content for key, (_, content) in state.items()} for state in self._after]
        return [move for move, each in enumerate(wanted) if each == wanted[-1]]

    def revisits(self) -> list[Revisit]:
        found = []
        for key in dict.fromkeys(key for state in self._after for key in state):
            versions = [state.get(key) for state in self._after]
            touches = [move for move in range(1, len(versions)) if versions[move] != versions[move - 1]]
            for since, move in zip([0, *touches], touches, strict=False):
                now, earlier = versions[move], [each for each in versions[:move] if each]
                if earlier:
                    is_new = now is not None and now[0] != earlier[-1][0]
                    found.append(Revisit(move, *key[:2], since, is_new or now in earlier, versions[move - 1] is None))
        return list(dict.fromkeys(found))


def _wish(change: Change) -> _Wish | None:
    obj: Object = change.object
    metadata = obj["metadata"]
    if change.action == "DELETED" or "deletionTimestamp" in metadata:
        return None
    content = {key: part for key, part in obj.items() if key not in ("apiVersion", "kind", "metadata", "status")}
    annotations = {key: text for key, text in metadata.get("annotations", {}).items() if not key.endswith("/revision")}
    return change.uid, json.dumps([content, metadata.get("labels"), annotations], sort_keys=True)

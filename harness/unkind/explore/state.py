"""A run's end state, in a form that can be compared. A place is "CLUSTER RESOURCE NAMESPACE"."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from unkind.kube.client import CRDS
from unkind.model.calls import CHATTER
from unkind.model.events import Change
from unkind.model.history import History
from unkind.model.objects import Object

_NOT_COMPARED = (*CHATTER, CRDS, "nodes")
_SYSTEM_NAMESPACES = ("kube-system", "kube-public", "kube-node-lease", "local-path-storage")
_BOOKKEEPING = {"uid", "resourceVersion", "generation", "observedGeneration", "managedFields", "generateName"}
_BOOKKEEPING |= {"clientConfig"}  # the harness's own address and certificate, in a webhook's configuration
# Time stamps, secret values, addresses, and the names of kind's nodes and of provisioned volumes.
_NEVER_THE_SAME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d|<redacted |^(\d+\.){3}\d+$|(unkind|pvc)-[0-9a-f]{8}-")


@dataclass
class Place:
    initial: int = 0
    created: int = 0
    deleted: int = 0
    objects: dict[str, dict[str, Any]] = field(default_factory=dict)  # by name, each as {JSONPath: value}
    terminating: list[str] = field(default_factory=list)

    def values(self) -> dict[str, Counter[str]]:
        """By path, regardless of which object has which: equal objects may well swap roles."""
        found: dict[str, Counter[str]] = {}
        for fields in self.objects.values():
            for path, value in fields.items():
                found.setdefault(path, Counter())[json.dumps(value)] += 1
        return found


def end_state(history: History, redact: Callable[[Object], Object] = lambda saved: saved) -> dict[str, Place]:
    """Only the places in which something changed. A live history needs `redact`, to read as a saved one does."""
    grouped: dict[str, list[Change]] = {}
    for change in history.of(Change):
        is_expiry_marker = change.resource.startswith("runtimeclasses.") and change.name.startswith("unkind-")
        if not is_expiry_marker and change.resource not in _NOT_COMPARED and change.namespace not in _SYSTEM_NAMESPACES:
            grouped.setdefault(f"{change.cluster} {change.resource} {change.namespace}", []).append(change)
    return {name: _place(changes, redact) for name, changes in grouped.items() if not changes[-1].listed}


def _place(changes: list[Change], redact: Callable[[Object], Object]) -> Place:
    actions = Counter("listed" if change.listed else change.action for change in changes)
    place = Place(actions["listed"], actions["ADDED"], actions["DELETED"])
    for name, change in {change.name: change for change in changes}.items():
        if change.action != "DELETED":
            obj = redact(change.object)
            place.objects[name] = {} if change.listed else dict(_leaves(obj, ""))
            place.objects[name].pop(".metadata.name", None)
            place.terminating += [name] * ("deletionTimestamp" in obj["metadata"])
    return place


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            if key not in _BOOKKEEPING:
                yield from _leaves(item, path + "." + re.sub(r"([^-\w/])", r"\\\1", key))
    elif isinstance(value, list) and all(isinstance(item, dict) for item in value):
        is_conditions = path.endswith(".conditions") and all("type" in item for item in value)
        for index, item in enumerate(value):  # the order of conditions means nothing
            yield from _leaves(item, f'{path}[?(@.type=="{item["type"]}")]' if is_conditions else f"{path}[{index}]")
    elif value is not None and not _NEVER_THE_SAME.search(str(value)):
        yield path, value

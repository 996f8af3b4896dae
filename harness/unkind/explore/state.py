"""A run's end state, in a form that can be compared. A place is "CLUSTER RESOURCE NAMESPACE"."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from unkind.checks.limits import born_orphans
from unkind.clusters.simulated.fleet import is_operators
from unkind.explore.moments import Moments
from unkind.kube.applying import APPLIER
from unkind.kube.client import CRDS
from unkind.model.calls import CHATTER
from unkind.model.events import Change
from unkind.model.history import History
from unkind.model.objects import Object, labels_of

GENERATION = ".metadata.generation"
_NOT_COMPARED = (*CHATTER, CRDS, "nodes")
_SYSTEM_NAMESPACES = ("kube-system", "kube-public", "kube-node-lease", "local-path-storage")
_BOOKKEEPING = {"uid", "resourceVersion", "generation", "observedGeneration", "managedFields", "generateName"}
_BOOKKEEPING |= {"clientConfig"}  # the harness's own address and certificate, in a webhook's configuration
_BOOKKEEPING |= {"message"}  # prose, which may well tell of the fault
# Time stamps, secret values, addresses, and the names of kind's nodes and of provisioned volumes.
_NEVER_THE_SAME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d|<redacted |^(\d+\.){3}\d+$|(unkind|pvc)-[0-9a-f]{8}-")

Fields = dict[str, Any]  # by JSONPath


@dataclass
class Place:
    """Its counts begin where the set-up ends."""

    initial: int = 0
    created: int = 0
    deleted: int = 0
    objects: dict[str, Fields] = field(default_factory=dict)  # by name
    terminating: list[str] = field(default_factory=list)
    subjects_own: list[str] = field(default_factory=list)  # made by the subject itself, with no owner
    has_changed: bool = True
    births: list[int] = field(default_factory=list)  # the moves in which its objects were created, in order
    losses: Counter[str] = field(default_factory=Counter)  # how often an object of each name was deleted
    left_by_deletions: list[int] = field(default_factory=list)  # how many objects each one left
    past: dict[str, set[str]] = field(default_factory=dict)  # each value that a path in the status has had

    def values(self) -> dict[str, Counter[str]]:
        """By path, regardless of which object has which: equal objects may well swap roles."""
        found: dict[str, Counter[str]] = {}
        for fields in self.objects.values():
            for path, value in fields.items():
                found.setdefault(path, Counter())[json.dumps(value)] += 1
        return found


def describe(place: str) -> str:
    cluster, resource, namespace = place.split(" ")
    return resource + f" in {namespace}" * (namespace not in ("", "default")) + f" on {cluster}" * (cluster != "main")


def workload_changes(history: History) -> list[Change]:
    """Without what belongs to the cluster, to the harness, or to the running of an installed operator."""
    changes = [change for change in history.of(Change) if change.resource not in _NOT_COMPARED]
    pods = {(c.cluster, c.uid): c for c in changes if c.resource in ("pods", "deployments.apps", "replicasets.apps")}
    own = {key for key, change in pods.items() if is_operators(change.object)}
    homes = {(pods[key].cluster, pods[key].namespace) for key in own}

    def is_noise(change: Change) -> bool:
        if change.resource.startswith("endpoint") and (change.cluster, change.namespace) in homes:
            return not _selects_workload(history, change, own)
        is_expiry_marker = change.resource.startswith("runtimeclasses.") and change.name.startswith("unkind-")
        return is_expiry_marker or change.namespace in _SYSTEM_NAMESPACES or (change.cluster, change.uid) in own

    return [change for change in changes if not is_noise(change)]


def _selects_workload(history: History, endpoints: Change, own: set[tuple[str, str]]) -> bool:
    name = labels_of(endpoints.object).get("kubernetes.io/service-name", endpoints.name)
    services = history.changes(endpoints.cluster, "services")
    service = next((c.object for c in services if (c.namespace, c.name) == (endpoints.namespace, name)), {})
    selector = (service.get("spec", {}).get("selector") or {}).items()
    pods = (c for c in history.changes(endpoints.cluster, "pods") if (c.cluster, c.uid) in own)
    return not any(selector <= labels_of(pod.object).items() for pod in pods)


def end_state(history: History, redact: Callable[[Object], Object] = lambda saved: saved) -> dict[str, Place]:
    """A live history needs `redact`, to read as a saved one does."""
    grouped: dict[str, list[Change]] = {}
    collected = born_orphans(history) & {(c.cluster, c.uid) for c in history.of(Change) if c.action == "DELETED"}
    for change in workload_changes(history):
        if (change.cluster, change.uid) not in collected:
            grouped.setdefault(f"{change.cluster} {change.resource} {change.namespace}", []).append(change)
    moments = Moments(history)
    return {name: _place(changes, moments, redact) for name, changes in grouped.items()}


def _place(changes: list[Change], moments: Moments, redact: Callable[[Object], Object]) -> Place:
    place, born = Place(has_changed=False), dict[str, int]()
    for change in changes:
        is_given = change.listed or moments.is_set_up(change)
        before = len(born)
        if change.action == "DELETED":
            born.pop(change.name, None)
        else:
            born.setdefault(change.name, 0 if is_given else moments.move_of(change))
        if is_given:
            place.initial += len(born) - before
            continue
        place.has_changed = True
        place.created += change.action == "ADDED"
        if change.action == "DELETED":
            place.deleted += 1
            place.losses[change.name] += 1
            place.left_by_deletions.append(len(born))
        for path, value in _leaves(change.object.get("status"), ".status"):
            place.past.setdefault(path, set()).add(json.dumps(value))
    place.births = sorted(born.values())
    for name, change in {change.name: change for change in changes if change.name in born}.items():
        obj = redact(change.object)
        place.objects[name] = _fields(obj)
        place.terminating += [name] * ("deletionTimestamp" in obj["metadata"])
        place.subjects_own += [name] * _is_subjects_own(obj)
    return place


def _is_subjects_own(obj: Object) -> bool:
    managers = (entry.get("manager") for entry in obj["metadata"].get("managedFields") or [])
    return APPLIER in managers and not obj["metadata"].get("ownerReferences")


def _fields(obj: Object) -> Fields:
    fields = dict(_leaves({key: part for key, part in obj.items() if key not in ("apiVersion", "kind")}, ""))
    fields.pop(".metadata.name", None)
    match obj:
        case {"metadata": {"generation": generation}, "status": {"observedGeneration": observed}}:
            fields |= {GENERATION: generation, ".status.observedGeneration": observed}
    return fields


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

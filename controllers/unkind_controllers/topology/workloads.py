"""The types that the executable watches, and how they relate."""

import logging
from collections.abc import Iterator

from ..gate.references import references
from ..runtime.objects import CONFIG_MAPS, DEPLOYMENTS, PODS, Resource
from .model import Key, Object
from .relations import ByOwner, ByReference, BySelector, Relation

log = logging.getLogger(__name__)

ANNOTATION = "unkind/config-maps"


def _service_selector(service: Object) -> Object | None:
    labels = service["spec"].get("selector")
    return {"matchLabels": labels} if labels else None


def _used_by_pod(key: Key, pod: Object) -> Iterator[Key]:
    for reference in references(pod["spec"]):
        if reference.resource == CONFIG_MAPS:
            yield key._replace(type="ConfigMap", name=reference.name)


def _annotated(key: Key, obj: Object) -> Iterator[Key]:
    entries = (obj["metadata"].get("annotations") or {}).get(ANNOTATION, "").split(",")
    for entry in filter(None, map(str.strip, entries)):
        parts = entry.split("/")
        if len(parts) <= 3 and all(parts):
            yield Key("ConfigMap", *(key.cluster, key.namespace)[: 3 - len(parts)], *parts)
        else:
            log.warning("%s: ignoring '%s' in %s: write [[CLUSTER/]NAMESPACE/]NAME", "/".join(key), entry, ANNOTATION)


RESOURCES = (
    DEPLOYMENTS,
    Resource("apps/v1", "replicasets", "ReplicaSet"),
    PODS,
    Resource("v1", "services", "Service"),
    CONFIG_MAPS,
)
RELATIONS: tuple[Relation, ...] = (
    ByOwner("Deployment", "ReplicaSet"),
    ByOwner("ReplicaSet", "Pod"),
    BySelector("Service", "Pod", _service_selector),
    ByReference("Pod", "ConfigMap", _used_by_pod),
    *(ByReference(source, "ConfigMap", _annotated) for source in ("Deployment", "Service", "Pod")),
)

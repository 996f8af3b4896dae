"""When an object that the cluster started with counts as unchanged."""

import orjson

from unkind.kube.discovery import Resource
from unkind.model.objects import Object

# The cluster rewrites these by itself, so a new resourceVersion alone says nothing.
_RESTLESS = ("nodes", "pods", "daemonsets.apps", "deployments.apps", "replicasets.apps", "endpoints")
_RESTLESS_GROUPS = ("flowcontrol.apiserver.k8s.io", "coordination.k8s.io", "apiregistration.k8s.io", "discovery.k8s.io")
_BOOKKEEPING = ("resourceVersion", "managedFields", "generation")
_TRIGGERED = "endpoints.kubernetes.io/last-change-trigger-time"
_RENEWED = ("renewTime", "acquireTime", "holderIdentity", "leaseTransitions")


def is_restless(resource: Resource, first: Object) -> bool:
    return "aggregationRule" in first or resource.name in _RESTLESS or resource.group in _RESTLESS_GROUPS


def may_vanish(resource: Resource, first: Object) -> bool:
    """A kubelet's request is cleared away after an hour, and a static pod's mirror comes and goes with it."""
    return resource.plural == "certificatesigningrequests" or _is_mirror(resource, first)


def rules(role: Object) -> set[bytes]:
    return {orjson.dumps(rule, option=orjson.OPT_SORT_KEYS) for rule in role.get("rules") or []}


def essence(resource: Resource, obj: Object) -> Object:
    """Of a restless object: equal for two versions unless someone other than the cluster has changed it."""
    kept = _without(obj, "apiVersion", "kind", "status") | {"metadata": _without(obj["metadata"], *_BOOKKEEPING)}
    if resource.name == "nodes":  # the kubelet keeps the resources and conditions that others have added
        status = obj["status"]
        kept["status"] = [status.get("capacity"), {condition["type"] for condition in status.get("conditions", [])}]
    elif resource.plural == "leases":
        kept["spec"] = _without(obj["spec"], *_RENEWED)
    elif resource.plural in ("endpoints", "endpointslices"):  # of the DNS, which follows its pod's readiness
        kept["metadata"]["annotations"] = _without(obj["metadata"].get("annotations") or {}, _TRIGGERED)
    elif "aggregationRule" in obj:
        kept["rules"] = rules(obj)
    elif _is_mirror(resource, obj):
        annotations = _without(obj["metadata"]["annotations"], "kubernetes.io/config.seen")
        kept["metadata"] = [annotations, obj["metadata"].get("labels"), obj["metadata"].get("finalizers")]
    return kept


def _is_mirror(resource: Resource, obj: Object) -> bool:
    return resource.name == "pods" and "kubernetes.io/config.mirror" in (obj["metadata"].get("annotations") or {})


def _without(mapping: Object, *keys: str) -> Object:
    return {key: value for key, value in mapping.items() if key not in keys}

"""The dispatcher's resources, labels and conditions."""

from ..runtime.objects import Object, Resource, timestamp

GROUP = "dispatcher.unkind.example"

WORKER_CLUSTERS = Resource(f"{GROUP}/v1", "workerclusters", "WorkerCluster")
WORKLOADS = Resource(f"{GROUP}/v1", "workloads", "Workload")
QUOTAS = Resource(f"{GROUP}/v1", "workloadquotas", "WorkloadQuota")

# On everything made in a worker: by which manager, through which WorkerCluster, for which workload.
ORIGIN_LABEL = f"{GROUP}/origin"
CLUSTER_LABEL = f"{GROUP}/cluster"
ORIGIN_UID_LABEL = f"{GROUP}/origin-uid"


def placed_on(workload: Object) -> str | None:
    name: str | None = workload.get("status", {}).get("clusterName")
    return name


def true_condition(obj: Object, type_: str) -> Object | None:
    return next((c for c in _conditions(obj) if c["type"] == type_ and c["status"] == "True"), None)


def with_status(obj: Object, **fields: object) -> Object:
    return obj | {"status": obj.get("status", {}) | fields}


def with_condition(obj: Object, type_: str, holds: bool, reason: str, message: str = "") -> Object:
    """A copy with the condition set. It equals `obj` if that changes nothing."""
    conditions = {condition["type"]: condition for condition in _conditions(obj)}
    old = conditions.get(type_, {})
    since = old.get("lastTransitionTime") if old.get("status") == str(holds) else None
    conditions[type_] = {
        "type": type_,
        "status": str(holds),
        "reason": reason,
        "message": message,
        "lastTransitionTime": since or timestamp(),
    }
    return with_status(obj, conditions=list(conditions.values()))


def _conditions(obj: Object) -> list[Object]:
    return obj.get("status", {}).get("conditions") or []

"""Which pods only a deletion can free."""

from collections.abc import Iterable

from ..runtime.objects import STATEFUL_SETS, Object, uid_of
from .workloads import NO_SCHEDULER, is_closed


def stranded_pods(workload: Object, pods: Iterable[Object]) -> list[Object]:
    """The pods that an open OrderedReady StatefulSet would wait on for ever.

    A pod's scheduler cannot change, and such a set replaces no pod until all are Ready. The answer comes
    from the pods and not from having just opened the gate, so it is the same after a crash.
    """
    if (
        workload["kind"] != STATEFUL_SETS.kind
        or workload["spec"].get("podManagementPolicy") == "Parallel"
        or is_closed(workload)
        # Until its controller has seen the open template, a replacement would be closed as well.
        or workload.get("status", {}).get("observedGeneration", 0) < workload["metadata"]["generation"]
    ):
        return []
    return [
        pod
        for pod in pods
        if (owner := controller_of(pod))
        and owner["uid"] == uid_of(workload)
        and pod["spec"].get("schedulerName") == NO_SCHEDULER
        and not pod["spec"].get("nodeName")
        and "deletionTimestamp" not in pod["metadata"]
        and not _would_return_unchanged(pod, workload)
    ]


def controller_of(pod: Object) -> Object | None:
    owners = pod["metadata"].get("ownerReferences", [])
    return next((owner for owner in owners if owner.get("controller")), None)


def _would_return_unchanged(pod: Object, stateful_set: Object) -> bool:
    """Below the partition a pod is made from the current revision, not from the template."""
    spec, status = stateful_set["spec"], stateful_set["status"]
    strategy = spec["updateStrategy"]
    if strategy["type"] != "RollingUpdate":
        return False
    if "rollingUpdate" in strategy:
        partition = strategy["rollingUpdate"].get("partition", 0)
    else:
        partition = status.get("currentReplicas", 0)
    ordinal = pod["metadata"]["name"].rpartition("-")[2]
    return bool(
        ordinal.isdecimal()
        and int(ordinal) < spec.get("ordinals", {}).get("start", 0) + partition
        and pod["metadata"].get("labels", {}).get("controller-revision-hash") == status.get("currentRevision")
    )

"""Closing and opening a workload's gate. Each change returns a new object."""

from copy import deepcopy

from ..runtime.objects import DAEMON_SETS, DEPLOYMENTS, STATEFUL_SETS, Object
from .references import Reference, references

WORKLOADS = (DEPLOYMENTS, STATEFUL_SETS, DAEMON_SETS)

ENABLED = "gate.unkind/enabled"
SAVED_SCHEDULER = "gate.unkind/scheduler-name"
CONFIG_HASH = "gate.unkind/config-hash"
NO_SCHEDULER = "unkind-gate-closed"
_DEFAULT_SCHEDULER = "default-scheduler"


def is_enabled(workload: Object) -> bool:
    return bool(workload["metadata"].get("annotations", {}).get(ENABLED) == "true")


def is_closed(workload: Object) -> bool:
    return bool(_pod_spec(workload).get("schedulerName") == NO_SCHEDULER)


def awaited(workload: Object) -> set[Reference]:
    """A workload that has not opted in, or has opted out again, waits for nothing."""
    return references(_pod_spec(workload)) if is_enabled(workload) else set()


def closed(workload: Object) -> Object:
    workload = deepcopy(workload)
    # A copy of a closed workload, as from a backup, already carries the name to restore.
    if not is_closed(workload):
        spec = _pod_spec(workload)
        _annotations(workload)[SAVED_SCHEDULER] = spec.get("schedulerName", _DEFAULT_SCHEDULER)
        spec["schedulerName"] = NO_SCHEDULER
    return workload


def opened(workload: Object, digest: str) -> Object:
    workload = deepcopy(workload)
    saved = workload["metadata"].get("annotations", {}).pop(SAVED_SCHEDULER, _DEFAULT_SCHEDULER)
    # Otherwise the owner has chosen another scheduler since, and that choice stands.
    if is_closed(workload):
        _pod_spec(workload)["schedulerName"] = saved
        strategy = workload["spec"].get("updateStrategy")
        if workload["kind"] == STATEFUL_SETS.kind and strategy == {"type": "RollingUpdate"}:
            # Left unsaid, a deleted pod may come back from the closed template.
            strategy["rollingUpdate"] = {"partition": 0}
    if is_enabled(workload):
        _annotations(workload["spec"]["template"])[CONFIG_HASH] = digest
    return workload


def _pod_spec(workload: Object) -> Object:
    spec: Object = workload["spec"]["template"]["spec"]
    return spec


def _annotations(holder: Object) -> Object:
    annotations: Object = holder.setdefault("metadata", {}).setdefault("annotations", {})
    return annotations

"""Pod statuses, in the form that the cluster's release uses."""

from ..runtime.objects import Object, timestamp, uid_of
from .release import Release
from .sizes import Size
from .tenant import Tenant

_STARTED = ("PodReadyToStartContainers", "Initialized", "ContainersReady", "Ready")
_OWN_CONDITIONS = (*_STARTED, "PodResizePending", "PodResizeInProgress")
_SIGTERM_EXIT = 143


def running(pod: Object, tenant: Tenant, shown: Size, release: Release) -> Object:
    status: Object = {key: value for key, value in pod["status"].items() if key != "resize"}
    status |= {"phase": "Running", "startTime": status.get("startTime") or timestamp()}
    for field, specs in (("initContainerStatuses", "initContainers"), ("containerStatuses", "containers")):
        if specs in pod["spec"]:
            status[field] = [_container(pod, container, tenant, shown, release) for container in pod["spec"][specs]]
    conditions = [{"type": name, "status": "True"} for name in _STARTED]
    if release.has_resize_conditions:
        if tenant.obstacle:
            conditions.append({"type": "PodResizePending", "status": "True", **tenant.obstacle._asdict()})
        if tenant.is_resizing:
            conditions.append({"type": "PodResizeInProgress", "status": "True"})
    elif tenant.obstacle or tenant.is_resizing:
        status["resize"] = tenant.obstacle.reason if tenant.obstacle else "InProgress"
    if release.has_observed_generation:
        status["observedGeneration"] = pod["metadata"]["generation"]
    return status | {"conditions": _replace_own(pod, conditions)}


def rejected(pod: Object, resource: str) -> Object:
    status: Object = pod["status"]
    return status | {"phase": "Failed", "reason": f"OutOf{resource}", "message": f"The node has too little {resource}."}


def stopped(pod: Object) -> Object:
    status: Object = {key: value for key, value in pod["status"].items() if key != "resize"}
    ended = {"ready": False, "started": False, "state": {"terminated": {"exitCode": _SIGTERM_EXIT, "reason": "Error"}}}
    for field in status.keys() & {"initContainerStatuses", "containerStatuses"}:
        status[field] = [each | ended if "running" in each["state"] else each for each in status[field]]
    conditions = [{"type": name, "status": str(name == "Initialized")} for name in _STARTED]
    return status | {"phase": "Failed", "conditions": _replace_own(pod, conditions)}


def _container(pod: Object, container: Object, tenant: Tenant, shown: Size, release: Release) -> Object:
    name = container["name"]
    run = tenant.runs[name]
    is_running = container in pod["spec"]["containers"] or container.get("restartPolicy") == "Always"
    completed = {"exitCode": 0, "reason": "Completed", "startedAt": run.since, "finishedAt": run.since}
    status = {
        "name": name,
        "image": container["image"],
        "imageID": "",
        "containerID": f"unkind://{uid_of(pod)}-{name}-{run.restarts}",
        "ready": True,
        "started": is_running,
        "restartCount": run.restarts,
        "state": {"running": {"startedAt": run.since}} if is_running else {"terminated": completed},
        "lastState": {},
        "resources": shown[name],
    }
    if release.has_allocated_resources and (requests := tenant.allocated[name].get("requests")):
        status["allocatedResources"] = requests
    return status


def _replace_own(pod: Object, conditions: list[Object]) -> list[Object]:
    """Other writers' conditions stay, and so does the time of one whose status is unchanged."""
    known = pod["status"].get("conditions", [])
    since = {(each["type"], each["status"]): each.get("lastTransitionTime") for each in known}
    return [each for each in known if each["type"] not in _OWN_CONDITIONS] + [
        each | {"lastProbeTime": None, "lastTransitionTime": since.get((each["type"], each["status"])) or timestamp()}
        for each in conditions
    ]

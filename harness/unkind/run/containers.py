"""What a test can do to the containers of a pod: crash one, and fail or pass their readiness probes."""

from collections.abc import Callable

from unkind.clusters.plane import NODE
from unkind.clusters.simulated.fleet import PROGRAM
from unkind.model.errors import Inconclusive, UsageError, suggest
from unkind.model.objects import Object
from unkind.run.cluster import RecordedCluster
from unkind.run.context import RunContext

_REPORT_TIMEOUT = 60
_MIRROR = "kubernetes.io/config.mirror"
_KEYS = ("containers", "initContainers")


class PodContainers:
    """Each action returns once the pod's status shows it, or the next wait could pass on the status from before."""

    def __init__(self, run: RunContext, cluster: RecordedCluster, reference: str, namespace: str) -> None:
        self._run, self._cluster, self._reference = run, cluster, reference
        pods, name = cluster.client.locate(reference)
        if pods.name != "pods":
            raise UsageError(f"Only a pod has containers, and {reference} is none. Name one, as in 'pod/web-0'.")
        self._path, self._pod = pods.path(namespace, name), cluster.client.get(reference, namespace)
        self._node = self._pod["spec"].get("nodeName")
        annotations = self._pod["metadata"].get("annotations", {})
        if PROGRAM in annotations:
            raise UsageError(
                f"{reference} belongs to an installed operator, whose program and probe really run. "
                "Call the operator's restart(), or inject faults.kill() or faults.freeze() into it."
            )
        if _MIRROR in annotations:
            raise UsageError(f"{reference} is a static pod. Inject faults.kill() into the cluster's component instead.")
        if cluster.is_ours and self._node not in cluster.plane.node_names:
            raise UsageError(f"{reference} is on none of the cluster's nodes. Wait until it is Running on one.")

    def crash(self, container: str | None, exit_code: int) -> None:
        if isinstance(exit_code, bool) or not isinstance(exit_code, int) or not 0 <= exit_code <= 255:
            raise UsageError(f"An exit code is a whole number from 0 to 255, not {exit_code!r}.")
        names = self._named(container)
        if len(names) > 1:
            raise UsageError(f"Say which container of {self._reference} to crash. {suggest(None, names)}")
        before = self._running(names[0])["restartCount"]
        if not self._cluster.plane.crash_container(self._pod, names[0], exit_code):
            raise self._not_running(names[0])
        if "deletionTimestamp" not in self._pod["metadata"]:  # or it shows only once all of them have stopped
            self._await(names, lambda status: "running" not in status["state"] or status["restartCount"] > before)

    def set_ready(self, ready: bool, container: str | None) -> None:
        if not isinstance(ready, bool):
            raise UsageError(f"'ready' is True or False, not {ready!r}.")
        names = self._named(container)
        if container and container not in self._lasting():
            raise UsageError(f"The init container {container} has no readiness. {suggest(None, self._lasting())}")
        if ready and not container:
            names = self._lasting()
        if not ready and not any("running" in _statuses(self._pod).get(name, {}).get("state", {}) for name in names):
            raise self._not_running(names[0])
        self._cluster.plane.set_ready(self._pod, names, ready)
        self._await(names, lambda status: status["ready"] == ready or "running" not in status["state"])

    def _lasting(self) -> list[str]:
        spec = self._pod["spec"]
        sidecars = [each for each in spec.get("initContainers", []) if each.get("restartPolicy") == "Always"]
        return [each["name"] for each in spec["containers"] + sidecars]

    def _named(self, container: str | None) -> list[str]:
        """That one, or else the main ones."""
        main, inits = ([each["name"] for each in self._pod["spec"].get(key, [])] for key in _KEYS)
        if container is not None and container not in main + inits:
            raise UsageError(f"{self._reference} has no container '{container}'. {suggest(container, main + inits)}")
        return [container] if container else main

    def _running(self, name: str) -> Object:
        status = _statuses(self._pod).get(name, {})
        if "running" not in status.get("state", {}):
            raise self._not_running(name)
        return status

    def _not_running(self, name: str) -> UsageError:
        return UsageError(f"The container {name} of {self._reference} is not running. Wait until it is.")

    def _await(self, names: list[str], shows: Callable[[Object], bool]) -> None:
        def is_reported() -> bool:
            if f"{NODE}{self._node}" in self._cluster.struck:  # it reports nothing until it is healed
                return True
            pod = self._cluster.client.find(self._path)
            if pod is None or pod["metadata"]["uid"] != self._pod["metadata"]["uid"]:
                return True
            return all(shows(status) for name, status in _statuses(pod).items() if name in names)

        if not self._run.judge.wait(is_reported, _REPORT_TIMEOUT):
            raise Inconclusive(
                f"{self._node} did not report the change to {self._reference} within {_REPORT_TIMEOUT}s. "
                "Does a webhook or a policy refuse its writes to pods/status?"
            )


def _statuses(pod: Object) -> dict[str, Object]:
    listed = (*pod["status"].get("containerStatuses", []), *pod["status"].get("initContainerStatuses", []))
    return {status["name"]: status for status in listed}

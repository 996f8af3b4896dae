"""A pod's containers as time passes, and the status that a kubelet would report. Free of I/O."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime

from unkind.clusters.simulated.script import KILLED, Behaviour, behaviour
from unkind.model.objects import Object

_FIRST_BACK_OFF, _LONGEST_BACK_OFF = 10, 300
_SHORTEST_RUN = 0.05


def timestamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass
class _Container:
    spec: Object
    role: str  # init, sidecar or app
    started: float | None = None
    ended: Object | None = None
    previous: Object | None = None
    restart_at: float | None = None
    restarts: int = 0

    @property
    def is_running(self) -> bool:
        return self.started is not None and self.ended is None

    @property
    def is_over(self) -> bool:
        return self.ended is not None and self.restart_at is None

    @property
    def has_succeeded(self) -> bool:
        return self.is_over and self.ended is not None and self.ended["exitCode"] == 0

    @property
    def is_ready(self) -> bool:
        return self.has_succeeded if self.role == "init" else self.is_running


class Lifecycle:
    def __init__(self, pod: Object, now: float, addresses: Object) -> None:
        self.pod = pod
        self._since, self._addresses = now, addresses
        self._inits = [
            _Container(spec, "sidecar" if spec.get("restartPolicy") == "Always" else "init")
            for spec in pod["spec"].get("initContainers", [])
        ]
        self._apps = [_Container(spec, "app") for spec in pod["spec"]["containers"]]
        self._transitions: dict[str, tuple[bool, float]] = {}
        self._is_stopped = False

    @property
    def phase(self) -> str:
        if any(c.role == "init" and c.is_over and not c.has_succeeded for c in self._inits):
            return "Failed"
        if self._is_stopped or all(container.is_over for container in self._apps):
            return "Succeeded" if all(container.has_succeeded for container in self._apps) else "Failed"
        return "Running" if self._is_initialized else "Pending"

    @property
    def is_over(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def _is_initialized(self) -> bool:
        return self._apps[0].started is not None

    def advance(self, now: float) -> float:
        """Lets happen what is due, and returns when something next will be."""
        for container in self._inits + self._apps:
            if self.is_over:
                break
            if container.started is None or (container.restart_at is not None and container.restart_at <= now):
                self._start(container, now)
            elif container.is_running and self._due(container) <= now:
                self._end(container, self._behaviour(container).exit_code, now)
            if container.role == "init" and not container.has_succeeded:
                break
        if self.is_over:
            self.stop(now)
        return min(map(self._due, self._inits + self._apps))

    def stop(self, now: float) -> None:
        self._is_stopped = True
        for container in self._inits + self._apps:
            if container.is_running:
                self._end(container, self._behaviour(container).exit_code_when_stopped, now)
            container.restart_at = None

    def crash(self, now: float) -> None:
        """The node went down, and took every container with it."""
        for container in self._inits + self._apps:
            if container.is_running:
                self._end(container, KILLED, now)

    def status(self, now: float) -> Object:
        conditions = {c["type"]: c["status"] for c in self.pod.get("status", {}).get("conditions", [])}
        gates = (conditions.get(gate["conditionType"]) == "True" for gate in self.pod["spec"].get("readinessGates", []))
        is_ready = all(container.is_ready for container in self._inits + self._apps)
        why = {"Succeeded": "PodCompleted", "Failed": "PodFailed"}.get(self.phase, "ContainersNotReady")
        status = {
            "phase": self.phase,
            "startTime": timestamp(self._since),
            **self._addresses,
            "conditions": [
                self._condition("PodReadyToStartContainers", not self.is_over, None, now),
                self._condition("Initialized", self._is_initialized, "ContainersNotInitialized", now),
                self._condition("Ready", is_ready and all(gates), "ReadinessGatesNotReady" if is_ready else why, now),
                self._condition("ContainersReady", is_ready, why, now),
                self._condition("PodScheduled", True, None, now),
            ],
            "containerStatuses": [self._container_status(container) for container in self._apps],
        }
        return status | (
            {"initContainerStatuses": list(map(self._container_status, self._inits))} if self._inits else {}
        )

    def _behaviour(self, container: _Container) -> Behaviour:
        is_task = container.role == "init" or (container.role == "app" and self._policy(container) != "Always")
        annotations = self.pod["metadata"].get("annotations", {}) if container.role == "app" else {}
        return behaviour(container.spec, is_task=is_task, annotations=annotations)

    def _policy(self, container: _Container) -> str:
        policy: str = self.pod["spec"].get("restartPolicy", "Always")
        if container.role == "sidecar":
            return "Always"
        return "OnFailure" if container.role == "init" and policy == "Always" else policy

    def _due(self, container: _Container) -> float:
        if container.is_running and container.started is not None:
            return container.started + max(_SHORTEST_RUN, self._behaviour(container).seconds)
        return math.inf if container.restart_at is None else container.restart_at

    def _start(self, container: _Container, now: float) -> None:
        if container.ended:
            container.previous, container.restarts = container.ended, container.restarts + 1
        container.started, container.ended, container.restart_at = now, None, None

    def _end(self, container: _Container, code: int, now: float) -> None:
        container.ended = {
            "exitCode": code,
            "reason": "Error" if code else "Completed",
            "startedAt": timestamp(container.started or now),
            "finishedAt": timestamp(now),
        }
        if self._policy(container) == "Always" or (self._policy(container) == "OnFailure" and code):
            back_off = _FIRST_BACK_OFF * 2 ** min(container.restarts - 1, 10) if container.restarts else 0
            container.restart_at = now + min(back_off, _LONGEST_BACK_OFF)

    def _condition(self, kind: str, holds: bool, reason: str | None, now: float) -> Object:
        if self._transitions.get(kind, (None,))[0] != holds:
            self._transitions[kind] = (holds, now)
        return {
            "type": kind,
            "status": str(holds),
            "reason": None if holds else reason,
            "lastTransitionTime": timestamp(self._transitions[kind][1]),
        }

    def _container_status(self, container: _Container) -> Object:
        previous = container.previous
        if container.started is None:
            state: Object = {"waiting": {"reason": "PodInitializing" if self._inits else "ContainerCreating"}}
        elif container.ended is None:
            state = {"running": {"startedAt": timestamp(container.started)}}
        elif container.restart_at is not None and container.restarts:
            state, previous = {"waiting": {"reason": "CrashLoopBackOff"}}, container.ended
        else:
            state = {"terminated": container.ended}
        return {
            "name": container.spec["name"],
            "image": container.spec["image"],
            "imageID": "",
            "ready": container.is_ready,
            "started": container.is_running,
            "restartCount": container.restarts,
            "state": state,
            "lastState": {"terminated": previous} if previous else {},
        }

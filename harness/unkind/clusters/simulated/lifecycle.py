"""A pod's containers as time passes, and the status that a kubelet would report. Free of I/O."""

import math
from dataclasses import replace

from unkind.clusters.simulated import conditions, needs
from unkind.clusters.simulated.conditions import Doubt
from unkind.clusters.simulated.container import Container, End, timestamp
from unkind.clusters.simulated.script import KILLED
from unkind.clusters.simulated.stopping import Grace, endings
from unkind.model.objects import Object

TERMINAL = ("Succeeded", "Failed")
_REACTION = 0.5  # to a deletion or a crash: long enough for races to show, and short enough for quick tests


class Lifecycle:
    def __init__(self, pod: Object, now: float, host_address: str, address: str) -> None:
        self.pod = pod
        self._since, self._host_address, self._address = now, host_address, address
        self._containers = Container.all_of(pod)
        self._inits = [container for container in self._containers if container.role != "app"]
        self._apps = self._containers[len(self._inits) :]
        self._transitions: dict[str, tuple[bool, float]] = {}
        self._mount_failure: str | None = None
        self._grace: Grace | None = None
        self._has_sandbox = self._is_initialized = self.is_over = False
        self._has_news = True  # that must be reported before anything else happens

    @property
    def phase(self) -> str:
        if self._is_declared_over:
            return str(self.pod["status"]["phase"])
        if self.is_over:
            return "Succeeded" if all(container.has_succeeded for container in self._apps) else "Failed"
        return "Running" if all(container.started is not None for container in self._apps) else "Pending"

    @property
    def warnings(self) -> set[tuple[str, str]]:
        """The reason and the message of an event, for each thing that holds the pod back."""
        mounts = {("FailedMount", self._mount_failure)} if self._mount_failure else set()
        return mounts | {("Failed", f"Error: {c.config_error}") for c in self._containers if c.config_error}

    @property
    def stopping(self) -> list[str]:
        return [container.name for container in self._containers if self._grace and container.is_running]

    @property
    def _is_deleted(self) -> bool:
        return "deletionTimestamp" in self.pod["metadata"]

    @property
    def _is_declared_over(self) -> bool:
        """By anyone: a kubelet never takes a pod out of a terminal phase."""
        return self.pod["status"].get("phase") in TERMINAL

    @property
    def _has_run_its_course(self) -> bool:
        has_failed = any(c.role == "init" and c.is_over and not c.has_succeeded for c in self._inits)
        return has_failed or all(container.is_over for container in self._apps)

    def running(self, name: str) -> Container | None:
        return next((each for each in self._containers if each.name == name and each.is_running), None)

    def wants_to_start(self, now: float) -> bool:
        """If so, `advance` looks at the pod's ConfigMaps and Secrets."""
        is_idle = self._has_news or self._grace is not None
        return not is_idle and any(container.wants_to_start(now) for container in self._containers)

    def advance(self, now: float, found: needs.Found) -> float:
        """Lets happen what is due, and returns when something next will be."""
        if self.is_over:
            return math.inf
        if self._has_news:
            return now
        if self._grace is None:
            if not (self._is_deleted or self._is_declared_over):
                self._run(now, found)
                if not self._has_run_its_course:
                    return min(container.due(self.pod) for container in self._containers)
            self._grace, self._mount_failure = Grace.of(self.pod, now), None
        return self._stop(now, self._grace)

    def crash(self, container: Container, code: int, now: float) -> None:
        if self._grace is None:
            container.end(End(now, code), pause=_REACTION)
            self._has_news = True
        else:
            container.crashed = container.crashed or End(now, code)

    def set_ready(self, names: list[str], ready: bool) -> None:
        for container in self._containers:
            if container.name in names:
                container.passes_probe = ready

    def crash_all(self, now: float) -> None:
        """The node went down, and took every container with it."""
        for container in self._containers:
            if container.is_running:
                self.crash(container, KILLED, now)

    def status(self, now: float) -> Object:
        self._has_news = False
        has_address = self._has_sandbox or self.pod["spec"].get("hostNetwork")
        status = {
            "phase": self.phase,
            "startTime": timestamp(self._since),
            "hostIP": self._host_address,
            **({"podIP": self._address, "podIPs": [{"ip": self._address}]} if has_address else {}),
            "conditions": self._conditions(now),
            "containerStatuses": [container.status(self.pod) for container in self._apps],
        }
        return status | ({"initContainerStatuses": [c.status(self.pod) for c in self._inits]} if self._inits else {})

    def _run(self, now: float, found: needs.Found) -> None:
        if not self._has_sandbox:
            self._mount_failure = needs.mount_failure(self.pod, found)
            if self._mount_failure:
                return
            self._has_sandbox = True
        for container in self._containers:
            if self._has_run_its_course:
                break
            self._is_initialized |= container.role == "app"
            if container.wants_to_start(now):
                container.config_error = needs.config_error(self.pod, container.spec, found)
                if not container.config_error:
                    container.start(now)
            elif container.is_running and (end := container.own_end(self.pod)).moment <= now:
                container.end(replace(end, moment=now))
            if not self._is_initialized and not _lets_the_next_start(container):
                break

    def _stop(self, now: float, grace: Grace) -> float:
        """As with a kubelet, no container's end shows before the last one's."""
        ends = endings(self.pod, self._containers, grace)
        due = max([grace.begun + _REACTION * self._is_deleted, *(end.moment for _, end in ends)])
        if due > now:
            return due
        for container, end in ends:
            container.end(end)
        for container in self._containers:
            container.give_up(was_its_turn=container.role == "app" and (self._is_initialized or not self._inits))
        self.is_over = True
        return math.inf

    def _conditions(self, now: float) -> list[Object]:
        lasting = [container for container in self._containers if container.role != "init"]
        unready = conditions.unready([container.name for container in lasting if not container.is_ready])
        if self.phase in TERMINAL:
            unready = conditions.finished(self.phase)
        incomplete = [] if self._is_initialized else [c.name for c in self._inits if not _lets_the_next_start(c)]
        initialized = self._condition("Initialized", conditions.uninitialized(incomplete), now)
        has_sandbox = self._has_sandbox and not self.is_over
        return [
            self._condition("PodReadyToStartContainers", None if has_sandbox else (None, None), now),
            initialized | ({"reason": "PodCompleted"} if self.phase == "Succeeded" else {}),
            self._condition("Ready", unready or conditions.closed_gates(self.pod), now),
            self._condition("ContainersReady", unready, now),
            self._condition("PodScheduled", None, now),
        ]

    def _condition(self, kind: str, doubt: Doubt | None, now: float) -> Object:
        if self._transitions.get(kind, (None,))[0] != (doubt is None):
            self._transitions[kind] = (doubt is None, now)
        return conditions.condition(kind, doubt, timestamp(self._transitions[kind][1]))


def _lets_the_next_start(container: Container) -> bool:
    return container.has_succeeded if container.role == "init" else container.is_running

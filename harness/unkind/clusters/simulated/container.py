"""One simulated container: its lives, and its entry in the pod's status. Free of I/O."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime

from unkind.clusters.simulated.script import KILLED, Behaviour, behaviour
from unkind.model.objects import Object

_FIRST_BACK_OFF, _LONGEST_BACK_OFF = 10, 300
_FORGIVEN_AFTER = 600
_SHORTEST_RUN = 0.05
_NEVER_STARTED = {
    "exitCode": KILLED,
    "reason": "ContainerStatusUnknown",
    "message": "The container could not be located when the pod was terminated",
}


def timestamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass(frozen=True, order=True)
class End:
    moment: float
    code: int


@dataclass
class Container:
    spec: Object
    role: str  # init, sidecar or app
    policy: str  # for restarts
    started: float | None = None
    ended: Object | None = None
    previous: Object | None = None
    restart_at: float | None = None
    restarts: int = 0
    back_off: int = 0  # before the next restart
    config_error: str | None = None
    passes_probe: bool = True
    crashed: End | None = None  # while its pod stops, which a kubelet reports only with the rest

    @classmethod
    def all_of(cls, pod: Object) -> list["Container"]:
        policy = pod["spec"].get("restartPolicy", "Always")
        inits = [
            cls(spec, "sidecar", "Always")
            if spec.get("restartPolicy") == "Always"
            else cls(spec, "init", "OnFailure" if policy == "Always" else policy)
            for spec in pod["spec"].get("initContainers", [])
        ]
        return inits + [cls(spec, "app", policy) for spec in pod["spec"]["containers"]]

    @property
    def name(self) -> str:
        return str(self.spec["name"])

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
        return self.has_succeeded if self.role == "init" else self.is_running and self.passes_probe

    def wants_to_start(self, now: float) -> bool:
        return (self.started is None and self.ended is None) or (self.restart_at is not None and self.restart_at <= now)

    def behaviour(self, pod: Object) -> Behaviour:
        annotations = pod["metadata"].get("annotations", {}) if self.role == "app" else {}
        return behaviour(self.spec, is_task=self.policy != "Always", annotations=annotations)

    def own_end(self, pod: Object) -> End:
        """Of this life, if nobody stops it."""
        known = self.behaviour(pod)
        return self.crashed or End((self.started or 0) + max(_SHORTEST_RUN, known.seconds), known.exit_code)

    def due(self, pod: Object) -> float:
        if self.is_running:
            return self.own_end(pod).moment
        return math.inf if self.restart_at is None or self.config_error else self.restart_at

    def start(self, now: float) -> None:
        if self.ended:
            self.previous, self.restarts = self.ended, self.restarts + 1
            self.back_off = min(2 * self.back_off or _FIRST_BACK_OFF, _LONGEST_BACK_OFF)
        self.started, self.ended, self.restart_at = now, None, None

    def end(self, end: End, *, pause: float = 0) -> None:
        """`pause` is the least time until its restart."""
        started = self.started or end.moment
        self.ended = {
            "exitCode": end.code,
            "reason": "Error" if end.code else "Completed",
            "startedAt": timestamp(started),
            "finishedAt": timestamp(end.moment),
        }
        if end.moment - started > _FORGIVEN_AFTER:
            self.back_off = 0
        if self.policy == "Always" or (self.policy == "OnFailure" and end.code):
            self.restart_at = end.moment + max(self.back_off, pause)

    def give_up(self, *, was_its_turn: bool) -> None:
        """Its pod is over."""
        self.restart_at = self.config_error = None
        if self.started is None and was_its_turn:
            self.ended = _NEVER_STARTED

    def status(self, pod: Object) -> Object:
        previous = self.previous
        if self.config_error:
            state: Object = {"waiting": {"reason": "CreateContainerConfigError", "message": self.config_error}}
            previous = self.ended
        elif self.restart_at is not None and self.back_off:
            state, previous = {"waiting": {"reason": "CrashLoopBackOff", "message": self._backing_off(pod)}}, self.ended
        elif self.ended:
            state = {"terminated": self.ended}
        elif self.started is not None:
            state = {"running": {"startedAt": timestamp(self.started)}}
        else:
            state = {
                "waiting": {"reason": "PodInitializing" if "initContainers" in pod["spec"] else "ContainerCreating"}
            }
        return {
            "name": self.name,
            "image": self.spec["image"],
            "imageID": "",
            "ready": self.is_ready,
            "started": self.is_running,
            "restartCount": self.restarts,
            "state": state,
            "lastState": {"terminated": previous} if previous else {},
        }

    def _backing_off(self, pod: Object) -> str:
        minutes, rest = divmod(self.back_off, 60)
        length = f"{minutes}m{rest}s" if minutes else f"{rest}s"
        whose = "{name}_{namespace}({uid})".format_map(pod["metadata"])
        return f"back-off {length} restarting failed container={self.name} pod={whose}"

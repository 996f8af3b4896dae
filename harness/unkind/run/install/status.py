"""The status of a pod whose container is a program on this machine. Free of I/O."""

from dataclasses import dataclass

from unkind.clusters.simulated import conditions
from unkind.clusters.simulated.conditions import Doubt
from unkind.clusters.simulated.container import timestamp
from unkind.model.objects import Object


@dataclass(frozen=True)
class ContainerState:
    starts: int = 0
    started: float = 0
    exit_code: int | None = None
    last_exit_code: int | None = None  # of the life before
    is_ready: bool = False
    obstacle: str | None = None  # to its first start
    closed_gates: Doubt | None = None
    is_over: bool = False  # for good, as its pod was deleted

    @property
    def is_running(self) -> bool:
        return bool(self.starts) and self.exit_code is None


def pod_status(pod: Object, state: ContainerState, now: float) -> Object:
    container = pod["spec"]["containers"][0]
    before = {each["type"]: each for each in pod["status"].get("conditions") or []}

    def condition(kind: str, doubt: Doubt | None) -> Object:
        is_same = before.get(kind, {}).get("status") == str(not doubt)
        return conditions.condition(kind, doubt, (is_same and before[kind].get("lastTransitionTime")) or timestamp(now))

    phase = "Running" if state.starts else "Pending"
    unready = conditions.unready([] if state.is_ready else [container["name"]])
    if state.is_over:
        phase = "Succeeded" if state.exit_code == 0 else "Failed"
        unready = conditions.finished(phase)
    if not state.starts:
        current: Object = {"waiting": {"reason": "ContainerCreating", "message": state.obstacle or ""}}
    else:
        current = _ended(state.exit_code) or {"running": {"startedAt": timestamp(state.started)}}
    return {
        "phase": phase,
        "conditions": [
            condition("PodScheduled", None),
            condition("PodReadyToStartContainers", (None, None) if state.is_over else None),
            condition("Initialized", None),
            condition("ContainersReady", unready),
            condition("Ready", unready or state.closed_gates),
        ],
        "containerStatuses": [
            {
                "name": container["name"],
                "image": container["image"],
                "imageID": "",
                "ready": state.is_ready,
                "started": state.is_running,
                "restartCount": max(0, state.starts - 1),
                "state": current,
                "lastState": _ended(state.last_exit_code),
            }
        ],
    }


def _ended(code: int | None) -> Object:
    return {} if code is None else {"terminated": {"exitCode": code, "reason": "Error" if code else "Completed"}}

"""When and how the containers of a pod end, once a kubelet has begun to stop them. Free of I/O."""

from dataclasses import dataclass

from unkind.clusters.simulated.container import Container, End
from unkind.clusters.simulated.script import KILLED, pre_stop_seconds
from unkind.model.objects import Object

_SHORTEST_GRACE = 1
SHORTEST_WARNING = 2  # between SIGTERM and SIGKILL, however little of the grace period is left


@dataclass(frozen=True)
class Grace:
    """Fixed when the stop begins. A second deletion shortens it in the API, but a kubelet does not look again."""

    begun: float
    deadline: float

    @classmethod
    def of(cls, pod: Object, now: float) -> "Grace":
        length = pod["metadata"].get("deletionGracePeriodSeconds", pod["spec"]["terminationGracePeriodSeconds"])
        return cls(now, now + max(_SHORTEST_GRACE, length))


def endings(pod: Object, containers: list[Container], grace: Grace) -> list[tuple[Container, End]]:
    """Of those that are running. Sidecars go last, in the reverse of their order."""
    begun, deadline = grace.begun, grace.deadline

    def end(container: Container, turn: float) -> End:
        known = container.behaviour(pod)
        signalled = min(deadline, max(turn, begun + pre_stop_seconds(container.spec)))
        return min(
            container.own_end(pod),
            End(signalled + known.seconds_to_stop, known.exit_code_when_stopped),
            End(max(deadline, signalled + SHORTEST_WARNING), KILLED),
        )

    running = [container for container in containers if container.is_running]
    found = [(container, end(container, begun)) for container in running if container.role != "sidecar"]
    for sidecar in (container for container in reversed(running) if container.role == "sidecar"):
        found.append((sidecar, end(sidecar, max([begun, *(each.moment for _, each in found)]))))
    return found

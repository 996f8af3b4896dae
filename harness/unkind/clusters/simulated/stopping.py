"""When and how the containers of a pod end, once a kubelet has begun to stop them. Free of I/O."""

from unkind.clusters.simulated.container import Container, End
from unkind.clusters.simulated.script import KILLED, pre_stop_seconds
from unkind.model.objects import Object

_SHORTEST_GRACE = 1
SHORTEST_WARNING = 2  # between SIGTERM and SIGKILL, however little of the grace period is left


def endings(pod: Object, containers: list[Container], begun: float) -> list[tuple[Container, End]]:
    """Of those that are running. Sidecars go last, in the reverse of their order."""
    grace = pod["metadata"].get("deletionGracePeriodSeconds", pod["spec"]["terminationGracePeriodSeconds"])
    deadline = begun + max(_SHORTEST_GRACE, grace)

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

"""How soon a silent node is given up and its pods are evicted, and the heartbeats that go with that."""

import math

from unkind.clusters.plane import APISERVER, CONTROLLER_MANAGER, USUAL_HEARTBEAT, ControlPlane, Flags
from unkind.kube.connection import MERGE_PATCH
from unkind.model.errors import UsageError
from unkind.model.units import Duration, format_seconds, seconds

_GRACE = "node-monitor-grace-period"
_SHORTEST_TIMEOUT, _SHORTEST_GRACE, _USUAL_GRACE = 10, 3, 40
_HEARTBEATS_IN_GRACE = 7
_MOST_HEARTBEATS = 50  # in a second, from all simulated nodes


def with_node_timeout(flags: Flags, timeout: Duration | None) -> Flags:
    """The flags that evict a node's pods within `timeout` of its loss. The test's own win."""
    if timeout is None:
        return flags
    if (total := seconds(timeout)) < _SHORTEST_TIMEOUT:
        raise UsageError(
            f"A node timeout of {format_seconds(total)} would lose healthy nodes on a busy machine. "
            f"Give {_SHORTEST_TIMEOUT}s or more."
        )
    grace, period = min(total * 7 / 10, _USUAL_GRACE), min(total / 20, 5)
    toleration = str(math.floor(round(total - grace - 2 * period, 3)))  # one period to see it, and one to taint
    ours = {
        APISERVER: {f"default-{state}-toleration-seconds": toleration for state in ("not-ready", "unreachable")},
        CONTROLLER_MANAGER: {
            _GRACE: format_seconds(grace),
            "node-monitor-period": format_seconds(period),
            # Kubernetes taints one node in ten seconds, and in a small cluster none once most are lost.
            "node-eviction-rate": "100",
            "secondary-node-eviction-rate": "100",
            "large-cluster-size-threshold": "0",
        },
    }
    return flags | {component: own | flags.get(component, {}) for component, own in ours.items()}


def heartbeat_for(flags: Flags, nodes: int) -> float:
    """The seconds between a node's heartbeats: whole quarters, as a kubelet's are."""
    grace = seconds(flags.get(CONTROLLER_MANAGER, {}).get(_GRACE, _USUAL_GRACE))
    if grace >= _USUAL_GRACE:
        return USUAL_HEARTBEAT
    if grace < _SHORTEST_GRACE:
        raise UsageError(
            f"--{_GRACE}={format_seconds(grace)} would lose healthy nodes. Give {_SHORTEST_GRACE}s or more."
        )
    heartbeat = round(4 * grace / _HEARTBEATS_IN_GRACE) / 4
    if nodes > (most := int(_MOST_HEARTBEATS * heartbeat)):
        raise UsageError(
            f"{nodes} nodes cannot each send a heartbeat every {format_seconds(heartbeat)}, and healthy ones would be "
            f"lost. Ask for at most {most}, or for a longer node timeout."
        )
    return heartbeat


def evict_from_all(plane: ControlPlane) -> None:
    """With no node left, Kubernetes blames itself and evicts nothing. A real cluster would still have its masters."""
    uncounted = {"metadata": {"labels": {"node.kubernetes.io/exclude-disruption": ""}}}
    for node in plane.client.select("nodes", "*", None):
        if (name := node["metadata"]["name"]) in plane.node_names:
            plane.connection.request("PATCH", f"/api/v1/nodes/{name}", uncounted, headers=MERGE_PATCH)

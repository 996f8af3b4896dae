"""The node that stands for this machine, on which the pods of host programs are."""

from unkind.clusters.simulated.fleet import Fleet
from unkind.clusters.simulated.node import SimulatedNode
from unkind.run.cluster import RecordedCluster
from unkind.run.context import RunContext

_NODES: dict[RecordedCluster, SimulatedNode] = {}


def host_node(run: RunContext, cluster: RecordedCluster) -> SimulatedNode:
    """One for all the operators of a cluster."""
    if cluster not in _NODES:
        plane = cluster.plane
        fleet = Fleet(plane.connection, plane.version, run.journal.fail, plane.spec.heartbeat)
        run.cleanup.callback(lambda: run.background.run(fleet.close()))
        # Real nodes add a route to each other's pods, and so need an address that they can reach.
        _NODES[cluster] = run.background.run(fleet.start_host(plane.webhook_host if plane.has_real_nodes else None))
        run.cleanup.callback(_NODES.pop, cluster)
    return _NODES[cluster]

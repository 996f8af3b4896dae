"""A cluster's apiserver, etcd and nodes as targets for faults."""

from urllib.parse import urlsplit

from unkind.clusters.existing import cannot_undo
from unkind.clusters.node_loss import evict_from_all
from unkind.clusters.plane import APISERVER, CLIENT_COMPONENTS, ETCD, NODE
from unkind.faults.target import Sort, Target
from unkind.model.errors import UsageError, suggest
from unkind.run.cluster import RecordedCluster
from unkind.run.context import RunContext
from unkind.system.background import poll
from unkind.system.ports import is_listening


def add_parts(run: RunContext, cluster: RecordedCluster, *, is_first: bool) -> None:
    nodes = [NODE + node for node in cluster.plane.node_names]
    for part in (APISERVER, ETCD, *nodes) if cluster.plane.is_ours else ():
        names = [part, *["node"] * ([part] == nodes)]
        aliases = [f"{cluster.name}/{name}" for name in names] + names * is_first
        run.targets.add(Target(f"{cluster.name}/{part}", Sort.PART, cluster, process=_Part(cluster, part)), *aliases)


def verify_component(cluster: RecordedCluster, name: str) -> None:
    nodes = [NODE + node for node in cluster.plane.node_names]
    known = [*CLIENT_COMPONENTS, APISERVER, ETCD, *nodes]
    if name not in known and not (name == "node" and len(nodes) == 1):
        raise UsageError(f"Cluster {cluster.name} has no component '{name}'. {suggest(name, known)}")
    if not cluster.plane.is_ours:
        raise cannot_undo(name)


class _Part:
    pid = None

    def __init__(self, cluster: RecordedCluster, name: str) -> None:
        self._cluster, self._plane, self._name = cluster, cluster.plane, name
        self._is_vital = name in (APISERVER, ETCD)

    def kill(self) -> bool:
        self._go_down()
        if self._name == APISERVER:
            self._cluster.approaches.set_dead(True)
        self._plane.kill(self._name)
        return True

    def revive(self) -> None:
        self._plane.revive(self._name)
        if self._name == APISERVER:
            self._await_port()
            self._cluster.approaches.set_dead(False)
        self._come_back()

    def restart(self) -> None:
        self.kill()
        self.revive()

    def freeze(self, on: bool) -> bool:
        if on:
            self._go_down()
        self._plane.set_frozen(self._name, on)
        if self._name == APISERVER:
            self._cluster.approaches.set_frozen(on)
        if not on:
            self._come_back()
        return True

    def _await_port(self) -> None:
        """A starting apiserver takes connections before it is ready, and controllers are to meet that too."""
        server = urlsplit(self._plane.connection.server)

        def is_back() -> bool:
            if self._cluster.recorder.outages > 1:
                return True  # without etcd it may not get that far
            self._plane.check()
            return is_listening(server.hostname or "", server.port or 443)

        poll(is_back, 60, lambda: f"The apiserver of {self._cluster.name} did not listen again within 60s.")

    def _go_down(self) -> None:
        if self._name in self._cluster.struck:
            raise UsageError(f"{self._name} is already killed or frozen. Heal that fault first.")
        if self._is_vital:
            self._cluster.drain()  # so that few revisions need replaying afterwards
            self._cluster.recorder.outages += 1
        self._cluster.struck.append(self._name)
        self._mind_the_last_node()

    def _come_back(self) -> None:
        if self._is_vital:
            if self._cluster.recorder.outages == 1:
                self._plane.await_ready()
            self._cluster.recorder.outages -= 1
        self._cluster.struck.remove(self._name)
        self._mind_the_last_node()

    def _mind_the_last_node(self) -> None:
        cluster, plane = self._cluster, self._plane
        are_all_lost = all(NODE + node in cluster.struck for node in plane.node_names)
        if plane.spec.node_timeout and are_all_lost and not cluster.recorder.outages:
            evict_from_all(plane)

"""A cluster's simulated nodes, and the watches that feed them. For use on the background loop."""

from collections.abc import Callable

from unkind.clusters.following import follow
from unkind.clusters.simulated.node import SimulatedNode
from unkind.kube.connection import Connection
from unkind.kube.streaming import AsyncClient
from unkind.model.objects import Object
from unkind.system.background import Tasks

HOST_NODE = "unkind-host"
PROGRAM = "unkind/program"  # the annotation of a pod that belongs to an installed operator


def is_operators(obj: Object) -> bool:
    """Whether it is an installed operator's pod, or makes such pods."""
    match obj:
        case {"spec": {"template": {"metadata": {"annotations": dict(annotations)}}}} if PROGRAM in annotations:
            return True
    return PROGRAM in (obj["metadata"].get("annotations") or {})


class Fleet:
    def __init__(
        self, connection: Connection, version: str, on_failure: Callable[[BaseException], None], heartbeat: float
    ) -> None:
        self._connection, self._version, self._heartbeat = connection, version, heartbeat
        self._tasks = Tasks(on_failure)
        self._nodes: dict[str, SimulatedNode] = {}

    async def start(self, count: int, capacity: dict[str, str]) -> list[str]:
        self._client = AsyncClient(self._connection)
        for number in range(1, count + 1):
            node = SimulatedNode(number, self._client, self._tasks, self._heartbeat)
            self._nodes[node.name] = node
            await node.register(self._version, capacity)
        if self._nodes:
            self._begin_following()
        return list(self._nodes)

    async def start_host(self, address: str | None) -> SimulatedNode:
        """One node for the pods that programs on this machine stand for. It leaves those to whoever runs them."""
        self._client = AsyncClient(self._connection)
        node = SimulatedNode(255, self._client, self._tasks, self._heartbeat, HOST_NODE)
        node.address = address or node.address
        self._nodes[node.name] = node
        await node.register(self._version, {}, [{"key": "unkind/host", "effect": "NoSchedule"}])
        self._begin_following()
        return node

    async def close(self) -> None:
        await self._tasks.cancel()
        await self._client.close()

    def node(self, name: str) -> SimulatedNode:
        return self._nodes[name]

    async def kill(self, name: str) -> None:
        self._nodes[name].crash()

    async def revive(self, name: str) -> None:
        self._nodes[name].awake.set()
        self._tasks.spawn(self._nodes[name].report_ready())

    async def set_frozen(self, name: str, frozen: bool) -> None:
        if frozen:
            self._nodes[name].awake.clear()
        else:
            await self.revive(name)

    def _begin_following(self) -> None:
        for path, changed in (("/api/v1/nodes", self._node_changed), ("/api/v1/pods", self._pod_changed)):
            self._tasks.spawn(follow(self._client, "The simulated nodes'", path, changed))

    def _node_changed(self, obj: Object, exists: bool) -> None:
        if exists and (node := self._nodes.get(obj["metadata"]["name"])):
            node.obj = obj

    def _pod_changed(self, pod: Object, exists: bool) -> None:
        if PROGRAM not in pod["metadata"].get("annotations", {}) and (
            node := self._nodes.get(pod["spec"].get("nodeName"))
        ):
            if exists:
                node.update(pod)
            else:
                node.forget(pod["metadata"]["uid"])

"""A controller from its image, as a real pod on kind."""

import asyncio
import socket
from collections.abc import Callable
from pathlib import Path

from unkind.clusters.plane import ControlPlane
from unkind.model.errors import UsageError
from unkind.model.objects import Object
from unkind.runners.image_life import ImageLife
from unkind.runners.image_network import PodNetwork
from unkind.runners.image_template import as_kind, prepare
from unkind.runners.runner import Access
from unkind.system.ports import connect

__all__ = ["ImagePod", "prepare"]

_UNDER_WAY = ("ContainerCreating", "PodInitializing")
_WITHOUT_IMAGE = ("ErrImageNeverPull", "ErrImagePull", "ImagePullBackOff")


class ImagePod:
    """A `PodRunner` for a pod whose workload went through `prepare`. Each such pod has one life."""

    def __init__(
        self,
        pod: Object,
        container: str,
        *,
        env: dict[str, str],
        plane: ControlPlane,
        on_failure: Callable[[BaseException], None],
    ) -> None:
        self._pod, self._container, self._on_failure = pod, container, on_failure
        self._plane = as_kind(plane, f"Pod {pod['metadata']['name']}")
        self.env, self.cwd = env, Path()
        self._life: ImageLife | None = None
        self._network: PodNetwork | None = None

    def start(self, access: Access, output: int) -> ImageLife:
        container = next(each for each in self._pod["spec"]["containers"] if each["name"] == self._container)
        has = {variable["name"]: variable.get("value", "") for variable in container["env"]}
        if late := [name for name, value in self.env.items() if has.get(name) != value]:
            raise UsageError(f"A real pod's environment is fixed, so {late[0]} cannot be set now. Give it to install.")
        network = self._network = PodNetwork(self._plane, access.address)
        port = access.address.rpartition(":")[2]
        self._life = ImageLife(self._pod, self._container, self._plane, port, output, network.close, self._on_failure)
        return self._life

    def changed(self, obj: Object, *, exists: bool) -> None:
        if obj["metadata"]["uid"] == self._pod["metadata"]["uid"]:
            self._pod = obj
            if self._life and self._network:
                self._life.changed(obj, exists=exists)
                self._network.connect(obj)

    def obstacle(self) -> str | None:
        return "has had its life" if self._life else None

    async def dial(self, port: int) -> socket.socket:
        if self._network is None:
            raise ConnectionRefusedError("the pod has not been started")
        address = await asyncio.to_thread(self._network.address_of, port)
        return await connect(socket.socket(), *address)

    def reach(self, port: int) -> None:
        """Links listen on the nodes' gateway, which every pod reaches."""

    def close(self) -> None:
        if self._life:
            self._life.close()


def complaint_about(pod: Object) -> str | None:
    """What its status says is keeping it from running. It follows "pod NAME "."""
    status = pod.get("status") or {}
    for condition in status.get("conditions") or []:
        if (condition["type"], condition.get("reason")) == ("PodScheduled", "Unschedulable"):
            return f"cannot be scheduled: {condition.get('message')}"
    for each in [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]:
        waiting = each["state"].get("waiting") or {}
        if (reason := waiting.get("reason")) in _WITHOUT_IMAGE:
            return (
                f"cannot get the image {each['image']} ({reason}). Build or pull it on this machine, "
                "and unkind loads it into the nodes; or give the workload a command"
            )
        if reason and reason not in _UNDER_WAY:
            return f"cannot run its container {each['name']} ({reason}): {waiting.get('message')}"
    if status.get("phase") == "Pending" and "nodeName" in pod["spec"]:
        return "is still Pending: its events say whether a volume, an image or an init container keeps it"
    return None

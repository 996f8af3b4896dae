"""A program of this machine that finds its cluster as it would in a pod, with no manifest."""

import socket
from collections.abc import Callable
from pathlib import Path

from unkind.runners.container import volumes
from unkind.runners.host import HostRunner
from unkind.runners.runner import Access
from unkind.runners.sandbox.namespaces import Mount
from unkind.runners.sandbox.surroundings import Place, Surroundings
from unkind.system.background import Background
from unkind.system.process import Process

_CREDENTIALS = "/var/run/secrets/kubernetes.io/serviceaccount"


class InClusterRunner:
    def __init__(
        self,
        host: HostRunner,
        *,
        folder: Path,
        background: Background,
        service_address: str,
        on_failure: Callable[[BaseException], None],
        hostname: str = "controller",
    ) -> None:
        self.env, self.cwd = host.env, host.cwd
        self._command, self._credentials = host.command, folder / "credentials"
        self._surroundings = Surroundings(Place(hostname, service_address), folder, background, on_failure)

    def write_credentials(self, access: Access) -> None:
        """Before it starts, and whenever its token changes."""
        contents = {"token": access.token.encode(), "ca.crt": access.authority, "namespace": access.namespace.encode()}
        volumes.write(self._credentials, {name: volumes.File(content) for name, content in contents.items()})

    def start(self, access: Access, output: int) -> Process:
        mounts = [Mount(self._credentials, _CREDENTIALS, is_read_only=True)]
        return self._surroundings.start(HostRunner(self._command, self.env, self.cwd), access.address, output, mounts)

    async def dial(self, port: int) -> socket.socket:
        return await self._surroundings.dial(port)

    def reach(self, port: int) -> None:
        self._surroundings.reach(port)

    def close(self) -> None:
        self._surroundings.close()

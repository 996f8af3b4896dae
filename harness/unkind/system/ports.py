"""Ports that stay ours while the process that listens on them restarts."""

import asyncio
import secrets
import socket

from unkind.model.errors import HarnessError

LOOPBACK = "127.0.0.1"
# Below the kernel's ephemeral range, so that no outgoing connection takes one, and below NodePorts.
_PORTS = range(20000, 30000)


class Port:
    """Reserved against other unkind processes by an abstract socket, which dies with its owner."""

    def __init__(self, host: str = LOOPBACK) -> None:
        self.host = host
        for _ in range(200):
            self.number = secrets.choice(_PORTS)
            self._claim = socket.socket(socket.AF_UNIX)
            try:
                self._claim.bind(f"\0unkind-port-{self.number}")
                with socket.socket() as probe:
                    probe.bind((host, self.number))
                return
            except OSError as error:
                self._claim.close()
                reason = error.strerror
        raise HarnessError(f"Found no free port on {host} from {_PORTS.start} to {_PORTS.stop - 1}: {reason}.")

    @property
    def address(self) -> str:
        return f"{self.host}:{self.number}"

    def release(self) -> None:
        self._claim.close()


def is_listening(host: str, port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((host, port)) == 0


async def connect(unconnected: socket.socket, host: str, port: int) -> socket.socket:
    """For a socket that may belong to another network namespace."""
    unconnected.setblocking(False)
    try:
        await asyncio.get_running_loop().sock_connect(unconnected, (host, port))
    except BaseException:
        unconnected.close()
        raise
    return unconnected

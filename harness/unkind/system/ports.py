"""Ports that stay ours while the process that listens on them restarts."""

import asyncio
import secrets
import socket
from collections.abc import Callable
from pathlib import Path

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


class FailedAttempts:
    """The kernel's count of connections that could not be made, in this network and in that of another process."""

    def __init__(self) -> None:
        self._first_seen: dict[int, int] = {}  # by network namespace

    def have_risen(self, pid: int | None) -> bool:
        for process in filter(None, ("self", pid)):
            counters = Path(f"/proc/{process}/net/snmp")
            try:
                namespace, table = counters.stat().st_ino, counters.read_text()
            except (FileNotFoundError, ProcessLookupError):
                continue  # it has just ended
            names, values = (line.split() for line in table.splitlines() if line.startswith("Tcp:"))
            count = int(values[names.index("AttemptFails")])
            if count > self._first_seen.setdefault(namespace, count):
                return True
        return False


class Refusals:
    """The ports that refuse connections on purpose, for whoever leads to one from another network to do the same."""

    def __init__(self) -> None:
        self.ports: set[int] = set()
        self.followers: list[Callable[[], None]] = []

    def declare(self, port: int, *, refuses: bool) -> None:
        (self.ports.add if refuses else self.ports.discard)(port)
        for follow in tuple(self.followers):
            follow()


REFUSALS = Refusals()  # one for the process, as port numbers are

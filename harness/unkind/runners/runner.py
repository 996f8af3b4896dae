"""What a way of running a controller has to offer."""

import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from unkind.model.objects import Object


class NoPodError(Exception):
    """A start has to wait for a pod that cannot be made now. That pod will resume it."""


@dataclass(frozen=True)
class Access:
    """How the controller reaches its cluster, through the proxies."""

    kubeconfig: Path
    address: str  # HOST:PORT of its link
    authority: bytes  # that signed the proxy's certificate; for a pod it is the cluster's own
    token: str  # of its ServiceAccount, or else the one in `kubeconfig`
    namespace: str  # of its ServiceAccount


class Instance(Protocol):
    """One life of a controller, from a start to an end."""

    @property
    def pid(self) -> int | None: ...

    @property
    def exit_code(self) -> int | None:
        """None while it runs; 128 + N after signal N."""

    @property
    def is_deleted(self) -> bool:
        """Whether somebody has deleted its pod, so that its end is no crash."""

    def stop(self, grace: float) -> bool:
        """SIGTERM, and SIGKILL after `grace`. Returns whether the first was enough."""

    def wait(self) -> int | None: ...
    def kill(self) -> None: ...
    def freeze(self, on: bool) -> None: ...
    def has_left_orphans(self) -> bool: ...


class Runner(Protocol):
    env: dict[str, str]  # what the test adds to its environment
    cwd: Path

    def start(self, access: Access, output: int) -> Instance:
        """All that it prints goes to the descriptor `output`, which is closed when it ends."""

    async def dial(self, port: int) -> socket.socket:
        """A connection to a port that it serves on. Raises OSError if it does not."""

    def reach(self, port: int) -> None:
        """Makes sure that it finds this port of this machine's loopback at the same address."""

    def close(self) -> None:
        """Frees what outlasts its lives."""


class PodRunner(Runner, Protocol):
    """Runs one container of one pod."""

    def changed(self, obj: Object, *, exists: bool) -> None:
        """Called with each new version of the pod, and of a ConfigMap or Secret in its namespace. It may block."""

    def obstacle(self) -> str | None:
        """Why the container cannot start yet, such as a Secret that is missing."""

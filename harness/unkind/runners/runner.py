"""What a way of running a controller has to offer."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class Access:
    """How the controller reaches its cluster, through the proxies."""

    kubeconfig: Path


class Instance(Protocol):
    """One life of a controller, from a start to an end."""

    @property
    def pid(self) -> int | None: ...

    @property
    def exit_code(self) -> int | None:
        """None while it runs; 128 + N after signal N."""

    def wait(self) -> int | None: ...
    def stop(self, grace: float) -> None: ...
    def kill(self) -> None: ...
    def freeze(self, on: bool) -> None: ...
    def has_left_orphans(self) -> bool: ...


class Runner(Protocol):
    env: dict[str, str]  # what the test adds to its environment
    cwd: Path

    def start(self, access: Access, output: int) -> Instance:
        """All that it prints goes to the descriptor `output`, which is closed when it ends."""

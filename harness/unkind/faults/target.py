"""What a fault is aimed at."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import Protocol

from unkind.model.calls import Call, Match
from unkind.proxy.route import Route
from unkind.proxy.toxiproxy import TcpLink


class Sort(Enum):
    """The sorts of target, with the faults that each takes."""

    CONTROLLER = "every fault"
    LINK = "TCP, request and watch faults"
    WEBHOOK = "TCP faults"
    PART = "kill and freeze, with no 'when'"  # kube-apiserver, etcd or a node


class Process(Protocol):
    def kill(self) -> bool:
        """Says whether there was anything running to strike."""

    def freeze(self, on: bool) -> bool: ...
    def revive(self) -> None: ...
    def restart(self) -> None: ...


class ClusterState(Protocol):
    def revision(self) -> int: ...
    def fresh_revision(self) -> int: ...
    def watch_filter(self, match: Match) -> Callable[[Call], bool]: ...


@dataclass
class Target:
    """It has those parts that the faults for its sort need."""

    name: str
    sort: Sort
    cluster: ClusterState
    tcp: TcpLink | None = None
    route: Route | None = None
    process: Process | None = None
    on_start: list[Callable[[], None]] = field(default_factory=list)  # called whenever its process has started

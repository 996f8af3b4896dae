"""What a fault is aimed at."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING, Protocol

from unkind.model.calls import Call, Match

if TYPE_CHECKING:  # a test module imports the faults on any platform, and these need Linux
    from unkind.proxy.route import Route
    from unkind.proxy.tap import Tap
    from unkind.proxy.toxiproxy import TcpLink


class Sort(Enum):
    """The sorts of target, with the faults that each takes."""

    CONTROLLER = "every fault"
    LINK = "TCP, request and watch faults"
    WEBHOOK = "TCP faults and request faults"
    PART = "kill and freeze, with no 'when'"  # kube-apiserver, etcd or a node


class Process(Protocol):
    @property
    def pid(self) -> int | None:
        """If it is a controller that runs on this machine."""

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
    tcp: "TcpLink | None" = None
    route: "Route | None" = None
    process: Process | None = None
    on_start: list[Callable[[], None]] = field(default_factory=list)  # called whenever its process has started
    sender: "Target | None" = None  # whose requests set its faults off, if not its own
    tap: "Tap | None" = None  # a webhook has this in place of a route
    verify_readable: Callable[[], None] = lambda: None  # refuses if its requests are hidden from the proxy

    def each(self, action: Callable[["Target"], None]) -> None:
        action(self)


@dataclass
class Group(Target):
    """Several targets under one name, such as an operator's replicas. A fault reaches those that join later too."""

    _members: list[Target] = field(default_factory=list)
    _actions: list[Callable[[Target], None]] = field(default_factory=list)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def each(self, action: Callable[[Target], None]) -> None:
        with self._lock:
            self._actions.append(action)
            members = list(self._members)
        for member in members:
            action(member)

    def add(self, member: Target) -> None:
        with self._lock:
            self._members.append(member)
            actions = list(self._actions)
        for action in actions:
            action(member)

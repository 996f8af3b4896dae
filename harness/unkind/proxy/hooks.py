"""What the proxy lets a fault do. It calls these hooks, and knows no fault by name."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Protocol

from unkind.model.calls import Call
from unkind.model.events import Delivery, Request
from unkind.model.objects import Object


class Stage(Enum):
    """The moments in a request's life at which a hook may act."""

    ARRIVED = auto()
    BEFORE = auto()  # it is forwarded
    LISTING = auto()  # the revision that a list is to show is chosen
    AFTER = auto()  # the apiserver has said yes


@dataclass(frozen=True)
class Reply:
    """An answer in place of the apiserver's. Without a body it is the Status that one would give to the request."""

    status: int
    message: str = ""  # the cause, where that Status has room for one
    body: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)


HANG_UP = Reply(0)


class Gate:
    """Where held traffic waits. It opens once, to let all of it pass or to drop all of it."""

    def __init__(self) -> None:
        self._opened = asyncio.Event()
        self._passes = True

    @property
    def is_open(self) -> bool:
        return self._opened.is_set()

    def open(self, *, passes: bool) -> None:
        self._passes = passes
        self._opened.set()

    async def wait(self, timeout: float | None = None) -> bool:
        try:
            async with asyncio.timeout(timeout):
                await self._opened.wait()
        except TimeoutError:
            return True
        return self._passes


class Flow(Protocol):
    """A request on its way."""

    call: Call
    spellings: frozenset[str]  # the names that kubectl accepts for its resource
    event: Request
    as_of: int | None  # the past revision that a list is to show
    outlives_sender: bool  # a write goes on its way even if its sender hangs up

    def record(self, status: int) -> None: ...


class Watch(Protocol):
    """An open watch."""

    call: Call
    spellings: frozenset[str]
    is_listing: bool
    has_ended: bool

    def silence(self, gate: Gate) -> None: ...
    def expire(self, revision: int) -> None: ...


@dataclass(slots=True)
class WatchEvent:
    line: bytes
    delivery: Delivery
    waits: list[tuple[Gate, float | None]] = field(default_factory=list)  # each until it opens, or a deadline


class Hook(Protocol):
    """For use on the background loop alone."""

    @property
    def rank(self) -> tuple[bool, ...]:
        """Of the hooks that claim one request, the lowest acts first."""

    def claims(self, stage: Stage, flow: Flow) -> bool: ...
    async def act(self, flow: Flow) -> Reply | None: ...
    def watching(self, watch: Watch) -> None: ...
    def event(self, watch: Watch, event: WatchEvent, obj: Object) -> None: ...


def claimants(hooks: list[Hook], stage: Stage, flow: Flow) -> Iterator[Hook]:
    """All count the request before any of them acts, so that the order of injection changes no count."""
    claiming: Iterable[Hook] = sorted((hook for hook in hooks if hook.claims(stage, flow)), key=lambda hook: hook.rank)
    return (hook for hook in claiming if hook in hooks)  # one may be healed while another holds the request

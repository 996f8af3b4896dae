"""Passing bytes between two connections unread, and noting that there were some."""

import asyncio
import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import cast

from unkind.model.delays import Delays

# Upper estimates of what TLS and HTTP add.
_HANDSHAKE_BYTES, _HEAD_BYTES = 3000, 500
_IN_TRANSIT = 0.5  # for so long, a reply may not have got through Toxiproxy on a busy machine


@dataclass(frozen=True)
class Slowdown:
    latency: float = 0
    bytes_per_second: float = math.inf


class Traffic:
    """What passes behind a Toxiproxy link, which itself tells neither whether a toxic met any, nor what it holds."""

    def __init__(self, delays: Delays) -> None:
        self.open_connections: Callable[[], int] = lambda: 0
        self.listeners: list[Callable[[str], None]] = []
        self.slowdowns: dict[str, Slowdown] = {}  # by fault; replaced whole, as another thread reads it
        self._delays = delays
        self._latest: tuple[float, str, int, object] | None = None  # the last reply that someone may be waiting for
        self._busy_until: dict[tuple[str, int], float] = {}

    def slow_down(self, fault: str, slowdown: Slowdown) -> None:
        """Call it before the toxic is added, which may still catch the reply that was sent last."""
        self.slowdowns = {**self.slowdowns, fault: slowdown}
        if (latest := self._latest) and self._delays.now() - latest[0] < _IN_TRANSIT:
            self._delay(*latest[1:])

    def connected(self) -> None:
        self._tell("connection")
        self._delay("a handshake", _HANDSHAKE_BYTES, None, is_handshake=True)

    def replied(self, connection: object, size: int, what: str | None, question: Hashable = None) -> None:
        """`what` is None for a reply that nobody need wait for."""
        if what:
            self._latest = (self._delays.now(), what, size + _HEAD_BYTES, connection)
        self._tell("reply")
        self._delay(what, size + _HEAD_BYTES, connection, question)

    def _tell(self, what: str) -> None:
        for listener in tuple(self.listeners):
            listener(what)

    def _delay(
        self, what: str | None, size: int, connection: object, question: Hashable = None, *, is_handshake: bool = False
    ) -> None:
        if not (slowdowns := self.slowdowns):
            return
        arrives = now = self._delays.now()
        for fault, slowdown in slowdowns.items():
            arrives += slowdown.latency
            if slowdown.bytes_per_second < math.inf:
                queue = (fault, id(connection))
                free = self._busy_until.get(queue, 0) if connection else 0
                arrives = self._busy_until[queue] = max(arrives, free) + size / slowdown.bytes_per_second
        if what:
            slowest = max(
                slowdowns, key=lambda fault: slowdowns[fault].latency + size / slowdowns[fault].bytes_per_second
            )
            self._delays.add(slowest, what, arrives - now, question, is_handshake=is_handshake)


class End(asyncio.Protocol):
    """One of two joined connections. What arrives before the other is there waits for it."""

    def __init__(self, on_data: Callable[[bytes], None] = lambda data: None) -> None:
        self.closed = asyncio.Event()
        self._on_data = on_data
        self.early: list[bytes] = []
        self.peer: End | None = None

    def join(self, peer: "End") -> None:
        for one, other in ((self, peer), (peer, self)):
            one.peer = other
            if not other.transport.is_closing():
                other.transport.writelines(one.early)
            if one.closed.is_set():
                other.transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._on_data(data)
        if self.peer is None:
            self.early.append(data)
        elif not self.peer.transport.is_closing():
            self.peer.transport.write(data)

    def pause_writing(self) -> None:
        if self.peer and not self.peer.transport.is_closing():
            self.peer.transport.pause_reading()

    def resume_writing(self) -> None:
        if self.peer and not self.peer.transport.is_closing():
            self.peer.transport.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()
        if self.peer:
            self.peer.transport.close()

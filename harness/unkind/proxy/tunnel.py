"""Passing bytes between two connections unread, and noting that there were some."""

import asyncio
from collections.abc import Callable
from typing import cast


class Traffic:
    """What is known of the connections behind a Toxiproxy link; it tells whether a TCP fault met any."""

    def __init__(self) -> None:
        self.open_connections: Callable[[], int] = lambda: 0
        self.listeners: list[Callable[[str], None]] = []

    def note(self, what: str) -> None:
        """`what` is "connection" for a new one, or "reply" for bytes on their way back."""
        for listener in tuple(self.listeners):
            listener(what)


class End(asyncio.Protocol):
    """One of two joined connections. What arrives before the other is there waits for it."""

    def __init__(self, on_data: Callable[[], None] = lambda: None) -> None:
        self.closed = asyncio.Event()
        self._on_data = on_data
        self._early: list[bytes] = []
        self._peer: End | None = None

    def join(self, peer: "End") -> None:
        for one, other in ((self, peer), (peer, self)):
            one._peer = other
            if not other.transport.is_closing():
                other.transport.writelines(one._early)
            if one.closed.is_set():
                other.transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._on_data()
        if self._peer is None:
            self._early.append(data)
        elif not self._peer.transport.is_closing():
            self._peer.transport.write(data)

    def pause_writing(self) -> None:
        if self._peer and not self._peer.transport.is_closing():
            self._peer.transport.pause_reading()

    def resume_writing(self) -> None:
        if self._peer and not self._peer.transport.is_closing():
            self._peer.transport.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()
        if self._peer:
            self._peer.transport.close()

"""Passing connections from a pod's network to this machine's, so that each side sees how the other ended."""

import asyncio
import contextlib
import socket
import struct

from unkind.system.background import Tasks
from unkind.system.ports import REFUSALS, connect

_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class Relay:
    """For use on the background loop alone."""

    def __init__(self, listener: socket.socket, destination: tuple[str, int], tasks: Tasks) -> None:
        self.listener, self.destination, self._tasks = listener, destination, tasks
        self._accepting: asyncio.Task[None] | None = None
        listener.setblocking(False)

    async def follow(self) -> None:
        """Listens unless its destination refuses: a connection that was accepted could only be reset."""
        if self.destination[1] not in REFUSALS.ports:
            if not self._accepting:
                self.listener.listen(socket.SOMAXCONN)
                self._accepting = self._tasks.spawn(self._accept())
        elif accepting := self._accepting:
            self._accepting = None
            accepting.cancel()
            await asyncio.wait([accepting])
            self.listener.shutdown(socket.SHUT_RD)  # it stays bound, and can listen again

    async def _accept(self) -> None:
        while True:
            with contextlib.suppress(ConnectionAbortedError):
                inner, _ = await asyncio.get_running_loop().sock_accept(self.listener)
                joined = self._tasks.spawn(_join(inner, *self.destination))
                joined.add_done_callback(lambda _, inner=inner: inner.close())  # type: ignore[misc]


async def _join(inner: socket.socket, host: str, port: int) -> None:
    with socket.socket() as outer:
        try:
            await connect(outer, host, port)
            async with asyncio.TaskGroup() as both:
                both.create_task(_copy(inner, outer))
                both.create_task(_copy(outer, inner))
        except* OSError:
            for end in (inner, outer):
                with contextlib.suppress(OSError):  # it is closed if it never connected
                    end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)


async def _copy(source: socket.socket, sink: socket.socket) -> None:
    loop = asyncio.get_running_loop()
    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while data := await loop.sock_recv(source, 1 << 16):
        await loop.sock_sendall(sink, data)
        await asyncio.sleep(0)  # neither call need yield, and the proxies share this loop
    sink.shutdown(socket.SHUT_WR)

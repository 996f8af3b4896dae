"""Passing connections from a pod's network to this machine's, so that each side sees how the other ended."""

import asyncio
import contextlib
import socket
import struct
from collections.abc import Callable

from unkind.system.background import Tasks
from unkind.system.ports import connect

_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


async def relay(listener: socket.socket, destination: Callable[[], tuple[str, int]], tasks: Tasks) -> None:
    listener.setblocking(False)
    while True:
        with contextlib.suppress(ConnectionAbortedError):
            inner, _ = await asyncio.get_running_loop().sock_accept(listener)
            tasks.spawn(_join(inner, *destination())).add_done_callback(lambda _, inner=inner: inner.close())  # type: ignore[misc]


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

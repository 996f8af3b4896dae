"""Sits between Toxiproxy and a webhook, because Toxiproxy does not say whether a toxic met any traffic."""

import asyncio
import socket
from collections.abc import Awaitable, Callable

from unkind.proxy.tunnel import End, Traffic
from unkind.system.background import Tasks
from unkind.system.ports import LOOPBACK


class _Caller(End):
    def __init__(self, on_connected: Callable[["_Caller"], None]) -> None:
        super().__init__()
        self._on_connected = on_connected
        self.greeting: bytes | None = b""  # None once it is answered

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._on_connected(self)

    def data_received(self, data: bytes) -> None:
        if self.greeting is not None:
            self.greeting += data
        super().data_received(data)


class Tap:
    def __init__(
        self,
        dial: Callable[[], Awaitable[socket.socket]],
        tasks: Tasks,
        traffic: Traffic,
        on_answer: Callable[[bytes], object],
    ) -> None:
        """`on_answer` is given what the caller said before the first answer, which is its TLS greeting."""
        self._dial, self._tasks, self._on_answer = dial, tasks, on_answer
        self._open: set[End] = set()
        self.traffic = traffic
        self.traffic.open_connections = self._open.__len__

    async def start(self) -> str:
        self._server = await asyncio.get_running_loop().create_server(lambda: _Caller(self._accept), LOOPBACK, 0)
        return f"{LOOPBACK}:{self._server.sockets[0].getsockname()[1]}"

    async def close(self) -> None:
        self._server.close()
        await self._tasks.cancel()

    def _accept(self, caller: _Caller) -> None:
        self.traffic.connected()
        self._tasks.spawn(self._relay(caller)).add_done_callback(lambda _: caller.transport.close())

    async def _relay(self, caller: _Caller) -> None:
        def answered(data: bytes) -> None:
            if caller.greeting is not None:
                self._on_answer(caller.greeting)
                caller.greeting = None
            self.traffic.replied(caller, len(data), "a webhook's answer")

        self._open.add(caller)
        try:
            _, webhook = await asyncio.get_running_loop().create_connection(
                lambda: End(answered), sock=await self._dial()
            )
            caller.join(webhook)
            await caller.closed.wait()
        except OSError:
            pass  # the webhook is down, and its caller learns that from the closed connection
        finally:
            self._open.discard(caller)

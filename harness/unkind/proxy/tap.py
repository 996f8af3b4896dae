"""Sits between Toxiproxy and a webhook, because Toxiproxy does not say whether a toxic met any traffic.

It passes connections on unread, but hands the webhook's to the interceptor while that has hooks.
"""

import asyncio
import socket
import time
from collections.abc import Callable

from unkind.proxy.tunnel import End, Traffic
from unkind.proxy.webhook import Interceptor, Server
from unkind.proxy.webhook_tls import ENCRYPTED, HANDSHAKE, Records
from unkind.system.ports import LOOPBACK

# Bytes in a record. Any review and any answer have more; alerts, acknowledgements and the end of a handshake have less.
_SMALLEST_MESSAGE = 100
# Seconds of silence after which an answer is taken to be whole. A first one may be no more than a session ticket.
_PAUSE, _FIRST_PAUSE = 0.03, 0.3
_LONGEST_CALL = 2.0  # that an injection waits for


class _Caller(End):
    """It tells from the sizes of TLS records when a call begins and when it is answered."""

    def __init__(self, on_connected: Callable[["_Caller"], None]) -> None:
        super().__init__()
        self._on_connected = on_connected
        self._sent, self._received = Records(), Records()
        self.greeting, self.has_greeted, self.is_greeted_back = b"", asyncio.Event(), False
        self.is_read = False
        self.on_call: Callable[[], None] = lambda: None
        self._calls, self._is_waiting, self._active = 0, False, time.monotonic()

    @property
    def is_idle(self) -> bool:
        return not self._is_waiting and time.monotonic() - self._active > (_PAUSE if self._calls > 1 else _FIRST_PAUSE)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._on_connected(self)

    def data_received(self, data: bytes) -> None:
        records, self._active = self._sent.feed(data), time.monotonic()
        if not self.has_greeted.is_set():
            self.greeting += data
            if records or self.greeting[0] != HANDSHAKE:
                self.has_greeted.set()
        if _has_message(records):
            self._calls += not self._is_waiting
            self._is_waiting = True
            self.on_call()
        if not self.transport.is_closing():
            super().data_received(data)

    def note_answer(self, data: bytes) -> None:
        self._active, self.is_greeted_back = time.monotonic(), True
        if _has_message(self._received.feed(data)):
            self._is_waiting = False


def _has_message(records: list[tuple[int, int]]) -> bool:
    return any(kind == ENCRYPTED and size >= _SMALLEST_MESSAGE for kind, size in records)


class Tap:
    def __init__(
        self,
        choose: Callable[[], Server],
        interceptor: Interceptor,
        traffic: Traffic,
        on_answer: Callable[[bytes], object],
        is_for_webhook: Callable[[bytes], bool] = lambda greeting: True,
    ) -> None:
        """`choose` may raise OSError. The last two are given a caller's TLS greeting."""
        self._choose, self._on_answer, self._is_for_webhook = choose, on_answer, is_for_webhook
        self._open: set[_Caller] = set()
        self.interceptor, self.traffic = interceptor, traffic
        self.traffic.open_connections = self._open.__len__

    async def start(self) -> str:
        self._server = await asyncio.get_running_loop().create_server(self._new_caller, LOOPBACK, 0)
        return f"{LOOPBACK}:{self._server.sockets[0].getsockname()[1]}"

    async def close(self) -> None:
        self._server.close()
        await self.interceptor.tasks.cancel()

    async def end_unread(self) -> None:
        """Ends the connections on which a call would pass the hooks by, each between two calls."""
        unread = [caller for caller in self._open if caller.peer and not caller.is_read and self._may_be_read(caller)]
        if unread:
            await asyncio.wait([self.interceptor.tasks.spawn(_end(each)) for each in unread], timeout=_LONGEST_CALL)
        for caller in unread:
            caller.on_call = caller.transport.close

    def _may_be_read(self, caller: _Caller) -> bool:
        return caller.greeting[:1] in (b"", bytes([HANDSHAKE])) and self._is_for_webhook(caller.greeting)

    def _new_caller(self) -> _Caller:
        self.traffic.connected()  # not a turn of the loop later, by when a fault may have been healed
        return _Caller(self._accept)

    def _accept(self, caller: _Caller) -> None:
        relay = self.interceptor.tasks.spawn(self._relay(caller))
        relay.add_done_callback(lambda _: caller.transport.close())
        self.interceptor.tasks.spawn(caller.closed.wait()).add_done_callback(lambda _: caller.peer or relay.cancel())

    async def _relay(self, caller: _Caller) -> None:
        def answered(data: bytes) -> None:
            if not caller.is_greeted_back:
                self._on_answer(caller.greeting)
            caller.note_answer(data)
            self.traffic.replied(caller, len(data), "a webhook's answer")

        self._open.add(caller)
        try:
            server, loop = self._choose(), asyncio.get_running_loop()
            had_hooks = bool(self.interceptor.hooks)
            _, webhook = await loop.create_connection(lambda: End(answered), sock=await self._dial(caller, server))
            if self.interceptor.hooks and not had_hooks:  # injected while it dialled
                webhook.transport.close()
                _, webhook = await loop.create_connection(lambda: End(answered), sock=await self._dial(caller, server))
            caller.join(webhook)
            await caller.closed.wait()
        except OSError:
            pass  # the webhook is down, and its caller learns that from the closed connection
        finally:
            self._open.discard(caller)

    async def _dial(self, caller: _Caller, server: Server) -> socket.socket:
        if self.interceptor.hooks:
            await caller.has_greeted.wait()
            if self._may_be_read(caller):
                if stand_in := await self.interceptor.connect(server, caller.greeting):
                    caller.is_read = True
                    return stand_in
                caller.on_call = self.interceptor.missed
        return await server.dial()


async def _end(caller: _Caller) -> None:
    while not (caller.is_idle or caller.closed.is_set()):
        await asyncio.sleep(_PAUSE / 3)
    if (webhook := caller.peer) and not caller.transport.is_closing():
        webhook.peer = None
        webhook.transport.close()
        # Only half, to learn when the other side has closed too: Go does not send a POST again if it meets the end.
        caller.transport.write_eof()
        await caller.closed.wait()
        await asyncio.sleep(_PAUSE)  # the end has yet to travel from Toxiproxy to the apiserver

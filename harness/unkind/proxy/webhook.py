"""Reads the apiserver's calls to a webhook while a request fault is in force, and lets the hooks act on them."""

import asyncio
import contextlib
import re
import socket
import ssl
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from http.client import responses
from typing import Any, NamedTuple, Protocol

from unkind.model.calls import Call
from unkind.model.errors import UsageError
from unkind.model.events import Request
from unkind.proxy.hooks import HANG_UP, Flow, Hook, Reply, Stage, claimants
from unkind.proxy.webhook_tls import Keyring, Stream, greet, present, server_name_in
from unkind.system.background import Tasks

_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)  # the apiserver always says it
_SUCCESS = re.compile(rb"HTTP/1\.\d 2\d\d\b")
_HANDSHAKE_TIMEOUT = 2
_CHUNK = 65536


class Server(NamedTuple):
    """One process that serves the webhook."""

    dial: Callable[[], Awaitable[socket.socket]]
    restart: Callable[[], None]


class Reviews(Protocol):
    """What the run knows about a webhook's calls."""

    name: str
    keys: Keyring
    missing_key: str  # the cause and the cure

    async def read(self, target: str, body: bytes) -> tuple[Call, frozenset[str]] | None:
        """Notes the call, and returns it with its resource's spellings."""


class _Message(NamedTuple):
    head: bytes
    body: bytes


@dataclass
class _Flow:
    call: Call
    spellings: frozenset[str]
    event: Request  # for the hooks to write on; it is no request of the controller's, and is never recorded
    server: Server
    as_of: int | None = None
    outlives_sender: bool = False

    def record(self, status: int) -> None: ...


class Interceptor:
    """For one port of a webhook. Apart from the constructor, for use on the background loop alone."""

    def __init__(self, reviews: Reviews, on_failure: Callable[[BaseException], None]) -> None:
        self.reviews, self.on_failure = reviews, on_failure
        self.hooks: list[Hook] = []
        self.tasks = Tasks(on_failure)

    async def connect(self, server: Server, greeting: bytes) -> socket.socket | None:
        """What answers the greeting in the server's place. None if that cannot be done with the server's own key."""
        name, connected = server_name_in(greeting), await server.dial()
        try:
            webhook, chain = await greet(connected, name)
        except OSError:
            return None  # the apiserver shall see for itself how the handshake fails
        with contextlib.ExitStack() as undo:
            undo.callback(webhook.writer.close)
            if (key := await asyncio.to_thread(self.reviews.keys.key_for, chain)) is None:
                return None
            undo.pop_all()
        theirs, ours = socket.socketpair()
        self.tasks.spawn(_Conversation(self, server, name, webhook, chain).hold(ours, key))
        return theirs

    async def verify(self, server: Server, name: str) -> None:
        """One that cannot be asked now is judged by its first call."""
        try:
            async with asyncio.timeout(_HANDSHAKE_TIMEOUT):
                webhook, chain = await greet(await server.dial(), name)
        except OSError:
            return
        webhook.writer.close()
        if await asyncio.to_thread(self.reviews.keys.key_for, chain) is None:
            raise UsageError(self.reviews.missing_key)

    def missed(self) -> None:
        """A call has passed unread, because `connect` had to stand aside."""
        if self.hooks:
            self.on_failure(UsageError(self.reviews.missing_key))

    def server_of(self, flow: Flow) -> Server:
        assert isinstance(flow, _Flow)
        return flow.server


class _Conversation:
    """One connection of the apiserver's, with one to the webhook. What no hook touches passes byte for byte."""

    def __init__(self, interceptor: Interceptor, server: Server, name: str, webhook: Stream, chain: bytes) -> None:
        self._interceptor, self._server, self._name = interceptor, server, name
        self._webhook, self._chain = webhook, chain
        self._pending: set[asyncio.Task[Any]] = set()

    async def hold(self, accepted: socket.socket, key: bytes) -> None:
        try:
            self._caller = await present(accepted, self._chain, key)
            with contextlib.closing(self._caller.writer):
                await self._converse()
        except ssl.SSLCertVerificationError:
            raise UsageError(
                f"The apiserver shows {self._interceptor.reviews.name} a client certificate, which a request fault "
                "cannot pass on. Use a TCP fault, or leave the certificate out of its admission configuration."
            ) from None
        except OSError:
            pass  # the apiserver has turned the certificate down, or hung up
        finally:
            self._webhook.writer.close()
            for task in tuple(self._pending):
                task.cancel()

    async def _converse(self) -> None:
        upcoming = self._begin(self._next_call())
        while True:
            answers = self._begin(self._pass_answer())
            await asyncio.wait([upcoming, answers], return_when=asyncio.FIRST_COMPLETED)
            if answers.done() or not (message := upcoming.result()):
                return
            answers.cancel()
            await asyncio.wait([answers])
            # The apiserver sends no call before the last is answered, so this ends early only if it hangs up.
            upcoming, flow = self._begin(self._next_call()), await self._flow(message)
            exchange = self._begin(self._exchange(message, flow))
            await asyncio.wait([upcoming, exchange], return_when=asyncio.FIRST_COMPLETED)
            if flow and flow.outlives_sender:
                await asyncio.wait([exchange])
            if not (exchange.done() and exchange.result()):
                return

    def _begin(self, work: Any) -> asyncio.Task[Any]:
        task = self._interceptor.tasks.spawn(work)
        self._pending.add(task)
        task.add_done_callback(self._pending.discard)
        return task

    async def _next_call(self) -> _Message | None:
        try:
            head = await self._caller.reader.readuntil(b"\r\n\r\n")
            length = _LENGTH.search(head)
            return _Message(head, await self._caller.reader.readexactly(int(length[1]) if length else 0))
        except (OSError, asyncio.IncompleteReadError):
            return None

    async def _pass_answer(self) -> None:
        with contextlib.suppress(OSError):
            while data := await self._webhook.reader.read(_CHUNK):
                self._caller.send(data)

    async def _exchange(self, message: _Message, flow: _Flow | None) -> bool:
        """Up to the first line of the answer. Returns whether the connection goes on."""
        if reply := await self._consult(Stage.BEFORE, flow):
            return self._reply(reply, is_last=False)
        try:
            if not await self._reconnect():
                return False
            self._webhook.send(message.head + message.body)
            first_line = await self._webhook.reader.readline()
        except (OSError, ValueError):
            return False
        if _SUCCESS.match(first_line) and (reply := await self._consult(Stage.AFTER, flow)):
            return self._reply(reply, is_last=True)
        self._caller.send(first_line)
        return True

    async def _flow(self, message: _Message) -> _Flow | None:
        target = message.head.partition(b" ")[2].partition(b" ")[0].decode(errors="replace")
        if not (found := await self._interceptor.reviews.read(target, message.body)):
            return None
        call, spellings = found
        about = {field: getattr(call, field) for field in ("verb", "resource", "subresource", "namespace", "name")}
        event = Request(controller="", cluster="", started=0, path=call.target, status=0, **about)
        return _Flow(call, spellings, event, self._server)

    async def _consult(self, stage: Stage, flow: _Flow | None) -> Reply | None:
        if flow:
            for hook in claimants(self._interceptor.hooks, stage, flow):
                if reply := await hook.act(flow):
                    return reply
        return None

    async def _reconnect(self) -> bool:
        """A webhook may close a connection on which a held call has yet to arrive, or be restarted meanwhile."""
        if not (self._webhook.reader.at_eof() or self._webhook.writer.is_closing()):
            return True
        self._webhook.writer.close()
        self._webhook, chain = await greet(await self._server.dial(), self._name)
        return chain == self._chain  # the apiserver has judged no other

    def _reply(self, reply: Reply, *, is_last: bool) -> bool:
        if reply == HANG_UP:
            return False
        body = (reply.message if reply.body is None else reply.body).encode()
        headers = {"content-type": "text/plain", **{name.lower(): value for name, value in reply.headers.items()}}
        headers |= {"content-length": str(len(body)), **({"connection": "close"} if is_last else {})}
        lines = [f"HTTP/1.1 {reply.status} {responses.get(reply.status, 'Error')}", *map(": ".join, headers.items())]
        self._caller.send("\r\n".join([*lines, "", ""]).encode() + body)
        return not is_last

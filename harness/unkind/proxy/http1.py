"""Requests over HTTP/1.1, and watches that turn their connection into a WebSocket."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from aiohttp import WSMsgType, web

from unkind.proxy.caller import Caller, Headers

Handler = Callable[[Caller], Awaitable[None]]


async def answer(handler: Handler, request: web.BaseRequest) -> web.StreamResponse:
    caller = Http1Caller(request)
    if caller.header("expect").lower() == "100-continue":
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    caller.body = await request.content.read() if request.can_read_body else b""
    try:
        await handler(caller)
    finally:
        await caller.stop_listening()
    return caller.response


class Http1Caller(Caller):
    def __init__(self, request: web.BaseRequest) -> None:
        super().__init__(request.method, request.raw_path, list(request.headers.items()), request.transport)
        self.request = request
        self._response: web.StreamResponse | None = None
        self._listening: asyncio.Task[None] | None = None

    @property
    def response(self) -> web.StreamResponse:
        return web.Response() if self._response is None else self._response

    def needs_tunnel(self, *, is_watch: bool) -> bool:
        """Any upgrade but a watch's to a WebSocket that the apiserver would grant, and send JSON through."""
        if not self.header("upgrade"):
            return False
        # A message has no Content-Type, so whoever asked for another encoding has to get it.
        wanted = self.header("accept").partition(",")[0].partition(";")[0].strip()
        return not (
            is_watch
            and wanted in ("", "*/*", "application/*", "application/json")
            and bool(self.header("origin"))
            and self.header("sec-websocket-version") == "13"
            and "," not in self.header("sec-websocket-protocol")
            and web.WebSocketResponse().can_prepare(self.request).ok
        )

    def reply(self, status: int, headers: Headers, body: bytes) -> None:
        self._response = web.Response(status=status, body=body, headers=headers)

    async def begin(self, status: int, headers: Headers) -> None:
        self._response = web.StreamResponse(status=status, headers=headers)
        await self._response.prepare(self.request)

    async def write(self, data: bytes) -> None:
        await self.response.write(data)

    async def begin_watch(self, headers: Headers) -> int:
        if not self.header("upgrade"):
            return await super().begin_watch(headers)
        socket = self._response = web.WebSocketResponse(
            compress=False, protocols=[self.header("sec-websocket-protocol")]
        )
        await socket.prepare(self.request)
        self._listening = asyncio.create_task(self._listen(socket))
        return socket.status

    async def write_events(self, lines: list[bytes]) -> None:
        if not isinstance(self._response, web.WebSocketResponse):
            return await super().write_events(lines)
        for line in lines:
            await self._response.send_frame(line + b"\n", WSMsgType.TEXT)
        return None

    def disconnect(self) -> None:
        if self.request.transport:
            self.request.transport.close()

    async def stop_listening(self) -> None:
        if self._listening:
            self._listening.cancel()
            await asyncio.wait([self._listening])

    async def _listen(self, socket: web.WebSocketResponse) -> None:
        """Reading is what answers pings, and what notices a farewell."""
        with contextlib.suppress(OSError):
            async for _ in socket:
                pass
        self.disconnect()

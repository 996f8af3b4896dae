"""exec, attach and port-forward: requests that turn their connection into a WebSocket or SPDY session."""

import asyncio
from collections.abc import Callable

from aiohttp import web
from yarl import URL

from unkind.model.calls import Call
from unkind.proxy import wire
from unkind.proxy.route import Route, Upstream


async def tunnel(
    request: web.BaseRequest, call: Call, upstream: Upstream, route: Route, record: Callable[[int], None]
) -> None:
    server = URL(route.connection.server)
    headers = [
        *wire.request_headers(request.headers.items(), call),
        *upstream.credentials.items(),
        ("Host", server.raw_authority),
        ("Connection", "Upgrade"),
        ("Upgrade", request.headers["Upgrade"]),
        ("Content-Length", "0"),
    ]
    lines = [
        f"{request.method} {server.raw_path.rstrip('/')}{call.target} HTTP/1.1",
        *map(": ".join, headers),
    ]
    reader, writer = await asyncio.open_connection(
        server.host,
        server.port,
        ssl=route.connection.tls(with_identity=upstream.with_identity),
        server_hostname=route.connection.server_name or server.host,
    )
    try:
        writer.write("\r\n".join([*lines, "", ""]).encode())
        head = await reader.readuntil(b"\r\n\r\n")
        status = int(head.split(maxsplit=2)[1])
        record(status)
        if status != 101:
            # The caller must not send its next request down this raw connection.
            head = head[:-2] + b"Connection: close\r\n\r\n"
        await _splice(request, head, reader, writer, upgraded=status == 101)
    except asyncio.IncompleteReadError:
        pass  # the apiserver hung up, and so do we
    finally:
        writer.close()
        if request.transport:
            request.transport.close()


async def _splice(
    request: web.BaseRequest,
    head: bytes,
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
    *,
    upgraded: bool,
) -> None:
    caller = request.transport
    if caller is None:
        return
    if upgraded:
        request.protocol.set_parser(_Forwarder(writer))  # type: ignore[arg-type]
    caller.write(head)
    while data := await reader.read(1 << 16):
        if caller.is_closing():
            return
        caller.write(data)
        await request.writer.drain()


class _Forwarder:
    """Takes the place of aiohttp's WebSocket parser, which is given every byte after an upgrade."""

    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self._writer = writer

    def feed_data(self, data: bytes) -> tuple[bool, bytes]:
        if not self._writer.is_closing():
            self._writer.write(data)
        return False, b""

    def feed_eof(self) -> None:
        self._writer.close()

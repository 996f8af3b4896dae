"""A TLS port that speaks HTTP/2 to the clients that ask for it, and HTTP/1.1 to the rest."""

import asyncio
import functools
import logging
import ssl
from collections.abc import Callable
from typing import cast

from aiohttp import web

from unkind.proxy import http1
from unkind.proxy.http2 import Http2Connection
from unkind.proxy.tunnel import Traffic
from unkind.system.background import Tasks
from unkind.system.ports import LOOPBACK

_QUIET = logging.Logger("unkind.proxy", logging.CRITICAL)  # broken connections are this proxy's trade
_LONGEST_HEADER = 1 << 20


class Listener:
    """For use on the background loop alone."""

    def __init__(self, handler: http1.Handler, tasks: Tasks, traffic: Traffic) -> None:
        self._handler, self._tasks, self._traffic = handler, tasks, traffic
        self._http1 = web.Server(
            functools.partial(http1.answer, handler),
            handler_cancellation=True,
            auto_decompress=False,
            access_log=None,
            logger=_QUIET,
            max_line_size=_LONGEST_HEADER,
            max_field_size=_LONGEST_HEADER,
        )
        self._http2: set[Http2Connection] = set()
        traffic.open_connections = lambda: len(self._http1.connections) + len(self._http2)

    async def start(self, tls: ssl.SSLContext) -> str:
        tls.set_alpn_protocols(["h2", "http/1.1"])
        self._server = await asyncio.get_running_loop().create_server(
            self._accept, LOOPBACK, 0, ssl=tls, ssl_handshake_timeout=3600, backlog=1024
        )
        return f"{LOOPBACK}:{self._server.sockets[0].getsockname()[1]}"

    async def close(self) -> None:
        self._server.close()
        for transport in [each.transport for each in self._http1.connections] + [
            each.transport for each in self._http2
        ]:
            if transport:
                transport.abort()
        await self._tasks.cancel()
        await self._http1.shutdown(1)

    def _accept(self) -> asyncio.Protocol:
        self._traffic.connected()
        return _Handshake(self._protocol_for)

    def _protocol_for(self, agreed: str | None) -> asyncio.Protocol:
        return Http2Connection(self._handler, self._tasks, self._http2) if agreed == "h2" else self._http1()


class _Handshake(asyncio.Protocol):
    """Stands in until TLS has settled which protocol follows."""

    def __init__(self, protocol_for: Callable[[str | None], asyncio.Protocol]) -> None:
        self._protocol_for = protocol_for

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        agreed = cast(ssl.SSLObject, transport.get_extra_info("ssl_object")).selected_alpn_protocol()
        protocol = self._protocol_for(agreed)
        transport.set_protocol(protocol)
        protocol.connection_made(transport)

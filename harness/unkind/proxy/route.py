"""One controller's way to one apiserver: the listener, and the faults in force on it."""

import asyncio
import logging
import ssl
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol

import aiohttp
from aiohttp import web

from unkind.kube.connection import Connection
from unkind.kube.streaming import open_session
from unkind.model.calls import Call
from unkind.model.objects import Object
from unkind.proxy.hooks import Hook, Watch
from unkind.proxy.keyring import Keyring
from unkind.proxy.tunnel import Traffic
from unkind.system.background import Tasks
from unkind.system.journal import Journal
from unkind.system.ports import LOOPBACK

_QUIET = logging.Logger("unkind.proxy", logging.CRITICAL)  # broken connections are this proxy's trade
_LONGEST_HEADER = 1 << 20


class Observer(Protocol):
    """The recorder, as the proxy needs it."""

    async def notice(self, name: str) -> frozenset[str]: ...
    def created(self, name: str, obj: Object) -> None: ...
    def kind_of(self, resource: str) -> str: ...
    def labels(self, resource: str, namespace: str, name: str) -> dict[str, str] | None: ...


@dataclass(frozen=True)
class Upstream:
    session: aiohttp.ClientSession
    credentials: dict[str, str]
    with_identity: bool


class Route:
    """Apart from the constructor, for use on the background loop alone."""

    def __init__(
        self,
        controller: str,
        cluster: str,
        connection: Connection,
        observer: Observer,
        journal: Journal,
        traffic: Traffic,
        kubernetes: str,
    ) -> None:
        self.controller, self.cluster, self.connection = controller, cluster, connection
        self.observer, self.journal, self.traffic, self.kubernetes = observer, journal, traffic, kubernetes
        self.keyring = Keyring()
        self.tasks = Tasks(journal.fail)
        self.hooks: list[Hook] = []
        self.watches: list[Watch] = []
        # Each says up to which revision the past of a watch or list is gone. They outlive their faults.
        self.compactions: list[Callable[[Call, frozenset[str]], int]] = []
        self.writes_in_flight = 0

    async def start(
        self, tls: ssl.SSLContext, handler: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]
    ) -> str:
        self._as_test = open_session(self.connection)
        self._as_bearer = open_session(self.connection, with_identity=False)
        self._http = web.Server(
            handler,
            handler_cancellation=True,
            auto_decompress=False,
            access_log=None,
            logger=_QUIET,
            max_line_size=_LONGEST_HEADER,
            max_field_size=_LONGEST_HEADER,
        )
        self.traffic.open_connections = lambda: len(self._http.connections)
        self._listener = await asyncio.get_running_loop().create_server(
            self._accept, LOOPBACK, 0, ssl=tls, ssl_handshake_timeout=3600, backlog=1024
        )
        return f"{LOOPBACK}:{self._listener.sockets[0].getsockname()[1]}"

    async def close(self) -> None:
        self._listener.close()
        for connection in self._http.connections:
            if connection.transport:
                connection.transport.abort()
        await self.tasks.cancel()
        await self._http.shutdown(1)
        await self._as_test.close()
        await self._as_bearer.close()

    def upstream_for(self, authorization: str) -> Upstream | None:
        """Only our own token earns our credentials. Another is passed on, for the apiserver to judge."""
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            return None
        if shown := self.keyring.exchange(token.strip()):
            return Upstream(self._as_bearer, {"Authorization": f"Bearer {shown}"}, with_identity=False)
        return Upstream(self._as_test, self.connection.credentials(), with_identity=True)

    def compacted_at(self, call: Call, spellings: frozenset[str]) -> int:
        return max((compaction(call, spellings) for compaction in self.compactions), default=0)

    def _accept(self) -> asyncio.Protocol:
        self.traffic.connected()
        return self._http()

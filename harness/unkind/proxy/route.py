"""One controller's way to one apiserver: the listener, and the faults in force on it."""

import ssl
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import aiohttp

from unkind.kube.connection import Connection
from unkind.kube.streaming import open_session
from unkind.model.calls import Call
from unkind.model.objects import Object
from unkind.proxy.hooks import Hook, Watch
from unkind.proxy.http1 import Handler
from unkind.proxy.keyring import Keyring
from unkind.proxy.listener import Listener
from unkind.proxy.tunnel import Traffic
from unkind.system.background import Tasks
from unkind.system.journal import Journal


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

    async def start(self, tls: ssl.SSLContext, handler: Handler) -> str:
        self._as_test = open_session(self.connection)
        self._as_bearer = open_session(self.connection, with_identity=False)
        self._listener = Listener(handler, self.tasks, self.traffic)
        return await self._listener.start(tls)

    async def close(self) -> None:
        await self._listener.close()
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

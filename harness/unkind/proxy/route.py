"""One controller's way to one apiserver: the listener, and the faults in force on it."""

import asyncio
import logging
import secrets
import ssl
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol

import aiohttp
from aiohttp import web

from unkind.kube.connection import Connection
from unkind.kube.streaming import open_session
from unkind.model.calls import Call
from unkind.model.delays import Delays
from unkind.model.objects import Object
from unkind.proxy.rules import Rule, Trigger
from unkind.proxy.tunnel import Traffic
from unkind.proxy.watch import WatchStream
from unkind.system.background import Tasks
from unkind.system.journal import Journal
from unkind.system.ports import LOOPBACK

_QUIET = logging.Logger("unkind.proxy", logging.CRITICAL)  # broken connections are this proxy's trade
_LONGEST_HEADER = 1 << 20


class Observer(Protocol):
    """The recorder, as the proxy needs it."""

    async def notice(self, name: str) -> frozenset[str]: ...
    def created(self, name: str, obj: Object) -> None: ...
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
        delays: Delays,
        kubernetes: str,
        crash: Callable[[], Awaitable[None]],
    ) -> None:
        self.controller, self.cluster, self.connection = controller, cluster, connection
        self.observer, self.journal, self.crash = observer, journal, crash
        self.token = secrets.token_urlsafe(24)
        self.identity: str | None = None  # a ServiceAccount's token; without one, the test's own credentials
        self.traffic = Traffic(delays)
        self.delays, self.kubernetes = delays, kubernetes
        self.tasks = Tasks(journal.fail)
        self.rules: list[Rule] = []
        self.triggers: list[Trigger] = []
        self.watches: list[WatchStream] = []
        self.compactions: list[Rule] = []  # outlive their healing
        self.arrivals = 0
        self.writes_in_flight = 0
        journal.redactor.remember(self.token)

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
        if not secrets.compare_digest(token.encode(errors="replace"), self.token.encode()):
            return Upstream(self._as_bearer, {"Authorization": authorization}, with_identity=False)
        if self.identity:
            return Upstream(self._as_bearer, {"Authorization": f"Bearer {self.identity}"}, with_identity=False)
        return Upstream(self._as_test, self.connection.credentials(), with_identity=True)

    def add(self, rule: Rule) -> None:
        self.rules.append(rule)
        self.strike(
            rule, [watch for watch in self.watches if watch.is_selected_by(rule) and rule.is_wanted(watch.call)]
        )
        if rule.kind == "silence-watch":
            rule.candidates = list(self.watches)

    def remove(self, rule: Rule) -> None:
        self.rules.remove(rule)
        if rule.kind == "hold-watch" and rule.revision:
            selected = (watch for watch in self.watches if watch.is_selected_by(rule) and not watch.is_listing)
            self._compact(rule, [watch for watch in selected if rule.ages(watch.call)])
        rule.open_gate(passes=True)

    def on_watching(self, watch: WatchStream) -> None:
        for rule in self.rules:
            if rule.kind == "expire-watch" and watch.is_selected_by(rule) and rule.is_wanted(watch.call):
                self.strike(rule, [watch])

    def strike(self, rule: Rule, watches: list[WatchStream]) -> None:
        """For the faults that strike whole watches."""
        if rule.kind == "expire-watch":
            watches = [watch for watch in watches if not watch.is_listing]
            if watches and rule.occurrences.take():
                rule.resources.update(watch.call.resource for watch in watches)
                self._compact(rule, watches)
                rule.fire(f"expired {len(watches)} open watch(es)")
        elif rule.kind == "silence-watch":
            for watch in watches:
                rule.counted.add(watch)
                if rule.occurrences.take():
                    watch.silence(rule.gate)
                    rule.fire("silenced an open watch")

    def on_event(self, rule: Rule, watch: WatchStream) -> None:
        """A watch is about to carry an object that the rule is after."""
        if rule.kind == "expire-watch" or (watch in rule.candidates and watch not in rule.counted):
            self.strike(rule, [watch])

    def compacted_at(self, call: Call, spellings: frozenset[str]) -> int:
        selecting = (
            rule for rule in self.compactions if rule.match.selects_stream(call, spellings) and rule.ages(call)
        )
        return max((rule.revision for rule in selecting), default=0)

    def _compact(self, rule: Rule, watches: list[WatchStream]) -> None:
        if rule not in self.compactions:
            self.compactions.append(rule)
        for watch in watches:
            watch.expire(f"too old resource version (compacted at {rule.revision})")

    def _accept(self) -> asyncio.Protocol:
        self.traffic.connected()
        return self._http()

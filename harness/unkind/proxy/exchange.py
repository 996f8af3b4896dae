"""One request, from its arrival to its answer."""

import asyncio
from collections.abc import AsyncIterator, Hashable

import aiohttp
import orjson
from yarl import URL

from unkind.kube.streaming import NETWORK_ERRORS, batches_of_lines
from unkind.model.calls import CHATTER, Call
from unkind.model.errors import HarnessError
from unkind.model.events import Request
from unkind.model.objects import revision_of
from unkind.proxy import answers, bodies, past, stale, upgrade, wire
from unkind.proxy.caller import Caller, Headers
from unkind.proxy.hooks import HANG_UP, Reply, Stage, claimants
from unkind.proxy.http1 import Http1Caller
from unkind.proxy.route import Route, Upstream
from unkind.proxy.watch import WatchStream


async def serve(route: Route, caller: Caller) -> None:
    upstream = route.upstream_for(caller.header("authorization"))
    if upstream is None:
        return caller.reply(401, [("Content-Type", "application/json")], orjson.dumps(answers.unauthorized()) + b"\n")
    try:
        await Exchange(route, caller, upstream).run()
    except Exception as error:
        route.journal.fail(error)
        raise


class Exchange:
    def __init__(self, route: Route, caller: Caller, upstream: Upstream) -> None:
        self._route, self._caller, self._upstream, body = route, caller, upstream, caller.body
        call = self.call = Call.parse(caller.method, caller.target, body)
        if body and call.is_write and not wire.is_opaque(call):
            call.read(bodies.read(body, caller.header("content-type"), route.kubernetes))
        self.spellings: frozenset[str] = frozenset()
        self.as_of: int | None = None
        self.outlives_sender = self._is_recorded = False
        self.event = Request(
            controller=route.controller,
            cluster=route.cluster,
            started=route.journal.now(),
            verb=call.verb,
            resource=call.resource,
            subresource=call.subresource,
            namespace=call.namespace,
            name=call.name,
            path=call.target,
            status=0,
        )

    async def run(self) -> None:
        if not self.call.is_write:
            return await self._run()
        task = self._route.tasks.spawn(self._run())
        try:
            return await asyncio.shield(task)
        finally:
            if not self.outlives_sender:
                task.cancel()

    async def _run(self) -> None:
        caller, call = self._caller, self.call
        try:
            await self._prepare()
            if await self._consult(Stage.ARRIVED) or await self._consult(Stage.BEFORE):
                return
            if isinstance(caller, Http1Caller) and caller.needs_tunnel(is_watch=call.verb == "watch"):
                await upgrade.tunnel(caller.request, call, self._upstream, self._route, self.record)
            elif call.verb == "watch":
                await self._watch()
            elif wire.is_opaque(call):
                await self._stream()
            elif call.is_write:
                await self._write()
            else:
                await self._fetch()
        except NETWORK_ERRORS:
            caller.disconnect()  # as the controller would find it without a proxy
        finally:
            self.record(0)

    async def _prepare(self) -> None:
        route, call = self._route, self.call
        if call.resource:
            self.spellings = await route.observer.notice(call.resource)
        if route.hooks and call.name and call.labels is None:
            call.labels = route.observer.labels(call.resource, call.namespace, call.name)

    async def _consult(self, stage: Stage) -> bool:
        """Whether a hook has answered in place of the apiserver."""
        if not self._route.hooks or (stage is Stage.AFTER and not 200 <= self.event.upstream_status < 300):
            return False
        for hook in claimants(self._route.hooks, stage, self):
            if reply := await hook.act(self):
                self._reply(reply)
                return True
        return False

    def _reply(self, reply: Reply) -> None:
        self.record(reply.status)
        if reply == HANG_UP:
            return self._caller.hang_up()
        impersonated = self._caller.header("impersonate-user")
        user = impersonated or answers.user_of(self._upstream.credentials) or self._route.controller
        headers, body = answers.written(reply, self.call, self._route.observer.kind_of(self.call.resource), user)
        return self._caller.reply(reply.status, wire.response_headers(headers.items()), body)

    def _send(self, target: str, as_list: bool = False) -> "aiohttp.client._RequestContextManager":
        headers = wire.request_headers(self._caller.headers, self.call)
        return self._upstream.session.request(
            self._caller.method,
            URL(self._route.connection.server + target, encoded=True),
            headers=[*(wire.asking_for_list(headers) if as_list else headers), *self._upstream.credentials.items()],
            data=self.call.body or None,
            allow_redirects=False,
            server_hostname=self._route.connection.server_name,
        )

    async def _write(self) -> None:
        self.outlives_sender = True  # it may commit, so its outcome is recorded even if the controller dies
        self._route.writes_in_flight += 1
        try:
            await self._fetch()
        finally:
            self._route.writes_in_flight -= 1

    async def _fetch(self) -> None:
        call, event, target = self.call, self.event, self.call.target
        if call.verb == "list":
            compacted = self._route.compacted_at(call, self.spellings)
            if past.is_expired(call, compacted):
                return self._reply(Reply(410))
            await self._consult(Stage.LISTING)
            target = past.list_target(call, self.as_of, compacted)
        async with self._send(target) as response:
            data = await response.read()
        event.upstream_status = response.status
        if response.status < 300 and call.is_write and call.content is None and call.body.strip() not in (b"", b"null"):
            # A match on its body or labels would miss it, and so pass for "it never sent that".
            self._route.journal.fail(
                HarnessError(f"The apiserver took {call.describe()}, whose body unkind cannot read.")
            )
        if response.status < 300 and isinstance(answer := wire.parse_json(data), dict):
            event.revision = revision_of(answer)
            if response.status == 201 and not call.subresource:
                event.name = (answer.get("metadata") or {}).get("name", event.name)
                self._route.observer.created(call.resource, answer)
        if not await self._consult(Stage.AFTER):
            self.record(response.status, len(data))
            self._caller.reply(response.status, wire.response_headers(response.headers.items()), data)
        return None

    async def _stream(self) -> None:
        async with self._send(self.call.target) as response:
            await self._relay(response)

    async def _relay(self, response: aiohttp.ClientResponse) -> None:
        self.event.upstream_status = response.status
        if await self._consult(Stage.AFTER):
            return
        await self._caller.begin(response.status, wire.response_headers(response.headers.items()))
        self.record(response.status)
        async for chunk in response.content.iter_any():
            self._note_reply(len(chunk), (self.call.question, hash(chunk)))
            await self._caller.write(chunk)

    async def _watch(self) -> None:
        call = self.call
        compacted = self._route.compacted_at(call, self.spellings)
        if past.is_expired(call, compacted):
            gone = wire.watch_line("ERROR", answers.expired_watch(call, compacted))
            return await self._deliver([("Content-Type", "application/json")], _lines([gone], None))
        target = past.watch_target(call, compacted)
        async with self._send(target) as response:
            if response.status != 200:
                return await self._relay(response)
            self.event.upstream_status = response.status
            if await self._consult(Stage.AFTER):
                return None
            if call.is_streaming_list:  # only now: if the server has none, a fault must wait for the plain list
                await self._consult(Stage.LISTING)
            lines = stale.streaming_list(call, self.as_of, response, self._send) if self.as_of else _lines([], response)
            return await self._deliver(wire.response_headers(response.headers.items()), lines)

    async def _deliver(self, headers: Headers, source: AsyncIterator[list[bytes]]) -> None:
        async def write(lines: list[bytes], is_news: bool) -> None:
            self._note_reply(sum(map(len, lines)), None, is_news=is_news)
            await self._caller.write_events(lines)

        self.record(await self._caller.begin_watch(headers))
        watch = WatchStream(self.call, self.spellings, self._route.hooks, self._route.journal, self.event.seq)
        self._route.watches.append(watch)
        try:
            await watch.relay(source, write)
        finally:
            self._route.watches.remove(watch)

    def record(self, status: int, size: int = 0) -> None:
        if self._is_recorded:
            return
        self._is_recorded = True
        self.event.status = status
        if status:
            self._note_reply(size, self.call.question)
        self._route.journal.add(self.event, self.call.content)

    def _note_reply(self, size: int, question: Hashable, *, is_news: bool = True) -> None:
        route, call = self._route, self.call
        what = f"the answer to {call.describe()}" if is_news and call.resource not in CHATTER else None
        route.traffic.replied(self._caller.connection, size, what, question and (id(route), question))


async def _lines(first: list[bytes], response: aiohttp.ClientResponse | None) -> AsyncIterator[list[bytes]]:
    yield first
    if response:
        async for lines in batches_of_lines(response):
            yield lines

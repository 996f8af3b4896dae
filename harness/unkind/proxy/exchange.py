"""One request, from its arrival to its answer."""

import asyncio
from collections.abc import AsyncIterator, Hashable

import aiohttp
from aiohttp import web
from yarl import URL

from unkind.kube.streaming import NETWORK_ERRORS, batches_of_lines
from unkind.model.calls import CHATTER, Call
from unkind.model.errors import HarnessError
from unkind.model.events import Request
from unkind.model.objects import revision_of
from unkind.proxy import answers, bodies, past, stale, upgrade, wire
from unkind.proxy.hooks import HANG_UP, Reply, Stage, claimants
from unkind.proxy.route import Route, Upstream
from unkind.proxy.watch import WatchStream


async def serve(route: Route, request: web.BaseRequest) -> web.StreamResponse:
    upstream = route.upstream_for(request.headers.get("Authorization", ""))
    if upstream is None:
        return web.json_response(answers.unauthorized(), status=401)
    try:
        if request.headers.get("Expect", "").lower() == "100-continue":
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = await request.content.read() if request.can_read_body else b""
        return await Exchange(route, request, upstream, body).run()
    except NETWORK_ERRORS:
        return _dropped(request)  # as the controller would find it without a proxy
    except Exception as error:
        route.journal.fail(error)
        raise


def _dropped(request: web.BaseRequest) -> web.StreamResponse:
    if request.transport:
        request.transport.close()
    return web.Response()


class Exchange:
    def __init__(self, route: Route, request: web.BaseRequest, upstream: Upstream, body: bytes) -> None:
        self._route, self._request, self._upstream = route, request, upstream
        call = self.call = Call.parse(request.method, request.raw_path, body)
        if body and call.is_write and not wire.is_opaque(call):
            call.read(bodies.read(body, request.headers.get("Content-Type", ""), route.kubernetes))
        self.spellings: frozenset[str] = frozenset()
        self.as_of: int | None = None
        self._is_recorded = False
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

    async def run(self) -> web.StreamResponse:
        outlives_caller = False
        try:
            await self._prepare()
            if answer := await self._consult(Stage.ARRIVED) or await self._consult(Stage.BEFORE):
                return answer
            if "Upgrade" in self._request.headers:
                return await upgrade.tunnel(self._request, self.call, self._upstream, self._route, self.record)
            if self.call.verb == "watch":
                return await self._watch()
            if wire.is_opaque(self.call):
                return await self._stream()
            if not self.call.is_write:
                return await self._fetch()
            # A write that was sent may commit, so its outcome is recorded even if the controller dies.
            outlives_caller = True
            return await asyncio.shield(self._route.tasks.spawn(self._write()))
        finally:
            if not outlives_caller:
                self.record(0)

    async def _prepare(self) -> None:
        route, call = self._route, self.call
        if call.resource:
            self.spellings = await route.observer.notice(call.resource)
        if route.hooks and call.name and call.labels is None:
            call.labels = route.observer.labels(call.resource, call.namespace, call.name)

    async def _consult(self, stage: Stage) -> web.StreamResponse | None:
        """The answer that a hook gives in place of the apiserver's, if any does."""
        if not self._route.hooks or (stage is Stage.AFTER and not 200 <= self.event.upstream_status < 300):
            return None
        for hook in claimants(self._route.hooks, stage, self):
            if reply := await hook.act(self):
                return self._reply(reply)
        return None

    def _reply(self, reply: Reply) -> web.StreamResponse:
        self.record(reply.status)
        if reply == HANG_UP:
            return _dropped(self._request)
        user = answers.user_of(self._request.headers, self._upstream.credentials) or self._route.controller
        headers, body = answers.written(reply, self.call, self._route.observer.kind_of(self.call.resource), user)
        return web.Response(status=reply.status, body=body, headers=headers)

    def _send(self, target: str, as_list: bool = False) -> "aiohttp.client._RequestContextManager":
        headers = wire.request_headers(self._request.headers.items(), self.call)
        return self._upstream.session.request(
            self._request.method,
            URL(self._route.connection.server + target, encoded=True),
            headers=[*(wire.asking_for_list(headers) if as_list else headers), *self._upstream.credentials.items()],
            data=self.call.body or None,
            allow_redirects=False,
            server_hostname=self._route.connection.server_name,
        )

    async def _write(self) -> web.StreamResponse:
        self._route.writes_in_flight += 1
        try:
            return await self._fetch()
        except NETWORK_ERRORS:
            return _dropped(self._request)
        finally:
            self._route.writes_in_flight -= 1
            self.record(0)

    async def _fetch(self) -> web.StreamResponse:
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
        if sabotaged := await self._consult(Stage.AFTER):
            return sabotaged
        self.record(response.status, len(data))
        return web.Response(status=response.status, body=data, headers=wire.response_headers(response.headers.items()))

    async def _stream(self) -> web.StreamResponse:
        async with self._send(self.call.target) as response:
            return await self._relay(response)

    async def _relay(self, response: aiohttp.ClientResponse) -> web.StreamResponse:
        self.event.upstream_status = response.status
        if sabotaged := await self._consult(Stage.AFTER):
            return sabotaged
        answer = await self._begin_answer(response.status, wire.response_headers(response.headers.items()))
        async for chunk in response.content.iter_any():
            self._note_reply(len(chunk), (self.call.question, hash(chunk)))
            await answer.write(chunk)
        return answer

    async def _watch(self) -> web.StreamResponse:
        call = self.call
        compacted = self._route.compacted_at(call, self.spellings)
        if past.is_expired(call, compacted):
            answer = await self._begin_answer(200, [("Content-Type", "application/json")])
            await self._deliver(
                answer, _lines([wire.watch_line("ERROR", answers.expired_watch(call, compacted))], None)
            )
            return answer
        target = past.watch_target(call, compacted)
        async with self._send(target) as response:
            if response.status != 200:
                return await self._relay(response)
            self.event.upstream_status = response.status
            if sabotaged := await self._consult(Stage.AFTER):
                return sabotaged
            if call.is_streaming_list:  # only now: if the server has none, a fault must wait for the plain list
                await self._consult(Stage.LISTING)
            answer = await self._begin_answer(200, wire.response_headers(response.headers.items()))
            lines = stale.streaming_list(call, self.as_of, response, self._send) if self.as_of else _lines([], response)
            await self._deliver(answer, lines)
            return answer

    async def _deliver(self, answer: web.StreamResponse, source: AsyncIterator[list[bytes]]) -> None:
        async def write(data: bytes, is_news: bool) -> None:
            self._note_reply(len(data), None, is_news=is_news)
            await answer.write(data)

        watch = WatchStream(self.call, self.spellings, self._route.hooks, self._route.journal, self.event.seq)
        self._route.watches.append(watch)
        try:
            await watch.relay(source, write)
        finally:
            self._route.watches.remove(watch)

    async def _begin_answer(self, status: int, headers: list[tuple[str, str]]) -> web.StreamResponse:
        answer = web.StreamResponse(status=status, headers=headers)
        await answer.prepare(self._request)
        self.record(status)
        return answer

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
        route.traffic.replied(self._request.transport, size, what, question and (id(route), question))


async def _lines(first: list[bytes], response: aiohttp.ClientResponse | None) -> AsyncIterator[list[bytes]]:
    yield first
    if response:
        async for lines in batches_of_lines(response):
            yield lines

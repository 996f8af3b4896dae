"""Faults that strike single requests."""

import asyncio
import json
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import WithJsonSchema, model_validator

from unkind.faults.proxied import ProxyFault, Rule
from unkind.faults.target import Sort
from unkind.model.calls import CHATTER
from unkind.model.errors import UsageError
from unkind.model.events import Request
from unkind.model.spec import Mistake, Seconds, read_by
from unkind.proxy.hooks import HANG_UP, Flow, Reply, Stage

_LONGEST_VACANCY = 30


def _status(status: Any) -> int:
    if type(status) is not int or not 400 <= status <= 599:
        raise UsageError(f"'status' is an HTTP error code from 400 to 599, not {status!r}.")
    return status


Status = Annotated[int, read_by(_status)]


class RequestFault(ProxyFault):
    sorts = (*ProxyFault.sorts, Sort.WEBHOOK)


class HoldRequest(RequestFault):
    kind, stage, holds, lets_go = "hold-request", Stage.BEFORE, True, ("release", "drop")

    async def act(self, rule: Rule, flow: Flow) -> Reply | None:
        rule.fire(flow.call.describe())
        return None if await rule.gate.wait() else HANG_UP


class DelayRequest(RequestFault):
    kind, stage, slows, lets_go = "delay-request", Stage.BEFORE, True, ("release", "drop")
    delay: Seconds

    async def act(self, rule: Rule, flow: Flow) -> Reply | None:
        call, flow.outlives_sender = flow.call, True
        if call.resource not in CHATTER:
            rule.armed.delays.add(rule.name, call.describe(), self.delay, (rule.name, call.question))
        rule.fire(call.describe())
        return None if await rule.gate.wait(self.delay) else HANG_UP


class FailRequest(RequestFault):
    kind, stage, answers = "fail-request", Stage.BEFORE, True
    status: Status = 500
    headers: Annotated[dict[str, str], WithJsonSchema({"type": "object"})] = {}  # noqa: RUF012 - pydantic copies it
    body: Annotated[str | None, WithJsonSchema({"type": ["string", "object"]})] = None

    async def act(self, rule: Rule, flow: Flow) -> Reply:
        rule.fire(flow.call.describe())
        return Reply(self.status, f"injected by the fault '{rule.name}'", self.body, self.headers)

    def document(self) -> dict[str, Any]:
        return {**super().document(), "status": self.status}

    @model_validator(mode="before")
    @classmethod
    def _as_text(cls, given: dict[str, Any]) -> dict[str, Any]:
        headers, body = given.get("headers") or {}, given.get("body")
        if not isinstance(headers, Mapping):
            raise Mistake(f"'headers' maps names to values, as in {{'Retry-After': 3}}, not {headers!r}.", "headers")
        headers = {str(name): str(value) for name, value in headers.items()}
        if body is not None and "content-type" not in map(str.lower, headers):
            headers["Content-Type"] = "text/plain" if isinstance(body, str) else "application/json"
        return {**given, "headers": headers, "body": body if isinstance(body, str | None) else json.dumps(body)}


class LoseResponse(RequestFault):
    kind, stage, is_once = "lose-response", Stage.AFTER, True
    status: Status | None = None

    async def act(self, rule: Rule, flow: Flow) -> Reply:
        if self.status is None:
            flow.record(0)  # first, so that whoever awaits the fault finds the request
        rule.fire(flow.call.describe())
        return Reply(self.status, f"injected by the fault '{rule.name}'") if self.status else HANG_UP


class CrashAfter(RequestFault):
    kind, stage, is_once = "crash-after", Stage.AFTER, True

    async def act(self, rule: Rule, flow: Flow) -> Reply:
        async def crash() -> None:
            await asyncio.to_thread(rule.restart_behind, flow)
            rule.fire(flow.call.describe())  # only now, so that whoever awaits it finds the new process

        flow.record(0)
        await asyncio.shield(rule.place.tasks.spawn(crash()))
        return HANG_UP


class LateWrite(ProxyFault):
    """What a deposed leader had already sent. The apiserver allows a request a minute, and it lands within that."""

    kind, stage, is_once = "late-write", Stage.BEFORE, True
    delay: Seconds

    def wants(self, rule: Rule, flow: Flow) -> bool:
        return flow.call.is_write

    async def act(self, rule: Rule, flow: Flow) -> None:
        flow.outlives_sender, journal, delays, gate = True, rule.route.journal, rule.armed.delays, rule.gate
        delays.add(rule.name, flow.call.describe(), _LONGEST_VACANCY + self.delay)
        await asyncio.to_thread(rule.restart_behind, flow)
        rule.fire(flow.call.describe())
        requests, crashed = journal.history.of(Request), journal.now()

        def has_successor() -> bool:
            return any(r.started > crashed and r.is_write and r.resource not in CHATTER for r in requests)

        while not (has_successor() or gate.is_open) and journal.now() < crashed + _LONGEST_VACANCY:
            await gate.wait(0.05)
        await gate.wait(self.delay)
        delays.let_go(rule.name)

"""Faults in what a controller is shown. A live watch never skips or reorders events, and none of these makes it."""

import asyncio
import time
from typing import ClassVar

from unkind.faults.proxied import ProxyFault, Rule
from unkind.model.calls import CHATTER, Call
from unkind.model.errors import UsageError
from unkind.model.spec import Mistake, Seconds
from unkind.proxy import paging, past
from unkind.proxy.hooks import Flow, Reply, Stage, Watch, WatchEvent


class WatchFault(ProxyFault):
    verb: ClassVar[str] = "watch"

    def verify_match(self) -> None:
        if self.match.subresource or self.verb not in (self.match.verb or [self.verb]):
            message = f"{self.kind} acts on {self.verb} requests alone. To set it off by another request, use 'when'."
            raise Mistake(message, "match")

    def compact(self, rule: Rule, watches: list[Watch]) -> None:
        """Ends them, and has older revisions stay expired for good."""

        def compacted_at(call: Call, spellings: frozenset[str]) -> int:
            return rule.revision if self.ages(rule, call) and self.match.selects_stream(call, spellings) else 0

        rule.route.compactions.append(compacted_at)
        for watch in watches:
            watch.expire(rule.revision)

    def ages(self, rule: Rule, call: Call) -> bool:
        """A fault that is after certain objects leaves the past of other resources alone."""
        return not self.match.is_about_objects or call.resource in rule.resources


def _describe(watch: Watch, event: WatchEvent) -> str:
    return f"{event.delivery.action} {watch.call.resource}/{event.delivery.name}"


class HoldWatch(WatchFault):
    kind, holds, lets_go = "hold-watch", True, ("release",)
    expire: bool = False

    def event(self, rule: Rule, watch: Watch, event: WatchEvent) -> None:
        identity = (watch.call.resource, event.delivery.revision)
        if identity in rule.held or rule.occurrences.take():
            rule.held.add(identity)
            rule.resources.add(watch.call.resource)
            event.waits.append((rule.gate, None))
            rule.fire(_describe(watch, event))

    def before_healing(self, rule: Rule) -> None:
        if self.expire and rule.held:
            rule.revision = rule.armed.target.cluster.fresh_revision()

    def end(self, rule: Rule) -> None:
        if rule.revision:
            live = (watch for watch in rule.route.watches if rule.selects(watch) and not watch.is_listing)
            self.compact(rule, [watch for watch in live if self.ages(rule, watch.call)])

    def verify_letting_go(self, verb: str) -> None:
        if verb not in self.lets_go:
            raise UsageError("A live watch never skips events. To lose them, inject expire_watch while they are held.")


class DelayWatch(WatchFault):
    kind, slows = "delay-watch", True
    delay: Seconds

    def event(self, rule: Rule, watch: Watch, event: WatchEvent) -> None:
        if rule.occurrences.take():
            if watch.call.resource not in CHATTER:
                rule.armed.delays.add(rule.name, f"the event {_describe(watch, event)}", self.delay)
            event.waits.append((rule.gate, time.monotonic() + self.delay))
            rule.fire(_describe(watch, event))


class WholeWatchFault(WatchFault):
    """Strikes the watches that carry what its match asks for, or else the first to bring such an event."""

    def strike(self, rule: Rule, watches: list[Watch]) -> None: ...

    def prepare(self, rule: Rule) -> None:
        if self.match.is_about_objects:
            rule.is_wanted = rule.armed.target.cluster.watch_filter(self.match)

    def begin(self, rule: Rule) -> None:
        rule.candidates = [watch for watch in rule.route.watches if rule.selects(watch)]
        self.strike(rule, [watch for watch in rule.candidates if rule.is_wanted(watch.call)])

    def event(self, rule: Rule, watch: Watch, event: WatchEvent) -> None:
        if self.match.is_about_objects:
            self.strike(rule, [watch])


class SilenceWatch(WholeWatchFault):
    kind, holds = "silence-watch", True

    def strike(self, rule: Rule, watches: list[Watch]) -> None:
        for watch in (watch for watch in watches if watch in rule.candidates):
            rule.candidates.remove(watch)
            if rule.occurrences.take():
                watch.silence(rule.gate)
                rule.fire("silenced an open watch")


class ExpireWatch(WholeWatchFault):
    kind, is_once = "expire-watch", True

    def prepare(self, rule: Rule) -> None:
        rule.revision = rule.armed.target.cluster.fresh_revision()
        super().prepare(rule)

    def watching(self, rule: Rule, watch: Watch) -> None:
        if rule.is_wanted(watch.call):
            self.strike(rule, [watch])

    def strike(self, rule: Rule, watches: list[Watch]) -> None:
        if (live := [watch for watch in watches if not watch.is_listing]) and rule.occurrences.take():
            rule.resources.update(watch.call.resource for watch in live)
            self.compact(rule, live)
            rule.fire(f"expired {len(live)} open watch(es)")


class ListFault(WatchFault):
    verb = "list"

    def verify_match(self) -> None:
        super().verify_match()
        if self.match.body is not None:
            raise Mistake(f"A list has no body, so {self.kind} cannot match on one. Use 'when'.", "match", "body")


class ExpireList(ListFault):
    """It acts once the apiserver has taken the token, so a bad token or a missing right still gets its own refusal."""

    kind, stage, answers, is_once = "expire-list", Stage.AFTER, True, True

    def wants(self, rule: Rule, flow: Flow) -> bool:
        token = flow.call.query.get("continue")
        return flow.call.verb == "list" and bool(token) and paging.revision_in(token or "") != paging.LATEST

    async def act(self, rule: Rule, flow: Flow) -> Reply:
        # The token stays expired. On a quiet cluster a new list would get the very same one, but for this write.
        revision = await asyncio.to_thread(rule.armed.target.cluster.fresh_revision)
        listed = flow.call.resource
        rule.route.compactions.append(lambda call, _: revision if (call.verb, call.resource) == ("list", listed) else 0)
        rule.fire(flow.call.describe())
        return Reply(410)


class StaleList(ListFault):
    kind, stage = "stale-list", Stage.LISTING

    def prepare(self, rule: Rule) -> None:
        rule.revision = rule.armed.target.cluster.revision()

    def wants(self, rule: Rule, flow: Flow) -> bool:
        return flow.as_of is None and past.allows_stale(flow.call, rule.revision)

    async def act(self, rule: Rule, flow: Flow) -> None:
        flow.as_of = rule.revision
        rule.fire(f"{flow.call.describe()} as of revision {rule.revision}")

"""Faults that the API proxy brings about, and the hook through which it calls them."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import model_validator

from unkind.faults.counting import Occurrences
from unkind.faults.fault import Armed, Fault, having
from unkind.faults.target import Sort, Target
from unkind.model.calls import Call, Match
from unkind.model.errors import UsageError
from unkind.model.objects import Object
from unkind.proxy.hooks import Flow, Gate, Reply, Stage, Watch, WatchEvent
from unkind.proxy.reviews import REVIEWED_VERBS

if TYPE_CHECKING:  # a test module imports the faults on any platform, and this needs Linux
    from unkind.proxy.route import Route


class ProxyFault(Fault):
    """A subclass overrides the hooks that it needs. Only `prepare` and `before_healing` may block."""

    sorts: ClassVar[tuple[Sort, ...]] = (Sort.CONTROLLER, Sort.LINK)
    stage: ClassVar[Stage | None] = None  # at which `act` is called with each request that it strikes
    answers: ClassVar[bool] = False  # it ends the request, and so acts after those that do not
    is_once: ClassVar[bool] = False  # unless `times` is given

    def prepare(self, rule: "Rule") -> None: ...
    def begin(self, rule: "Rule") -> None: ...
    def watching(self, rule: "Rule", watch: Watch) -> None: ...
    def event(self, rule: "Rule", watch: Watch, event: WatchEvent) -> None: ...
    def before_healing(self, rule: "Rule") -> None: ...
    def end(self, rule: "Rule") -> None: ...
    def verify_match(self) -> None: ...

    def wants(self, rule: "Rule", flow: Flow) -> bool:
        return True

    async def act(self, rule: "Rule", flow: Flow) -> Reply | None:
        return None

    def verify_aim(self, sort: Sort, target: str) -> None:
        super().verify_aim(sort, target)
        if sort is Sort.WEBHOOK and self.match.verb and REVIEWED_VERBS.isdisjoint(self.match.verb):
            raise UsageError(
                f"{target} is never asked about a {self.match.verb[0]}. Use create, update or delete: a patch comes "
                "as an update, and a deletecollection as deletes. For a conversion, leave 'verb' out."
            )

    def verify_target(self, target: Target) -> None:
        super().verify_target(target)
        target.verify_readable()

    def arm(self, armed: Armed) -> None:
        rule, on_loop = Rule(self, armed), armed.background.call
        self.prepare(rule)
        armed.on_heal.extend([lambda: on_loop(rule.remove), lambda: self.before_healing(rule)])
        armed.on_let_go.append(lambda passes: on_loop(lambda: rule.open_gate(passes=passes)))
        on_loop(rule.add)
        if tap := armed.target.tap:
            armed.background.run(tap.end_unread())

    @model_validator(mode="before")
    @classmethod
    def _once(cls, given: Any) -> Any:
        if cls.is_once and isinstance(given, dict) and isinstance(match := given.get("match", {}), dict):
            return given if "times" in match else {**given, "match": {**match, "times": 1}}
        return given


class Rule:
    """A fault while it is in force on a route, or on a webhook."""

    def __init__(self, fault: ProxyFault, armed: Armed) -> None:
        self._fault, self.armed, tap = fault, armed, armed.target.tap
        self.place = tap.interceptor if tap else self.route
        self.name, self.fire, self.occurrences = armed.name, armed.fire, armed.occurrences
        self.rank: tuple[bool, ...] = (fault.answers, *armed.occurrences.rank)
        self.gate = Gate()
        self.revision = 0  # of the cluster, for the faults that are about its past
        self.held: set[tuple[str, int]] = set()  # watch events, to be held again if a new watch replays them
        self.resources: set[str] = set()  # of the watches that it has struck
        self.candidates: list[Watch] = []  # the watches that it may yet strike
        self.is_wanted: Callable[[Call], bool] = lambda call: True  # whether a watch carries an object that matches

    @property
    def route(self) -> "Route":
        return having(self.armed.target.route)

    def restart_behind(self, flow: Flow) -> None:
        """The process that sent the request, or that answered a webhook's. It blocks."""
        target = self.armed.target
        (target.tap.interceptor.server_of(flow) if target.tap else having(target.process)).restart()

    def add(self) -> None:
        self.place.hooks.append(self)
        self._fault.begin(self)

    def remove(self) -> None:
        self.place.hooks.remove(self)
        self._fault.end(self)
        self.open_gate(passes=True)

    def open_gate(self, *, passes: bool) -> None:
        gate, self.gate = self.gate, Gate()
        self.held.clear()
        gate.open(passes=passes)

    def selects(self, watch: Watch) -> bool:
        return not watch.has_ended and self._fault.match.selects_stream(watch.call, watch.spellings)

    def claims(self, stage: Stage, flow: Flow) -> bool:
        fault = self._fault
        is_match = stage is fault.stage and fault.match.strikes(flow.call, flow.spellings) and fault.wants(self, flow)
        return is_match and self.occurrences.see()

    async def act(self, flow: Flow) -> Reply | None:
        if not (self._fault.wants(self, flow) and self.occurrences.strike()):
            return None
        flow.event.faults.append(self.name)
        return await self._fault.act(self, flow)

    def watching(self, watch: Watch) -> None:
        if self.selects(watch):
            self._fault.watching(self, watch)

    def event(self, watch: Watch, event: WatchEvent, obj: Object) -> None:
        if self._fault.stage is None and self.selects(watch) and self._fault.match.selects_object(obj):
            self._fault.event(self, watch, event)


class Trigger:
    """Runs an action when a request is seen. That request, and any like it, wait for the action."""

    rank: tuple[bool, ...] = ()

    def __init__(self, match: Match, action: Callable[[], None]) -> None:
        self._match, self._action, self._occurrences = match, action, Occurrences(match)
        self._running: asyncio.Future[None] | None = None

    def add_to(self, sender: Target, armed: Armed) -> None:
        route = having(sender.route)
        armed.background.call(lambda: route.hooks.append(self))
        armed.on_heal.append(lambda: armed.background.call(lambda: route.hooks.remove(self)))

    def claims(self, stage: Stage, flow: Flow) -> bool:
        if stage is not Stage.ARRIVED or not self._match.strikes(flow.call, flow.spellings):
            return False
        if self._running is None and self._occurrences.take():
            self._running = asyncio.ensure_future(asyncio.to_thread(self._action))
        return self._running is not None

    async def act(self, flow: Flow) -> None:
        await asyncio.shield(having(self._running))

    def watching(self, watch: Watch) -> None: ...
    def event(self, watch: Watch, event: WatchEvent, obj: Object) -> None: ...

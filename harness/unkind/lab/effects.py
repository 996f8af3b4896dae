"""How a fault of each level is brought about, and undone."""

import functools
import math
from collections.abc import Callable

from unkind.checks.requests import shows
from unkind.lab.injection import Fire
from unkind.lab.run import Run
from unkind.lab.site import Site
from unkind.links import TcpLink
from unkind.model.errors import UsageError
from unkind.model.fault import Fault
from unkind.proxy.route import Route
from unkind.proxy.rules import Rule
from unkind.proxy.tunnel import Slowdown, Traffic


class _HoldsNothing:
    _fault: Fault

    def let_go(self, *, passes: bool) -> None:
        raise UsageError(f"{self._fault.kind} holds nothing to release or drop. Heal it instead.")


class ProxyEffect(_HoldsNothing):
    def __init__(self, run: Run, fault: Fault, route: Route, site: Site) -> None:
        self._run, self._fault, self._route, self._site = run, fault, route, site
        self._revision = site.revision if fault.kind == "stale-list" else site.fresh_revision
        self._rule: Rule | None = None

    def start(self, name: str, fire: Fire) -> None:
        rule = self._rule = Rule(name, self._fault, fire)
        if rule.kind in ("expire-watch", "stale-list"):
            rule.revision = self._revision()
        if rule.kind in ("expire-watch", "silence-watch") and rule.match.is_about_objects:
            self._site.drain()
            rule.is_wanted = functools.partial(shows, self._run.history, self._site.name, rule.match)
        self._run.background.call(lambda: self._route.add(rule))

    def heal(self) -> None:
        if rule := self._rule:
            if rule.held and rule.settings.get("expire"):
                rule.revision = self._revision()
            self._run.background.call(lambda: self._route.remove(rule))

    def let_go(self, *, passes: bool) -> None:
        if self._fault.kind == "hold-watch" and not passes:
            raise UsageError("A live watch never skips events. To lose them, inject expire_watch while they are held.")
        if self._fault.kind not in ("hold-request", "delay-request", "hold-watch"):
            super().let_go(passes=passes)
        if rule := self._rule:
            self._run.background.call(lambda: rule.open_gate(passes=passes))


class TcpEffect(_HoldsNothing):
    def __init__(self, fault: Fault, link: TcpLink, traffic: Traffic) -> None:
        self._fault, self._link, self._traffic = fault, link, traffic
        self._toxics: list[str] = []

    def start(self, name: str, fire: Fire) -> None:
        kind, reconnects = self._fault.kind, self._fault.settings.get("reconnect", False)
        self._fire: Fire | None = fire
        self._evidence = ("connection",) if reconnects else ("connection", "reply")
        were_open = self._traffic.open_connections()
        if cuts := reconnects or kind == "reset":
            self._link.set_enabled(False)
        self._toxics = self._link.impair(self._fault)
        self._name, settings = name, self._fault.settings
        if kind in ("latency", "bandwidth"):
            slowdown = Slowdown(
                settings.get("delay", 0) + settings.get("jitter", 0), settings.get("rate", math.inf) * 1000
            )
            self._traffic.slowdowns = {**self._traffic.slowdowns, name: slowdown}
        self._traffic.listeners.append(self._saw)
        if cuts:
            self._link.set_enabled(True)
        # These three strike a connection by its being open; nothing more of it would be seen behind them.
        if were_open and not reconnects and kind in ("stall", "partition", "reset"):
            self._fire_once(f"{were_open} open connection(s)")

    def heal(self) -> None:
        self._fire = None
        if self._saw in self._traffic.listeners:
            self._traffic.listeners.remove(self._saw)
        self._traffic.slowdowns = {name: each for name, each in self._traffic.slowdowns.items() if name != self._name}
        self._link.repair(self._toxics)

    def _saw(self, what: str) -> None:
        if what in self._evidence:
            self._fire_once(f"a {what} went through it")

    def _fire_once(self, detail: str) -> None:
        fire, self._fire = self._fire, None
        if fire:
            fire(detail)


class ProcessEffect(_HoldsNothing):
    def __init__(self, fault: Fault, strike: Callable[[], bool], recover: Callable[[], None]) -> None:
        """`strike` says whether there was anything running to strike."""
        self._fault, self._strike, self._recover = fault, strike, recover
        self._has_struck = False

    def start(self, name: str, fire: Fire) -> None:
        self._has_struck = self._strike()
        if self._has_struck:
            fire("killed" if self._fault.kind == "kill" else "frozen")

    def heal(self) -> None:
        if self._has_struck:
            self._recover()

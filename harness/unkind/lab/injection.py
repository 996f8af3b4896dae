"""A fault on its target: when it takes effect, whether it fired, and its healing."""

import asyncio
import threading
from collections.abc import Callable
from typing import Protocol, Self

from unkind.checks.audit import never_fired
from unkind.lab.run import Run
from unkind.model.errors import Inconclusive, UsageError
from unkind.model.events import FaultEvent
from unkind.model.fault import Fault
from unkind.model.units import Duration, format_seconds, seconds
from unkind.proxy.route import Route
from unkind.proxy.rules import Trigger

Fire = Callable[[str], None]
_SLOWING = ("latency", "bandwidth", "delay-request", "delay-watch")
_HOLDING = ("stall", "hold-request", "hold-watch", "silence-watch", "freeze")


class Effect(Protocol):
    def start(self, name: str, fire: Fire) -> None: ...
    def heal(self) -> None: ...
    def let_go(self, *, passes: bool) -> None: ...


def checked(fault: Fault) -> Fault:
    if not isinstance(fault, Fault):
        raise UsageError(f"inject takes a fault such as faults.hold_request(verb='create'), not {fault!r}.")
    return fault


class Injection:
    """An injected fault. As a context manager, it heals on the way out."""

    def __init__(
        self, run: Run, target: str, fault: Fault, effect: Effect, route: Route | None, name: str | None
    ) -> None:
        self._run, self._target, self._fault, self._effect, self._route = run, target, fault, effect, route
        self.name = _unique_name(run, fault, name)
        self._fired = 0
        self._lock = threading.RLock()
        self._is_started = self._is_healed = False
        self._trigger = fault.when and Trigger(fault.when, lambda: asyncio.to_thread(self._start))
        if self._trigger and route is None:
            raise UsageError(f"{target} sends no requests through the proxy, so its faults take no 'when'.")
        self._record("injected", fault.describe())
        run.cleanup.callback(self._abandon)
        if self._trigger and route:
            route.triggers = [*route.triggers, self._trigger]
        else:
            self._start()

    @property
    def fired(self) -> int:
        """How many times it has fired."""
        return self._fired

    def wait(self, within: Duration = "30s", *, times: int = 1) -> None:
        """Until it has fired that many times. Otherwise the run is inconclusive."""
        self._run.step(f"await {self.name}")
        if not self._run.referee.wait(lambda: self._fired >= times, seconds(within)):
            why = (
                f"It fired {self._fired} of {times} times."
                if self._fired
                else never_fired(self._run.history, self.name)
            )
            raise Inconclusive(f"Waited {format_seconds(seconds(within))} for '{self.name}'. {why}")

    def release(self) -> None:
        """Lets what is held now go on. The fault stays, for what comes later."""
        self._run.step(f"release {self.name}")
        self._effect.let_go(passes=True)
        self._note_arrival()

    def drop(self) -> None:
        """Closes the connections of the requests that are held now; the apiserver never sees them."""
        self._run.step(f"drop {self.name}")
        self._effect.let_go(passes=False)
        self._note_arrival()

    def heal(self) -> None:
        with self._lock:
            if self._is_healed:
                return
            self._is_healed = True
            if self._route:
                self._route.triggers = [other for other in self._route.triggers if other is not self._trigger]
            self._record("healed", "")
            if self._is_started:
                self._effect.heal()
            self._note_arrival()
            self._run.calm.delays.slowing.discard(self.name)
            self._run.calm.counting_down.discard(self.name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None or issubclass(kind, Exception):  # after Ctrl-C, restart nothing
            self.heal()

    def _abandon(self) -> None:
        """At the end of a run the target goes away too, so there is nothing to heal."""
        with self._lock:
            self._is_healed = True

    def _start(self) -> None:
        with self._lock:
            if not self._is_healed:
                self._is_started = True
                if self._fault.kind in _SLOWING:
                    self._run.calm.delays.slowing.add(self.name)
                self._effect.start(self.name, self._fire)

    def _fire(self, detail: str) -> None:
        self._fired += 1
        self._record("fired", detail)
        if self._fired == 1 and self._fault.duration is not None and not self._is_healed:
            self._run.calm.counting_down.add(self.name)
            if self._fault.kind in _HOLDING:
                self._run.calm.delays.add(self.name, "what it holds", self._fault.duration)
            self._run.later(self._fault.duration, self.heal)

    def _note_arrival(self) -> None:
        if self._fired and self._fault.kind in _SLOWING + _HOLDING:
            self._run.calm.delays.let_go(self.name)

    def _record(self, state: str, detail: str) -> None:
        self._run.journal.add(FaultEvent(name=self.name, state=state, target=self._target, detail=detail))


def _unique_name(run: Run, fault: Fault, name: str | None) -> str:
    taken = {event.name for event in run.history.of(FaultEvent)}
    if name in taken:
        raise UsageError(f"There already is a fault named '{name}'. Give each its own name.")
    candidates = (fault.kind + (f"-{number}" if number > 1 else "") for number in range(1, len(taken) + 2))
    return name or next(candidate for candidate in candidates if candidate not in taken)

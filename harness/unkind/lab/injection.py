"""A fault on its target: when it takes effect, whether it fired, and its healing."""

import functools
import threading
from dataclasses import replace
from typing import Self

from unkind.checks.audit import never_fired
from unkind.faults.counting import Occurrences
from unkind.faults.fault import Armed, Fault
from unkind.faults.proxied import Trigger
from unkind.faults.target import Sort, Target
from unkind.model.errors import Inconclusive, UsageError
from unkind.model.events import FaultEvent
from unkind.model.units import Duration, format_seconds, seconds
from unkind.run.run import Run


class Injection:
    """An injected fault. As a context manager, it heals on the way out."""

    def __init__(self, run: Run, target: Target, fault: Fault, name: str | None) -> None:
        if not isinstance(fault, Fault):
            raise UsageError(f"inject takes a fault such as faults.hold_request(verb='create'), not {fault!r}.")
        fault.verify_target(target)
        self._run, self._target, self._fault = run, target, fault
        self.name = _unique_name(run, fault, name)
        self._fired = 0
        self._lock = threading.RLock()
        self._is_healed = False
        self._delays = run.settling.delays
        self._armed = Armed(self.name, target, self._fire, Occurrences(fault.match), self._delays, run.background)
        self._record("injected", fault.describe())
        run.cleanup.callback(self._abandon)
        if target.sort is Sort.PART:
            run.before_verdict.callback(self.heal)  # the recording can be completed only afterwards
        if fault.when:
            (target.sender or target).each(functools.partial(self._listen, Trigger(fault.when, self._start)))
        else:
            self._start()

    @property
    def fired(self) -> int:
        """How many times it has fired."""
        return self._fired

    def wait(self, within: Duration = "30s", *, times: int = 1) -> None:
        """Until it has fired that many times. Otherwise the run is inconclusive."""
        self._run.step(f"await {self.name}")
        if not self._run.judge.wait(lambda: self._fired >= times, seconds(within)):
            why = (
                f"It fired {self._fired} of {times} times."
                if self._fired
                else never_fired(self._run.history, self.name)
            )
            raise Inconclusive(f"Waited {format_seconds(seconds(within))} for '{self.name}'. {why}")

    def release(self) -> None:
        """Lets what is held now go on. The fault stays, for what comes later."""
        self._let_go("release")

    def drop(self) -> None:
        """Hangs up on the requests that are held now; the apiserver never sees them."""
        self._let_go("drop")

    def heal(self) -> None:
        with self._lock:
            if self._is_healed:
                return
            self._is_healed = True
            self._record("healed", "")
            for undo in reversed(self._armed.on_heal):
                undo()
            self._note_arrival()
            self._delays.slowing.discard(self.name)
            self._run.settling.counting_down.discard(self.name)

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
                if self._fault.slows:
                    self._delays.slowing.add(self.name)
                self._target.each(self._arm)

    def _listen(self, trigger: Trigger, sender: Target) -> None:
        with self._lock:
            if not self._is_healed:
                trigger.add_to(sender, self._armed)

    def _arm(self, target: Target) -> None:
        with self._lock:
            if not self._is_healed:
                self._fault.arm(replace(self._armed, target=target))  # all members share one count

    def _let_go(self, verb: str) -> None:
        self._run.step(f"{verb} {self.name}")
        self._fault.verify_letting_go(verb)
        for let_go in tuple(self._armed.on_let_go):
            let_go(verb == "release")
        self._note_arrival()

    def _fire(self, detail: str) -> None:
        self._fired += 1
        self._record("fired", detail)
        if self._fired == 1 and self._fault.for_ is not None and not self._is_healed:
            self._run.settling.counting_down.add(self.name)
            if self._fault.holds:
                self._delays.add(self.name, "what it holds", self._fault.for_)
            self._run.later(self._fault.for_, self.heal)

    def _note_arrival(self) -> None:
        if self._fired and (self._fault.slows or self._fault.holds):
            self._delays.let_go(self.name)

    def _record(self, state: str, detail: str) -> None:
        self._run.journal.add(FaultEvent(name=self.name, state=state, target=self._target.name, detail=detail))


def _unique_name(run: Run, fault: Fault, name: str | None) -> str:
    taken = {event.name for event in run.history.of(FaultEvent)}
    if name in taken:
        raise UsageError(f"There already is a fault named '{name}'. Give each its own name.")
    candidates = (fault.kind + (f"-{number}" if number > 1 else "") for number in range(1, len(taken) + 2))
    return name or next(candidate for candidate in candidates if candidate not in taken)

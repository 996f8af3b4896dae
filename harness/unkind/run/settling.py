"""Waits until the controllers have finished, and have seen all that a fault delayed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from unkind.checks import quiet as quietness
from unkind.checks.leases import awaited_lease
from unkind.model.delays import Delay, Delays
from unkind.model.errors import Inconclusive
from unkind.model.events import OVERTIME, Step
from unkind.model.units import format_seconds
from unkind.run.judge import Judge
from unkind.system.journal import Journal

T = TypeVar("T")
_QUIET = 1.0
_LONGEST_REACTION = 5.0  # of a controller that is never quiet, to the last of the delayed traffic
_LONGEST_WAIT = 30.0


@dataclass(frozen=True)
class _Obstacle:
    description: str
    delay: Delay | None = None


class Settling:
    def __init__(self, journal: Journal, judge: Judge) -> None:
        self._journal, self._judge = journal, judge
        self.delays = Delays(journal.now)
        self.counting_down: set[str] = set()  # faults that are about to heal themselves
        self.writes_in_flight: list[Callable[[], int]] = []
        self.running: Callable[[], dict[str, list[str]]] = dict  # the replicas of each controller that must be at work
        self.patience: float | None = None  # for how long all must have been at rest before a wait fails

    def settle(self, quiet: float, timeout: float) -> None:
        begun = self._journal.now()
        obstacle: _Obstacle | None = None

        def has_settled() -> bool:
            nonlocal obstacle
            obstacle = self._obstacle(begun, quiet)
            return obstacle is None

        if self._judge.wait(has_settled, timeout + quiet) or self.overtime(has_settled) or obstacle is None:
            return
        obstacle = self._loop() or obstacle
        if obstacle.delay:
            raise Inconclusive(
                f"The run could not settle within {format_seconds(timeout)}: {obstacle.description}. "
                "Heal the fault first, or give settle more time."
            )
        expected = f"nothing is written for {format_seconds(quiet)}, within {format_seconds(timeout)}"
        self._judge.time_out("settle", expected, obstacle.description)

    def rest(self, quiet: float, most: float) -> bool:
        """Like `settle`, but it only says whether that came about."""
        begun = self._journal.now()
        return bool(self._judge.wait(lambda: self._obstacle(begun, quiet) is None, most, thorough=False))

    def overtime(self, probe: Callable[[], T | None]) -> T | None:
        """With patience, a wait that has run out goes on for as long as the controllers may still be recovering."""
        if (quiet := self.patience) is None:
            return None
        began = self._journal.now()
        self._judge.wait(lambda: probe() or self._obstacle(0, quiet) is None, quiet + _LONGEST_WAIT)
        if result := probe():
            length = format_seconds(round(self._journal.now() - began, 1))
            self._journal.add(Step(text=f"the wait took {length} more than it was given", mark=OVERTIME))
        return result

    def await_delayed(self) -> None:
        """Before a verdict: what is still on its way must arrive, and the controllers have time to act on it."""
        now, delays = self._journal.now, self.delays
        ended = now()
        last = max(delays.all, key=lambda delay: delay.arrives, default=None)
        if not delays.slowing and (last is None or last.arrives < ended - _LONGEST_REACTION):
            return
        deadline = ended + _LONGEST_WAIT
        floor = ended if delays.slowing else 0.0  # the test's last write may not have met the fault yet
        obstacle: _Obstacle | None = None

        def is_over() -> bool:
            nonlocal obstacle
            if (obstacle := self._unrest(floor, _QUIET)) is None:
                return True
            if obstacle.delay:
                return obstacle.delay.arrives > deadline
            return now() > max([floor, *(delay.arrives for delay in delays.all)]) + _LONGEST_REACTION

        self._judge.wait(is_over, _LONGEST_WAIT + _QUIET)
        if obstacle and obstacle.delay and self._judge.has_standing_checks:
            raise Inconclusive(
                f"The test is over, and {obstacle.description}, so its checks have not seen what follows. "
                "Heal the fault before the end, or settle with enough time."
            )

    def _obstacle(self, floor: float, quiet: float) -> _Obstacle | None:
        if timed := sorted(self.counting_down):
            return _Obstacle(f"the fault '{timed[0]}' has yet to heal itself")
        history, running = self._journal.history, self.running()
        contacts = quietness.first_contacts(history, running)
        obstacle = self._unrest(max([floor, *filter(None, contacts.values())]), quiet) or self._loop()
        silent = [name for name, contact in contacts.items() if contact is None]
        if silent and not (obstacle and obstacle.delay):
            return _Obstacle(f"{silent[0]} has asked for no object since it started")
        replicas = [name for each in running.values() for name in each]
        if not obstacle and (ask := awaited_lease(history, replicas, self._journal.now())):
            return _Obstacle(f"{ask.controller} is waiting for the Lease {ask.name} to lapse")
        return obstacle

    def _unrest(self, floor: float, quiet: float) -> _Obstacle | None:
        """What has happened within the last `quiet` seconds, or is still to. Nothing counts as earlier than `floor`."""
        now, last = self._journal.now(), quietness.last_activity(self._journal.history)
        changed = last.time if last else 0.0
        delay = self.delays.last_to_arrive(changed, max(floor, changed), quiet)
        if delay and delay.arrives > now:
            rest = format_seconds(round(delay.arrives - now, 1))
            return _Obstacle(f"the fault '{delay.fault}' delays {delay.what} for another {rest}", delay)
        if now - max(floor, changed, delay.arrives if delay else 0.0) < quiet:
            return _Obstacle(quietness.describe(last))
        if any(count() for count in self.writes_in_flight):
            return _Obstacle("the apiserver has yet to answer a write")
        return None

    def _loop(self) -> _Obstacle | None:
        if (retry := quietness.expected_retry(self._journal.history)) and retry[1] > self._journal.now():
            return _Obstacle(f"{quietness.describe(retry[0])}, again and again")
        return None

"""Waits until the controllers have finished, and have seen all that a fault delayed."""

from collections.abc import Callable
from dataclasses import dataclass

from unkind.checks import quiet as quietness
from unkind.model.delays import Delay, Delays
from unkind.model.errors import Inconclusive
from unkind.model.units import format_seconds
from unkind.run.judge import Judge
from unkind.system.journal import Journal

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

    def settle(self, quiet: float, timeout: float, running: Callable[[], dict[str, list[str]]]) -> None:
        """`running` names the running replicas of each controller that must have asked for objects."""
        begun = self._journal.now()
        obstacle: _Obstacle | None = None

        def has_settled() -> bool:
            nonlocal obstacle
            contacts = quietness.first_contacts(self._journal.history, running())
            if timed := sorted(self.counting_down):
                obstacle = _Obstacle(f"the fault '{timed[0]}' has yet to heal itself")
            else:
                obstacle = self._unrest(max([begun, *filter(None, contacts.values())]), quiet) or self._loop()
                silent = [name for name, contact in contacts.items() if contact is None]
                if silent and not (obstacle and obstacle.delay):
                    obstacle = _Obstacle(f"{silent[0]} has asked for no object since it started")
            return obstacle is None

        if self._judge.wait(has_settled, timeout + quiet) or obstacle is None:
            return
        obstacle = self._loop() or obstacle
        if obstacle.delay:
            raise Inconclusive(
                f"The run could not settle within {format_seconds(timeout)}: {obstacle.description}. "
                "Heal the fault first, or give settle more time."
            )
        expected = f"nothing is written for {format_seconds(quiet)}, within {format_seconds(timeout)}"
        self._judge.time_out("settle", expected, obstacle.description)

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

"""Feeds the growing history to the checks, on the test's own thread, whenever the test waits."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn, TypeVar

from unkind.checks.audit import firings
from unkind.checks.check import Check
from unkind.checks.explain import explain
from unkind.checks.revocations import refused_since_revocation
from unkind.model.errors import HarnessError, Inconclusive, UnkindError, UsageError, Violation, suggest
from unkind.model.events import CheckEvent
from unkind.model.verdict import Verdict
from unkind.system.journal import Journal

T = TypeVar("T")
Drain = Callable[[list[str]], int | None]
_WATCHDOG_PERIOD = 0.25


class Judge:
    def __init__(self, journal: Journal, idle: Callable[[], list[str]]) -> None:
        """`idle` says which of the started controllers have done nothing, and why."""
        self._journal, self._idle = journal, idle
        self.watchdogs: list[Callable[[], None]] = []  # each raises if a part of the harness has died
        self.alarms: list[Callable[[], CheckEvent | None]] = []  # built-in checks
        self._standing: list[tuple[Check, Drain]] = []
        self._expected: list[str] = []
        self._watched_at = 0.0

    def stand(self, check: Check, drain: Drain) -> None:
        """From now on, every wait also judges this check."""
        if any(other.name == check.name and other.query.cluster == check.query.cluster for other, _ in self._standing):
            raise UsageError(f"There already is an 'always' check named '{check.name}'. Give each its own name.")
        self._standing.append((check, drain))

    def wait(self, probe: Callable[[], T | None], timeout: float, *, thorough: bool = True) -> T | None:
        """The probe's first true result, or None when time is up. Raises if anything else goes wrong first."""
        deadline = time.monotonic() + timeout
        while True:
            seen = len(self._journal.history.events)
            self.inspect(thorough=False)
            if result := probe():
                return result
            if (remaining := deadline - time.monotonic()) <= 0:
                self.inspect(thorough=thorough)  # whatever else is wrong is the better explanation
                return probe()
            self._journal.wait(seen, min(remaining, _WATCHDOG_PERIOD))

    def inspect(self, *, thorough: bool) -> None:
        if thorough or self._journal.failure or time.monotonic() - self._watched_at > _WATCHDOG_PERIOD:
            self.check_harness()
        for check, drain in tuple(self._standing):
            if result := advance(check, drain, catch_up=thorough):
                self._standing.remove((check, drain))
                self.pronounce(result)
        for alarm in self.alarms:
            if result := alarm():
                self.pronounce(result)

    def check_harness(self) -> None:
        self._watched_at = time.monotonic()
        for watchdog in self.watchdogs:
            watchdog()
        if isinstance(failure := self._journal.failure, UnkindError):
            raise failure
        if failure:
            raise HarnessError(f"The harness failed in the background: {failure!r}") from failure

    def pronounce(self, result: CheckEvent) -> None:
        """Records a result, and raises it unless it is a pass."""
        self._record(result)
        if result.verdict == Verdict.FAIL:
            raise Violation(result.name, result.message)
        if result.verdict != Verdict.PASS:
            raise Inconclusive(result.message)

    def time_out(self, name: str, expected: str, seen: str) -> NoReturn:
        """Fails a wait on something other than the state of objects."""
        self.blame_silence()
        self.violate(name, f"  expected: {expected}\n  last seen: {seen}", timed_out=True)

    def violate(self, name: str, details: str, *, timed_out: bool = False) -> NoReturn:
        history = self._journal.history
        faults = explain(history, None, "", len(history.events))
        message = "\n".join(filter(None, [f"Check '{name}' was violated.", details, faults]))
        self._record(CheckEvent(name=name, verdict=Verdict.FAIL, message=message, timed_out=timed_out))
        raise Violation(name, message)

    def blame_silence(self) -> None:
        """A wait that ran out says nothing about a controller that never got to work."""
        history = self._journal.history
        if not (any(firings(history).values()) or refused_since_revocation(history)) and (doubts := self._idle()):
            raise Inconclusive(doubts[0])

    @property
    def has_standing_checks(self) -> bool:
        return bool(self._standing)

    def conclude(self) -> None:
        """Records the result of each check that is still standing."""
        standing, self._standing = self._standing, []
        for check, drain in standing:
            self._journal.add(advance(check, drain, catch_up=True) or check.conclude())
        for alarm in self.alarms:
            if result := alarm():
                self._journal.add(result)

    def _record(self, result: CheckEvent) -> None:
        result.expected = result.verdict == Verdict.FAIL and result.name in self._expected
        self._journal.add(result)

    @contextmanager
    def expecting(self, name: str) -> Iterator[None]:
        self._expected.append(name)
        try:
            yield
            self.inspect(thorough=True)
        except Violation as violation:
            if violation.check != name:
                raise
        else:
            known = [event.name for event in self._journal.history.of(CheckEvent)]
            known += [check.name for check, _ in self._standing]
            outcome = "it held." if name in known else f"no such check ran. {suggest(name, known)}"
            message = f"Check '{name}' was expected to be violated, but {outcome}"
            self.pronounce(CheckEvent(name=f"{name} is violated", verdict=Verdict.FAIL, message=message))
        finally:
            self._expected.remove(name)


def advance(check: Check, drain: Drain, *, catch_up: bool) -> CheckEvent | None:
    resources = check.replay.resources
    spans_resources = len(resources) > 1
    if resources and (catch_up or (spans_resources and check.replay.has_news)):
        horizon = drain(resources)
        return check.advance(horizon if spans_resources else None)
    return None if spans_resources else check.advance()

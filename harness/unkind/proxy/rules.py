"""A fault while it is in force on a route. Free of I/O."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable

from unkind.model.calls import Call, Match
from unkind.model.fault import Fault


class Occurrences:
    """Picks from the things that match. `nth` counts all of them, and `times` alone counts those that were struck."""

    def __init__(self, match: Match) -> None:
        self._nth, self._times = match.nth, match.times
        self._seen = self._struck = 0
        # Where only one fault can strike, the one that has the fewest other chances goes first.
        self.rank = (match.nth is None, match.times is None)

    def see(self) -> bool:
        """Counts a match, and says whether it is one to strike."""
        self._seen += 1
        return self._nth is None or self._nth <= self._seen < self._nth + (self._times or 1)

    def strike(self) -> bool:
        """Uses up one of its times, if any is left."""
        self._struck += 1
        return self._times is None or self._struck <= self._times

    def take(self) -> bool:
        return self.see() and self.strike()


class Gate:
    """Where held traffic waits. It opens once, to let all of it pass or to drop all of it."""

    def __init__(self) -> None:
        self._opened = asyncio.Event()
        self._passes = True

    @property
    def is_open(self) -> bool:
        return self._opened.is_set()

    def open(self, *, passes: bool) -> None:
        self._passes = passes
        self._opened.set()

    async def wait(self, timeout: float | None = None) -> bool:
        try:
            async with asyncio.timeout(timeout):
                await self._opened.wait()
        except TimeoutError:
            return True
        return self._passes


class Rule:
    def __init__(self, name: str, fault: Fault, fire: Callable[[str], None]) -> None:
        self.name, self.kind, self.match, self.settings = name, fault.kind, fault.match, fault.settings
        self.fire = fire
        self.occurrences = Occurrences(fault.match)
        self.gate = Gate()
        self.held: set[tuple[str, int]] = set()  # watch events, to be held again if a new watch replays them
        self.resources: set[str] = set()  # of the watches that it has struck
        self.candidates: list[object] = []  # the watches that were open at its injection
        self.counted: set[object] = set()
        self.is_wanted: Callable[[Call], bool] = lambda call: True  # whether a watch carries an object that matches
        self.revision = 0  # of the cluster at injection, for the faults that need it

    def ages(self, call: Call) -> bool:
        """A fault that is after certain objects leaves the past of other resources alone."""
        return not self.match.is_about_objects or call.resource in self.resources

    def open_gate(self, *, passes: bool) -> None:
        gate, self.gate = self.gate, Gate()
        self.held.clear()
        gate.open(passes=passes)


def due(rules: Iterable[Rule], call: Call, spellings: frozenset[str]) -> list[Rule]:
    """Every rule counts the request before any of them acts, so that the order of injection changes no count."""
    counted = [rule for rule in rules if rule.match.strikes(call, spellings) and rule.occurrences.see()]
    return sorted(counted, key=lambda rule: rule.occurrences.rank)


class Trigger:
    """Runs an action when a request is seen. That request and any behind it wait for the action."""

    def __init__(self, match: Match, action: Callable[[], Awaitable[None]]) -> None:
        self.match, self.action = match, action
        self.occurrences = Occurrences(match)
        self.running: asyncio.Future[None] | None = None

"""A fault while it is in force on a route. Free of I/O."""

import asyncio
from collections.abc import Awaitable, Callable

from unkind.model.calls import Match
from unkind.model.fault import Fault


class Occurrences:
    """Picks from the things that match: from the nth on, so many times."""

    def __init__(self, match: Match) -> None:
        self._first = match.nth or 1
        self._times = match.times or (1 if match.nth else None)
        self._seen = 0

    def take(self) -> bool:
        self._seen += 1
        return self._seen >= self._first and (self._times is None or self._seen < self._first + self._times)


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
        self.revision = 0  # of the cluster at injection, for the faults that need it

    def open_gate(self, *, passes: bool) -> None:
        gate, self.gate = self.gate, Gate()
        self.held.clear()
        gate.open(passes=passes)


class Trigger:
    """Runs an action when a request is seen. That request and any behind it wait for the action."""

    def __init__(self, match: Match, action: Callable[[], Awaitable[None]]) -> None:
        self.match, self.action = match, action
        self.occurrences = Occurrences(match)
        self.running: asyncio.Future[None] | None = None

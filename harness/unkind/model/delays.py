"""The traffic that faults are keeping on its way, and when it arrives. Times are on the run's clock."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass


@dataclass(slots=True)
class Delay:
    fault: str
    what: str
    began: float
    arrives: float
    question: Hashable = None  # equal for two requests that ask the same
    is_handshake: bool = False


class Delays:
    """Append-only, so one thread may read while another adds."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self.now = clock
        self.all: list[Delay] = []
        self.slowing: set[str] = set()  # the faults that would delay what comes next

    def add(
        self, fault: str, what: str, length: float, question: Hashable = None, *, is_handshake: bool = False
    ) -> None:
        now = self.now()
        self.all.append(Delay(fault, what, now, now + length, question, is_handshake))

    def let_go(self, fault: str) -> None:
        """All that the fault has kept back arrives now."""
        now = self.now()
        for delay in self.all:
            if delay.fault == fault:
                delay.arrives = min(delay.arrives, now)
        self.add(fault, "what it had kept back", 0)

    def last_to_arrive(self, changed: float, calm_from: float, quiet: float) -> Delay | None:
        """Of the traffic that can still bring a controller news of the world as it has been since `changed`.

        A controller that polls always has a request under way, so one that it has already sent since then is no
        news. Nor is a connection that it opens later than `quiet` after the last news, or after `calm_from`.
        """
        asked: set[Hashable] = set()
        last: Delay | None = None
        for delay in self.all:
            if delay.arrives <= changed or delay.question in asked:
                continue
            if delay.is_handshake:
                if delay.began > calm_from + quiet:
                    continue
            else:
                calm_from = max(calm_from, delay.arrives)
            if delay.question is not None and delay.began > changed:
                asked.add(delay.question)
            if last is None or delay.arrives > last.arrives:
                last = delay
        return last

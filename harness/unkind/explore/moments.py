"""Where an event lies among the test's moves."""

import bisect

from unkind.model.events import MOVE, START, Event, Step
from unkind.model.history import History


class Moments:
    def __init__(self, history: History) -> None:
        steps = history.of(Step)
        self.start = next((step.seq for step in steps if step.mark == START), -1)
        self.moves = [step.seq for step in steps if step.mark == MOVE and step.seq > self.start]

    def is_set_up(self, event: Event) -> bool:
        return event.seq < self.start

    def move_of(self, event: Event) -> int:
        """The last move before it, or 0."""
        return bisect.bisect(self.moves, event.seq)

"""Which of the things that match a fault strikes. Free of I/O."""

from unkind.model.calls import Match


class Occurrences:
    """`nth` counts all that match, and `times` alone counts those that were struck."""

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

from dataclasses import dataclass


@dataclass(frozen=True)
class Backoff:
    """Delays in seconds that double from `first` up to `limit`."""

    first: float
    limit: float

    def delay(self, failures: int) -> float:
        """How long to wait after this many failures in a row, counting from 1."""
        return min(self.limit, self.first * 2.0 ** min(failures - 1, 64))

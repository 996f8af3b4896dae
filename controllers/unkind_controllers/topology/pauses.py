"""Points at which a test can hold a thread, to force a race. A Topology that is given none pays one `if` for each."""

import threading

from unkind_controllers.topology.model import Key

SELECTORS_MATCHED = "selectors-matched"  # a target's thread has matched its copies, and has yet to change edges
GARBAGE_SEEN = "garbage-seen"  # the collector has found a node empty, and has yet to remove it
POINTS = (SELECTORS_MATCHED, GARBAGE_SEEN)


class Pause:
    """Holds the first thread that arrives, for `limit` seconds at most."""

    def __init__(self, limit: float) -> None:
        self._limit = limit
        self.reached = threading.Event()
        self.timed_out = False
        self._released = threading.Event()

    def release(self) -> None:
        self._released.set()

    def hold(self) -> None:
        self.reached.set()
        self.timed_out = not self._released.wait(self._limit)


class PausePoints:
    def __init__(self) -> None:
        self._armed: dict[tuple[str, Key], Pause] = {}

    def arm(self, point: str, key: Key, limit: float = 30) -> Pause:
        if point not in POINTS:
            raise ValueError(f"There is no pause point '{point}'. Choose from: {', '.join(POINTS)}.")
        pause = self._armed[point, key] = Pause(limit)
        return pause

    def __call__(self, point: str, key: Key) -> None:
        if pause := self._armed.pop((point, key), None):
            pause.hold()

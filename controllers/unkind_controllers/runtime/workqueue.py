"""A queue of keys to reconcile, and the threads that drain it."""

import heapq
import itertools
import logging
import math
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from .backoff import Backoff
from .client import ApiError, ClientError

log = logging.getLogger(__name__)

K = TypeVar("K", bound=Hashable)

_RETRY = Backoff(first=0.02, limit=10.0)


class WorkQueue(Generic[K]):
    """A key is queued at most once and held by at most one worker. Added while held, it runs again."""

    def __init__(self, backoff: Backoff = _RETRY, clock: Callable[[], float] = time.monotonic) -> None:
        self._backoff = backoff
        self._clock = clock
        self._changed = threading.Condition()
        self._ready: deque[K] = deque()
        self._wanted: set[K] = set()
        self._held: set[K] = set()
        self._due: dict[K, float] = {}
        self._timers: list[tuple[float, int, K]] = []
        self._order = itertools.count()
        self._failures: Counter[K] = Counter()
        self._closed = False

    def add(self, key: K) -> None:
        with self._changed:
            if key not in self._wanted:
                self._wanted.add(key)
                if key not in self._held:
                    self._make_ready(key)

    def add_after(self, key: K, delay: float) -> None:
        """Of several pending times for one key, the earliest stands."""
        with self._changed:
            due = self._clock() + delay
            if due < self._due.get(key, math.inf):
                self._due[key] = due
                heapq.heappush(self._timers, (due, next(self._order), key))
                self._changed.notify_all()

    def retry(self, key: K) -> None:
        """Add the key after a delay that doubles with each call, until `forget`."""
        with self._changed:
            self._failures[key] += 1
            self.add_after(key, self._backoff.delay(self._failures[key]))

    def forget(self, key: K) -> None:
        with self._changed:
            self._failures.pop(key, None)

    def get(self, block: bool = True) -> K | None:
        """Hold the next key until `done`. None if the queue is closed, or is idle and `block` is false."""
        with self._changed:
            while not self._closed:
                next_timer = self._fire_timers()
                if self._ready:
                    key = self._ready.popleft()
                    self._wanted.remove(key)
                    self._held.add(key)
                    return key
                if not block:
                    break
                self._changed.wait(next_timer)
            return None

    def done(self, key: K) -> None:
        with self._changed:
            self._held.remove(key)
            if key in self._wanted:
                self._make_ready(key)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _make_ready(self, key: K) -> None:
        self._ready.append(key)
        self._changed.notify()

    def _fire_timers(self) -> float | None:
        """Queue the keys that are due, and return the time until the next one."""
        now = self._clock()
        while self._timers and self._timers[0][0] <= now:
            due, _, key = heapq.heappop(self._timers)
            if self._due.get(key) == due:
                del self._due[key]
                self.add(key)
        return self._timers[0][0] - now if self._timers else None


def start_workers(
    name: str, queue: WorkQueue[K], reconcile: Callable[[K], float | None], count: int = 1
) -> list[threading.Thread]:
    """Reconcile keys until the queue is closed.

    `reconcile` may return the seconds after which to run again. If it raises, it is retried with back-off.
    """

    def work() -> None:
        while (key := queue.get()) is not None:
            try:
                again = reconcile(key)
            except Exception as error:
                conflict = isinstance(error, ApiError) and error.status == 409
                level = logging.DEBUG if conflict else logging.WARNING
                log.log(level, "retrying %s %s: %s", name, key, error, exc_info=not isinstance(error, ClientError))
                queue.retry(key)
            else:
                queue.forget(key)
                if again is not None:
                    queue.add_after(key, again)
            queue.done(key)

    threads = [threading.Thread(target=work, name=f"{name}-{index}", daemon=True) for index in range(count)]
    for thread in threads:
        thread.start()
    return threads

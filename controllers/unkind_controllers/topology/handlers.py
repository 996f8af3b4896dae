"""Delivers events in order to handlers that run in turn, each isolated from the others' slowness and errors."""

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any

from unkind_controllers.topology.model import Event, NodeEvent

log = logging.getLogger(__name__)
KINDS = ("node", "relation")


@dataclass(frozen=True)
class Handler:
    call: Callable[[Any, threading.Event], object]
    timeout: float


@dataclass(frozen=True)
class Metrics:
    """The first three are by kind of event."""

    timeouts: dict[str, int]
    failures: dict[str, int]
    queue_depth: dict[str, int]
    active_handlers: int


def _kind_of(event: Event) -> str:
    return "node" if isinstance(event, NodeEvent) else "relation"


class _Runner:
    """A thread for handlers. One that overruns its deadline keeps the thread, and the next gets a new one."""

    def __init__(self) -> None:
        self.jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self.thread = threading.Thread(target=self._run, name="topology-handler", daemon=True)
        self.thread.start()

    def _run(self) -> None:
        while job := self.jobs.get():
            job()


class Delivery:
    def __init__(self, lock: "threading.Lock", deadline: Callable[[float, float, float], float]) -> None:
        self.handlers: dict[str, tuple[Handler, ...]] = dict.fromkeys(KINDS, ())
        self._changed = threading.Condition(lock)
        self._deadline = deadline
        self._queue: deque[Event] = deque()
        self._counts: Counter[tuple[str, str]] = Counter()
        self._is_delivering = self._is_closed = False
        self._cancelled = threading.Event()
        self._runner = _Runner()
        self._thread = threading.Thread(target=self._deliver_all, name="topology-events", daemon=True)
        self._thread.start()

    def emit(self, event: Event) -> None:
        if self.handlers[kind := _kind_of(event)]:
            with self._changed:
                if self._is_closed:
                    return
                self._queue.append(event)
                self._counts["queued", kind] += 1
                self._changed.notify_all()

    def wait_until_idle(self, timeout: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._queue and not self._is_delivering, timeout)

    def metrics(self) -> Metrics:
        with self._changed:
            timeouts, failures, queued, active = (
                {kind: self._counts[what, kind] for kind in KINDS}
                for what in ("timeout", "failure", "queued", "active")
            )
        return Metrics(timeouts, failures, queued, sum(active.values()))

    def close(self) -> None:
        """Cancels the running handler, and drops the events that are still queued."""
        with self._changed:
            self._is_closed = True
            self._cancelled.set()
            self._counts.subtract(("queued", _kind_of(event)) for event in self._queue)
            self._queue.clear()
            self._changed.notify_all()
        self._thread.join()
        self._runner.jobs.put(None)
        self._runner.thread.join()

    def _deliver_all(self) -> None:
        while event := self._next():
            began = time.monotonic()
            for handler in self.handlers[_kind_of(event)]:
                now = time.monotonic()
                self._call(handler, event, self._deadline(began, now, handler.timeout) - now)

    def _next(self) -> Event | None:
        with self._changed:
            self._is_delivering = False
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._queue or self._is_closed)
            if self._is_closed:
                return None
            self._is_delivering = True
            self._counts["queued", _kind_of(self._queue[0])] -= 1
            return self._queue.popleft()

    def _call(self, handler: Handler, event: Event, budget: float) -> None:
        kind, cancelled, done = _kind_of(event), threading.Event(), threading.Event()

        def job() -> None:
            try:
                handler.call(event, cancelled)
            except BaseException:
                log.exception("a handler failed on %s", event)
                self._count("failure", kind, 1)
            self._count("active", kind, -1)
            done.set()

        with self._changed:
            if self._is_closed:
                return
            self._cancelled = cancelled
        if budget > 0:
            self._count("active", kind, 1)
            self._runner.jobs.put(job)
            if done.wait(budget):
                return
            self._runner.jobs.put(None)
            self._runner = _Runner()
        self._count("timeout", kind, 1)
        cancelled.set()

    def _count(self, what: str, kind: str, step: int) -> None:
        with self._changed:
            self._counts[what, kind] += step

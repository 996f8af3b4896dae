"""One watch on its way to a controller. Faults may hold its events back, but never skip or reorder them."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable

from unkind.model.calls import Call
from unkind.model.events import Delivery
from unkind.model.objects import revision_of
from unkind.proxy import answers, wire
from unkind.proxy.hooks import Gate, Hook, WatchEvent
from unkind.system.journal import Journal


class WatchStream:
    def __init__(self, call: Call, spellings: frozenset[str], hooks: list[Hook], journal: Journal, seq: int) -> None:
        self.call, self.spellings = call, spellings
        self._hooks, self._journal, self._seq = hooks, journal, seq
        self.is_listing = call.is_streaming_list and call.flag("allowWatchBookmarks")  # or nothing marks its end
        self._queue: deque[WatchEvent] = deque()
        self._silences: list[Gate] = []
        self.has_ended = False
        self._reader: asyncio.Task[None] | None = None
        self._wake = asyncio.Event()
        self._pause: asyncio.Task[bool] | None = None

    def silence(self, gate: Gate) -> None:
        self._silences.append(gate)

    def expire(self, revision: int) -> None:
        """What was held back is lost with the watch, and the controller has to list again."""
        error = wire.watch_line("ERROR", answers.expired_watch(self.call, revision))
        self._queue.clear()
        self._queue.append(
            WatchEvent(error, Delivery(watch=self._seq, action="ERROR", namespace="", name="", revision=0))
        )
        self.has_ended = True
        if self._reader:
            self._reader.cancel()
        self._rouse()

    async def relay(
        self, source: AsyncIterator[list[bytes]], write: Callable[[list[bytes], bool], Awaitable[None]]
    ) -> None:
        """Returns when the watch has ended; raises what cut it off upstream, after the events before that."""
        reader = self._reader = asyncio.create_task(self._read(source))
        reader.add_done_callback(lambda _: self._rouse())
        try:
            while self._queue or not reader.done() or self._obstacle():
                if reader.done() and self._is_held():
                    self._queue.clear()  # the client asks for them again, from the last revision that it got
                elif obstacle := self._obstacle():
                    self._pause = asyncio.create_task(obstacle[0].wait(obstacle[1]))
                    await asyncio.wait([self._pause])
                elif self._queue:
                    await write(*self._take_due())
                else:
                    self._wake.clear()
                    await self._wake.wait()
            with contextlib.suppress(asyncio.CancelledError):
                reader.result()
        finally:
            self.has_ended = True
            for task in (reader, self._pause):
                if task and not task.cancel() and not task.cancelled():
                    task.exception()  # the controller left first, so nobody is left to tell

    def _rouse(self) -> None:
        if self._pause:
            self._pause.cancel()
        self._wake.set()

    def _is_held(self) -> bool:
        """Whether the next event waits with no deadline, which the end of the watch does not outlast."""
        waits = self._queue[0].waits if self._queue else ()
        return any(deadline is None and not gate.is_open for gate, deadline in waits)

    def _obstacle(self) -> tuple[Gate, float | None] | None:
        """What the next event has to wait for, and for how long at most."""
        for gate in self._silences:
            if not gate.is_open:
                return gate, None
        for gate, deadline in self._queue[0].waits if self._queue else ():
            remaining = None if deadline is None else deadline - time.monotonic()
            if not gate.is_open and (remaining is None or remaining > 0):
                return gate, remaining
        return None

    def _take_due(self) -> tuple[list[bytes], bool]:
        """The events, and whether any of them is more than a bookmark."""
        queue, lines, deliveries = self._queue, [], []
        while queue and not (queue[0].waits and self._obstacle()):
            due = queue.popleft()
            lines.append(due.line)
            deliveries.append(due.delivery)
        self._journal.add_deliveries(deliveries)
        return lines, any(delivery.action != "BOOKMARK" for delivery in deliveries)

    async def _read(self, source: AsyncIterator[list[bytes]]) -> None:
        if not self.is_listing:
            self._announce()
        async for lines in source:
            for line in lines:
                if self.has_ended:
                    return
                was_listing = self.is_listing
                self._enqueue(line)
                if was_listing and not self.is_listing:
                    await self._flushed()
                    self._announce()
            self._wake.set()

    async def _flushed(self) -> None:
        """Lets the writer send the initial list, so that an expiry cannot take it back."""
        self._wake.set()
        while self._queue:
            await asyncio.sleep(0.001)

    def _enqueue(self, line: bytes) -> None:
        event = wire.parse_json(line) or {}
        action, obj = event.get("type", ""), wire.subject_of(event.get("object") or {})
        metadata = obj.get("metadata") or {}
        delivery = Delivery(
            watch=self._seq,
            action=action,
            namespace=metadata.get("namespace", ""),
            name=metadata.get("name", ""),
            revision=revision_of(obj),
        )
        pending = WatchEvent(line, delivery)
        if action == "BOOKMARK":
            self.is_listing = self.is_listing and not wire.ends_listing(obj)
        elif action != "ERROR" and not self.is_listing:
            for hook in self._hooks:
                hook.event(self, pending, obj)
        if not self.has_ended:  # otherwise the event has just been lost to an expiry
            self._queue.append(pending)

    def _announce(self) -> None:
        for hook in self._hooks:
            hook.watching(self)

"""The one event loop that runs beside the synchronous test, and groups of tasks on it."""

import asyncio
import threading
import time
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

import uvloop

from unkind.model.errors import HarnessError
from unkind.system.errand import give_way

T = TypeVar("T")


class Background:
    def __init__(self) -> None:
        self.loop = uvloop.new_event_loop()
        self.loop.set_exception_handler(_log_unless_about_a_connection)
        self._thread = threading.Thread(target=self.loop.run_forever, name="unkind-loop", daemon=True)
        self._thread.start()

    def run(self, work: Coroutine[Any, Any, T], timeout: float = 120) -> T:
        """Runs `work` on the loop and waits for it. Not for use on the loop's own thread."""
        future = asyncio.run_coroutine_threadsafe(work, self.loop)
        try:
            return future.result(timeout)
        except TimeoutError:
            raise HarnessError(
                f"A step on the background loop timed out ({work!r}). Is the machine overloaded?"
            ) from None
        finally:
            future.cancel()

    def call(self, function: Callable[[], T]) -> T:
        """For state that only the loop's thread may touch."""

        async def call() -> T:
            return function()

        return self.run(call())

    def close(self) -> None:
        self.run(self.loop.shutdown_default_executor())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()


def _log_unless_about_a_connection(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Faults break connections all the time, and whoever was using one is told so anyway."""
    if "transport" not in context:
        loop.default_exception_handler(context)


class Tasks:
    """Tasks that end together, and whose unexpected death is reported rather than lost."""

    def __init__(self, on_failure: Callable[[BaseException], None]) -> None:
        self._on_failure = on_failure
        self._tasks: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.get_running_loop().create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    async def cancel(self) -> None:
        while self._tasks:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks)

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._on_failure(error)


def poll(probe: Callable[[], T | None], timeout: float, complaint: Callable[[], str]) -> T:
    """The probe's first true result. For set-up steps that announce themselves by no event."""
    started = time.monotonic()
    while not (result := probe()):
        give_way()
        waited = time.monotonic() - started
        if waited > timeout:
            raise HarnessError(complaint())
        time.sleep(min(0.25, 0.005 + waited / 60))
    return result

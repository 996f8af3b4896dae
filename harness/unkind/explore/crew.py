"""Spreads the runs of several tasks over workers. A task yields jobs, and goes on once all of them have ended."""

import contextlib
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import TypeVar

from unkind.scenario.worker import POLL, Job, Worker

T = TypeVar("T")
Task = Generator[list[Job], None, T]


@dataclass
class _Begun:
    task: Task[None]
    waiting: list[Job] = field(default_factory=list)
    running: int = 0


class Crew:
    def __init__(self, target: str, options: list[str], size: int) -> None:
        self._workers = [Worker(target, options) for _ in range(size)]

    def run(
        self,
        next_task: Callable[[], Task[None] | None],
        on_progress: Callable[[], None],
        is_enough: Callable[[], bool] = lambda: False,
    ) -> None:
        """Until no task is left, or it is enough. A new one begins only when the earlier ones leave a worker idle."""
        tasks: list[_Begun] = []
        busy: dict[Worker, _Begun] = {}
        while not is_enough():
            on_progress()
            for worker in [worker for worker in busy if worker.poll()]:
                busy.pop(worker).running -= 1
            tasks = [each for each in tasks if each.waiting or each.running or _advance(each)]
            if (idle := next((worker for worker in self._workers if worker not in busy), None)) and not is_enough():
                if begun := next((each for each in tasks if each.waiting), None):
                    begun.running += 1
                    busy[idle] = begun
                    idle.begin(begun.waiting.pop(0))
                    continue
                if task := next_task():
                    tasks.append(_Begun(task))
                    continue
            if not tasks:
                return
            time.sleep(POLL)

    def complete(self, task: Task[T], on_progress: Callable[[], None]) -> T:
        results: list[T] = []

        def keeping() -> Task[None]:
            results.append((yield from task))

        tasks = iter([keeping()])
        self.run(lambda: next(tasks, None), on_progress)
        return results[0]

    def close(self) -> None:
        with contextlib.ExitStack() as closing:
            for worker in self._workers:
                closing.callback(worker.close)
            for worker in self._workers:
                worker.ask_to_stop()


def _advance(begun: _Begun) -> bool:
    """Says whether the task goes on. A job that an earlier exploration has done is not done again."""
    for jobs in begun.task:
        begun.waiting = [job for job in jobs if job.result() is None]
        if begun.waiting:
            return True
    return False

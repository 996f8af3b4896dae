"""What a test does before `explore_from_here`. A later run on the same clusters is told what came of it."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from unkind.clusters.pool import Pool
from unkind.model.events import Recording, Step
from unkind.run.cluster import RecordedCluster
from unkind.run.context import RunContext

T = TypeVar("T")
REUSED, REPEATED = "set-up is reused", "set-up is repeated"  # marks


@dataclass
class Memory:
    """It outlasts the run."""

    results: dict[int, tuple[str, Any]] = field(default_factory=dict)  # by position: what was asked, and the answer
    recordings: list[Recording] = field(default_factory=list)


class SetUp:
    def __init__(self, run: RunContext) -> None:
        self._run = run
        self.is_over = self.is_reused = False
        self.ended_at = -1  # as a position in the history
        self._memory: Memory | None = None
        self._position = 0

    def remember_in(self, memory: Memory, *, reuse: bool) -> None:
        """Before the test begins."""
        self._memory = memory
        if reuse and memory.recordings:
            obstacle = self._pool.rewind()
            self.is_reused = obstacle is None
            text = f"{REPEATED}, because {obstacle}" if obstacle else REUSED
            self._run.journal.add(Step(text=text, mark=REPEATED if obstacle else REUSED))
        if not self.is_reused:
            self._pool.forget_set_up()
            memory.results.clear()
            memory.recordings.clear()

    def call(self, question: Callable[[], str], act: Callable[[], T]) -> T:
        """One that asks for something else than it did then, such as this run's own address, is made again."""
        if self.is_over or self._memory is None:
            return act()
        self._position += 1
        position, asked = self._position, question()
        earlier, answer = self._memory.results.get(position, ("", None))
        if not (self.is_reused and earlier == asked):
            answer = act()
            self._memory.results[position] = (asked, answer)
        return copy.deepcopy(answer) if isinstance(answer, dict | list) else answer  # type: ignore[return-value]

    def end(self, clusters: dict[str, RecordedCluster]) -> None:
        self.is_over = True
        if self._memory is None:
            return
        if not self.is_reused:
            self._pool.keep_set_up([cluster.plane for cluster in clusters.values()])
            self._memory.recordings = list(self._run.history.of(Recording))
            return
        recorded = {(each.cluster, each.resource) for each in self._run.history.of(Recording)}
        for name, resource in {(each.cluster, each.resource) for each in self._memory.recordings} - recorded:
            clusters[name].try_to_record(resource)

    @property
    def _pool(self) -> Pool:
        return self._run.shared.pool

"""How the CPU time of checks grows from 400 objects to 4,000."""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from bench.figure import Figure
from unkind.checks.check import Check, Mode
from unkind.checks.conditions import Expectations, condition
from unkind.checks.replay import Query
from unkind.model.events import Change, Recording
from unkind.model.history import History
from unkind.model.verdict import Verdict
from unkind.system.journal import Journal

SMALL, LARGE, ROUNDS = 400, 4_000, 9


def record(path: Path, size: int) -> History:
    """Each object is created, and later changed."""
    journal = Journal(path, {})
    journal.add(Recording(cluster="c", resource="configmaps", names=["configmaps"], namespaced=True, revision=0))
    for revision in range(2 * size):
        name, action = f"map-{revision % size}", "ADDED" if revision < size else "MODIFIED"
        change = Change(
            cluster="c",
            resource="configmaps",
            action=action,
            namespace="default",
            name=name,
            uid=name,
            revision=revision,
        )
        journal.add(change, {"metadata": {"name": name}, "data": {"mode": "on", "filler": "x" * 1000}})
    journal.close()
    return journal.history


def judge(history: History, mode: Mode, what: str, path: str | None, expected: Expectations) -> None:
    query = Query.of("c", what, None, None)
    start = 0 if mode == "always" else len(history.events)
    check = Check("bench", mode, history, query, condition(query, path, expected), start)
    if (result := check.advance() or check.conclude()).verdict != Verdict.PASS:
        raise RuntimeError(result.message)


def wait_for_each(history: History, size: int) -> None:
    for number in range(size):
        judge(history, "eventually", f"configmaps/map-{number}", None, {})


WORK: dict[str, Callable[[History, int], None]] = {
    "a path always": lambda history, size: judge(history, "always", "configmaps", ".data.mode", {"equals": "on"}),
    "a count always": lambda history, size: judge(history, "always", "configmaps", None, {"count": {"max": size}}),
    "a wait for each object": wait_for_each,
}


def seconds(work: Callable[[History, int], None], history: History, size: int) -> float:
    repeats = LARGE // size
    began = time.process_time()
    for _ in range(repeats):
        work(history, size)
    return (time.process_time() - began) / repeats


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        histories = {size: record(Path(folder, f"{size}.jsonl"), size) for size in (SMALL, LARGE)}
        for name, work in WORK.items():
            rounds = [[seconds(work, history, size) for size, history in histories.items()] for _ in range(ROUNDS)]
            yield Figure(f"{name}, {LARGE:,} objects", 1000 * median(large for _, large in rounds), "ms")
            yield Figure(f"{name}, against {SMALL}", median(large / small for small, large in rounds), "x", at_most=12)

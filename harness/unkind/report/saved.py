"""A finished run, loaded from its directory to be checked again."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from unkind.checks.blindness import refuse_blind
from unkind.checks.check import Check, Mode
from unkind.checks.conditions import Expectations, Test, condition
from unkind.checks.replay import Query, Replay
from unkind.model.errors import Inconclusive, UsageError, Violation, suggest
from unkind.model.events import Change, ClusterEvent, ProcessEvent, Recording, Request
from unkind.model.history import History
from unkind.model.verdict import Verdict
from unkind.report.rundir import HISTORY
from unkind.report.story import outcome_of
from unkind.system.journal import read_history


def history_in(directory: Path) -> History:
    if not (directory / HISTORY).is_file():
        raise UsageError(f"{directory} is not a run directory: it has no {HISTORY}. Name the folder of one run.")
    return read_history(directory / HISTORY)


class SavedRun:
    """Needs no cluster. Checks take what a cluster's do, and judge the whole run; `cluster` defaults to the first."""

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self._history = history_in(Path(directory))
        self.verdict: str = outcome_of(self._history).verdict

    def always(
        self,
        name: str,
        what: str | Sequence[str],
        test: Test | None = None,
        *,
        cluster: str | None = None,
        namespace: str | None = None,
        selector: str | None = None,
        **expected: Unpack[Expectations],
    ) -> None:
        self._judge("always", name, self._query(what, cluster, namespace, selector), test, expected)

    def eventually(
        self,
        what: str | Sequence[str],
        test: Test | None = None,
        *,
        name: str = "eventually",
        cluster: str | None = None,
        namespace: str | None = None,
        selector: str | None = None,
        **expected: Unpack[Expectations],
    ) -> None:
        """It held at some moment of the run."""
        self._judge("eventually", name, self._query(what, cluster, namespace, selector), test, expected)

    def changes(
        self,
        what: str,
        *,
        cluster: str | None = None,
        namespace: str | None = None,
        selector: str | None = None,
        allow_empty: bool = False,
    ) -> list[Change]:
        replay = Replay(self._history, self._query(what, cluster, namespace, selector), 0)
        if not replay.resources:
            recorded = (recording.resource for recording in self._history.of(Recording))
            raise UsageError(f"The run did not record {what}. {suggest(what, recorded)}")
        if not allow_empty:
            refuse_blind(replay, None)
        return replay.changes()

    def requests(self, controller: str | None = None) -> list[Request]:
        known = {event.controller for event in self._history.of(ProcessEvent)}
        known |= {request.controller for request in self._history.of(Request)}
        if controller is not None and controller not in known:
            raise UsageError(f"No controller '{controller}' ran. {suggest(controller, known)}")
        return [request for request in self._history.of(Request) if controller in (None, request.controller)]

    def _query(
        self, what: str | Sequence[str], cluster: str | None, namespace: str | None, selector: str | None
    ) -> Query:
        clusters = [event.cluster for event in self._history.of(ClusterEvent)]
        if (name := cluster or next(iter(clusters), "main")) not in clusters:
            raise UsageError(f"The run had no cluster '{name}'. {suggest(name, clusters)}")
        return Query.of(name, what, namespace, selector)

    def _judge(self, mode: Mode, name: str, query: Query, test: Test | None, expected: Expectations) -> None:
        check = Check(name, mode, self._history, query, condition(query, test, expected), 0)
        result = check.advance() or check.conclude()
        if result.verdict == Verdict.FAIL:
            raise Violation(name, result.message)
        if result.verdict != Verdict.PASS:
            raise Inconclusive(result.message)
        recordings = (r for r in self._history.of(Recording) if r.cluster == query.cluster)
        gaps = (r for r in recordings if r.gap and r.resource in check.replay.resources)
        if mode == "always" and (gap := next(gaps, None)):
            raise Inconclusive(f"Check '{name}' held, but the recording of {gap.resource} has a gap: {gap.gap}.")

"""always, consistently and eventually, each as a judge that is fed a history."""

import traceback
from dataclasses import dataclass
from typing import Literal

from unkind.checks.conditions import Condition
from unkind.checks.explain import explain
from unkind.checks.replay import Query, Replay
from unkind.model.errors import suggest
from unkind.model.events import Change, CheckEvent, Recording
from unkind.model.history import History
from unkind.model.verdict import Verdict

Mode = Literal["always", "consistently", "eventually"]


@dataclass
class Check:
    name: str
    mode: Mode
    history: History
    query: Query
    condition: Condition
    start: int
    span: str = ""  # as in " within 10s"
    result: CheckEvent | None = None

    def __post_init__(self) -> None:
        self.replay = Replay(self.history, self.query, self.start)
        self._last_seen = "nothing was recorded"

    def advance(self, horizon: int | None = None) -> CheckEvent | None:
        """Judges each new state. Returns the result as soon as one of them decides it."""
        for change in self.replay.advance(horizon) if self.result is None else ():
            try:
                complaint = self._complaint()
            except Exception as error:
                where = "".join(traceback.format_exception(error, limit=-2))
                return self._decide(Verdict.INCONCLUSIVE, f"Check '{self.name}' crashed with {error!r}:\n{where}")
            if self.mode == "eventually":
                if complaint is None:
                    return self._passed()
                self._last_seen = complaint
            elif complaint is not None:
                return self._violated(complaint, change or self.replay.last_change, "first offending change")
        return self.result

    def conclude(self) -> CheckEvent:
        """The result, now that the check's time is over."""
        if self.result:
            return self.result
        if not self.replay.resources:
            names = [name for recording in self.history.of(Recording) for name in recording.names if "." not in name]
            hint = "".join(suggest(word, names, list_all=False) for word in self.query.resources if word not in names)
            return self._decide(
                Verdict.INCONCLUSIVE,
                f"Check '{self.name}' saw no object: {self.query.describe()} was never recorded. "
                f"{hint}If it is custom, apply its CRD.",
            )
        if self.mode == "eventually":
            return self._violated(self._last_seen, self.replay.last_change, "last change")
        return self._passed()

    def _complaint(self) -> str | None:
        state = self.replay.state
        if self.condition.needs_an_object and not state[0]:
            return None if self.mode == "always" else "found none"
        try:
            return self.condition.complain(state)
        except LookupError as error:
            if self.mode != "eventually":
                raise
            return f"the function raised {error!r}"  # a field that is not there yet

    def _passed(self) -> CheckEvent:
        # "Never any" can hold only by seeing nothing, whereas "gone in the end" needs it to have been there.
        is_exempt = self.condition.allow_empty or (self.condition.demands_absence and self.mode != "eventually")
        if is_exempt or any(self.replay.changes()):
            return self._decide(Verdict.PASS, "")
        return self._decide(
            Verdict.INCONCLUSIVE,
            f"Check '{self.name}' saw no object, so it proves nothing: there never was any of "
            f"{self.query.describe()}. Check the name, namespace and selector, or set allow_empty.",
        )

    def _violated(self, seen: str, change: Change | None, role: str) -> CheckEvent:
        headline = (
            f"Check '{self.name}' was violated on cluster {self.query.cluster}.\n"
            f"  expected: {self.query.describe()}: {self.mode}{self.span}, {self.condition.description}\n"
            f"  {'last seen' if self.mode == 'eventually' else 'seen'}: {seen}"
        )
        moment = change.seq if change and self.mode != "eventually" else len(self.history.events)
        details = explain(self.history, change, role, max(moment, self.start))
        return self._decide(Verdict.FAIL, f"{headline}\n{details}", change)

    def _decide(self, verdict: Verdict, message: str, change: Change | None = None) -> CheckEvent:
        self.result = CheckEvent(
            name=self.name,
            verdict=verdict,
            message=message,
            change=change.seq if change else None,
            timed_out=verdict == Verdict.FAIL and self.mode == "eventually",
        )
        return self.result

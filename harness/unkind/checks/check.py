"""always, consistently and eventually, each as a judge that is fed a history."""

import traceback
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

from unkind.checks.blindness import Witness, impossible_name, missing_namespace, wrong_address, wrong_path
from unkind.checks.conditions import CannotFail, Condition
from unkind.checks.explain import explain
from unkind.checks.replay import Key, Query, Replay
from unkind.model.errors import suggest
from unkind.model.events import Change, CheckEvent, Recording
from unkind.model.history import History
from unkind.model.verdict import Verdict

Mode = Literal["always", "consistently", "eventually"]
T = TypeVar("T")


@dataclass
class Check:
    name: str
    mode: Mode
    history: History
    query: Query
    condition: Condition
    start: int
    span: str = ""  # as in " within 10s"
    witness: Witness | None = None
    result: CheckEvent | None = None

    def __post_init__(self) -> None:
        self.replay = Replay(self.history, self.query, self.start)
        _ = self.replay.resources  # now, before a CRD that is applied later can take the name
        self._last_seen: str | None = "nothing was recorded"  # None: it holds, but only for want of an object
        self._complaints: OrderedDict[Key, str] = OrderedDict()
        self._has_judged_an_object = False
        self._has_path_matched = False

    def advance(self, horizon: int | None = None) -> CheckEvent | None:
        """Judges each new state. Returns the result as soon as one of them decides it."""
        for change in self.replay.advance(horizon) if self.result is None else ():
            if change is None and not self.condition.allow_empty and (reason := impossible_name(self.replay)):
                return self._refused(reason)
            try:
                complaint = self._complaint()
            except CannotFail as error:
                return self._decide(Verdict.INCONCLUSIVE, f"Check '{self.name}' cannot fail: {error}")
            except Exception as error:
                where = "".join(traceback.format_exception(error, limit=-2))
                return self._decide(Verdict.INCONCLUSIVE, f"Check '{self.name}' crashed with {error!r}:\n{where}")
            if self.mode == "eventually":
                if complaint is None and (self.condition.allow_empty or self.replay.has_seen_any):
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
        if self.mode == "eventually" and self._last_seen is not None:
            if gap := self._gap():
                message = f"Check '{self.name}' ran out, but the recording of {gap.resource} has a gap: {gap.gap}."
                return self._decide(Verdict.INCONCLUSIVE, message)
            return self._violated(self._last_seen, self.replay.last_change, "last change")
        return self._passed()

    def _gap(self) -> Recording | None:
        """One in which the awaited state may have been missed."""
        recordings = [
            each
            for each in self.history.of(Recording)
            if each.cluster == self.query.cluster and each.resource in self.replay.resources
        ]
        at_start = {each.resource: each for each in recordings if each.seq < self.start}
        since = [each for each in recordings if each.seq >= self.start]
        return next((each for each in [*at_start.values(), *since] if each.gap), None)

    def _complaint(self) -> str | None:
        of_all, of_each, path = self.condition.of_all, self.condition.of_each, self.condition.path
        for key, obj in self.replay.take_touched().items():
            self._complaints.pop(key, None)
            if obj is not None and of_each:
                self._has_judged_an_object = True
                self._has_path_matched = self._has_path_matched or bool(path and path.find(obj))
                if (complaint := self._ask(of_each, obj)) is not None:
                    self._complaints[key] = complaint
        if of_all:
            return self._ask(of_all, self.replay)
        if not self.replay.objects and self.mode != "always":
            return "found none"
        return next(iter(self._complaints.values()), None)

    def _ask(self, complain: Callable[[T], str | None], subject: T) -> str | None:
        try:
            return complain(subject)
        except LookupError as error:
            if self.mode != "eventually":
                raise
            return f"the function raised {error!r}"  # a field that is not there yet

    def _passed(self) -> CheckEvent:
        if self.condition.allow_empty:
            return self._decide(Verdict.PASS, "")
        if reason := wrong_address(self.replay) or missing_namespace(self.replay, self.witness):
            return self._refused(reason)
        has_seen = self._has_judged_an_object if self.condition.of_each else self.replay.has_seen_any
        # "Never any" can hold only by seeing nothing, whereas "gone in the end" needs it to have been there.
        if not has_seen and (self.mode == "eventually" or not self.condition.demands_absence):
            when = "while it stood, there was none" if self.replay.has_seen_any else "there never was any"
            return self._decide(
                Verdict.INCONCLUSIVE,
                f"Check '{self.name}' saw no object, so it proves nothing: {when} of "
                f"{self.query.describe()}. Check the name, namespace and selector, or set allow_empty.",
            )
        if reason := self._wrong_path(needs_proof=True):
            return self._refused(reason)
        return self._decide(Verdict.PASS, "")

    def _wrong_path(self, *, needs_proof: bool) -> str | None:
        if self.condition.path is None or self._has_path_matched:
            return None
        return wrong_path(self.replay, self.condition.path, self.witness, needs_proof=needs_proof)

    def _refused(self, reason: str) -> CheckEvent:
        message = f"Check '{self.name}' proves nothing: {reason} If it is meant so, set allow_empty."
        return self._decide(Verdict.INCONCLUSIVE, message)

    def _violated(self, seen: str, change: Change | None, role: str) -> CheckEvent:
        if not self.condition.allow_empty:
            # No controller is to blame for a check that could not hold. One may be for a missing namespace.
            if reason := wrong_address(self.replay) or self._wrong_path(needs_proof=False):
                return self._refused(reason)
            if reason := missing_namespace(self.replay, self.witness):
                seen += f"; {reason}"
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

"""A run under a plan's faults, judged from its saved history."""

from dataclasses import dataclass, field

from unkind.checks.audit import firings
from unkind.explore.baseline import Baseline
from unkind.explore.observation import END, idle_requests
from unkind.explore.plans import Plan
from unkind.explore.state import end_state
from unkind.explore.symptoms import Sort, Symptom, symptoms
from unkind.explore.traffic import Traffic, Write
from unkind.model.events import OVERTIME, CheckEvent, FaultEvent, Step
from unkind.model.history import History
from unkind.model.verdict import Verdict


@dataclass(frozen=True)
class Result:
    verdict: Verdict = Verdict.ERROR  # the subject's own
    fired: int = 0  # how many of its faults
    symptoms: list[Symptom] = field(default_factory=list)  # the most telling first
    recovery: list[Write] = field(default_factory=list)  # what was written after the first fault had fired
    was_late: bool = False  # a wait was met, but only with patience


@dataclass(frozen=True)
class Trial:
    plan: Plan
    result: Result

    @property
    def symptoms(self) -> list[Symptom]:
        """Without those that its faults would bring on a correct controller too."""
        excuses = self.plan.excuses
        if Sort.SPARED in excuses & {each.sort for each in self.result.symptoms}:
            excuses.add(Sort.EXTRA)  # what was made for the spared object
        return [each for each in self.result.symptoms if self.result.fired and each.sort not in excuses]

    @property
    def outcome(self) -> str:
        if self.symptoms:
            return "suspicious"
        if self.result.verdict != Verdict.ERROR and self.result.fired < len(self.plan.strikes):
            return "not_fired"
        return "passed" if self.result.verdict == Verdict.PASS else "undecided"


def judge(history: History, baseline: Baseline) -> Result:
    """A run that was cut short is an error."""
    if not (last := next((step for step in history.of(Step) if step.mark in list(Verdict)), None)):
        return Result()
    history, verdict = history.before(last), Verdict(last.mark)
    marks = {step.mark: step for step in history.of(Step)}
    found = [_own_symptom(history)] * (verdict == Verdict.FAIL)
    if END in marks and verdict != Verdict.ERROR:
        found += symptoms(baseline, end_state(history.before(marks[END])), idle_requests(history))
    fired = next((event.seq for event in history.of(FaultEvent) if event.state == "fired"), len(history.events))
    writes = Traffic(history, baseline.surroundings.operators).writes()
    recovery = [write for write, request in writes.items() if request.seq > fired and not request.faults]
    return Result(verdict, sum(map(bool, firings(history).values())), found, recovery, OVERTIME in marks)


def _own_symptom(history: History) -> Symptom:
    check = next((c for c in history.of(CheckEvent) if c.verdict == Verdict.FAIL and not c.expected), None)
    if check is None:
        return Symptom("an assertion", Sort.CHECK)
    if check.name == "settle":
        return Symptom(check.name, Sort.LOOP)
    if check.name.endswith("-stays-up"):
        return Symptom(check.name, Sort.DEATH)
    return Symptom(check.name, Sort.TIMEOUT if check.timed_out else Sort.CHECK)

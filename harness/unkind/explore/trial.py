"""One exploratory run. Live, it only comes to rest and marks its history; it is judged from the saved history."""

from dataclasses import dataclass

from unkind.checks.audit import firings
from unkind.checks.quiet import requests_since
from unkind.explore import traffic
from unkind.explore.baseline import Baseline, Observation
from unkind.explore.plans import Plan
from unkind.explore.state import end_state
from unkind.explore.symptoms import SETTLE, Symptom, end_state_symptoms, symptoms
from unkind.model.events import CheckEvent, Step
from unkind.model.history import History
from unkind.model.units import seconds
from unkind.model.verdict import Verdict, worst
from unkind.run.run import Run

REST, END = "rest", "end"  # marks, as is each verdict
_GRACE = 3  # for an end state to come right; a finding is confirmed with more patience


@dataclass(frozen=True)
class Result:
    verdict: Verdict = Verdict.ERROR
    fired: bool = False
    symptom: Symptom | None = None

    @property
    def suspicion(self) -> Symptom | None:
        return self.symptom if self.fired else None


@dataclass(frozen=True)
class Trial:
    plan: Plan
    result: Result


def come_to_rest(run: Run, baseline: Baseline | None) -> None:
    run.settle(seconds(SETTLE["quiet"]), seconds(SETTLE["within"]))
    run.journal.add(Step(text="at rest", mark=REST))
    for cluster in run.clusters.values():
        cluster.drain()
    if baseline:
        redact = run.journal.redactor.anything
        run.judge.wait(lambda: not any(end_state_symptoms(baseline, end_state(run.history, redact))), _GRACE)
    run.journal.add(Step(text="take the end state", mark=END))


def mark_verdict(run: Run, verdict: str) -> None:
    """What follows is the tidying up of the test's fixtures, which is not judged."""
    run.journal.add(Step(text=f"the subject's verdict: {verdict}", mark=verdict))


def observe(history: History) -> Observation:
    """Of a run that came to rest."""
    marks = {step.mark: step for step in history.of(Step)}
    idle = requests_since(history.before(marks[REST]), marks[REST].time - seconds(SETTLE["quiet"]))
    history = history.before(marks[END])
    points = traffic.effective_writes(history), traffic.shown_events(history), traffic.sources(history)
    return Observation(*points, end_state(history), len(idle))


def judge(history: History, planned: int, baseline: Baseline) -> Result:
    """`planned` is the number of its faults. A run that was cut short is an error."""
    if not (last := next((step for step in history.of(Step) if step.mark in list(Verdict)), None)):
        return Result()
    history, verdict, found = history.before(last), Verdict(last.mark), []
    if any(step.mark == END for step in history.of(Step)):
        seen = observe(history)
        found = symptoms(baseline, seen.places, seen.idle_requests)
    if verdict == Verdict.FAIL:
        violated = (c.name for c in history.of(CheckEvent) if c.verdict == Verdict.FAIL and not c.expected)
        found.append(Symptom(next(violated, "an assertion"), None))
    fired = firings(history).values()
    has_fired = len(fired) >= planned and any(fired) and (bool(found) or all(fired))
    return Result(worst([verdict, Verdict.FAIL]), has_fired, found[0]) if found else Result(verdict, has_fired)

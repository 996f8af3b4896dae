"""Runs the subject with no fault, each time on new clusters, until its baseline is known."""

from collections.abc import Callable
from pathlib import Path

from unkind.checks.audit import firings
from unkind.explore.baseline import Baseline
from unkind.explore.crew import Task
from unkind.explore.inquiry import REPLAYS, Proof
from unkind.explore.observation import observe
from unkind.explore.plans import Plan
from unkind.explore.runs import BASELINE, Runs
from unkind.explore.surroundings import Surroundings
from unkind.model.errors import HarnessError, Inconclusive, UsageError
from unkind.model.events import Step
from unkind.model.verdict import Verdict
from unkind.report.saved import history_in
from unkind.run.set_up import REPEATED
from unkind.scenario.worker import Job

_RUNS = 3
_REHEARSALS = 2


def learn(runs: Runs, ignored: list[str]) -> Task[Proof | None]:
    """Gives `runs` its baseline. Returns the race, if the subject fails only sometimes."""
    jobs = [runs.for_learning(number) for number in range(1, _RUNS + 1)]
    yield jobs
    if not _having(Verdict.PASS, jobs):
        _refuse("fails", jobs[0])
    if _having(Verdict.FAIL, jobs):
        jobs = [runs.for_learning(number) for number in range(1, REPLAYS + 1)]
        yield jobs
    passed, failed = _having(Verdict.PASS, jobs), _having(Verdict.FAIL, jobs)
    histories = [history_in(Path(job.folder)) for job in passed]
    if firings(histories[0]):
        raise UsageError(f"{runs.subject.target} injects faults, and explore brings its own. Remove them.")
    if len(passed) < _RUNS and not failed:
        _refuse("is unstable", next(job for job in jobs if job not in passed))
    surroundings = (Surroundings.read(Path(job.folder)) for job in passed)
    runs.adopt(Baseline.of(list(map(observe, histories, surroundings)), ignored))
    if not failed:
        return None
    symptoms = [runs.result(job).symptoms[0] for job in failed]
    return Proof(Plan(), symptoms[0], failed, len(jobs), 0, {symptom.name for symptom in symptoms})


def rehearse(runs: Runs, say: Callable[[str], None]) -> Task[None]:
    """A set-up is reused only if a run that does so ends as the baseline does."""
    runs.reuses_set_up = runs.baseline.has_set_up
    for number in range(1, _REHEARSALS + 1) if runs.reuses_set_up else ():
        yield [job := runs.for_trial(Plan(), f"{BASELINE}/rehearsal-{number}")]
        result = runs.result(job)
        steps = history_in(Path(job.folder)).of(Step) if result.verdict != Verdict.ERROR else []
        if repeated := next((step for step in steps if step.mark == REPEATED), None):
            say(f"The {repeated.text}.")
            break
        if result.verdict == Verdict.PASS and not result.symptoms:
            return
        if number == _REHEARSALS:
            say(f"The set-up is repeated, because a run that reuses it ends otherwise. See {job.folder}")
    runs.reuses_set_up = False


def _having(verdict: Verdict, jobs: list[Job]) -> list[Job]:
    return [job for job in jobs if (result := job.result()) and result.verdict == verdict]


def _refuse(how: str, job: Job) -> None:
    result = job.result()
    assert result
    message = f"The baseline {how}, with no fault; mend that first. See {job.folder}\n{result.message}"
    raise (HarnessError if result.verdict == Verdict.ERROR else Inconclusive)(message)

"""What is done inside an exploratory run. It only comes to rest and marks its history, by which it is judged later."""

import functools
from dataclasses import replace
from pathlib import Path

from unkind.checks.leases import holders
from unkind.explore import trial
from unkind.explore.baseline import Baseline
from unkind.explore.observation import END, REALLY_QUIET, REST, RESTLESS
from unkind.explore.state import end_state
from unkind.explore.surroundings import Surroundings
from unkind.explore.symptoms import SETTLES_WITHIN, end_state_symptoms
from unkind.model.errors import ApiError
from unkind.model.events import Outcome, Step
from unkind.model.verdict import Verdict
from unkind.report.saved import history_in
from unkind.run.run import Run
from unkind.run.set_up import Memory
from unkind.scenario.worker import Job

_GRACE = 3  # for an end state to come right; a finding is confirmed with more patience


def prepare(run: Run, job: Job, memory: Memory) -> None:
    run.moves.are_marked = True
    run.set_up.remember_in(memory, reuse=job.reuses_set_up and not job.needs_new_clusters)
    if job.needs_new_clusters:
        run.shared.pool.discard_idle()
    if job.role == "trial":
        run.before_start = functools.partial(_vacate_leases, run)


def come_to_rest(run: Run, job: Job) -> None:
    if job.role == "baseline":
        run.moves.end()
        if not run.settling.rest(REALLY_QUIET, SETTLES_WITHIN):
            run.journal.add(Step(text="the controllers never come to rest", mark=RESTLESS))
        _take_end_state(run, None)
        Surroundings.of(run, Path(job.folder).parents[1]).write(Path(job.folder))
    elif job.role == "trial":
        baseline = Baseline.read(Path(job.baseline))
        run.moves.end()
        if baseline.is_restless:
            run.settling.await_delayed()
        else:
            run.settle(baseline.quiet, SETTLES_WITHIN)
        _take_end_state(run, baseline)


def mark_verdict(run: Run, verdict: str) -> None:
    """What follows is the tidying up of the test's fixtures, which is not judged."""
    run.journal.add(Step(text=f"the subject's verdict: {verdict}", mark=verdict))


def with_symptom(job: Job, outcome: Outcome) -> Outcome:
    if job.role != "trial" or outcome.verdict != Verdict.PASS:
        return outcome
    found = trial.judge(history_in(Path(job.folder)), Baseline.read(Path(job.baseline))).symptoms
    return (
        replace(outcome, verdict=Verdict.FAIL, message=f"Unlike the baseline: {found[0].name}.") if found else outcome
    )


def _take_end_state(run: Run, baseline: Baseline | None) -> None:
    run.journal.add(Step(text="at rest", mark=REST))
    for cluster in run.clusters.values():
        cluster.drain()
    if baseline:
        redact = run.journal.redactor.anything
        run.judge.wait(lambda: not end_state_symptoms(baseline, end_state(run.history, redact)), _GRACE)
    run.journal.add(Step(text="take the end state", mark=END))


def _vacate_leases(run: Run, controller: str) -> None:
    """Spares a trial the wait for a dead leader's Lease. Whatever it finds is confirmed with that wait."""
    for held in holders(run.history):
        cluster = run.clusters[held.cluster]
        if held.controller == controller and not cluster.is_down():
            path = f"/apis/coordination.k8s.io/v1/namespaces/{held.namespace}/leases/{held.name}"
            try:
                cluster.plane.connection.request("DELETE", path)
            except ApiError as error:
                if error.status != 404:
                    raise

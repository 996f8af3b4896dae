"""Loaded only by a Batch: turns its one subject into a pytest item for each job, and stores each result."""

import time
from collections.abc import Generator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from unkind.explore import trial
from unkind.explore.baseline import Baseline
from unkind.lab.lab import Lab
from unkind.model.events import Outcome
from unkind.model.verdict import Verdict
from unkind.plugin.scenarios import ScenarioFile, ScenarioItem
from unkind.plugin.session import FOLDER, RUN
from unkind.report.saved import history_in
from unkind.scenario.batch import Batch, Job
from unkind.scenario.scenario import Scenario
from unkind.scenario.wrapped import WrappedTest, split_at_test

_BATCH = Batch.from_environment()
_IS_TEST = split_at_test(_BATCH.jobs[0].document) is not None
_JOB, _LAB, _WRAPPED = pytest.StashKey[Job](), pytest.StashKey[Lab](), pytest.StashKey[WrappedTest]()
_RESULT = pytest.StashKey[Outcome]()


@cache
def _baseline() -> Baseline:
    return Baseline.of([trial.observe(history_in(Path(folder))) for folder in _BATCH.baseline], _BATCH.ignored)


class _Variations(pytest.File):
    def collect(self) -> Generator[pytest.Item, None, None]:
        for number, job in enumerate(_BATCH.jobs):

            def play(lab: Lab, request: pytest.FixtureRequest, job: Job = job) -> None:
                Scenario(self.path, job.document).play(request.node.stash[RUN])

            item = ScenarioItem.from_parent(self, name=f"job{number}", callobj=play)
            item.stash[_JOB] = job
            yield item


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> Generator[None, list[Any], list[Any]]:
    others = [collector for collector in (yield) if not isinstance(collector, ScenarioFile)]
    return (
        [_Variations.from_parent(parent, path=file_path)]
        if not _IS_TEST and str(file_path) == _BATCH.target
        else others
    )


@pytest.hookimpl(trylast=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    metafunc.fixturenames.append("_unkind_job")
    metafunc.parametrize("_unkind_job", range(len(_BATCH.jobs)), ids=lambda number: f"job{number}")


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    if _IS_TEST:
        items[:] = [item for item in items if _BATCH.jobs[0].role == "plain" or item.get_closest_marker("explore")]
        if len(items) != len(_BATCH.jobs) or "lab" not in getattr(items[0], "fixturenames", ()):
            raise pytest.UsageError(
                f"{_BATCH.target} has {len(items) // len(_BATCH.jobs)} tests to explore. Name exactly one, as "
                "FILE.py::NAME, that is marked @pytest.mark.explore, uses the lab and is not parametrized."
            )
        for item in items:
            item.stash[_JOB] = _BATCH.jobs[item.callspec.params["_unkind_job"]]  # type: ignore[attr-defined]
    for item in items:
        item.stash[FOLDER] = Path(item.stash[_JOB].folder)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    if _BATCH.deadline is not None and time.time() > _BATCH.deadline:
        pytest.skip("the budget is spent")


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(request: pytest.FixtureRequest) -> Generator[None, Any, Any]:
    value = yield
    if isinstance(value, Lab) and _LAB not in request.node.stash:  # before other fixtures make controllers with it
        stash = request.node.stash
        stash[_LAB] = value
        if parts := split_at_test(stash[_JOB].document):
            stash[_WRAPPED] = WrappedTest(stash[RUN], parts[0], parts[2])
    return value


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> Generator[None, object, object]:
    result = yield
    stash = pyfuncitem.stash
    if _WRAPPED in stash:
        stash[_WRAPPED].finish()
    if (role := stash[_JOB].role) in ("baseline", "trial"):
        trial.come_to_rest(stash[RUN], _baseline() if role == "trial" else None)
    return result


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    job, is_suspicious = item.stash[_JOB], False
    if report.when == "call" or (report.when == "setup" and report.failed):
        item.stash[_RESULT] = _result(item, report)
    elif report.when == "teardown" and (result := item.stash.get(_RESULT, None)):  # only now is the history whole
        if job.role == "trial" and result.verdict != Verdict.ERROR:
            planned = sum("inject" in step for step in job.document["steps"])
            judged = trial.judge(history_in(Path(job.folder)), planned, _baseline())
            is_suspicious = judged.suspicion is not None
            if judged.symptom and judged.symptom.step:
                result.verdict, result.message = judged.verdict, f"Unlike the baseline: {judged.symptom.name}."
        job.save(result)
    # With --maxfail, only a suspicious trial may end the batch.
    if is_suspicious:
        report.outcome, report.longrepr = "failed", "The trial is suspicious."
    elif job.role == "trial" and report.failed and report.when != "setup":
        report.outcome, report.longrepr = "passed", None
    elif job.role == "trial" and report.failed:
        report.outcome, report.longrepr = "skipped", (str(item.path), 0, "its set-up failed")
    return report


def _result(item: pytest.Item, report: pytest.TestReport) -> Outcome:
    run = item.stash.get(RUN, None)
    if run is None or run.outcome is None:
        return Outcome(verdict=Verdict.ERROR, message=report.longreprtext)
    if item.stash[_JOB].role != "plain":
        trial.mark_verdict(run, run.outcome.verdict)
    return replace(run.outcome, message=run.journal.redactor.text(run.outcome.message), time=run.journal.now())

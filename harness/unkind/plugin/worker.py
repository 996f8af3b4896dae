"""Loaded only by a Worker: runs its one subject for each job that comes, and stores each result."""

import itertools
import os
import time
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from unkind.explore import live
from unkind.lab.lab import Lab
from unkind.model.events import Outcome
from unkind.model.verdict import Verdict
from unkind.plugin.scenarios import ScenarioFile, ScenarioItem
from unkind.plugin.session import FOLDER, RUN
from unkind.run.set_up import Memory
from unkind.scenario.scenario import Scenario
from unkind.scenario.worker import INBOX, JOB, POLL, STOP, Job
from unkind.scenario.wrapped import WrappedTest, split_at_test

_INBOX = Path(os.environ[INBOX])
_FIRST = Job.read(_INBOX / JOB)
_IS_TEST = split_at_test(_FIRST.document) is not None
# pytest tears down what the next item does not share, so two items take turns and wider fixtures stay.
_TURNS = 2
_MEMORY = Memory()
_JOB, _LAB, _WRAPPED = pytest.StashKey[Job](), pytest.StashKey[Lab](), pytest.StashKey[WrappedTest]()
_RESULT = pytest.StashKey[Outcome]()


class _Variations(pytest.File):
    def collect(self) -> Generator[pytest.Item, None, None]:
        def play(lab: Lab, request: pytest.FixtureRequest) -> None:
            Scenario(self.path, request.node.stash[_JOB].document).play(request.node.stash[RUN])

        for turn in range(_TURNS):
            yield ScenarioItem.from_parent(self, name=f"job{turn}", callobj=play)


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> Generator[None, list[Any], list[Any]]:
    others = [collector for collector in (yield) if not isinstance(collector, ScenarioFile)]
    is_subject = not _IS_TEST and parent.session.isinitpath(file_path)
    return [_Variations.from_parent(parent, path=file_path)] if is_subject else others


@pytest.hookimpl(trylast=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    metafunc.fixturenames.append("_unkind_job")
    metafunc.parametrize("_unkind_job", range(_TURNS), ids=lambda turn: f"job{turn}")


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session: pytest.Session) -> bool:
    if session.testsfailed:
        raise session.Interrupted("the subject could not be collected")
    must_be_marked = _IS_TEST and _FIRST.role != "plain"
    items = [item for item in session.items if not must_be_marked or item.get_closest_marker("explore")]
    if len(items) != _TURNS or "lab" not in getattr(items[0], "fixturenames", ()):
        raise pytest.UsageError(
            f"{session.config.args[-1]} has {len(items) // _TURNS} tests to explore. Name exactly one, as "
            "FILE.py::NAME, that is marked @pytest.mark.explore, uses the lab and is not parametrized."
        )
    for item, following in itertools.pairwise(itertools.cycle(items)):
        if (job := _next_job()) is None:
            break
        _run(item, following, job)
    return True


def _next_job() -> Job | None:
    while not (_INBOX / STOP).exists():
        if (_INBOX / JOB).exists():
            job = Job.read(_INBOX / JOB)
            (_INBOX / JOB).unlink()
            return job
        time.sleep(POLL)
    return None


def _run(item: pytest.Item, following: pytest.Item, job: Job) -> None:
    item.stash = pytest.Stash()
    item.user_properties.clear()
    item.stash[_JOB], item.stash[FOLDER] = job, Path(job.folder)
    item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
    job.save(live.with_symptom(job, item.stash[_RESULT]))  # only now is the history whole


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(request: pytest.FixtureRequest) -> Generator[None, Any, Any]:
    value = yield
    if isinstance(value, Lab) and _LAB not in request.node.stash:  # before other fixtures make controllers with it
        stash = request.node.stash
        stash[_LAB], job = value, stash[_JOB]
        if job.role != "plain":
            live.prepare(stash[RUN], job, _MEMORY)
        if parts := split_at_test(job.document):
            stash[_WRAPPED] = WrappedTest(stash[RUN], parts[0], parts[2])
    return value


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> Generator[None, object, object]:
    result = yield
    stash = pyfuncitem.stash
    if _WRAPPED in stash:
        stash[_WRAPPED].finish()
    live.come_to_rest(stash[RUN], stash[_JOB])
    return result


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.when == "call" or (report.when == "setup" and not report.passed):
        item.stash[_RESULT] = _result(item, report)
    return report


def _result(item: pytest.Item, report: pytest.TestReport) -> Outcome:
    run = item.stash.get(RUN, None)
    if run is None or run.outcome is None:
        skipped = f"pytest skipped {item.nodeid.rpartition('[')[0]}. Run it by itself to see why."
        return Outcome(verdict=Verdict.ERROR, message=skipped if report.skipped else report.longreprtext)
    if item.stash[_JOB].role != "plain":
        live.mark_verdict(run, run.outcome.verdict)
    return replace(run.outcome, message=run.journal.redactor.text(run.outcome.message), time=run.journal.now())

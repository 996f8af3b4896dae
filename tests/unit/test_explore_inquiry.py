"""From a suspicious trial to a finding or none, on runs whose results follow a rule."""

import itertools

import pytest
from exploring import subject_in

from unkind import faults
from unkind.explore.agenda import Agenda
from unkind.explore.baseline import Baseline
from unkind.explore.findings import write_finding
from unkind.explore.inquiry import Doubt, Inquiry
from unkind.explore.plans import Plan, Strike
from unkind.explore.runs import Runs
from unkind.explore.search import Search
from unkind.explore.symptoms import Sort, Symptom
from unkind.explore.traffic import Stream, Write
from unkind.explore.trial import Result
from unkind.model.events import Outcome
from unkind.model.verdict import Verdict
from unkind.scenario.scenario import Scenario

CHECK = Symptom("one-job", Sort.CHECK)
EXTRA = Symptom("extra", Sort.EXTRA, {"eventually": {"name": "extra", "resource": "pods", "count": 1}})
PAIR = Plan(Strike("op", faults.crash_after()), Strike("op", faults.hold_watch(resource="pods", for_="2.5s")))


class Ruled(Runs):
    """`shows` is given a run's faults by kind, and says whether the run has the symptom."""

    def __init__(self, folder, symptom, shows, *, was_late=False, **baseline):
        super().__init__(subject_in(folder), folder, folder / "baseline", 65, Baseline(**baseline))
        self.symptom, self.shows, self.was_late, self.results = symptom, shows, was_late, {}

    def result(self, job):
        return self.results[job.folder]

    def complete(self, task):
        try:
            while True:
                for job in next(task):
                    self._run(job)
        except StopIteration as end:
            return end.value

    def _run(self, job):
        if job.folder not in self.results:
            injected = [step["inject"] for step in job.document["steps"] if "inject" in step]
            found = [self.symptom] * bool(self.shows({each["fault"]: each for each in injected}))
            verdict = Verdict.FAIL if found else Verdict.PASS
            self.results[job.folder] = Result(verdict, len(injected), found, was_late=self.was_late)
            job.save(Outcome(verdict=verdict, message="", time=1))
            job.result_file.with_name("report.html").touch()

    def inquire(self, plan=PAIR):
        return self.complete(Inquiry(self, plan, self.symptom, 1).pursue())


def test_a_plan_is_shrunk_until_no_fault_can_be_dropped_or_shortened(tmp_path):
    proof = Ruled(tmp_path, EXTRA, lambda run: run.get("hold-watch", {}).get("for") in ("2.5s", "1s")).inquire()
    assert [(strike.fault.kind, strike.fault.for_) for strike in proof.plan.strikes] == [("hold-watch", 1)]
    assert (len(proof.reproductions), proof.runs, proof.controls) == (10, 10, 4)


def test_a_smaller_plan_that_is_unreliable_gives_way_to_the_one_before(tmp_path):
    luck = itertools.chain([True, True], itertools.repeat(False))
    proof = Ruled(tmp_path, EXTRA, lambda run: len(run) == 2 or ("hold-watch" in run and next(luck))).inquire()
    assert (proof.plan, len(proof.reproductions)) == (PAIR, 10)


def test_a_finding_that_replays_less_than_nine_times_of_ten_says_so(tmp_path):
    luck = itertools.cycle([True, False])
    runs = Ruled(tmp_path, EXTRA, lambda run: run and next(luck))
    finding = write_finding(runs.subject, runs.inquire(Plan(PAIR.strikes[0])), 1, tmp_path / "findings")
    assert finding.rate == "reproduced in 5 of 10 runs, so one replay may well pass; in none of 10 with no fault"
    assert finding.rate in Scenario(tmp_path / finding.file).document["description"]


@pytest.mark.parametrize(
    ("shows", "was_late", "doubt"),
    [
        (lambda run: True, False, Doubt.NO_FAULT),
        (lambda run: False, True, Doubt.PASSES),
        (lambda run: False, False, Doubt.RARE),
    ],
)
def test_what_is_no_finding(tmp_path, shows, was_late, doubt):
    assert Ruled(tmp_path, EXTRA, shows, was_late=was_late).inquire() is doubt


def test_a_check_that_sometimes_fails_with_no_fault_is_a_race(tmp_path):
    luck = itertools.cycle([False, True])
    proof = Ruled(tmp_path, CHECK, lambda run: run or next(luck)).inquire()
    assert (proof.plan.strikes, len(proof.reproductions), proof.runs) == ((), 5, 10)


def test_one_cause_gives_one_finding(tmp_path):
    writes = [Write("op", "create", "pods", "", nth, move=1) for nth in (1, 2)]
    runs = Ruled(
        tmp_path, EXTRA, lambda run: "crash-after" in run, writes=writes, streams=[Stream("op", "main", "pods", 1)]
    )
    search = Search(runs, Agenda(runs.baseline), None, [])
    for task in iter(search.next_task, None):
        runs.complete(task)
    [proof] = search.proofs
    assert (len(search.showing(proof)), search.doubts()) == (2, [])

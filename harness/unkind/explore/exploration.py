"""One exploration: learn, plan, try, and report. All its state is in its folder, so it can be resumed."""

import json
import shutil
import sys
import time
from collections import Counter
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from tqdm import tqdm

from unkind.checks.audit import firings
from unkind.explore.baseline import Baseline
from unkind.explore.findings import Finding, confirm
from unkind.explore.plans import Plan
from unkind.explore.strategies import plans
from unkind.explore.subject import Subject
from unkind.explore.trial import Result, Trial, judge, observe
from unkind.model.errors import HarnessError, Inconclusive, UsageError
from unkind.model.objects import Object
from unkind.model.text import plain
from unkind.model.verdict import Verdict
from unkind.report.saved import history_in
from unkind.scenario.batch import Batch, Job
from unkind.system.scratch import try_lock

FORMAT = 1
SUMMARY = "summary.json"
_BASELINE_RUNS = 3
_WORK = ("baseline", "trials", "confirmations")
_MARKED = "marked histories"  # runs from before there were marks cannot be judged, so they are not resumed


@dataclass(frozen=True)
class Summary:
    complete: bool
    planned: int
    tried: int
    passed: int
    suspicious: int
    not_fired: int
    undecided: int
    findings: list[Finding]
    unconfirmed: list[str]
    seconds: float


@dataclass
class Exploration:
    subject: Subject
    out: Path
    options: list[str]  # pytest's
    jobs: int
    budget: float | None
    shard: tuple[int, int]
    first: bool
    ignored: list[str]

    def run(self) -> Summary:
        began = time.time()
        self._claim()
        baseline = self._learn()
        _say(f"The baseline has {len(baseline.writes)} effective writes and {len(baseline.shown)} watch events.")
        masks = ["time stamps, UIDs, versions, generations, addresses and secret values", *baseline.describe_masks()]
        _say("\n  ".join(["Masked, as they vary by themselves:", *masks]))
        if not (baseline.writes or baseline.shown):
            raise Inconclusive("There is nothing to try: no controller wrote or was shown anything in the baseline.")
        deadline = None if self.budget is None else began + self.budget
        trials: list[Trial] = []
        planned = self._plan(baseline, trials)
        while True:
            tried, known = len(trials), len(planned)
            results = self._try("trials", baseline, list(planned.values()), deadline, self.first)
            trials = [Trial(plan, results[job.folder]) for job, plan in planned.values() if job.folder in results]
            planned |= self._plan(baseline, trials)
            found, unconfirmed = confirm(self.subject, trials, self.out, partial(self._try, "confirming", baseline))
            has_more = len(planned) > known or (self.first and unconfirmed)
            if (self.first and found) or not has_more or len(trials) == tried:
                break
        ends = Counter(t.result.verdict for t in trials if t.result.fired or t.result.verdict == Verdict.ERROR)
        passed, suspicious, tried = ends[Verdict.PASS], ends[Verdict.FAIL], len(trials)
        counts = len(planned), tried, passed, suspicious, tried - ends.total(), ends.total() - passed - suspicious
        summary = Summary(tried == len(planned), *counts, found, unconfirmed, round(time.time() - began, 1))
        self._save({**self._identity(), **asdict(summary)})
        return summary

    def _plan(self, baseline: Baseline, trials: list[Trial]) -> dict[str, tuple[Job, Plan]]:
        return {
            name: (Job(str(self.out / "trials" / name), self.subject.with_faults(plan), "trial"), plan)
            for name, plan in plans(baseline, trials).items()
            if plan.in_shard(*self.shard)
        }

    def _identity(self) -> Object:
        subject = [*self.subject.fingerprint(), *self.options, *self.ignored, *self.shard, _MARKED]
        return {"format": FORMAT, "subject": subject}

    def _claim(self) -> None:
        """Goes on from an unfinished exploration of the very same thing, and otherwise begins anew."""
        self.out.mkdir(parents=True, exist_ok=True)
        if try_lock(self.out) is None:  # held until this process ends
            raise UsageError(f"Another exploration is writing to {self.out}. Give each its own --out.")
        try:
            earlier = json.loads((self.out / SUMMARY).read_text())
            is_same = earlier["subject"] == self._identity()["subject"]
        except (OSError, ValueError, KeyError, TypeError):
            if taken := next((name for name in (SUMMARY, *_WORK) if (self.out / name).exists()), None):
                raise UsageError(
                    f"{self.out / taken} is not from unkind and would be lost. Choose another --out."
                ) from None
            earlier, is_same = {}, False
        if is_same and not earlier.get("complete"):
            _say(f"Resuming the exploration in {self.out}.")
            return
        for name in _WORK:
            shutil.rmtree(self.out / name, ignore_errors=True)
        self._save(self._identity())

    def _save(self, summary: Object) -> None:
        (self.out / f".{SUMMARY}").write_text(json.dumps(summary, indent=2) + "\n")
        (self.out / f".{SUMMARY}").replace(self.out / SUMMARY)

    @property
    def _baseline_folders(self) -> list[str]:
        return [str(self.out / "baseline" / str(n)) for n in range(1, _BASELINE_RUNS + 1)]

    def _learn(self) -> Baseline:
        jobs = [Job(folder, self.subject.document, "baseline") for folder in self._baseline_folders]
        self._run("baseline", jobs, None, first=True)
        results = [(job, result) for job in jobs if (result := job.result())]
        if failed := [(job, result) for job, result in results if result.verdict != Verdict.PASS]:
            for job, _ in results:
                job.result_file.unlink()  # so that the next attempt learns again
            job, result = failed[0]
            how = "fails" if len(failed) == len(results) else "is unstable"
            message = f"The baseline {how}, with no fault; mend that first. See {job.folder}\n{result.message}"
            raise (HarnessError if result.verdict == Verdict.ERROR else Inconclusive)(message)
        if len(results) < len(jobs):
            raise Inconclusive(f"The baseline did not run to its end. Try `pytest {self.subject.target}`.")
        histories = [history_in(Path(job.folder)) for job in jobs]
        if firings(histories[0]):
            raise UsageError(f"{self.subject.target} injects faults, and explore brings its own. Remove them.")
        return Baseline.of([observe(history) for history in histories], self.ignored)

    def _try(
        self,
        phase: str,
        baseline: Baseline,
        work: list[tuple[Job, Plan]],
        until: float | None = None,
        first: bool = False,
    ) -> dict[str, Result]:
        """Runs the jobs that have yet to run, and judges all that have, by folder."""
        self._run(phase, [job for job, _ in work], until, first=first)
        results = {}
        for job, plan in work:
            if (outcome := job.result()) and outcome.verdict == Verdict.ERROR:  # it may have no history
                results[job.folder] = Result()
            elif outcome:
                results[job.folder] = judge(history_in(Path(job.folder)), len(plan.faults), baseline)
        return results

    def _run(self, phase: str, jobs: list[Job], deadline: float | None, *, first: bool) -> None:
        if not (waiting := [job for job in jobs if job.result() is None]):
            return
        batch = Batch(self.subject.target, waiting, deadline, first, self._baseline_folders, self.ignored)
        interval = 0.2 if sys.stderr.isatty() else 15
        with tqdm(
            desc=phase, total=len(jobs), initial=len(jobs) - len(waiting), unit="run", mininterval=interval
        ) as bar:

            def show() -> None:
                bar.update(sum(job.result_file.exists() for job in jobs) - bar.n)

            batch.run(self.options, 1 if phase == "baseline" else self.jobs, show)


def _say(text: str) -> None:
    print(plain(text), flush=True)

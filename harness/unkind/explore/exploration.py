"""One exploration: learn, plan, try, and report. All its state is in its folder, so it can be resumed."""

import json
import shutil
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from unkind.explore import findings, plans
from unkind.explore.baseline import Baseline
from unkind.explore.subject import Subject
from unkind.explore.symptoms import Symptom
from unkind.model.errors import HarnessError, Inconclusive, UsageError
from unkind.model.objects import Object
from unkind.model.text import plain
from unkind.model.verdict import Verdict
from unkind.scenario.batch import Batch, Job
from unkind.system.scratch import try_lock

FORMAT = 1
SUMMARY = "summary.json"
_BASELINE_RUNS = 3
_WORK = ("baseline", "trials", "confirmations")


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

    def run(self) -> Object:
        """Returns the summary, which it also saves."""
        began = time.time()
        self._claim()
        observations = self._learn()
        baseline = Baseline.of(observations, self.ignored)
        planned = [plan for plan in plans.plans(baseline) if plans.in_shard(plan, *self.shard)]
        _say(f"The baseline has {len(baseline.writes)} effective writes and {len(baseline.shown)} watch events.")
        masks = ["time stamps, UIDs, versions, generations, addresses and secret values", *baseline.describe_masks()]
        _say("\n  ".join(["Masked, as they vary by themselves:", *masks]))
        if not (baseline.writes or baseline.shown):
            raise Inconclusive("There is nothing to try: no controller wrote or was shown anything in the baseline.")
        trials = [
            Job(str(self.out / "trials" / plans.identity(p)), self.subject.with_faults(p), "trial") for p in planned
        ]
        deadline = None if self.budget is None else began + self.budget
        results: list[tuple[plans.Plan, Object]] = []
        while True:
            tried = len(results)
            self._run("trials", trials, deadline=deadline, stop_at_first=self.first, observations=observations)
            results = [(plan, result) for plan, job in zip(planned, trials, strict=True) if (result := job.result())]
            suspects = [(plan, Symptom(*got["symptom"])) for plan, got in results if got["fired"] and got["symptom"]]
            confirmed, unconfirmed = findings.confirm(
                self.subject, suspects, self.out / "confirmations", lambda jobs: self._run("confirming", jobs)
            )
            if confirmed or not (self.first and unconfirmed) or len(results) == tried:
                break
        outcomes = [_outcome(result) for _, result in results]
        summary = {
            **self._identity(),
            "complete": len(results) == len(planned),
            "planned": len(planned),
            "tried": len(results),
            **{name: outcomes.count(name) for name in ("passed", "suspicious", "not_fired", "undecided")},
            "findings": [findings.write(self.subject, finding, self.out / "findings") for finding in confirmed],
            "unconfirmed": unconfirmed,
            "seconds": round(time.time() - began, 1),
        }
        self._save(summary)
        return summary

    def _identity(self) -> Object:
        return {"format": FORMAT, "subject": [*self.subject.fingerprint(), *self.options, *self.ignored, *self.shard]}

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

    def _learn(self) -> list[Object]:
        jobs = [
            Job(str(self.out / "baseline" / str(n)), self.subject.document, "baseline")
            for n in range(1, _BASELINE_RUNS + 1)
        ]
        self._run("baseline", jobs, stop_at_first=True)
        results = [(job, result) for job in jobs if (result := job.result())]
        if failed := [(job, result) for job, result in results if result["verdict"] != Verdict.PASS]:
            for job, _ in results:
                job.result_file.unlink()  # so that the next attempt learns again
            job, result = failed[0]
            how = "fails" if len(failed) == len(results) else "is unstable"
            message = f"The baseline {how}, with no fault; mend that first. See {job.folder}\n{result['message']}"
            raise (HarnessError if result["verdict"] == Verdict.ERROR else Inconclusive)(message)
        if len(results) < len(jobs):
            raise Inconclusive(f"The baseline did not run to its end. Try `pytest {self.subject.target}`.")
        if results[0][1]["faults"]:
            raise UsageError(f"{self.subject.target} injects faults, and explore brings its own. Remove them.")
        return [result["observation"] for _, result in results]

    def _run(
        self,
        phase: str,
        jobs: list[Job],
        *,
        deadline: float | None = None,
        stop_at_first: bool = False,
        observations: list[Object] | None = None,
    ) -> None:
        if not (waiting := [job for job in jobs if job.result() is None]):
            return
        batch = Batch(self.subject.target, waiting, True, deadline, stop_at_first, observations or [], self.ignored)
        interval = 0.2 if sys.stderr.isatty() else 15
        with tqdm(
            desc=phase, total=len(jobs), initial=len(jobs) - len(waiting), unit="run", mininterval=interval
        ) as bar:

            def show() -> None:
                bar.update(sum(job.result_file.exists() for job in jobs) - bar.n)

            batch.run(self.options, 1 if phase == "baseline" else self.jobs, show)


def _outcome(result: Object) -> str:
    if result["verdict"] != Verdict.ERROR and not result["fired"]:
        return "not_fired"
    return {Verdict.PASS: "passed", Verdict.FAIL: "suspicious"}.get(result["verdict"], "undecided")


def _say(text: str) -> None:
    print(plain(text), flush=True)

"""The subject's runs in one exploration: the job for each purpose, and what came of it."""

from dataclasses import dataclass
from pathlib import Path

from unkind.explore.baseline import Baseline
from unkind.explore.plans import Plan, digest
from unkind.explore.subject import Subject
from unkind.explore.symptoms import SETTLES_WITHIN, Sort, Symptom
from unkind.explore.trial import Result, judge
from unkind.model.objects import Object
from unkind.model.units import format_seconds
from unkind.model.verdict import Verdict
from unkind.report.saved import history_in
from unkind.scenario.worker import Job

BASELINE, TRIALS, CONFIRMATIONS = "baseline", "trials", "confirmations"  # folders
SHORT_PATIENCE = 5.0


@dataclass
class Runs:
    subject: Subject
    out: Path
    baseline_file: Path
    patience: float  # with which a symptom must outlast the controllers' own retries
    baseline: Baseline
    reuses_set_up: bool = False

    def adopt(self, baseline: Baseline) -> None:
        self.baseline = baseline
        baseline.write(self.baseline_file)

    def for_learning(self, number: int) -> Job:
        folder = self.out / BASELINE / str(number)
        return Job(str(folder), self._document(Plan(), SHORT_PATIENCE), "baseline", needs_new_clusters=True)

    def for_trial(self, plan: Plan, folder: str = "") -> Job:
        path, document = self.out / (folder or f"{TRIALS}/{plan.identity}"), self._document(plan, SHORT_PATIENCE)
        return Job(str(path), document, "trial", str(self.baseline_file), reuses_set_up=self.reuses_set_up)

    def for_replay(
        self, plan: Plan, symptom: Symptom, label: str, *, is_patient: bool = False, linger: float = 0
    ) -> Job:
        """As its finding would run. A patient one is on new clusters, and one that lingers looks that much later."""
        rest = {"settle": {"quiet": format_seconds(self.baseline.quiet), "within": format_seconds(SETTLES_WITHIN)}}
        checks: list[Object] = [{"idle": {"for": format_seconds(round(linger)), "maxRequests": 10**9}}] * (linger >= 1)
        checks += [rest] * (not self.baseline.is_restless and bool(symptom.step or symptom.sort is Sort.LOOP))
        checks += filter(None, [symptom.step])
        document = self._document(plan, self.patience if is_patient else SHORT_PATIENCE, *checks)
        folder = self.out / CONFIRMATIONS / f"{digest([document])}-{label}"
        return Job(str(folder), document, "replay", needs_new_clusters=is_patient, reuses_set_up=self.reuses_set_up)

    def result(self, job: Job) -> Result:
        outcome = job.result()
        if outcome is None or outcome.verdict == Verdict.ERROR:  # it may have no history
            return Result()
        return judge(history_in(Path(job.folder)), self.baseline)

    def _document(self, plan: Plan, patience: float, *checks: Object) -> Object:
        return self.subject.varied(plan, min(patience, self.patience), checks, has_set_up=self.baseline.has_set_up)

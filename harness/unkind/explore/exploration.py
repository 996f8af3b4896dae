"""One exploration: learn, try, confirm and report. All its state is in its folder, so it can be resumed."""

import time
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path

from tqdm import tqdm

from unkind.explore.agenda import Agenda
from unkind.explore.baseline import Baseline
from unkind.explore.crew import Crew
from unkind.explore.findings import write_finding
from unkind.explore.folder import Folder
from unkind.explore.learning import learn, rehearse
from unkind.explore.page import write_summary_page
from unkind.explore.plans import digest
from unkind.explore.progress import Progress
from unkind.explore.runs import Runs
from unkind.explore.search import Search
from unkind.explore.subject import Subject
from unkind.explore.summary import Summary
from unkind.model.errors import Inconclusive
from unkind.model.text import plain
from unkind.system.scratch import Scratch

_ALWAYS_MASKED = "time stamps, UIDs, versions, generations, addresses, messages and secret values"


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
    patience: float

    def run(self) -> Summary:
        began, folder = time.time(), Folder(self.out)
        deadline = None if self.budget is None else began + self.budget
        with (
            Scratch() as scratch,
            closing(Progress(deadline)) as progress,
            closing(Crew(self.subject.target, self.options, self.jobs)) as crew,
        ):
            runs = Runs(self.subject, self.out, scratch / "baseline", self.patience, Baseline())
            race = crew.complete(learn(runs, self.ignored), progress.learning)
            self._introduce(runs.baseline, folder, is_racy=bool(race))
            crew.complete(rehearse(runs, _say), progress.learning)
            learning = time.time() - began
            search = Search(runs, Agenda(runs.baseline, self.shard), deadline, [race] if race else [])
            reported = 0

            def report() -> Summary:
                nonlocal reported
                reported, there = len(search.proofs), self.out / "findings"
                found = [write_finding(self.subject, each, len(search.showing(each)), there) for each in search.proofs]
                summary = Summary.of(search, found, _masks(runs.baseline), time.time() - began, learning)
                folder.save(asdict(summary))
                write_summary_page(self.subject.name, summary, self.out)
                return summary

            def on_progress() -> None:
                progress.searching(search)
                if len(search.proofs) > reported:  # at once, so that a job that is cut off has it
                    report()

            try:
                crew.run(search.next_task, on_progress, lambda: self.first and bool(search.proofs))
            finally:
                summary = report()
        return summary

    def _introduce(self, baseline: Baseline, folder: Folder, *, is_racy: bool) -> None:
        counts = f"{baseline.moves} moves, {len(baseline.writes)} effective writes"
        _say(f"The baseline has {counts} and {sum(stream.last for stream in baseline.streams)} watch events.")
        _say("\n  ".join(["Masked, as they vary by themselves:", *_masks(baseline)]))
        if not (baseline.writes or baseline.streams or is_racy):
            raise Inconclusive("There is nothing to try: no controller wrote or was shown anything in the baseline.")
        made_from = [self.subject.target, digest([self.subject.document]), baseline.surroundings.fingerprint]
        if folder.resumes([*made_from, *self.options, *self.ignored, *self.shard, self.patience]):
            _say(f"Resuming the exploration in {self.out}.")


def _masks(baseline: Baseline) -> list[str]:
    restless = ["hot loops, as the baseline never comes to rest either"] * baseline.is_restless
    return [_ALWAYS_MASKED, *baseline.describe_masks(), *restless]


def _say(text: str) -> None:
    tqdm.write(plain(text))

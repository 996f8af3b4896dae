"""A proof, written as a scenario and a report."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import yaml

from unkind.explore.inquiry import RELIABLE, REPLAYS, Proof
from unkind.explore.subject import Subject
from unkind.report.rundir import REPORT, FolderNames
from unkind.scenario.scenario import SUFFIX


@dataclass(frozen=True)
class Finding:
    file: str
    symptom: str
    plan: str
    reproduced: int
    runs: int
    trials: int  # how many showed it
    controls: int  # runs with no fault that passed beside them
    is_likely_race: bool  # it needs no fault

    @property
    def report(self) -> str:
        return self.file.removesuffix(SUFFIX) + ".html"

    @property
    def rate(self) -> str:
        rate = f"reproduced in {self.reproduced} of {self.runs} runs"
        if self.is_likely_race:
            return f"a likely race, {rate} with no fault"
        caveat = ", so one replay may well pass" * (self.reproduced * REPLAYS < RELIABLE * self.runs)
        return f"{rate}{caveat}; in none of {self.controls} with no fault"


def write_finding(subject: Subject, proof: Proof, trials: int, folder: Path) -> Finding:
    folder.mkdir(parents=True, exist_ok=True)
    symptom, plan, shown = proof.symptom.name, proof.plan, proof.reproductions[-1]
    stem = f"{FolderNames().unique(symptom)}-{plan.identity[:4]}"
    counts = len(proof.reproductions), proof.runs, trials, proof.controls
    finding = Finding(f"{folder.name}/{stem}{SUFFIX}", symptom, plan.describe(), *counts, not plan.strikes)
    description = f"Found by unkind explore: '{symptom}' under {plan.describe()}: {finding.rate}. See {stem}.html."
    document = {**subject.moved(shown.document, folder), "name": stem, "description": description}
    document["steps"] = document.pop("steps")
    text = yaml.dump(document, Dumper=_Quoting, sort_keys=False, allow_unicode=True, width=120)
    (folder.parent / finding.file).write_text(text, encoding="utf-8")
    shutil.copyfile(Path(shown.folder, REPORT), folder.parent / finding.report)
    return finding


class _Quoting(yaml.SafeDumper):
    """Also quotes what kubectl's dialect, which scenarios are read in, would take for a boolean or a number."""


_Quoting.add_implicit_resolver("tag:yaml.org,2002:bool", re.compile(r"[yYnN]$|[-+.0-9][-+_.0-9a-fA-FoOxX]*$"), None)

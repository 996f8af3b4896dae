"""From suspicious trials to findings: grouped, shrunk, confirmed, and written as scenarios."""

import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import yaml

from unkind.explore.plans import Plan, digest
from unkind.explore.subject import Subject
from unkind.explore.symptoms import SETTLE, Symptom
from unkind.explore.trial import Result, Trial
from unkind.report.rundir import REPORT, FolderNames
from unkind.scenario.batch import Job
from unkind.scenario.scenario import SUFFIX

_RUNS = 3
_MOST_CANDIDATES = 3


@dataclass(frozen=True)
class Finding:
    file: str
    symptom: str
    plan: str
    reproduced: int
    runs: int
    trials: int  # how many showed the symptom


def confirm(
    subject: Subject, trials: list[Trial], out: Path, run: Callable[[list[tuple[Job, Plan]]], dict[str, Result]]
) -> tuple[list[Finding], list[str]]:
    """The findings, one for each symptom, and the symptoms that did not come back. `run` gives results by folder."""
    groups: dict[str, list[tuple[Plan, Symptom]]] = {}
    for trial in sorted(trials, key=lambda trial: len(trial.plan.faults)):
        if symptom := trial.result.suspicion:
            groups.setdefault(symptom.name, []).append((trial.plan, symptom))
    confirmed: dict[str, Finding] = {}
    for attempt in range(_MOST_CANDIDATES):
        candidates = [
            (name, variant, _jobs(subject, variant, symptom, out / "confirmations"))
            for name, group in groups.items()
            for plan, symptom in group[attempt : attempt + 1]
            for variant in ([] if name in confirmed else [*plan.smaller(), plan])
        ]
        results = run([(job, plan) for _, plan, jobs in candidates for job in jobs])
        shown = {folder: result.suspicion.name for folder, result in results.items() if result.suspicion}
        back = [(name, plan, [j for j in jobs if shown.get(j.folder) == name]) for name, plan, jobs in candidates]
        for name, plan, jobs in sorted(back, key=lambda each: (-len(each[2]), len(each[1].faults))):
            if jobs and name not in confirmed:
                confirmed[name] = _write(subject, name, plan, jobs, len(groups[name]), out / "findings")
    return list(confirmed.values()), [name for name in groups if name not in confirmed]


def _jobs(subject: Subject, plan: Plan, symptom: Symptom, folder: Path) -> list[Job]:
    document = subject.with_faults(plan, {"settle": SETTLE}, *filter(None, [symptom.step]))
    return [Job(str(folder / f"{digest([document])}-{n}"), document, "confirmation") for n in range(1, _RUNS + 1)]


def _write(subject: Subject, symptom: str, plan: Plan, reproductions: list[Job], trials: int, folder: Path) -> Finding:
    folder.mkdir(parents=True, exist_ok=True)
    stem = f"{FolderNames().unique(symptom)}-{plan.identity[:4]}"
    description = (
        f"Found by unkind explore: '{symptom}' under {plan.describe()}. "
        f"Reproduced in {len(reproductions)} of {_RUNS} runs; see {stem}.html."
    )
    document = {**subject.moved(reproductions[0].document, folder), "name": stem, "description": description}
    document["steps"] = document.pop("steps")
    path = folder / f"{stem}{SUFFIX}"
    path.write_text(yaml.dump(document, Dumper=_Quoting, sort_keys=False, allow_unicode=True, width=120))
    shutil.copyfile(Path(reproductions[0].folder, REPORT), folder / f"{stem}.html")
    return Finding(f"{folder.name}/{path.name}", symptom, plan.describe(), len(reproductions), _RUNS, trials)


class _Quoting(yaml.SafeDumper):
    """Also quotes what kubectl's dialect, which scenarios are read in, would take for a boolean or a number."""


_Quoting.add_implicit_resolver("tag:yaml.org,2002:bool", re.compile(r"[yYnN]$|[-+.0-9][-+_.0-9a-fA-FoOxX]*$"), None)

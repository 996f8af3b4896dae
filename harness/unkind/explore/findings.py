"""From suspicious trials to findings: grouped, shrunk, confirmed, and written as scenarios."""

import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import yaml

from unkind.explore import plans
from unkind.explore.subject import Subject
from unkind.explore.symptoms import Symptom
from unkind.explore.trial import SETTLE
from unkind.model.objects import Object
from unkind.report.rundir import REPORT, FolderNames
from unkind.scenario.batch import Job
from unkind.scenario.scenario import SUFFIX

_RUNS = 3
_MOST_CANDIDATES = 3


@dataclass
class Finding:
    symptom: Symptom
    plan: plans.Plan
    trials: int  # how many showed the symptom
    jobs: list[Job]

    @property
    def reproductions(self) -> list[Job]:
        results = ((job, job.result() or {}) for job in self.jobs)
        return [
            job
            for job, got in results
            if got.get("fired") and got["symptom"] and got["symptom"][0] == self.symptom.name
        ]


def confirm(
    subject: Subject, suspects: list[tuple[plans.Plan, Symptom]], folder: Path, run: Callable[[list[Job]], None]
) -> tuple[list[Finding], list[str]]:
    """The confirmed findings, one for each symptom, and the symptoms that did not come back."""
    groups: dict[str, list[tuple[plans.Plan, Symptom]]] = {}
    for plan, symptom in sorted(suspects, key=lambda suspect: len(suspect[0])):
        groups.setdefault(symptom.name, []).append((plan, symptom))
    confirmed: dict[str, Finding] = {}
    for attempt in range(_MOST_CANDIDATES):
        candidates = [
            _candidate(subject, variant, symptom, len(group), folder)
            for name, group in groups.items()
            for plan, symptom in group[attempt : attempt + 1]
            for variant in ([] if name in confirmed else [*plans.smaller(plan), plan])
        ]
        run([job for candidate in candidates for job in candidate.jobs])
        for candidate in sorted(candidates, key=lambda each: (-len(each.reproductions), len(each.plan))):
            if candidate.reproductions:
                confirmed.setdefault(candidate.symptom.name, candidate)
    return list(confirmed.values()), [name for name in groups if name not in confirmed]


def _candidate(subject: Subject, plan: plans.Plan, symptom: Symptom, trials: int, folder: Path) -> Finding:
    document = subject.with_faults(plan, {"settle": SETTLE}, *filter(None, [symptom.step]))
    name = plans.identity([document])
    return Finding(symptom, plan, trials, [Job(str(folder / f"{name}-{n}"), document) for n in range(1, _RUNS + 1)])


def write(subject: Subject, finding: Finding, folder: Path) -> Object:
    folder.mkdir(parents=True, exist_ok=True)
    stem = f"{FolderNames().unique(finding.symptom.name)}-{plans.identity(finding.plan)[:4]}"
    reproduced, runs, plan = len(finding.reproductions), len(finding.jobs), plans.describe(finding.plan)
    description = (
        f"Found by unkind explore: '{finding.symptom.name}' under {plan}. "
        f"Reproduced in {reproduced} of {runs} runs; see {stem}.html."
    )
    document = {**subject.moved(finding.jobs[0].document, folder), "name": stem, "description": description}
    document["steps"] = document.pop("steps")
    path = folder / f"{stem}{SUFFIX}"
    path.write_text(yaml.dump(document, Dumper=_Quoting, sort_keys=False, allow_unicode=True, width=120))
    shutil.copyfile(Path(finding.reproductions[0].folder, REPORT), folder / f"{stem}.html")
    summary = {"symptom": finding.symptom.name, "plan": plan, "reproduced": reproduced, "runs": runs}
    return {"file": f"{folder.name}/{path.name}", **summary, "trials": finding.trials}


class _Quoting(yaml.SafeDumper):
    """Also quotes what kubectl's dialect, which scenarios are read in, would take for a boolean or a number."""


_Quoting.add_implicit_resolver("tag:yaml.org,2002:bool", re.compile(r"[yYnN]$|[-+.0-9][-+_.0-9a-fA-FoOxX]*$"), None)

"""`unkind explore`."""

import re
import shlex
from argparse import Namespace
from pathlib import Path

from unkind.cli.options import prepare, settings_for_each_version
from unkind.explore.exploration import Exploration
from unkind.explore.subject import Subject
from unkind.explore.summary import Summary
from unkind.model.errors import UsageError
from unkind.model.text import plain
from unkind.model.units import seconds
from unkind.model.verdict import Verdict
from unkind.report.index import INDEX
from unkind.report.rundir import FolderNames
from unkind.run.backends import Backends


def explore(arguments: Namespace) -> int:
    settings, *more = settings_for_each_version(arguments)
    if more or settings.backend == "existing":
        raise UsageError("explore takes one Kubernetes version, and clusters of its own. Choose one, on local or kind.")
    if arguments.jobs < 1:
        raise UsageError(f"--jobs is a whole number from 1 up, not {arguments.jobs}.")
    for pattern in arguments.ignore:
        try:
            re.compile(pattern)
        except re.error as error:
            raise UsageError(f"--ignore takes a regular expression, and {pattern!r} is not one: {error}.") from None
    budget, shard = arguments.budget and seconds(arguments.budget), _shard(arguments.shard)
    patience = seconds(arguments.patience)
    subject, backends = Subject.named(arguments.subject), Backends(settings)
    print(f"unkind: {backends.describe()}", flush=True)
    prepare(backends, [{}])
    out = settings.out or Path("unkind-runs").absolute() / f"explore-{FolderNames().unique(subject.name)}"
    options = backends.as_options("--unkind-")
    choices = arguments.jobs, budget, shard, arguments.first, arguments.ignore, patience
    summary = Exploration(subject, out, options, *choices).run()
    for finding in summary.findings:
        command = shlex.join(["unkind", "run", str(out / finding.file)])
        print(plain(f"\nFOUND  {finding.symptom}  ({finding.rate})\n  {finding.plan}\n  {command}"))
    print(plain(f"{_coverage(summary)}\nFindings and coverage: {out / INDEX}"))
    if summary.findings:
        return Verdict.FAIL.exit_code
    has_tested = summary.passed or summary.suspicious or not summary.planned
    return (Verdict.PASS if has_tested else Verdict.INCONCLUSIVE).exit_code


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]+)/([0-9]+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise UsageError(f"--shard is one of so many, as in 1/4, not '{text}'.")
    return int(found[1]), int(found[2])


def _coverage(summary: Summary) -> str:
    lines = [
        f"\nTried {summary.tried} of {summary.planned} plans in {summary.seconds:.0f}s: "
        f"{summary.passed} passed, {summary.suspicious} suspicious, {summary.not_fired} never fired, "
        f"{summary.undecided} undecided. Findings: {len(summary.findings)}."
    ]
    lines += dict.fromkeys(f"No finding: {doubt['symptom']}, as {doubt['why']}." for doubt in summary.doubts)
    return "\n".join(lines + ["The same command goes on with the rest."] * (not summary.complete))

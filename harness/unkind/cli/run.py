"""`unkind run`."""

import contextlib
import shlex
from argparse import Namespace
from pathlib import Path

from unkind.cli.options import prepare, settings_for_each_version
from unkind.lab.lab import play
from unkind.model.errors import UsageError
from unkind.model.events import Outcome
from unkind.model.text import plain, table
from unkind.model.verdict import worst
from unkind.report import index
from unkind.report.rundir import REPORT, FolderNames
from unkind.run.backends import Backends
from unkind.run.run import Run
from unkind.run.shared import SharedResources, default_out
from unkind.scenario.scenario import SUFFIX, SUFFIXES, Scenario


def run(arguments: Namespace) -> int:
    matrix = settings_for_each_version(arguments)
    scenarios = load(arguments.scenarios)
    choices = [Backends(settings) for settings in matrix]
    for backends in choices:
        print(f"unkind: {backends.describe()}", flush=True)
        prepare(backends, [keys for scenario in scenarios for keys in scenario.clusters])
    out, repeat = matrix[0].out or default_out(), matrix[0].repeat
    is_single = len(scenarios) == len(matrix) == repeat == 1
    names, folders = FolderNames(), []
    outcomes: dict[tuple[int, int], list[Outcome]] = {}
    for column, backends in enumerate(choices):
        version = [backends.settings.kubernetes] * (len(matrix) > 1)
        with contextlib.closing(SharedResources(backends)) as shared:
            for row, scenario in enumerate(scenarios):
                for number in range(1, repeat + 1):
                    label = " ".join([scenario.name, *version, *[f"round{number}"] * (repeat > 1)])
                    folder = out if is_single else out / names.unique(label)
                    folders.append(folder)
                    outcomes.setdefault((row, column), []).append(_run_one(shared, scenario, label, folder))
            for directions in shared.close():
                print(directions)
    index.summarize_for_github(folders)
    if not is_single:
        index.write_index(out, index.entries(folders))
        cells = [[_cell(outcomes[row, column]) for column in range(len(matrix))] for row in range(len(scenarios))]
        rows = [[scenario.name, *row] for scenario, row in zip(scenarios, cells, strict=True)]
        print("\n" + table(["scenario", *(settings.kubernetes for settings in matrix)], rows))
    return worst(outcome.verdict for cell in outcomes.values() for outcome in cell).exit_code


def load(paths: list[Path]) -> list[Scenario]:
    """Every file is checked before the first one runs."""
    scenarios, problems = [], []
    for path in paths:
        inside = sorted(file for suffix in SUFFIXES for file in path.rglob(f"*{suffix}"))
        for file in (inside or [path / f"*{SUFFIX}"]) if path.is_dir() else [path]:
            try:
                scenarios.append(Scenario(file))
            except UsageError as error:
                problems.append(str(error))
    if problems:
        raise UsageError("\n".join(problems))
    return scenarios


def _run_one(shared: SharedResources, scenario: Scenario, label: str, folder: Path) -> Outcome:
    command = shlex.join(["unkind", "run", str(scenario.path), *shared.backends.as_options("--")])
    if scenario.test:
        outcome = scenario.run_in_pytest(folder, shared.backends.as_options("--unkind-"))
    else:
        run = Run(shared, label, folder, command)
        outcome = play(run, lambda lab: scenario.play(run))
    print(f"{outcome.verdict.upper()}  {plain(label)}  ({outcome.time:.1f}s)  {folder}", flush=True)
    if outcome.message:
        print(plain(outcome.message), flush=True)
    if (folder / REPORT).exists():
        print(f"report: {folder / REPORT}", flush=True)
    return outcome


def _cell(outcomes: list[Outcome]) -> str:
    verdict = worst(outcome.verdict for outcome in outcomes)
    count = sum(outcome.verdict == verdict for outcome in outcomes)
    return verdict + (f" {count}/{len(outcomes)}" if len(outcomes) > 1 else "")

"""Several runs inside one test, for what happens between them."""

import contextlib
import itertools
from pathlib import Path

from unkind.lab.lab import Lab, play
from unkind.run.backends import Backends
from unkind.run.run import Run
from unkind.run.shared import SharedResources
from unkind.scenario.scenario import Scenario
from unkind.settings import Settings

numbers = itertools.count()


def new_shared(**settings):
    return contextlib.closing(SharedResources(Backends(Settings(**settings))))


@contextlib.contextmanager
def another_lab(shared, folder):
    run = Run(shared, "inner", folder / f"run-{next(numbers)}", "")
    try:
        yield Lab(run)
    except BaseException as error:
        run.finish(error)
        raise
    outcome = run.finish(None)
    assert outcome.verdict == "pass", outcome.message


def outcome_of(shared, folder, test):
    """Of a run that need not pass."""
    return play(Run(shared, "inner", folder / f"run-{next(numbers)}", ""), test)


def play_steps(lab, *steps, **more):
    document = {"apiVersion": "unkind/v1", "kind": "Scenario", "steps": list(steps), **more}
    Scenario(Path("it.scenario.yaml"), document).play(lab._run)

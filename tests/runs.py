"""Several runs inside one test, for what happens between them."""

import contextlib
import itertools

from unkind.lab.backends import Backends
from unkind.lab.lab import Lab, play
from unkind.lab.run import Run
from unkind.lab.workshop import Workshop
from unkind.settings import Settings

numbers = itertools.count()


def new_workshop(**settings):
    return contextlib.closing(Workshop(Backends(Settings(**settings))))


@contextlib.contextmanager
def another_lab(workshop, folder):
    run = Run(workshop, "inner", folder / f"run-{next(numbers)}", "")
    try:
        yield Lab(run)
    except BaseException as error:
        run.finish(error)
        raise
    outcome = run.finish(None)
    assert outcome.verdict == "pass", outcome.message


def outcome_of(workshop, folder, test):
    """Of a run that need not pass."""
    return play(Run(workshop, "inner", folder / f"run-{next(numbers)}", ""), test)

"""The ways a run can go wrong, each with the verdict that it leads to."""

from collections.abc import Iterable
from difflib import get_close_matches

from unkind.model.text import plain


class UnkindError(Exception):
    """The base of every error that unkind raises."""

    def __str__(self) -> str:
        return plain(str(self.args[-1])) if self.args else ""  # it may quote an object or a log


class UsageError(UnkindError):
    """The test or its input is wrong."""


class HarnessError(UnkindError):
    """The environment or the harness broke; the controller is not to blame."""


class Inconclusive(UnkindError):
    """The run proves nothing, for example because a fault never fired."""


class Violation(UnkindError, AssertionError):
    """The check named in `check` did not hold."""

    def __init__(self, check: str, message: str) -> None:
        super().__init__(check, message)
        self.check = check


class ApiError(UnkindError):
    """The apiserver refused one of the test's own requests; `status` is the HTTP code."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status = status


class NeedsRealKubelet(UnkindError):
    """The test cannot run on simulated nodes."""


def suggest(word: object, choices: Iterable[str], *, list_all: bool = True) -> str:
    """A sentence that offers the nearest choice, or else all of them.

    Without `list_all` it may be empty, and so brings its own trailing space.
    """
    known = sorted(set(choices))
    close = get_close_matches(str(word), known, n=1)
    if not list_all:
        return f"Did you mean '{close[0]}'? " if close else ""
    if close:
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(known)}." if known else "There is none to choose from."

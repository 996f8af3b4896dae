"""The four verdicts."""

from collections.abc import Iterable
from enum import StrEnum


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"
    ERROR = "error"

    @property
    def exit_code(self) -> int:
        return {"pass": 0, "fail": 1, "inconclusive": 3, "error": 4}[self.value]


def worst(verdicts: Iterable[str]) -> Verdict:
    """A broken harness outranks a violation that it may have caused; a violation outranks a doubt."""
    ranking = [Verdict.PASS, Verdict.INCONCLUSIVE, Verdict.FAIL, Verdict.ERROR]
    return max(map(Verdict, verdicts), key=ranking.index, default=Verdict.PASS)

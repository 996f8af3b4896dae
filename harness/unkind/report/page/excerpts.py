"""As much of a controller's log as a page can carry."""

import heapq
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from unkind.model.text import printable

_MOST_LINES = 5000
_WIDEST = 500
_STAMP = re.compile(rb" *(\d{1,9}\.\d{3}) ")


def excerpt(log: Path, moment: float) -> dict[str, Any]:
    """The lines nearest to the moment, in order."""
    nearest = heapq.nsmallest(_MOST_LINES + 1, _lines(log), key=lambda line: abs(line[1] - moment))
    lines = [(time, _readable(line)) for _, time, line in sorted(nearest[:_MOST_LINES])]
    return {"lines": lines, "isCut": len(nearest) > _MOST_LINES}


def _lines(log: Path) -> Iterator[tuple[int, float, bytes]]:
    if not log.is_file():
        return
    time = 0.0
    with log.open("rb") as file:
        for number, line in enumerate(file):
            if stamp := _STAMP.match(line):
                time = float(stamp[1])
            yield number, time, line[stamp.end() if stamp else 0 :][: _WIDEST + 1].rstrip(b"\r\n")


def _readable(line: bytes) -> str:
    return printable(line[:_WIDEST].decode(errors="replace")) + "..." * (len(line) > _WIDEST)

"""Durations and Kubernetes quantities."""

import math
import re
from fractions import Fraction

from unkind.model.errors import UsageError

Duration = str | float

_SECONDS = {"ms": 0.001, "s": 1.0, "m": 60.0, "h": 3600.0}
_DURATION_PART = re.compile(r"([0-9]+(?:\.[0-9]+)?)(ms|s|m|h)")
_SUFFIXES = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
    **{f"{prefix}i": Fraction(1024) ** power for power, prefix in enumerate("KMGTPE", 1)},
}
_QUANTITY = re.compile(r"([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))(?:[eE]([+-]?[0-9]{1,3})|([a-zA-Z]{0,2}))")


def seconds(duration: Duration) -> float:
    """The length of "500ms", "1m30s" or a plain number of seconds."""
    if isinstance(duration, str):
        parts = _DURATION_PART.findall(duration)
        if parts and "".join(map("".join, parts)) == duration:
            return sum(float(number) * _SECONDS[unit] for number, unit in parts)
    elif isinstance(duration, int | float) and not isinstance(duration, bool) and 0 <= duration < math.inf:
        return float(duration)
    raise UsageError(f"{duration!r} is not a duration. Write a number and a unit, as in 500ms, 10s or 1m30s.")


def format_seconds(length: float) -> str:
    return f"{round(length * 1000, 3):g}ms" if 0 < length < 1 else f"{round(length, 3):g}s"


def quantity(text: str | float) -> Fraction:
    """The exact value of a quantity such as "250m", "1.5Gi" or "1e3"."""
    found = _QUANTITY.fullmatch(str(text))
    if found and found[2]:
        return Fraction(found[1]) * Fraction(10) ** int(found[2])
    if found and found[3] in _SUFFIXES:
        return Fraction(found[1]) * _SUFFIXES[found[3]]
    raise UsageError(f"{text!r} is not a Kubernetes quantity. Write it as in 250m, 2 or 512Mi.")

"""A fault as data: what it does, to which traffic, and for how long."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from unkind.model.calls import Match
from unkind.model.units import format_seconds


class Level(StrEnum):
    TCP = "TCP"
    REQUEST = "request"
    WATCH = "watch"
    PROCESS = "process"


@dataclass(frozen=True)
class Fault:
    """Made by the functions in `unkind.faults`. One fault can be injected any number of times."""

    kind: str
    level: Level
    settings: Mapping[str, Any] = field(default_factory=dict)
    match: Match = field(default_factory=Match)
    when: Match | None = None  # stays dormant until the controller sends such a request
    duration: float | None = None  # heals itself this long after it first fired

    def describe(self) -> str:
        words = [self.kind]
        for key, value in self.settings.items():
            if value:
                words.append(f"{key}={format_seconds(value) if isinstance(value, float) else value}")
        if self.match.given:
            words.append(f"on {self.match.describe()}")
        if self.when:
            words.append(f"when {self.when.describe()}")
        if self.duration is not None:
            words.append(f"for {format_seconds(self.duration)}")
        return " ".join(words)

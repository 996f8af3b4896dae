"""What runs without faults have in common, and what varies by itself."""

import re
from dataclasses import dataclass, replace
from typing import TypeVar

from unkind.explore.state import Place
from unkind.explore.traffic import Shown, Source, Write
from unkind.model.errors import Inconclusive

T = TypeVar("T")


@dataclass
class Observation:
    writes: list[Write]
    shown: list[Shown]
    sources: list[Source]
    places: dict[str, Place]
    idle_requests: int  # sent at the end, while nothing changed


@dataclass
class Baseline(Observation):
    """Its places are those of one run, but with the highest counts of any."""

    masked: dict[str, list[str]]
    stable_names: dict[str, list[str]]

    @classmethod
    def of(cls, runs: list[Observation], ignored: list[str]) -> "Baseline":
        """`ignored` are patterns of further paths to mask."""
        states = [run.places for run in runs]
        places, masked, stable_names = {}, {}, {}
        for name in sorted({name for state in states for name in state}):
            versions = [state[name] for state in states if name in state]
            counts = [len(state[name].objects) if name in state else versions[0].initial for state in states]
            if len(set(counts)) > 1:
                raise Inconclusive(
                    f"The baseline is unstable: with no fault, {describe(name)} ended with {counts} objects. "
                    "Have the scenario wait for its end state."
                )
            values = [version.values() for version in versions]
            masked[name] = sorted(
                path
                for path in set().union(*values)
                if any(each.get(path) != values[0].get(path) for each in values)
                or any(re.search(pattern, path) for pattern in ignored)
            )
            stable_names[name] = _common([list(version.objects) for version in versions])
            created, deleted = max(each.created for each in versions), max(each.deleted for each in versions)
            places[name] = replace(versions[0], created=created, deleted=deleted)
        writes, shown = _common([run.writes for run in runs]), _common([run.shown for run in runs])
        sources, idle = _common([run.sources for run in runs]), max(run.idle_requests for run in runs)
        return cls(writes, shown, sources, places, idle, masked, stable_names)

    def describe_masks(self) -> list[str]:
        lines = [f"{describe(name)}: {', '.join(paths)}" for name, paths in self.masked.items() if paths]
        varying = (name for name, place in self.places.items() if len(self.stable_names[name]) < len(place.objects))
        return [*lines, *(f"{describe(name)}: generated names" for name in varying)]


def describe(place: str) -> str:
    cluster, resource, namespace = place.split(" ")
    return resource + f" in {namespace}" * (namespace not in ("", "default")) + f" on {cluster}" * (cluster != "main")


def _common(lists: list[list[T]]) -> list[T]:
    return [item for item in lists[0] if all(item in other for other in lists)]

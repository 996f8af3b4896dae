"""What runs without faults have in common, and what varies by itself."""

import pickle
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from unkind.explore.observation import IDLE_SPAN, REALLY_QUIET, Observation
from unkind.explore.state import Place, describe

T = TypeVar("T")


@dataclass(kw_only=True)
class Baseline(Observation):
    """Its places are those of one run, but with the highest counts and the whole past of any."""

    masked: dict[str, list[str]] = field(default_factory=dict)
    stable_names: dict[str, list[str]] = field(default_factory=dict)
    least_created: dict[str, int] = field(default_factory=dict)
    uncounted: list[str] = field(default_factory=list)  # places that end with a varying number of objects
    has_generated_namespaces: bool = False
    ignored: list[str] = field(default_factory=list)  # patterns of further paths to mask
    dismissed: list[str] = field(default_factory=list)  # symptoms that a later run with no fault showed too

    @classmethod
    def of(cls, runs: list[Observation], ignored: list[str]) -> "Baseline":
        baseline = cls(**vars(runs[0]), ignored=ignored)
        baseline.writes = _in_most([run.writes for run in runs])
        baseline.streams = _in_most([run.streams for run in runs])
        baseline.sources = _in_most([run.sources for run in runs])
        baseline.revisits = _in_most([run.revisits for run in runs])
        baseline.is_restless = any(run.is_restless for run in runs)
        baseline.idle_requests = max(run.idle_requests for run in runs)
        baseline.longest_reaction = max(run.longest_reaction for run in runs)
        baseline.places = {}
        namespaces = [{_namespace(name) for name in run.places} for run in runs]
        known = set.intersection(*namespaces)
        baseline.has_generated_namespaces = any(each != known for each in namespaces)
        for name in sorted({name for run in runs for name in run.places if _namespace(name) in known}):
            baseline._merge(name, [run.places.get(name) for run in runs])
        return baseline

    @classmethod
    def read(cls, path: Path) -> "Baseline":
        """From a private scratch folder, in which this very exploration put it."""
        baseline: Baseline = pickle.loads(path.read_bytes())
        return baseline

    def write(self, path: Path) -> None:
        path.with_suffix(".next").write_bytes(pickle.dumps(self))
        path.with_suffix(".next").replace(path)

    @property
    def quiet(self) -> float:
        """For how long nothing must have happened before a trial has ended."""
        return round(min(max(IDLE_SPAN, 1.5 * self.longest_reaction), REALLY_QUIET), 1)

    def compares(self, place: str) -> bool:
        is_known = not self.has_generated_namespaces or _namespace(place) in map(_namespace, self.places)
        return is_known and place not in self.uncounted

    def is_masked(self, place: str, path: str) -> bool:
        return path in self.masked.get(place, ()) or any(re.search(pattern, path) for pattern in self.ignored)

    def describe_masks(self) -> list[str]:
        changing = {name: place for name, place in self.places.items() if place.has_changed and self.compares(name)}
        lines = [f"{describe(name)}: {', '.join(paths)}" for name in changing if (paths := self.masked[name])]
        varying = (name for name, place in changing.items() if len(self.stable_names[name]) < len(place.objects))
        lines += [f"{describe(name)}: generated names" for name in varying]
        lines += [f"{describe(name)}: how many there are, and so their fields" for name in self.uncounted]
        lines += ["all in a namespace with a generated name"] * self.has_generated_namespaces
        return lines + [f"{name}, seen later with no fault" for name in self.dismissed]

    def _merge(self, name: str, found: list[Place | None]) -> None:
        versions = [each for each in found if each]
        if len({len(each.objects) if each else versions[0].initial for each in found}) > 1:
            self.uncounted.append(name)
        values = [version.values() for version in versions]
        self.masked[name] = sorted(
            path for path in set().union(*values) if any(each.get(path) != values[0].get(path) for each in values)
        )
        self.stable_names[name] = [each for each in versions[0].objects if all(each in v.objects for v in versions)]
        self.least_created[name] = min(each.created if each else 0 for each in found)
        losses, past = Counter[str](), dict[str, set[str]]()
        for version in versions:
            losses |= version.losses
            for path, seen in version.past.items():
                past[path] = past.get(path, set()) | seen
        self.places[name] = replace(
            max(versions, key=lambda each: each.deleted),
            created=max(each.created for each in versions),
            has_changed=any(each.has_changed for each in versions),
            births=min(each.births for each in versions),
            losses=losses,
            past=past,
        )


def _namespace(place: str) -> tuple[str, str]:
    cluster, _, namespace = place.split(" ")
    return cluster, namespace


def _in_most(lists: list[list[T]]) -> list[T]:
    counts = Counter(item for each in lists for item in each)
    return [item for item, count in counts.items() if 2 * count > len(lists)]

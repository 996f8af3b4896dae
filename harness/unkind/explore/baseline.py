"""What runs without faults have in common, and what varies by itself."""

import re
from dataclasses import dataclass
from typing import Any, TypeVar

from unkind.explore.state import Place
from unkind.explore.traffic import Shown, Source, Write
from unkind.model.errors import Inconclusive
from unkind.model.objects import Object

T = TypeVar("T")


@dataclass
class Baseline:
    writes: list[Write]
    shown: list[Shown]
    sources: list[Source]
    places: dict[str, Place]  # of one run, but with the highest counts of any
    masked: dict[str, list[str]]
    stable_names: dict[str, list[str]]
    idle_requests: int

    @classmethod
    def of(cls, observations: list[Object], ignored: list[str]) -> "Baseline":
        """`ignored` are patterns of further paths to mask."""
        states = [{name: Place(**place) for name, place in seen["state"].items()} for seen in observations]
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
            places[name] = versions[0]
            places[name].created = max(version.created for version in versions)
            places[name].deleted = max(version.deleted for version in versions)

        def points(key: str, kind: Any) -> list[Any]:
            return _common([[kind(*point) for point in seen[key]] for seen in observations])

        # Which event is an echo can vary with timing, which is no reason to leave the event out.
        shown_always = set(_common([[tuple(point[:3]) for point in seen["shown"]] for seen in observations]))
        shown = [Shown(*point) for point in observations[0]["shown"] if tuple(point[:3]) in shown_always]
        idle = max(seen["idle_requests"] for seen in observations)
        return cls(points("writes", Write), shown, points("sources", Source), places, masked, stable_names, idle)

    def describe_masks(self) -> list[str]:
        lines = [f"{describe(name)}: {', '.join(paths)}" for name, paths in self.masked.items() if paths]
        varying = (name for name, place in self.places.items() if len(self.stable_names[name]) < len(place.objects))
        return [*lines, *(f"{describe(name)}: generated names" for name in varying)]


def describe(place: str) -> str:
    cluster, resource, namespace = place.split(" ")
    return (
        resource
        + (f" in {namespace}" if namespace not in ("", "default") else "")
        + f" on {cluster}" * (cluster != "main")
    )


def _common(lists: list[list[T]]) -> list[T]:
    return [item for item in lists[0] if all(item in other for other in lists)]

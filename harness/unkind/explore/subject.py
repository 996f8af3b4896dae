"""What is explored, as a scenario document, and the scenarios that are made from it."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unkind.explore.plans import Plan
from unkind.model.errors import UsageError
from unkind.model.objects import Object
from unkind.model.units import format_seconds
from unkind.scenario.keys import line_of
from unkind.scenario.scenario import Scenario
from unkind.scenario.steps.exploring import ExploreFromHere

_SOURCES = ("install", "values")
_FROM_HERE = ExploreFromHere.verb


@dataclass(frozen=True)
class Subject:
    """A pytest test is a scenario whose only step is `test`."""

    path: Path
    target: str  # what pytest is told to collect
    name: str
    document: Object

    @classmethod
    def named(cls, text: str) -> "Subject":
        file, separator, test = text.partition("::")
        path = Path(file).parent.resolve() / Path(file).name
        if path.suffix == ".py":
            if not path.is_file():
                raise UsageError(f"There is no file {file}. Name a scenario, or a test as FILE.py::NAME.")
            steps = [{"test": path.name + separator + test}]
            document = {"apiVersion": "unkind/v1", "kind": "Scenario", "steps": steps}
            return cls(path, f"{path}{separator}{test}", test or path.stem, document)
        scenario = Scenario(Path(text))
        for index, step in enumerate(scenario.document["steps"]):
            if step.keys() & {"inject", "test"}:
                line = line_of(scenario.document, ["steps", index])
                raise UsageError(
                    f"{text}:{line}: explore brings its own faults, and needs a scenario with none. Remove this step."
                )
        document = json.loads(json.dumps(scenario.document))
        if scenario.has_components and not any(_FROM_HERE in step for step in document["steps"]):
            document["steps"].insert(0, {_FROM_HERE: None})  # they have started before any step can strike them
        return cls(path, str(path), scenario.name, document)

    def varied(self, plan: Plan, patience: float, checks: Sequence[Object], *, has_set_up: bool) -> Object:
        """The faults come where the set-up ends. Each of them is over by itself, so none is healed."""
        steps = self.document["steps"]
        if has_set_up and not any(_FROM_HERE in step for step in steps):
            steps = [{_FROM_HERE: None}, *steps]
        start = next((index + 1 for index, step in enumerate(steps) if _FROM_HERE in step), 0)
        injecting = [{"inject": step} for step in plan.steps]
        waiting = {"patience": format_seconds(patience)}
        return {**self.document, "steps": [waiting, *steps[:start], *injecting, *steps[start:], *checks]}

    def moved(self, document: Object, folder: Path) -> Object:
        """The document as it has to read in a file in that folder."""

        def moved_path(value: Any) -> Any:
            if isinstance(value, list):
                return [moved_path(item) for item in value]
            if isinstance(value, dict):
                return {**value, "from": moved_path(value["from"])} if "from" in value else value
            file, separator, rest = value.partition("::")
            return os.path.relpath((self.path.parent / file).resolve(), folder.resolve()) + separator + rest

        copy: Object = json.loads(json.dumps(document))
        for spec in copy.get("controllers", {}).values():
            spec["cwd"] = moved_path(spec.get("cwd", "."))
        for spec in _programs(copy):
            for key in spec.keys() & _SOURCES:
                parts = [moved_path(part) if isinstance(part, str) else part for part in _listed(spec[key])]
                spec[key] = parts if isinstance(spec[key], list) else parts[0]
        for spec in copy.get("clusters", {}).values():
            if spec and "kindConfig" in spec:
                spec["kindConfig"] = moved_path(spec["kindConfig"])
        for step in copy["steps"]:
            for verb in step.keys() & {"apply", "register", "test"}:
                step[verb] = moved_path(step[verb])
        return copy


def _programs(document: Object) -> list[Object]:
    """Each controller's keys, and those of each upgrade."""
    return [
        *document.get("controllers", {}).values(),
        *(step["upgrade"] for step in document["steps"] if "upgrade" in step),
    ]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]

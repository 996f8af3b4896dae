"""What is explored, as a scenario document, and the scenarios that are made from it."""

import json
import os
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unkind.explore.plans import Plan
from unkind.kube.inputs import digest_of
from unkind.model.errors import UsageError
from unkind.model.objects import Object
from unkind.scenario.keys import line_of
from unkind.scenario.scenario import Scenario

_SOURCES = ("install", "values")
_THIS_PROCESS = uuid.uuid4().hex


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
        path = Path(file).absolute()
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
        return cls(path, str(path), scenario.name, json.loads(json.dumps(scenario.document)))

    def fingerprint(self) -> list[object]:
        """Changes when the subject does, or what it installs, or a file that its commands name."""
        files, sources = [self.path], []
        for name, spec in _programs(self.document):
            cwd = self.path.parent / self.document["controllers"][name].get("cwd", "")
            files += [cwd / word for command in _texts(spec.get("command")) for word in (command, *command.split())]
            parts = (part for key in _SOURCES for part in _listed(spec.get(key)))
            sources += [self.path.parent / part for part in parts if isinstance(part, str)]
        times = [file.stat().st_mtime_ns for file in dict.fromkeys(files) if os.path.isfile(file)]  # noqa: PTH113
        # Without a digest nothing is known, so nothing from an earlier exploration may be trusted.
        return [self.target, *times, *(digest_of(source) or _THIS_PROCESS for source in sources)]

    def with_faults(self, plan: Plan, *checks: Object) -> Object:
        # A timed fault runs its course, even if the subject's steps end sooner; settling waits for it.
        healing = [{"heal": step["name"]} for step in plan.steps if "for" not in step]
        injecting = [{"inject": step} for step in plan.steps]
        return {**self.document, "steps": [*injecting, *self.document["steps"], *healing, *checks]}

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
        for _, spec in _programs(copy):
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


def _programs(document: Object) -> list[tuple[str, Object]]:
    """Each controller's keys, and those of each upgrade, with the controller's name."""
    upgrades = [step["upgrade"] for step in document["steps"] if "upgrade" in step]
    return [*document.get("controllers", {}).items(), *((keys["controller"], keys) for keys in upgrades)]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _texts(command: Any) -> list[str]:
    commands = command.values() if isinstance(command, dict) else [command]
    return [word for each in commands for word in _listed(each) if isinstance(word, str)]

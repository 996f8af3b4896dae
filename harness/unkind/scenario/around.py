"""A scenario with a `test` step: its faults go in before a pytest test, and its other steps come after."""

from pathlib import Path

from unkind.lab.injection import Injection
from unkind.lab.lab import Lab
from unkind.lab.link import Link
from unkind.model.errors import Inconclusive
from unkind.model.objects import Object
from unkind.scenario.cast import Cast, Stage
from unkind.scenario.steps import Steps, fault_of


def split_at_test(document: Object) -> tuple[list[Object], str, list[Object]] | None:
    steps: list[Object] = document["steps"]
    index = next((index for index, step in enumerate(steps) if "test" in step), None)
    return None if index is None else (steps[:index], steps[index]["test"], steps[index + 1 :])


class Around:
    def __init__(self, lab: Lab, before: list[Object], after: list[Object]) -> None:
        self._lab, self._after = lab, after
        self._waiting = [step["inject"] for step in before]
        self._injections: dict[str, Injection] = {}
        lab._run.on_link = self._inject

    def finish(self) -> None:
        for step in self._waiting:
            raise Inconclusive(f"The test made no controller '{step['target']}', so its fault never fired.")
        cast = Cast({"clusters": dict.fromkeys(self._lab._clusters)}, Path())
        stage, steps = Stage(self._lab, self._lab._clusters), Steps(cast)
        for verb, value in (next(iter(step.items())) for step in self._after):
            if verb == "heal":
                self._injections[value].heal()
            else:
                steps.read(verb, value)(stage)

    def _inject(self, target: str, link: Link) -> None:
        for step in [step for step in self._waiting if step["target"] == target]:
            self._waiting.remove(step)
            name = step.get("name", step["fault"])
            self._injections[name] = link.inject(fault_of(step), name)

"""A scenario with a `test` step: its faults go in before a pytest test, and its other steps come after."""

import functools
from pathlib import Path

from unkind.model.errors import Inconclusive
from unkind.model.objects import Object
from unkind.run.run import Run
from unkind.scenario.handles import Handles
from unkind.scenario.outline import Outline
from unkind.scenario.step import STEPS
from unkind.scenario.steps.injections import Inject


def split_at_test(document: Object) -> tuple[list[Object], str, list[Object]] | None:
    steps: list[Object] = document["steps"]
    index = next((index for index, step in enumerate(steps) if isinstance(step, dict) and "test" in step), None)
    return None if index is None else (steps[:index], steps[index]["test"], steps[index + 1 :])


class WrappedTest:
    def __init__(self, run: Run, before: list[Object], after: list[Object]) -> None:
        self._live = Handles(run)
        self._before = [Inject.read(step["inject"]) for step in before]
        self._after = [STEPS[verb].read(value) for step in after for verb, value in step.items()]
        for step in self._before:
            run.targets.when_made(step.target_name, functools.partial(step.strike, self._live))

    def finish(self) -> None:
        for inject in self._before:
            if inject.fault_name not in self._live.injections:
                raise Inconclusive(f"The test made no '{inject.target}', so its fault never fired.")
        faults = {inject.fault_name: inject.fault for inject in self._before}
        outline = Outline(Path(), list(self._live.run.clusters), faults=faults)
        for step in self._after:
            step.verify(outline)  # only now are its clusters known
            step.play(self._live)

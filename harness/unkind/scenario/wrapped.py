"""A scenario with a `test` step: its faults go in before a pytest test, and its other steps come after."""

import functools
from pathlib import Path

from unkind.model.errors import Inconclusive
from unkind.model.objects import Object
from unkind.run.run import Run
from unkind.scenario.handles import Handles
from unkind.scenario.outline import Outline
from unkind.scenario.step import STEPS, Step
from unkind.scenario.steps.exploring import ExploreFromHere
from unkind.scenario.steps.injections import Inject


def split_at_test(document: Object) -> tuple[list[Object], str, list[Object]] | None:
    steps: list[Object] = document["steps"]
    index = next((index for index, step in enumerate(steps) if isinstance(step, dict) and "test" in step), None)
    return None if index is None else (steps[:index], steps[index]["test"], steps[index + 1 :])


class WrappedTest:
    def __init__(self, run: Run, before: list[Object], after: list[Object]) -> None:
        self._live = Handles(run)
        steps = [STEPS[verb].read(value) for step in before for verb, value in step.items()]
        self._before = [step for step in steps if isinstance(step, Inject)]
        self._after = [STEPS[verb].read(value) for step in after for verb, value in step.items()]
        is_deferred = False
        for step in steps:
            if isinstance(step, ExploreFromHere):
                is_deferred = True
            elif is_deferred:
                run.after_set_up.append(functools.partial(self._play, step))
            else:
                self._play(step)

    def finish(self) -> None:
        if self._live.run.after_set_up:
            raise Inconclusive("The test never called explore_from_here, so its faults were never injected.")
        self._live.run.moves.conclude()
        for inject in self._before:
            if inject.fault_name not in self._live.injections:
                raise Inconclusive(f"The test made no '{inject.target}', so its fault never fired.")
        faults = {inject.fault_name: inject.fault for inject in self._before}
        outline = Outline(Path(), list(self._live.run.clusters), faults=faults)
        for step in self._after:
            step.verify(outline)  # only now are its clusters known
            step.play(self._live)

    def _play(self, step: Step) -> None:
        if isinstance(step, Inject):
            strike = functools.partial(step.strike, self._live)
            step.when_due(self._live, lambda: self._live.run.targets.when_made(step.target_name, strike))
        else:
            step.play(self._live)

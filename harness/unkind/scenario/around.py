"""A scenario with a `test` step: its faults go in before a pytest test, and its other steps come after."""

import functools
from pathlib import Path

from unkind.faults.target import Sort, Target
from unkind.lab.cluster import Cluster
from unkind.lab.injection import Injection
from unkind.lab.lab import Lab
from unkind.model.errors import Inconclusive
from unkind.model.objects import Object
from unkind.run.run import Run
from unkind.run.targets import sort_of
from unkind.scenario.cast import Cast, Stage
from unkind.scenario.steps import Steps, fault_of


def split_at_test(document: Object) -> tuple[list[Object], str, list[Object]] | None:
    steps: list[Object] = document["steps"]
    index = next((index for index, step in enumerate(steps) if "test" in step), None)
    return None if index is None else (steps[:index], steps[index]["test"], steps[index + 1 :])


class Around:
    def __init__(self, run: Run, before: list[Object], after: list[Object]) -> None:
        self._run, self._after = run, after
        self._waiting = [step["inject"] for step in before]
        self._injections: dict[str, Injection] = {}
        for step in tuple(self._waiting):
            name = (
                f"{step['cluster']}/{step['target']}"
                if "cluster" in step and sort_of(step["target"]) is Sort.PART
                else step["target"]
            )
            run.targets.when_made(name, functools.partial(self._inject, step))

    def finish(self) -> None:
        for step in self._waiting:
            raise Inconclusive(f"The test made no '{step['target']}', so its fault never fired.")
        run = self._run
        cast = Cast({"clusters": dict.fromkeys(run.clusters)}, Path())
        stage, steps = Stage(run, Lab(run), {name: Cluster(run, name) for name in run.clusters}), Steps(cast)
        for verb, value in (pair for step in self._after for pair in step.items()):
            if verb == "heal":
                self._injections[str(value)].heal()
            else:
                steps.read(verb, value)(stage)

    def _inject(self, step: Object, target: Target) -> None:
        self._waiting.remove(step)
        name: str = step.get("name") or step["fault"]
        self._injections[name] = Injection(self._run, target, fault_of(step), name)

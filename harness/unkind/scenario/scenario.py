"""A scenario file, checked whole before anything starts."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from unkind.model.errors import ApiError, Inconclusive, UsageError
from unkind.model.events import Outcome
from unkind.model.objects import Object
from unkind.model.spec import Mistake, Place
from unkind.run.install.manifests import Release
from unkind.run.run import Run
from unkind.scenario.document import Document
from unkind.scenario.handles import Handles
from unkind.scenario.keys import at, line_of
from unkind.scenario.outline import Outline
from unkind.scenario.step import STEPS, Step, verb_of
from unkind.scenario.steps.checks import Always
from unkind.scenario.steps.controllers import RunTest
from unkind.scenario.worker import Job, Worker
from unkind.scenario.wrapped import split_at_test
from unkind.settings import existing_file
from unkind.system.yamlfile import read_documents

SUFFIX = ".scenario.yaml"
SUFFIXES = (SUFFIX, ".scenario.yml")
_MOST_PROBLEMS = 10


class Scenario:
    def __init__(self, path: Path, document: Object | None = None) -> None:
        """`document` stands in for the file's contents."""
        self.path = path
        self.document = _only_document(path) if document is None else document
        self.test: str | None = None
        self._problems: list[Mistake] = []
        with self._checking():
            self._keys = Document.of(self.document)
        has_keys = not self._problems
        steps = list(self._read_steps())
        if has_keys:
            self._verify(steps)
        self._raise_problems()
        self._steps = [(place, step) for place, step in steps if step]
        stem = path.stem.removesuffix(".scenario") if path.name.endswith(SUFFIXES) else path.name
        self.name = self._keys.name or stem
        self.has_components = bool(self._outline.components)
        self.clusters = [keys.model_dump(by_alias=True, exclude_none=True) for keys in self._keys.clusters.values()]

    def play(self, run: Run) -> None:
        live = Handles(run)
        live.set_up(self._keys, self._outline)
        for phase in ("begin", "play"):
            for place, step in self._steps:
                try:
                    getattr(step, phase)(live)
                except ApiError as error:
                    raise ApiError(error.status, f"{self._where(place)}: {error}") from None
                except UsageError as error:
                    raise UsageError(f"{self._where(place)}: {error}") from None
        for name, keys in self._keys.controllers.items():
            if not keys.allow_idle and name not in self._outline.started:
                raise Inconclusive(
                    f"Controller '{name}' was never started, so nothing was tested. Add '- start: {name}'."
                )

    def run_in_pytest(self, folder: Path, options: list[str]) -> Outcome:
        """For a scenario with a `test` step, whose fixtures only a pytest session of its own can provide."""
        assert self.test
        job = Job(str(folder), self.document)
        job.result_file.unlink(missing_ok=True)
        with contextlib.closing(Worker(self.test, options)) as worker:
            return worker.run(job)

    def _read_steps(self) -> Iterator[tuple[Place, Step | None]]:
        """None stands for one that is too wrong to be read."""
        for key in ("always", "steps"):
            items: Any = self.document.get(key)
            for index, item in enumerate(items if isinstance(items, list) else ()):
                place: Place = (key, index)
                kind: type[Step] | None = Always if key == "always" else None
                step = None
                if kind is None:
                    with self._checking(*place):
                        verb = verb_of(item)
                        place, kind, item = (*place, verb), STEPS[verb], item[verb]
                with self._checking(*place):
                    step = kind.read(item) if kind else None
                yield place, step

    def _verify(self, steps: list[tuple[Place, Step | None]]) -> None:
        keys, folder, has_test = self._keys, self.path.absolute().parent, bool(split_at_test(self.document))
        outline = self._outline = Outline(folder, list(keys.clusters), keys.controllers, is_open=has_test)
        for name, cluster in keys.clusters.items():
            with self._checking("clusters", name):
                cluster.verify(folder)
                outline.versions[name] = cluster.kubernetes
        for name, controller in keys.controllers.items():
            with self._checking("controllers", name):
                outline.cluster(controller.cluster)
                for other in controller.links:
                    at("links", outline.cluster, other)
                controller.verify(name, folder)
                if controller.install is not None:
                    blank = Release([], None, controller.namespace, None, None)
                    outline.releases[name] = controller.verified(blank, name, folder, outline.kubernetes(name))
        for place, step in steps:
            outline.has_gaps |= step is None and place[0] == "steps"
            with self._checking(*place):
                if step and has_test and place[0] == "steps":
                    self._verify_beside_test(step)
                if step:
                    step.verify(outline)

    def _verify_beside_test(self, step: Step) -> None:
        if isinstance(step, RunTest) and self.test is None:
            self.test = step.test
            file, separator, name = step.test.partition("::")
            self.test = f"{existing_file(self._outline.folder / file).resolve()}{separator}{name}"
            if self.document.keys() & {"clusters", "controllers", "always"}:
                raise UsageError("The test makes its own clusters, controllers and 'always' checks. Remove them here.")
        elif not (step.may_follow_test if self.test else step.may_precede_test):
            after = sorted(verb for verb, kind in STEPS.items() if kind.may_follow_test)
            raise UsageError(f"Before a test, steps inject. After it, they are: {', '.join(after)}.")

    @contextlib.contextmanager
    def _checking(self, *place: str | int) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            self._problems += (error if isinstance(error, Mistake) else Mistake(str(error))).each(*place)

    def _where(self, place: Place) -> str:
        return f"{self.path}:{line_of(self.document, place)}"

    def _raise_problems(self) -> None:
        if self._problems:
            in_order = sorted(self._problems, key=lambda problem: line_of(self.document, problem.place))
            lines = [f"{self._where(problem.place)}: {problem}" for problem in in_order[:_MOST_PROBLEMS]]
            more = len(in_order) - len(lines)
            raise UsageError("\n".join(lines + [f"... and {more} more."] * bool(more)))


def _only_document(path: Path) -> Object:
    if not path.is_file():
        raise UsageError(f"There is no scenario file {path}. `unkind init` writes one to start from.")
    documents = read_documents(path)
    if len(documents) != 1 or not isinstance(documents[0], dict):
        line = getattr(documents[-1], "line", 1) if documents else 1
        raise UsageError(f"{path}:{line}: A scenario file holds one mapping, which begins 'apiVersion: unkind/v1'.")
    document: Object = documents[0]
    if (kind := document.get("kind", "Scenario")) != "Scenario" and document.get("apiVersion") != "unkind/v1":
        line = line_of(document, ["kind"])
        raise UsageError(f"{path}:{line}: This is a {kind}, not a Scenario. Name it in a scenario's 'apply' step.")
    return document

"""A scenario file, checked whole before anything starts."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from unkind.model.errors import ApiError, HarnessError, Inconclusive, UsageError
from unkind.model.events import Outcome
from unkind.model.objects import Object
from unkind.model.spec import Mistake
from unkind.run.run import Run
from unkind.run.targets import sort_of
from unkind.scenario import shape
from unkind.scenario.around import split_at_test
from unkind.scenario.batch import Batch, Job
from unkind.scenario.cast import Cast
from unkind.scenario.steps import Action, Steps, fault_of
from unkind.settings import existing_file
from unkind.system.yamlfile import read_documents

SUFFIX = ".scenario.yaml"
SUFFIXES = (SUFFIX, ".scenario.yml")
_MOST_PROBLEMS = 10
_AFTER_A_TEST = ("heal", "settle", "eventually", "consistently", "tally", "idle")


class Scenario:
    def __init__(self, path: Path, document: Object | None = None) -> None:
        """`document` stands in for the file's contents."""
        self.path = path
        self.document = _only_document(path) if document is None else document
        self._problems = shape.problems(self.document)
        self._raise_problems()
        self.name: str = self.document.get(
            "name", path.stem.removesuffix(".scenario") if path.name.endswith(SUFFIXES) else path.name
        )
        self.cast = Cast(self.document, path.absolute().parent)
        self._steps = Steps(self.cast)
        self._actions: list[tuple[shape.Place, Action]] = []
        self.test: str | None = None
        if parts := split_at_test(self.document):
            self._check_around_test(*parts)
            self._raise_problems()
            return
        for name in self.cast.clusters:
            with self._checking("clusters", name):
                self.cast.verify_cluster(name)
        for name in self.cast.controllers:
            with self._checking("controllers", name):
                self.cast.verify_controller(name)
        for index, check in enumerate(self.document.get("always", [])):
            self._read(("always", index), "always", check)
        for index, step in enumerate(self.document["steps"]):
            [(verb, value)] = step.items()
            self._read(("steps", index, verb), verb, value)
        self._raise_problems()

    def play(self, run: Run) -> None:
        stage = self.cast.set_up(run)
        for place, action in self._actions:
            try:
                action(stage)
            except ApiError as error:
                raise ApiError(error.status, f"{self._where(place)}: {error}") from None
            except UsageError as error:
                raise UsageError(f"{self._where(place)}: {error}") from None
        needed = {name for name, spec in self.cast.controllers.items() if not spec.get("allowIdle")}
        for name in needed - self._steps.started:
            raise Inconclusive(f"Controller '{name}' was never started, so nothing was tested. Add '- start: {name}'.")

    def run_in_pytest(self, folder: Path, options: list[str]) -> Outcome:
        """For a scenario with a `test` step, whose fixtures only a pytest session of its own can provide."""
        assert self.test
        job = Job(str(folder), self.document)
        job.result_file.unlink(missing_ok=True)
        Batch(self.test, [job]).run(options)
        if (result := job.result()) is None:
            raise HarnessError(f"pytest skipped {self.test}. Run it by itself to see why.")
        return Outcome(verdict=result["verdict"], message=result["message"], time=result["seconds"])

    def _check_around_test(self, before: list[Object], test: str, after: list[Object]) -> None:
        """Its clusters and controllers are known only once the test has made them."""
        with self._checking("steps", len(before)):
            file, separator, name = test.partition("::")
            self.test = f"{existing_file(self.cast.folder / file).resolve()}{separator}{name}"
            if self.document.keys() & {"clusters", "controllers", "always"}:
                raise UsageError("The test makes its own clusters, controllers and 'always' checks. Remove them here.")
        injected = [step["inject"].get("name", step["inject"]["fault"]) for step in before if "inject" in step]
        for index, step in enumerate([*before, {}, *after]):
            for verb, value in step.items():
                with self._checking("steps", index, verb):
                    allowed = ("inject",) if index < len(before) else _AFTER_A_TEST
                    if verb not in allowed or (verb == "heal" and value not in injected):
                        raise UsageError(
                            f"Before a test, steps inject. After it, they are: {', '.join(_AFTER_A_TEST)}."
                        )
                    if verb == "inject":
                        fault_of(value).verify_aim(sort_of(value["target"]), value["target"])

    def _read(self, place: shape.Place, verb: str, value: object) -> None:
        with self._checking(*place):
            self._actions.append((place, self._steps.read(verb, value)))

    @contextlib.contextmanager
    def _checking(self, *place: str | int) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            self._problems.append(((*place, *error.place) if isinstance(error, Mistake) else place, str(error)))

    def _where(self, place: shape.Place) -> str:
        return f"{self.path}:{shape.line_of(self.document, place)}"

    def _raise_problems(self) -> None:
        if self._problems:
            in_order = sorted(self._problems, key=lambda problem: shape.line_of(self.document, problem[0]))
            lines = [f"{self._where(place)}: {message}" for place, message in in_order[:_MOST_PROBLEMS]]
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
        line = shape.line_of(document, ["kind"])
        raise UsageError(f"{path}:{line}: This is a {kind}, not a Scenario. Name it in a scenario's 'apply' step.")
    return document

"""A *.scenario.yaml file as a pytest test."""

from collections.abc import Iterator

import pytest

from unkind.lab.lab import Lab
from unkind.model.errors import UsageError
from unkind.model.verdict import Verdict
from unkind.plugin.session import RUN, Session
from unkind.run.run import as_exception
from unkind.scenario.scenario import Scenario


class ScenarioFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            scenario = Scenario(self.path)
        except UsageError as error:
            raise self.CollectError(str(error)) from None

        def play(lab: Lab, request: pytest.FixtureRequest) -> None:
            scenario.play(request.node.stash[RUN])

        def delegate(request: pytest.FixtureRequest) -> None:
            outcome = scenario.run_in_pytest(session.folder_for(request.node), session.options)
            if outcome.verdict != Verdict.PASS:
                raise as_exception(outcome, [])

        session = Session.of(self.config)
        repeat = session.settings.repeat
        for number in range(1, repeat + 1):
            name = scenario.name + f"[round{number}]" * (repeat > 1)
            yield ScenarioItem.from_parent(self, name=name, callobj=delegate if scenario.test else play)


class ScenarioItem(pytest.Function):
    def reportinfo(self) -> tuple[str, int, str]:
        return str(self.path), 0, self.name

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException]) -> str:  # type: ignore[override]
        return "\n".join([f"{excinfo.typename}: {excinfo.value}", *getattr(excinfo.value, "__notes__", [])])

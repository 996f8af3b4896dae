"""A *.scenario.yaml file as a pytest test."""

from collections.abc import Iterator

import pytest

from unkind.lab.lab import Lab
from unkind.model.errors import UsageError
from unkind.plugin import session_of
from unkind.scenario.scenario import Scenario


class ScenarioFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            scenario = Scenario(self.path)
        except UsageError as error:
            raise self.CollectError(str(error)) from None

        def play(lab: Lab) -> None:
            scenario.play(lab)

        repeat = session_of(self.config).settings.repeat
        for number in range(1, repeat + 1):
            name = scenario.name + f"[round{number}]" * (repeat > 1)
            yield ScenarioItem.from_parent(self, name=name, callobj=play)


class ScenarioItem(pytest.Function):
    def reportinfo(self) -> tuple[str, int, str]:
        return str(self.path), 0, self.name

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException]) -> str:  # type: ignore[override]
        return "\n".join([f"{excinfo.typename}: {excinfo.value}", *getattr(excinfo.value, "__notes__", [])])

"""Takes secret values out of pytest's reports, before the console, JUnit or pytest-xdist gets them."""

from collections.abc import Generator
from typing import Any

import pytest

from unkind.model.redaction import SECRETS

_NOT_QUOTING = ("path", "style")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if "lab" in getattr(item, "fixturenames", ()) or any(key == "unkind_run" for key, _ in item.user_properties):
        report.longrepr = _redacted(report.longrepr)
        report.sections = [(title, SECRETS.text(content)) for title, content in report.sections]
        report.user_properties = [
            (key, SECRETS.text(value) if isinstance(value, str) and not key.startswith("unkind_") else value)
            for key, value in report.user_properties
        ]
        if hasattr(report, "wasxfail"):
            report.wasxfail = SECRETS.text(report.wasxfail)
    return report


def _redacted(part: Any) -> Any:
    """A traceback stays the tree that pytest made, since its summary, JUnit and xdist each read other parts of it."""
    if isinstance(part, str):
        return SECRETS.text(part)
    if isinstance(part, list) and part and all(isinstance(line, str) for line in part):
        return _redacted_lines(part)
    if type(part) in (list, tuple):
        return type(part)(map(_redacted, part))
    if hasattr(part, "toterminal"):
        vars(part).update({name: _redacted(value) for name, value in vars(part).items() if name not in _NOT_QUOTING})
    return part


def _redacted_lines(lines: list[str]) -> list[str]:
    """Together, because a key spans several. In a native traceback each brings its own newline."""
    if lines[0].endswith("\n"):
        return [SECRETS.text("".join(lines))]
    return SECRETS.text("\n".join(lines)).split("\n")

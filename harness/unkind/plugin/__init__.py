"""The pytest plugin. It is loaded into every session, so it imports the harness only when a test asks for it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from pathlib import Path

    from unkind.lab.lab import Lab
    from unkind.plugin.session import Session

_SESSION = "unkind-session"  # the name under which the session registers itself once it is needed
_OPTIONS = {
    "backend": "where clusters come from: auto, local, kind or existing",
    "kubernetes": "the Kubernetes version, such as 1.34.3",
    "out": "the folder for run directories (default: a new one in unkind-runs/)",
    "keep": "leave kind clusters up afterwards, and print how to reach them",
    "repeat": "run each test that uses the lab this many times",
    "kind_config": "a kind Cluster file to use in place of unkind's own",
    "kubeconfig": "the kubeconfig file of the existing back end",
    "context": "the context of the existing back end",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("unkind", "chaos tests for Kubernetes controllers")
    for name, description in _OPTIONS.items():
        flag = f"--unkind-{name.replace('_', '-')}"
        if name == "keep":
            group.addoption(flag, action="store_true", default=None, help=description)
        else:
            group.addoption(flag, metavar=name.upper(), help=description)
        parser.addini(f"unkind_{name}", description)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "explore: a test with no faults, which `unkind explore` may run under its own")
    if getattr(config.option, "dist", "no") != "no" and not hasattr(config, "workerinput"):
        config.pluginmanager.register(_HeaderRelay(config))


class _HeaderRelay:
    """Under pytest-xdist only the workers collect, so the header comes with their first report."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._shown: set[str] = set()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        if terminal and (header := getattr(report, "unkind_header", None)) and header not in self._shown:
            self._shown.add(header)
            terminal.write_line(header)


def session_of(config: pytest.Config) -> "Session":
    from unkind.plugin.session import Session

    return Session.of(config)


def _uses_lab(node: object) -> bool:
    """A project may have a fixture of its own by that name."""
    info = getattr(node, "_fixtureinfo", None)
    for definition in reversed(info.name2fixturedefs.get("lab", ()) if info else ()):
        if "lab" not in definition.argnames:
            return bool(definition.func.__module__ == __name__) and _is_supported()
    return False


def _is_supported() -> bool:
    from unkind.system.host import is_supported

    return is_supported()


def _require_support() -> None:
    from unkind.system.host import require_support

    require_support()


class _UnsupportedFile(pytest.File):
    """A failing test, because an error in collection would stop the project's other tests too."""

    def collect(self) -> Iterator[pytest.Item]:
        yield pytest.Function.from_parent(self, name=self.path.name, callobj=_require_support)


def pytest_collect_file(file_path: "Path", parent: pytest.Collector) -> pytest.Collector | None:
    if not file_path.name.endswith((".scenario.yaml", ".scenario.yml")):
        return None
    if not _is_supported():
        return _UnsupportedFile.from_parent(parent, path=file_path)
    from unkind.plugin.scenarios import ScenarioFile

    return ScenarioFile.from_parent(parent, path=file_path)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if _uses_lab(metafunc.definition) and (repeat := session_of(metafunc.config).settings.repeat) > 1:
        metafunc.fixturenames.append("_unkind_round")
        metafunc.parametrize("_unkind_round", range(repeat), ids=lambda number: f"round{number + 1}")


def pytest_report_collectionfinish(config: pytest.Config, items: list[pytest.Item]) -> str | list[str]:
    return session_of(config).header() if any(map(_uses_lab, items)) else []


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    # Under pytest-xdist, the reports are all that this process knows of the runs.
    reports = (report for group in terminalreporter.stats.values() for report in group)
    runs = {value for report in reports for key, value in getattr(report, "user_properties", ()) if key == "unkind_run"}
    if runs or config.pluginmanager.has_plugin(_SESSION):
        for line in session_of(config).conclude(runs):
            terminalreporter.line(line)


@pytest.fixture
def lab(request: pytest.FixtureRequest) -> Iterator["Lab"]:
    """One run: real clusters, controllers behind a fault-injecting proxy, and checks on all that happens."""
    _require_support()
    yield from session_of(request.config).lab_for(request.node)

"""A pytest session's use of the harness."""

import contextlib
import re
import shlex
import signal
import threading
from collections import Counter
from collections.abc import Generator, Iterator
from pathlib import Path

import pytest

from unkind.lab.lab import Lab
from unkind.model.errors import UsageError
from unkind.plugin import redacting
from unkind.plugin.verdicts import JudgedTest
from unkind.report import index
from unkind.report.rundir import FolderNames
from unkind.run.backends import Backends
from unkind.run.run import Run
from unkind.run.shared import SharedResources, default_out
from unkind.scenario.worker import PLUGIN
from unkind.settings import Settings
from unkind.tools import catalog

_NAME = "unkind-session"
RUN = pytest.StashKey[Run]()
FOLDER = pytest.StashKey[Path]()  # for a run whose directory is chosen elsewhere


class Session:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        try:
            self.settings = Settings.resolve(
                lambda name: config.getoption(f"unkind_{name}"),
                lambda name: config.getini(f"unkind_{name}"),
                "--unkind-",
            )
        except UsageError as error:
            raise pytest.UsageError(str(error)) from None
        self._backends = Backends(self.settings)
        self.out = self.settings.out or default_out(getattr(config, "workerinput", {}).get("testrunuid"))
        self._shared: SharedResources | None = None
        self._folders = FolderNames()
        self._runs: set[Path] = set()
        self._header = ""
        self._open: dict[pytest.Item, JudgedTest] = {}
        if capture := config.pluginmanager.getplugin("capturemanager"):
            catalog.show_progress = capture.global_and_fixture_disabled

    @classmethod
    def of(cls, config: pytest.Config) -> "Session":
        session: Session | None = config.pluginmanager.get_plugin(_NAME)
        if session is None:
            session = cls(config)
            config.pluginmanager.register(session, _NAME)
            config.pluginmanager.register(redacting)
            config.add_cleanup(session.close)  # type: ignore[arg-type]
        return session

    def header(self) -> str:
        self._header = self._header or f"unkind: {self._backends.describe()}"
        return self._header

    @property
    def options(self) -> list[str]:
        return self._backends.as_options("--unkind-")

    def folder_for(self, item: pytest.Item) -> Path:
        return item.stash.get(FOLDER, None) or self.out / self._folders.unique(item.nodeid.replace(".py::", "."))

    def lab_for(self, item: pytest.Item) -> Iterator[Lab]:
        self._shared = self._shared or SharedResources(self._backends)
        name = re.sub(r"\[(round|job)[0-9]+\]$|(?<=\[)round[0-9]+-|-round[0-9]+(?=\]$)", "", item.nodeid)
        command = shlex.join(["pytest", name, *self.options])
        run = item.stash[RUN] = Run(self._shared, item.nodeid, self.folder_for(item), command)
        self._runs.add(run.directory.path)
        test = self._open[item] = JudgedTest(item, run)
        try:
            with _sigterm_interrupts():
                yield Lab(run)
        finally:
            test.release()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        # The verdict belongs to the test itself: from a fixture's teardown it would count as an error.
        with self._open[item].judging() if item in self._open else contextlib.nullcontext():
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if item in self._open:
            self._open[item].agree(call, report)
            if report.when == "setup" and hasattr(self._config, "workerinput"):
                vars(report)["unkind_header"] = self.header()
            if report.when == "teardown":
                del self._open[item], item.stash[RUN]
        return report

    def conclude(self, reported: set[str]) -> list[str]:
        """Closes the session, and returns its last lines."""
        lines, runs = self.close(), sorted(self._runs | set(map(Path, reported)))
        is_delegated = hasattr(self._config, "workerinput") or self._config.pluginmanager.has_plugin(PLUGIN)
        if runs and not is_delegated:
            lines += self._other_versions(runs)
            with contextlib.suppress(OSError):  # each run has reported a full disk already
                index.summarize_for_github(runs)
                if page := index.write_index(runs[0].parent, index.entries(runs)):
                    lines.append(f"unkind: the runs are listed in {page}")
        return lines

    def _other_versions(self, runs: list[Path]) -> list[str]:
        """A test, a kind configuration or an existing cluster may have a version other than the header's."""
        ran = Counter(version for run in runs for version in index.kubernetes_versions(run))
        if all(f"kubernetes {version} " in self.header() for version in ran):
            return []
        return [f"unkind: ran on kubernetes {', '.join(f'{version} ({ran[version]}x)' for version in sorted(ran))}"]

    def close(self) -> list[str]:
        """Returns how to reach the clusters that stay up."""
        catalog.show_progress = contextlib.nullcontext
        while self._open:  # an interrupted test gets no report of its teardown
            self._open.popitem()[1].close()
        shared, self._shared = self._shared, None
        return shared.close() if shared else []


@contextlib.contextmanager
def _sigterm_interrupts() -> Iterator[None]:
    """A CI job that runs out of time is sent SIGTERM, and should still leave a report."""
    is_free = (
        threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    )
    if is_free:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        if is_free:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

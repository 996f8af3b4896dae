"""A pytest session's use of the harness."""

import contextlib
import re
import shlex
from collections.abc import Iterator
from types import TracebackType

import pytest

from unkind.lab.backends import Backends
from unkind.lab.lab import Lab
from unkind.lab.run import Run, as_exception, verdict_of
from unkind.lab.workshop import Workshop, default_out
from unkind.model.errors import Inconclusive, NeedsRealKubelet, UnkindError, UsageError
from unkind.model.events import CheckEvent
from unkind.model.verdict import Verdict
from unkind.report.rundir import FolderNames
from unkind.settings import Settings
from unkind.tools import catalog

RUN = pytest.StashKey[Run]()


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
        self.out = self.settings.out or default_out()
        self._workshop: Workshop | None = None
        self._folders = FolderNames()
        if capture := config.pluginmanager.getplugin("capturemanager"):
            catalog.show_progress = capture.global_and_fixture_disabled

    def header(self) -> str:
        return f"unkind: {self._backends.describe()}"

    def lab_for(self, item: pytest.Item) -> Iterator[Lab]:
        self._workshop = self._workshop or Workshop(self._backends)
        options = self._backends.as_options("--unkind-")
        test = re.sub(r"\[round[0-9]+\]$|(?<=\[)round[0-9]+-|-round[0-9]+(?=\]$)", "", item.nodeid)
        command = shlex.join(["pytest", test, *options])
        run = item.stash[RUN] = Run(
            self._workshop, item.nodeid, self.out / self._folders.unique(item.nodeid.replace(".py::", ".")), command
        )
        try:
            yield Lab(run)
        finally:
            if run.outcome is None:
                run.finish(Inconclusive("The test did not run, because one of its fixtures failed."))
            del item.stash[RUN]

    @contextlib.contextmanager
    def judging(self, item: pytest.Item) -> Iterator[None]:
        __tracebackhide__ = True
        try:
            yield
        except (NeedsRealKubelet, pytest.skip.Exception) as reason:
            self._finish(item, Inconclusive(f"The test was skipped: {reason}"), is_skip=True)
            if isinstance(reason, NeedsRealKubelet):
                pytest.skip(str(reason))
            raise
        except BaseException as error:
            self._finish(item, AssertionError(error.msg) if isinstance(error, pytest.fail.Exception) else error)
            if isinstance(error, UnkindError):
                _end_traceback_at_the_test(error)
            raise
        self._finish(item, None)

    def close(self) -> list[str]:
        """Returns how to reach the clusters that stay up."""
        catalog.show_progress = contextlib.nullcontext
        workshop, self._workshop = self._workshop, None
        return workshop.close() if workshop else []

    def _finish(self, item: pytest.Item, error: BaseException | None, *, is_skip: bool = False) -> None:
        __tracebackhide__ = True
        if (run := item.stash.get(RUN, None)) is None:
            return
        outcome = run.finish(error)
        item.user_properties += [
            ("unkind_verdict", str(outcome.verdict)),
            ("unkind_run", str(run.directory.path)),
        ]
        if outcome.verdict == Verdict.PASS or is_skip:
            return
        item.add_report_section("call", "unkind", f"verdict: {outcome.verdict}\nrun directory: {run.directory.path}")
        if error is None or (isinstance(error, Exception) and verdict_of(error) != outcome.verdict):
            raise as_exception(outcome, run.history.of(CheckEvent))


def _end_traceback_at_the_test(error: UnkindError) -> None:
    """The message says it all, and the harness's frames would bury the line that the user wrote."""
    entry = error.__traceback__
    while entry and entry.tb_next:
        if not _is_ours(entry) and _is_ours(entry.tb_next) and not _is_ours(entry.tb_next, "unkind.plugin"):
            entry.tb_next = None
        entry = entry.tb_next


def _is_ours(entry: TracebackType, package: str = "unkind.") -> bool:
    return str(entry.tb_frame.f_globals.get("__name__")).startswith(package)

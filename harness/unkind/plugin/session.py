"""A pytest session's use of the harness."""

import contextlib
import re
import shlex
import signal
import threading
from collections.abc import Iterator
from pathlib import Path
from types import TracebackType

import pytest

from unkind.lab.backends import Backends
from unkind.lab.lab import Lab
from unkind.lab.run import Run, as_exception, verdict_of
from unkind.lab.workshop import Workshop, default_out
from unkind.model.errors import Inconclusive, NeedsRealKubelet, UnkindError, UsageError
from unkind.model.events import CheckEvent
from unkind.model.verdict import Verdict
from unkind.report import index
from unkind.report.rundir import REPORT, FolderNames
from unkind.settings import Settings
from unkind.tools import catalog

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
        self._workshop: Workshop | None = None
        self._folders = FolderNames()
        self._runs: set[Path] = set()
        if capture := config.pluginmanager.getplugin("capturemanager"):
            catalog.show_progress = capture.global_and_fixture_disabled

    def header(self) -> str:
        return f"unkind: {self._backends.describe()}"

    @property
    def options(self) -> list[str]:
        return self._backends.as_options("--unkind-")

    def folder_for(self, item: pytest.Item) -> Path:
        return item.stash.get(FOLDER, None) or self.out / self._folders.unique(item.nodeid.replace(".py::", "."))

    def lab_for(self, item: pytest.Item) -> Iterator[Lab]:
        self._workshop = self._workshop or Workshop(self._backends)
        test = re.sub(r"\[(round|job)[0-9]+\]$|(?<=\[)round[0-9]+-|-round[0-9]+(?=\]$)", "", item.nodeid)
        command = shlex.join(["pytest", test, *self.options])
        run = item.stash[RUN] = Run(self._workshop, item.nodeid, self.folder_for(item), command)
        self._runs.add(run.directory.path)
        try:
            with _sigterm_interrupts():
                yield Lab(run)
        finally:
            if run.outcome is None:
                run.finish(Inconclusive("The test did not run, because its set-up failed or was interrupted."))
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

    def conclude(self, reported: set[str]) -> list[str]:
        """Closes the session, and returns its last lines."""
        lines, runs = self.close(), sorted(self._runs | set(map(Path, reported)))
        is_delegated = hasattr(self._config, "workerinput") or self._config.pluginmanager.has_plugin(
            "unkind.plugin.batches"
        )
        if runs and not is_delegated:
            with contextlib.suppress(OSError):  # each run has reported a full disk already
                index.summarize_for_github(runs)
                if page := index.write_index(runs[0].parent, index.entries(runs)):
                    lines.append(f"unkind: the runs are listed in {page}")
        return lines

    def close(self) -> list[str]:
        """Returns how to reach the clusters that stay up."""
        catalog.show_progress = contextlib.nullcontext
        workshop, self._workshop = self._workshop, None
        return workshop.close() if workshop else []

    def _finish(self, item: pytest.Item, error: BaseException | None, *, is_skip: bool = False) -> None:
        __tracebackhide__ = True
        if (run := item.stash.get(RUN, None)) is None:
            return
        outcome, report = run.finish(error), run.directory.path / REPORT
        item.user_properties += [("unkind_verdict", str(outcome.verdict)), ("unkind_run", str(run.directory.path))]
        if report.exists():
            item.user_properties.append(("unkind_report", str(report)))
        if outcome.verdict == Verdict.PASS or is_skip:
            return
        pointer = f"report: {report if report.exists() else 'none could be written'}"
        item.add_report_section("call", "unkind", f"verdict: {outcome.verdict}\n{pointer}")
        if error is None or (isinstance(error, Exception) and verdict_of(error) != outcome.verdict):
            error = as_exception(outcome, run.history.of(CheckEvent))
            error.add_note(pointer)
            raise error
        if isinstance(error, Exception) and outcome.verdict == Verdict.ERROR:
            # A request that failed is the symptom, and a dead etcd the cause.
            for cause in outcome.message.split("\n\n"):
                if cause not in f"{type(error).__name__}: {error}":
                    error.add_note(cause)
        error.add_note(pointer)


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


def _end_traceback_at_the_test(error: UnkindError) -> None:
    """The message says it all, and the harness's frames would bury the line that the user wrote."""
    entry = error.__traceback__
    while entry and entry.tb_next:
        if not _is_ours(entry) and _is_ours(entry.tb_next) and not _is_ours(entry.tb_next, "unkind.plugin"):
            entry.tb_next = None
        entry = entry.tb_next


def _is_ours(entry: TracebackType, package: str = "unkind.") -> bool:
    return str(entry.tb_frame.f_globals.get("__name__")).startswith(package)

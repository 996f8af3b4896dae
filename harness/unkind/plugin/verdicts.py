"""Keeps one test's run and pytest's reports of that test in agreement."""

import contextlib
from collections.abc import Iterator
from types import TracebackType

import pytest

from unkind.model.errors import Inconclusive, NeedsRealKubelet, UnkindError
from unkind.model.events import CheckEvent, Outcome
from unkind.model.verdict import Verdict
from unkind.report.rundir import REPORT
from unkind.run.run import Run, as_exception, verdict_of


class JudgedTest:
    """The run is judged when the test ends, released with the `lab` fixture, and closed after the teardown."""

    def __init__(self, item: pytest.Item, run: Run) -> None:
        self._item, self.run = item, run
        self._is_judged = False
        self._raised: BaseException | None = None  # by the test or by its verdict, and so already counted
        self._failed_set_up: BaseException | None = None
        self._known: Outcome | None = None  # the last outcome that pytest has been told of
        item.user_properties.append(("unkind_run", str(run.directory.path)))

    @contextlib.contextmanager
    def judging(self) -> Iterator[None]:
        __tracebackhide__ = True
        try:
            yield
        except (NeedsRealKubelet, pytest.skip.Exception) as reason:
            self._judge(reason, is_skip=True)
            if isinstance(reason, NeedsRealKubelet):
                pytest.skip(str(reason))
            raise
        except BaseException as error:
            self._judge(error)
            if isinstance(error, UnkindError):
                _end_traceback_at_the_test(error)
            raise
        self._judge(None)

    def agree(self, call: pytest.CallInfo[None], report: pytest.TestReport) -> None:
        """Subtests, unittest's assertions and fixtures fail without raising through the test."""
        error = call.excinfo.value if call.excinfo else AssertionError(report.longreprtext)
        is_whole_test_skipped = report.skipped and report.when == "call" and self._is_judged
        if report.when == "setup":
            self._failed_set_up = None if report.passed else error
        elif (report.failed or is_whole_test_skipped) and error is not self._raised:
            self._known = self.run.amend(_as_finding(error))
        if report.when == "teardown":
            self.close()
            if self.run.outcome and self._known and self.run.outcome.message != self._known.message and report.passed:
                report.outcome, report.longrepr = "failed", self.run.outcome.message
        if self._is_judged and self.run.outcome:
            self._describe(self.run.outcome, report)

    def release(self) -> None:
        if not self._is_judged:
            self._is_judged = True
            if self._failed_set_up:
                self.run.amend(_as_finding(self._failed_set_up))
            self._known = self.run.give_verdict(
                Inconclusive("The test did not run, because its set-up failed or was interrupted.")
            )
        self.run.release()

    def close(self) -> None:
        try:
            self.release()
        finally:
            self.run.close()

    def _judge(self, error: BaseException | None, *, is_skip: bool = False) -> None:
        __tracebackhide__ = True
        self._is_judged, self._raised = True, error
        known = self._known
        outcome = self._known = self.run.give_verdict(error and _as_finding(error))
        if outcome.verdict == Verdict.PASS or is_skip:
            return
        pointer = f"report: {self.run.directory.path / REPORT}"
        self._item.add_report_section("call", "unkind", f"verdict: {outcome.verdict}\n{pointer}")
        if error is None and known and known.message == outcome.message:
            return  # a subtest has said it all
        if error is None or (isinstance(error, Exception) and verdict_of(error) != outcome.verdict):
            self._raised = as_exception(outcome, self.run.history.of(CheckEvent))
            self._raised.add_note(pointer)
            raise self._raised
        if isinstance(error, Exception) and outcome.verdict == Verdict.ERROR:
            # A request that failed is the symptom, and a dead etcd the cause.
            for cause in outcome.message.split("\n\n"):
                if cause not in f"{type(error).__name__}: {error}":
                    error.add_note(cause)
        error.add_note(pointer)

    def _describe(self, outcome: Outcome, report: pytest.TestReport) -> None:
        properties = {"unkind_verdict": str(outcome.verdict)}
        if outcome.verdict != Verdict.PASS or any(check.expected for check in self.run.history.of(CheckEvent)):
            properties["unkind_report"] = str(self.run.directory.path / REPORT)
        for holder in (self._item.user_properties, report.user_properties):
            holder[:] = [*(each for each in holder if each[0] not in properties), *properties.items()]


def _as_finding(error: BaseException) -> BaseException:
    if isinstance(error, NeedsRealKubelet | pytest.skip.Exception):
        return Inconclusive(f"The test was skipped: {error}")
    return AssertionError(error.msg) if isinstance(error, pytest.fail.Exception) else error


def _end_traceback_at_the_test(error: UnkindError) -> None:
    """The message says it all, and the harness's frames would bury the line that the user wrote."""
    entry = error.__traceback__
    while entry and entry.tb_next:
        if not _is_ours(entry) and _is_ours(entry.tb_next) and not _is_ours(entry.tb_next, "unkind.plugin"):
            entry.tb_next = None
        entry = entry.tb_next


def _is_ours(entry: TracebackType, package: str = "unkind.") -> bool:
    return str(entry.tb_frame.f_globals.get("__name__")).startswith(package)

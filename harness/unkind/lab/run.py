"""The life of one run: its directory, its history, its verdict and its clean-up."""

import contextlib
import shutil
import threading
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any, Protocol

from unkind.checks.audit import doubts, idle_controllers
from unkind.lab.calm import Calm
from unkind.lab.referee import Referee
from unkind.lab.workshop import Workshop
from unkind.model.errors import HarnessError, Inconclusive, UnkindError, Violation
from unkind.model.events import CheckEvent, Outcome, ProcessEvent, Step
from unkind.model.verdict import Verdict, worst
from unkind.report.rundir import HISTORY, RunDirectory
from unkind.system.host import MIB, lack_of_room
from unkind.system.journal import Journal

Finding = tuple[Verdict, str]


class Supervised(Protocol):
    @property
    def is_running(self) -> bool: ...


class Run:
    def __init__(self, workshop: Workshop, name: str, out: Path, command: str) -> None:
        """`command` is the one that runs it again."""
        self.workshop, self.background = workshop, workshop.background
        self.directory = RunDirectory(out)
        self.private = workshop.scratch.folder("run")
        header = {"name": name, "unkind": version("unkind"), "command": command}
        self.journal = Journal(self.directory.path / HISTORY, header)
        self.history = self.journal.history
        self.referee = Referee(self.journal, self._started_and_idle)
        self.calm = Calm(self.journal, self.referee)
        self.before_verdict = contextlib.ExitStack()
        self.first_cleanup = contextlib.ExitStack()  # the controllers, before they can see anything go
        self.cleanup = contextlib.ExitStack()  # what stands on the clusters
        self.last_cleanup = contextlib.ExitStack()  # the clusters themselves
        self.controllers: dict[str, Supervised] = {}
        self.targets: dict[tuple[str, str], str] = {}  # a fault's name for each (controller, cluster)
        self.expected_to_work: set[str] = set()  # controllers that the API has to show at work
        self.on_link: Callable[[str, Any], None] = lambda target, link: None
        self.outcome: Outcome | None = None
        self._timers: list[threading.Timer] = []
        self._findings: list[Finding] = []
        self._is_closing = self._is_closed = False

    def step(self, text: str) -> None:
        self.journal.add(Step(text=text))

    def later(self, delay: float, action: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                if not self._is_closing:
                    action()
            except Exception as error:
                self.journal.fail(error)

        timer = threading.Timer(delay, guarded)
        timer.name, timer.daemon = "unkind-timer", True
        if not self._is_closing:
            timer.start()
            self._timers.append(timer)

    def finish(self, error: BaseException | None) -> Outcome:
        """Judges the run, given how the test itself ended, and then ends it."""
        try:
            self.judge(error)
        finally:
            self.close()
        assert self.outcome is not None
        return self.outcome

    def judge(self, error: BaseException | None) -> Outcome:
        """Gives the verdict on the test. Its clusters and controllers stay, for its fixtures to tidy up with."""
        findings = [] if error is None else [_finding(error)]
        try:
            if error is None or isinstance(error, Exception):
                findings += self._conclude(ran_to_the_end=error is None)
        except BaseException as interruption:
            findings.append(_finding(interruption))
            raise
        finally:
            outcome = self._add(findings)
        return outcome

    def amend(self, error: BaseException) -> Outcome:
        """Adds a failure that did not end the test: that of a subtest, or of a fixture's teardown."""
        return self._add([_finding(error)])

    def release(self) -> None:
        """Ends the controllers, and gives the clusters back."""
        if self._is_closing:
            return
        self._is_closing = True
        for timer in tuple(self._timers):
            timer.cancel()
            timer.join()
        try:
            with self.last_cleanup, self.cleanup:
                self.first_cleanup.close()
        except (UnkindError, OSError) as error:
            self._add([(Verdict.ERROR, f"The clean-up failed: {error}")])

    def close(self) -> None:
        """Writes the results. The verdict is then final."""
        if self._is_closed:
            return
        self._is_closed = True
        try:
            self.release()
        finally:
            self.journal.add(self._add([]))
            self.journal.close()
            shutil.rmtree(self.private, ignore_errors=True)
            self._write_results()

    def _conclude(self, *, ran_to_the_end: bool) -> list[Finding]:
        findings: list[Finding] = []
        try:
            self.referee.check_harness()
            if ran_to_the_end:
                try:
                    self.calm.await_delayed()
                except (Violation, Inconclusive) as error:
                    findings.append(_finding(error))
            self.before_verdict.close()
            self.referee.conclude()
            self.referee.check_harness()
        except UnkindError as error:
            return [*findings, _finding(error)]
        checks = [check for check in self.history.of(CheckEvent) if check.verdict != Verdict.PASS]
        findings += [(Verdict(check.verdict), check.message) for check in checks if not check.expected]
        if ran_to_the_end:  # otherwise it is no wonder that a fault did not fire
            idle = idle_controllers(self.history, self.expected_to_work)
            findings += [(Verdict.INCONCLUSIVE, doubt) for doubt in (*idle, *doubts(self.history))]
        return findings

    def _add(self, findings: list[Finding]) -> Outcome:
        if findings:  # a controller that fails on a full disk is not to blame
            folders = {"output folder": self.directory.path, "TMPDIR": self.private}
            complaints = (lack_of_room(folder, MIB, setting) for setting, folder in folders.items())
            self._findings += [*findings, *((Verdict.ERROR, complaint) for complaint in complaints if complaint)]
        self.outcome = _outcome(self._findings)
        return self.outcome

    def _write_results(self) -> None:
        try:
            self.directory.write_results()
        except OSError as error:
            message = f"Cannot write the results to {self.directory.path}: {error.strerror}. Free some space there."
            self._add([(Verdict.ERROR, message)])
        finally:
            self.directory.close()

    def _started_and_idle(self) -> list[str]:
        started = {event.controller for event in self.history.of(ProcessEvent)}
        return idle_controllers(self.history, [name for name in self.expected_to_work if name in started])


def verdict_of(error: BaseException) -> Verdict:
    if isinstance(error, AssertionError):
        return Verdict.FAIL
    return Verdict.INCONCLUSIVE if isinstance(error, Inconclusive) else Verdict.ERROR


def as_exception(outcome: Outcome, history_checks: list[CheckEvent]) -> UnkindError:
    if outcome.verdict == Verdict.FAIL:
        violated = (check.name for check in history_checks if check.verdict == Verdict.FAIL and not check.expected)
        return Violation(next(violated, ""), outcome.message)
    return (Inconclusive if outcome.verdict == Verdict.INCONCLUSIVE else HarnessError)(outcome.message)


def _finding(error: BaseException) -> Finding:
    if isinstance(error, KeyboardInterrupt | SystemExit):
        return Verdict.ERROR, "The run was interrupted."
    return verdict_of(error), str(error) if isinstance(error, UnkindError) else f"{type(error).__name__}: {error}"


def _outcome(findings: list[Finding]) -> Outcome:
    verdict = worst(verdict for verdict, _ in findings)
    decisive_first = sorted(findings, key=lambda finding: finding[0] != verdict)
    return Outcome(verdict=verdict, message="\n\n".join(dict.fromkeys(message for _, message in decisive_first)))

"""The life of one run: its directory, its history, its verdict and its clean-up."""

import contextlib
import shutil
import threading
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any, Protocol

from unkind.checks.audit import doubts
from unkind.lab.referee import Referee
from unkind.lab.workshop import Workshop
from unkind.model.errors import HarnessError, Inconclusive, UnkindError, Violation
from unkind.model.events import CheckEvent, Outcome, Step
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
        self.referee = Referee(self.journal)
        self.before_verdict = contextlib.ExitStack()
        self.first_cleanup = contextlib.ExitStack()  # the controllers, before they can see anything go
        self.cleanup = contextlib.ExitStack()  # what stands on the clusters
        self.last_cleanup = contextlib.ExitStack()  # the clusters themselves
        self.controllers: dict[str, Supervised] = {}
        self.targets: dict[tuple[str, str], str] = {}  # a fault's name for each (controller, cluster)
        self.counting_down: set[str] = set()  # faults that are about to heal themselves
        self.on_link: Callable[[str, Any], None] = lambda target, link: None
        self.outcome: Outcome | None = None
        self._timers: list[threading.Timer] = []
        self._is_closing = False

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
        """Judges the run, given how the test itself ended, and then releases everything."""
        findings = [] if error is None else [_finding(error)]
        try:
            if error is None or isinstance(error, Exception):
                findings += self._judge(ran_to_the_end=error is None)
        except BaseException as interruption:
            findings.append(_finding(interruption))
            raise
        finally:
            self._close(findings)
        assert self.outcome is not None
        return self.outcome

    def _judge(self, *, ran_to_the_end: bool) -> list[Finding]:
        try:
            self.referee.check_harness()
            self.before_verdict.close()
            self.referee.conclude()
            self.referee.check_harness()
        except UnkindError as error:
            return [_finding(error)]
        checks = [check for check in self.history.of(CheckEvent) if check.verdict != Verdict.PASS]
        findings = [(Verdict(check.verdict), check.message) for check in checks if not check.expected]
        if ran_to_the_end:  # otherwise it is no wonder that a fault did not fire
            findings += [(Verdict.INCONCLUSIVE, doubt) for doubt in doubts(self.history)]
        return findings

    def _close(self, findings: list[Finding]) -> None:
        self._is_closing = True
        if findings:  # a controller that fails on a full disk is not to blame
            folders = {"output folder": self.directory.path, "TMPDIR": self.private}
            complaints = (lack_of_room(folder, MIB, setting) for setting, folder in folders.items())
            findings = findings + [(Verdict.ERROR, complaint) for complaint in complaints if complaint]
        self.outcome = _outcome(findings)
        for timer in tuple(self._timers):
            timer.cancel()
            timer.join()
        try:
            with self.last_cleanup, self.cleanup:
                self.first_cleanup.close()
        except (UnkindError, OSError) as error:
            self.outcome = _outcome([*findings, (Verdict.ERROR, f"The clean-up failed: {error}")])
        finally:
            self.journal.add(self.outcome)
            self.journal.close()
            shutil.rmtree(self.private, ignore_errors=True)
            self._write_results(findings)

    def _write_results(self, findings: list[Finding]) -> None:
        try:
            self.directory.write_results()
        except OSError as error:
            message = f"Cannot write the results to {self.directory.path}: {error.strerror}. Free some space there."
            self.outcome = _outcome([*findings, (Verdict.ERROR, message)])
        finally:
            self.directory.close()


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

"""A pytest session that runs variations of one subject as they come, and so gives each the subject's fixtures."""

import json
import os
import signal
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from unkind.model.errors import HarnessError, UsageError
from unkind.model.events import Outcome
from unkind.model.objects import Object
from unkind.model.verdict import Verdict
from unkind.system.process import Process, log_tail
from unkind.system.scratch import Scratch

PLUGIN = "unkind.plugin.worker"
INBOX = "UNKIND_INBOX"  # names the folder in which the session finds these files
JOB, STOP = "job.json", "stop"
POLL = 0.02
_PYTEST_USAGE_ERRORS = (2, 4, 5)
_CLEAN_UP_TIME = 60


@dataclass
class Job:
    folder: str  # its run directory
    document: Object
    role: Literal["plain", "baseline", "trial", "replay"] = "plain"
    baseline: str = ""  # the file that a trial is compared with
    needs_new_clusters: bool = False
    reuses_set_up: bool = False

    @classmethod
    def read(cls, path: Path) -> "Job":
        return cls(**json.loads(path.read_text()))

    @property
    def result_file(self) -> Path:
        return Path(self.folder, "trial.json")

    def result(self) -> Outcome | None:
        """How it ended, before its fixtures were torn down; None until its run directory is whole."""
        try:
            saved = json.loads(self.result_file.read_text())
        except (OSError, ValueError):
            return None
        return Outcome(verdict=saved["verdict"], message=saved["message"], time=saved["seconds"])

    def save(self, result: Outcome) -> None:
        saved = {"verdict": result.verdict, "message": result.message, "seconds": result.time}
        self.result_file.parent.mkdir(parents=True, exist_ok=True)
        self.result_file.write_text(json.dumps(saved))


class Worker:
    def __init__(self, target: str, options: list[str]) -> None:
        """`target` is a scenario file or a test, and `options` are pytest's."""
        self._target = target
        self._command = [sys.executable, "-m", "pytest", "-p", PLUGIN, "-p", "no:cacheprovider", "-q", "--tb=short"]
        self._command += [target, *options, "--unkind-repeat=1", "--numprocesses=0", "--maxfail=0"]
        self._inbox = Scratch()
        self._process: Process | None = None
        self._has_worked = False
        self.job: Job | None = None

    def begin(self, job: Job) -> None:
        inbox, self.job = self._inbox.path, job
        (inbox / "next").write_text(json.dumps(asdict(job)))
        (inbox / "next").replace(inbox / JOB)
        if self._process is None:
            env = {**os.environ, INBOX: str(inbox), "GITHUB_STEP_SUMMARY": ""}
            with (inbox / "log").open("wb") as log:
                self._process = Process(self._command, output=log, env=env, spare_daemons=True)

    def poll(self) -> Outcome | None:
        """The result of its job, once. A session that dies later than in its first job is started again."""
        assert self.job
        assert self._process
        code, result = self._process.exit_code, self.job.result()
        if code is not None:
            self._process.kill()
            self._process = None
        if code is not None and not result:
            said = log_tail(self._inbox.path / "log")
            if not self._has_worked:
                kind = UsageError if code in _PYTEST_USAGE_ERRORS else HarnessError
                raise kind(f"pytest ran nothing of {self._target}:\n{said}")
            result = Outcome(verdict=Verdict.ERROR, message=f"pytest exited with code {code}:\n{said}")
            self.job.save(result)
            self._has_worked = False
        elif result:
            self._has_worked = True
        if result:
            self.job = None
        return result

    def run(self, job: Job) -> Outcome:
        self.begin(job)
        while (result := self.poll()) is None:
            time.sleep(POLL)
        return result

    def ask_to_stop(self) -> None:
        stop = self._inbox.path / STOP
        if self._process and not stop.exists():
            stop.touch()
            if self.job:
                self._process.send(signal.SIGINT)

    def close(self) -> None:
        try:
            self.ask_to_stop()
            if self._process:
                self._process.wait(_CLEAN_UP_TIME)
        finally:
            if self._process:
                self._process.kill()
            self._inbox.remove()

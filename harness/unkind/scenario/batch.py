"""Runs variations of one subject as pytest items, which is what spreads them over workers and gives them fixtures."""

import json
import os
import signal
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from unkind.model.errors import HarnessError, UsageError
from unkind.model.events import Outcome
from unkind.model.objects import Object
from unkind.system.process import Process, last_lines
from unkind.system.scratch import Scratch

VARIABLE = "UNKIND_BATCH"
_PYTEST_USAGE_ERRORS = (2, 4, 5)
_CLEAN_UP_TIME = 60


@dataclass
class Job:
    folder: str  # its run directory
    document: Object
    role: Literal["plain", "baseline", "trial", "confirmation"] = "plain"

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


@dataclass
class Batch:
    target: str  # a scenario file, or a test
    jobs: list[Job]
    deadline: float | None = None  # by time.time(); no job begins after it
    stop_at_first: bool = False
    baseline: list[str] = field(default_factory=list)  # its run directories, for trials
    ignored: list[str] = field(default_factory=list)

    @classmethod
    def from_environment(cls) -> "Batch":
        data = json.loads(Path(os.environ[VARIABLE]).read_text())
        return cls(**{**data, "jobs": [Job(**job) for job in data["jobs"]]})

    def run(self, options: list[str], workers: int = 1, on_progress: Callable[[], None] = lambda: None) -> None:
        """`options` are pytest's."""
        workers = min(workers, len(self.jobs))
        command = [sys.executable, "-m", "pytest", "-p", "unkind.plugin.batches", "-p", "no:cacheprovider", "-q"]
        command += [
            "--tb=short",
            self.target,
            *options,
            "--unkind-repeat=1",
            f"--numprocesses={workers if workers > 1 else 0}",
        ]
        command += ["--maxschedchunk=1", *["--maxfail=1"] * self.stop_at_first]
        with Scratch() as folder, Path(folder, "log").open("w+b") as log:
            Path(folder, "batch.json").write_text(json.dumps(asdict(self)))
            env = {**os.environ, VARIABLE: str(Path(folder, "batch.json")), "GITHUB_STEP_SUMMARY": ""}
            process = Process(command, output=log, env=env, spare_daemons=True)
            try:
                while (code := process.wait(0.25)) is None:
                    on_progress()
            finally:
                process.send(signal.SIGINT)
                process.wait(_CLEAN_UP_TIME)
                process.kill()
            on_progress()
            log.seek(0)
            said = last_lines(log.read().decode(errors="replace"), 25)
        if code and not any(job.result() for job in self.jobs):
            raise (UsageError if code in _PYTEST_USAGE_ERRORS else HarnessError)(
                f"pytest ran nothing of {self.target}:\n{said}"
            )

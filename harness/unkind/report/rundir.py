"""A run's directory, and its result.json."""

import hashlib
import itertools
import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

from unkind.model.errors import HarnessError, UsageError
from unkind.model.events import CheckEvent, ClusterEvent
from unkind.model.history import History
from unkind.model.redaction import SECRETS
from unkind.model.verdict import Verdict
from unkind.report import page
from unkind.report.story import fault_lines, outcome_of, tell
from unkind.system.host import MIB, require_room
from unkind.system.journal import read_history
from unkind.system.scratch import try_lock

RESULT_FORMAT = 1
_LONGEST_NAME = 120
HISTORY, RESULT, REPORT, LOGS = "history.jsonl", "result.json", "report.html", "logs"


class FolderNames:
    """Readable where they can be, and never the same for two runs."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def unique(self, label: str) -> str:
        name = readable = re.sub(r"[^-\w.]+", "-", label, flags=re.ASCII).strip("-.")
        # pytest-xdist's workers do not know each other's names, so a label that lost anything is told apart too.
        if not re.fullmatch(r"[-\w./ ]+(\[[-\w.]+\])?", label, re.ASCII) or not 0 < len(name) <= _LONGEST_NAME:
            name = readable = f"{name[:_LONGEST_NAME]}-{hashlib.sha256(label.encode()).hexdigest()[:6]}"
        copies = itertools.count(2)
        while name in self._taken:
            name = f"{readable}-{next(copies)}"
        self._taken.add(name)
        return name


class RunDirectory:
    """Replaces what an earlier run left there, and nothing else."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.logs = self.path / LOGS
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            require_room(self.path, MIB, "output folder")  # before an earlier run's results are removed
            self._lock = try_lock(self.path)
            if self._lock is None:
                raise UsageError(f"Another run is writing to {path}. Choose another output folder.")
            self._clear()
        except OSError as error:
            raise HarnessError(f"Cannot use {path} for the run: {error.strerror}. Choose another folder.") from None

    def _clear(self) -> None:
        leftovers = [self.path / name for name in (RESULT, REPORT, LOGS) if (self.path / name).exists()]
        if leftovers and not (self.path / HISTORY).exists():
            self.close()
            raise UsageError(f"{leftovers[0]} is not from an unkind run and would be lost. Choose another folder.")
        shutil.rmtree(self.logs, ignore_errors=True)
        for name in (RESULT, REPORT):
            (self.path / name).unlink(missing_ok=True)
        (self.path / HISTORY).touch()
        self.logs.mkdir()

    def write_results(self) -> None:
        """From the saved history, so that nothing is written that it has redacted."""
        self._redact_cluster_logs()
        history = read_history(self.path / HISTORY)
        (self.path / RESULT).write_text(json.dumps(summarize(history), indent=2) + "\n")
        has_violation = any(check.verdict == Verdict.FAIL for check in history.of(CheckEvent))
        if has_violation or outcome_of(history).verdict != Verdict.PASS:
            write_report(self.path, history)

    def _redact_cluster_logs(self) -> None:
        """Each cluster has a folder. The files beside them are the controllers' own logs, which stay as printed."""
        for log in self.logs.glob("*/**/*"):
            if log.is_file() and SECRETS.may_hold_secret(data := log.read_bytes()):
                log.write_bytes(b"".join(map(_redacted_line, data.splitlines(keepends=True))))

    def close(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None


def _redacted_line(line: bytes) -> bytes:
    return SECRETS.text(line.decode(errors="replace")).encode() if SECRETS.may_hold_secret(line) else line


def write_report(directory: Path, history: History) -> Path:
    """`history` must be one that was read from the file, as only there are secrets redacted."""
    path = directory / REPORT
    path.write_text(page.render(history, directory / LOGS), encoding="utf-8", errors="replace")
    return path


def summarize(history: History) -> dict[str, Any]:
    outcome = outcome_of(history)
    clusters = history.of(ClusterEvent)
    return {
        "format": RESULT_FORMAT,
        "name": history.header.get("name"),
        "verdict": outcome.verdict,
        "summary": tell(history, {}).sentence,
        "message": outcome.message,
        "checks": [
            {
                "name": check.name,
                "verdict": check.verdict,
                "expected": check.expected,
                "message": check.message,
            }
            for check in history.of(CheckEvent)
        ],
        "faults": [
            {"name": name, "fired": fired > 0, "times": fired, "target": target, "fault": description}
            for name, target, description, fired in fault_lines(history)
        ],
        "versions": {
            "unkind": history.header.get("unkind"),
            "kubernetes": clusters[0].kubernetes if clusters else None,
        },
        "clusters": [
            {"name": c.cluster, "backend": c.backend, "kubernetes": c.kubernetes, "nodes": c.nodes} for c in clusters
        ],
        "seconds": round(history.events[-1].time, 3) if history.events else 0,
    }

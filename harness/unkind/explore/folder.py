"""An exploration's output folder, and whether the trials in it still count."""

import json
import shutil
from pathlib import Path

from unkind.explore.runs import BASELINE, CONFIRMATIONS, TRIALS
from unkind.model.errors import UsageError
from unkind.model.objects import Object
from unkind.system.scratch import try_lock

FORMAT = 1
SUMMARY = "summary.json"


class Folder:
    def __init__(self, path: Path) -> None:
        """Takes it for as long as this process lives. The baseline is always learned anew."""
        self._path = path
        path.mkdir(parents=True, exist_ok=True)
        if try_lock(path) is None:
            raise UsageError(f"Another exploration is writing to {path}. Give each its own --out.")
        try:
            earlier = json.loads((path / SUMMARY).read_text())
            self._subject: list[object] = earlier["subject"]
            self._is_complete = bool(earlier.get("complete"))
        except (OSError, ValueError, KeyError, TypeError):
            if taken := next(
                (name for name in (SUMMARY, BASELINE, TRIALS, CONFIRMATIONS) if (path / name).exists()), None
            ):
                raise UsageError(
                    f"{path / taken} is not from unkind and would be lost. Choose another --out."
                ) from None
            self._subject, self._is_complete = [], False
            self.save({})
        shutil.rmtree(path / BASELINE, ignore_errors=True)

    def resumes(self, subject: list[object]) -> bool:
        """Only an unfinished exploration of the very same thing. The runs of any other are removed."""
        if subject == self._subject and not self._is_complete:
            return True
        for name in (TRIALS, CONFIRMATIONS):
            shutil.rmtree(self._path / name, ignore_errors=True)
        self._subject = subject
        self.save({})
        return False

    def save(self, summary: Object) -> None:
        draft = self._path / f".{SUMMARY}"
        draft.write_text(json.dumps({"format": FORMAT, "subject": self._subject, **summary}, indent=2) + "\n")
        draft.replace(self._path / SUMMARY)

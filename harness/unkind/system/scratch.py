"""Private temporary folders for keys and data. One whose owner was killed is swept up by a later run."""

import fcntl
import os
import shutil
import tempfile
from pathlib import Path

_PREFIX = "unkind-scratch-"
_MARKER = ".owned"


def try_lock(path: Path) -> int | None:
    """A descriptor that holds the file or folder's lock, or None if another holds it."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


class Scratch:
    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX))
        self._lock = try_lock(self.path)
        (self.path / _MARKER).touch()  # only now may a sweep look at the lock

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.remove()

    def folder(self, name: str) -> Path:
        return Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self.path))

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None


def sweep() -> list[Path]:
    """Removes this user's abandoned scratch folders."""
    removed = []
    for path in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        try:
            ours = path.lstat().st_uid == os.getuid() and not path.is_symlink() and (path / _MARKER).exists()
            lock = try_lock(path) if ours else None
        except OSError:
            continue  # another sweep was quicker
        if lock is not None:
            shutil.rmtree(path, ignore_errors=True)
            os.close(lock)
            removed.append(path)
    return removed

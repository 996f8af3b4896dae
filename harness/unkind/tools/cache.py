"""A cache entry appears whole or not at all, is installed by one process at a time, and is checked on use."""

import fcntl
import hashlib
import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from unkind.model.errors import HarnessError

_MANIFEST = "manifest.json"
Installer = Callable[[Path, Path], None]  # (folder to fill with programs, folder for rubbish)


def cache_root() -> Path:
    if chosen := os.environ.get("UNKIND_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "unkind"


def announce(message: str) -> None:
    print(f"unkind: {message}", file=sys.stderr, flush=True)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def entry_path(name: str) -> Path:
    return cache_root() / "tools" / name


def is_intact(entry: Path, *, thorough: bool = False) -> bool:
    """Hashes only the files whose time stamp has changed, unless `thorough`."""
    try:
        files = json.loads((entry / _MANIFEST).read_text())
        for name, (size, modified, digest) in files.items():
            path = entry / name
            found = path.stat()
            if found.st_size != size or not os.access(path, os.X_OK):
                return False
            if (thorough or found.st_mtime_ns != modified) and sha256(path) != digest:
                return False
    except (OSError, ValueError, TypeError, AttributeError):
        return False
    return bool(files)


def ensure(name: str, install: Installer, *, thorough: bool = False) -> Path:
    entry = entry_path(name)
    if is_intact(entry, thorough=thorough):
        return entry
    try:
        with locked(entry.with_name(f".{name}.lock"), f"installing {name}"):
            if not is_intact(entry, thorough=thorough):
                announce(f"{'repairing the damaged' if entry.exists() else 'installing'} {name} in {entry.parent}")
                _install(entry, install)
    except OSError as error:
        raise HarnessError(
            f"Cannot install {name}: {error}. Make room in {cache_root()}, or set UNKIND_CACHE to another folder."
        ) from error
    return entry


@contextmanager
def locked(path: Path, activity: str) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            announce(f"waiting for another process that is {activity}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _install(entry: Path, install: Installer) -> None:
    staging = entry.with_name(f".{entry.name}.partial")
    shutil.rmtree(staging, ignore_errors=True)  # from an interrupted install
    programs, rubbish = staging / "programs", staging / "rubbish"
    try:
        programs.mkdir(parents=True)
        rubbish.mkdir()
        install(programs, rubbish)
        files = {
            str(path.relative_to(programs)): (path.stat().st_size, path.stat().st_mtime_ns, sha256(path))
            for path in programs.rglob("*")
            if path.is_file() and os.access(path, os.X_OK)
        }
        (programs / _MANIFEST).write_text(json.dumps(files))
        if entry.exists():
            entry.rename(rubbish / "damaged")
        programs.rename(entry)
    finally:
        shutil.rmtree(staging, ignore_errors=True)

"""A digest of all that a run was made from. When in doubt it differs, and earlier trials are made again."""

import hashlib
import os
import re
import sys
import uuid
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from unkind.clusters.simulated.fleet import is_operators
from unkind.kube.inputs import roots_of
from unkind.model.events import Change
from unkind.model.history import History
from unkind.report.rundir import HISTORY
from unkind.run.run import Run

_MOST_FILES = 20_000  # in one folder and those below it
_OUTPUT = re.compile(r"\..*|__pycache__|unkind-runs|node_modules|.*\.(log|out)")
_OF_THE_TERMINAL = re.compile(
    r"_|OLDPWD|SHLVL|COLUMNS|LINES|WINDOWID|(TERM|TMUX|SSH_|XDG_SESSION|PYTEST_CURRENT).*|UNKIND_INBOX"
)


def ingredients_of(run: Run) -> set[Path]:
    """What the test named, the modules that it imported, and the environments of its Python programs."""
    files = (getattr(module, "__file__", None) for module in tuple(sys.modules.values()))
    installed = (sys.prefix + os.sep, sys.base_prefix + os.sep)
    found = run.ingredients | {Path(file) for file in files if isinstance(file, str) and not file.startswith(installed)}
    for program in (path for path in run.ingredients if path.parent.name == "bin"):
        for packages in program.parents[1].glob("lib/python*/site-packages"):
            found.update(packages.glob("*.dist-info/RECORD"))
            lines = (line for file in packages.glob("*.pth") for line in file.read_bytes().splitlines())
            found.update(Path(os.fsdecode(line)) for line in lines if line.startswith(b"/"))  # editable installs
    return found


def fingerprint(ingredients: Iterable[Path], history: History, out: Path) -> str:
    """`out` is the exploration's own folder."""
    parts = sorted(_digest(path, out) for path in ingredients)
    parts += sorted(f"{key}={value}" for key, value in os.environ.items() if not _OF_THE_TERMINAL.fullmatch(key))
    pods = (change.object for change in history.of(Change) if change.resource == "pods")
    containers = (each for pod in filter(is_operators, pods) for each in pod["status"].get("containerStatuses", ()))
    parts += sorted({container.get("imageID", "") for container in containers} - {""})
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _digest(path: Path, out: Path) -> str:
    try:
        if path.is_file() and path.name.lower().partition(".")[0] != "kustomization":
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        stamps = list(islice((stamp for root in roots_of(path) for stamp in _stamps(root, out)), _MOST_FILES + 1))
    except PermissionError:
        return uuid.uuid4().hex
    return uuid.uuid4().hex if len(stamps) > _MOST_FILES else hashlib.sha256(ascii(stamps).encode()).hexdigest()


def _stamps(root: Path, out: Path) -> Iterator[tuple[str, int, int]]:
    """The time of a file's last change is one that no tool can set back."""
    for folder, folders, files in os.walk(root):
        is_skipped = Path(folder) == out or HISTORY in files or "pyvenv.cfg" in files
        folders[:] = [] if is_skipped else sorted(name for name in folders if not _OUTPUT.fullmatch(name))
        for path in (Path(folder, name) for name in sorted(files) if not (is_skipped or _OUTPUT.fullmatch(name))):
            if path.is_file():
                status = path.stat()
                yield str(path), status.st_size, status.st_ctime_ns

"""What unkind needs of the machine. Importable on any platform."""

import shutil
import sys
from pathlib import Path

from unkind.model.errors import HarnessError

MIB = 1 << 20


def is_supported() -> bool:
    return sys.platform == "linux"


def require_support() -> None:
    if not is_supported():
        raise HarnessError(f"unkind runs on Linux, not on {sys.platform}. Use a Linux VM or container, or WSL 2.")


def lack_of_room(folder: Path, needed: int, setting: str) -> str | None:
    """`setting` is what moves the folder elsewhere."""
    try:
        free = shutil.disk_usage(folder).free
    except OSError:
        return None  # whoever uses the folder can say more about that
    if free >= needed:
        return None
    return (
        f"The disk of {folder} is full: {free / MIB:.1f} MiB are free, and {needed // MIB} MiB are needed. "
        f"Free some space there, or choose another {setting}."
    )


def require_room(folder: Path, needed: int, setting: str) -> None:
    if complaint := lack_of_room(folder, needed, setting):
        raise HarnessError(complaint)

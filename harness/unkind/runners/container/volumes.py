"""The files of a volume, and how they are replaced."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from unkind.model.objects import Object
from unkind.model.references import objects_in, parts_of
from unkind.runners.container.sources import Sources

_PROJECTING = ("configMap", "secret", "downwardAPI", "projected")
_SMALL = 1 << 16


class File(NamedTuple):
    content: bytes
    mode: int = 0o644


def is_projected(volume: Object) -> bool:
    """Whether its files come from the API. Any other volume starts as an empty folder."""
    return any(key in volume for key in _PROJECTING)


def files(volume: Object, sources: Sources, token: Callable[[Object], str]) -> dict[str, File]:
    """By their paths. `token` is given a serviceAccountToken projection."""
    default = next((volume[key].get("defaultMode", 0o644) for key in _PROJECTING if key in volume), 0)
    at_least = 0o440 if "fsGroup" in sources.pod["spec"].get("securityContext", {}) else 0
    return {
        item["path"]: File(content, item.get("mode", default) | at_least)
        for part in parts_of(volume)
        for item, content in _items(part, sources, token)
    }


def _items(part: Object, sources: Sources, token: Callable[[Object], str]) -> Iterator[tuple[Object, bytes]]:
    for kind, reference in objects_in(part):
        for item in reference.get("items") or [{"key": key, "path": key} for key in sources.data(kind, reference)]:
            if (content := sources.value(kind, reference, item["key"])) is not None:
                yield item, content
    for item in part.get("downwardAPI", {}).get("items", []):
        yield item, sources.downward(item).encode()
    if projection := part.get("serviceAccountToken"):
        yield projection, token(projection).encode()


def contents_under(folder: Path) -> Iterator[bytes]:
    """Of its small files, at any depth."""
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            with contextlib.suppress(OSError):  # its program may have removed or hidden it
                if path.is_file() and path.stat().st_size < _SMALL:
                    yield path.read_bytes()


def write(folder: Path, contents: Mapping[str, File]) -> None:
    """As a kubelet does, since watchers count on it: each name links into ..data, a link that is swapped at once."""
    folder.mkdir(parents=True, exist_ok=True)
    current, upcoming = folder / "..data", folder / "..data_tmp"
    previous = current.resolve() if current.is_symlink() else None
    version = Path(tempfile.mkdtemp(prefix="..", dir=folder))
    version.chmod(0o755)
    for name, (content, mode) in contents.items():
        (version / name).parent.mkdir(parents=True, exist_ok=True)
        (version / name).write_bytes(content)
        (version / name).chmod(mode)
    upcoming.symlink_to(version.name)
    upcoming.replace(current)
    names = {entry.name for entry in version.iterdir()}
    for name in names:
        if not (folder / name).exists():
            (folder / name).symlink_to(f"..data/{name}")
    if previous:
        for entry in previous.iterdir():
            if entry.name not in names and (folder / entry.name).is_symlink():
                (folder / entry.name).unlink()
        shutil.rmtree(previous)

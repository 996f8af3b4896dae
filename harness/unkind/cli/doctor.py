"""`unkind doctor`: what this machine can run, and what would make it run more. It installs nothing."""

import os
import platform
import shutil
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from unkind.cli.options import settings_for_each_version
from unkind.clusters.kind import images
from unkind.clusters.kind.engine import Engine
from unkind.model.errors import HarnessError, UnkindError
from unkind.model.text import table
from unkind.model.verdict import Verdict
from unkind.runners.sandbox.namespaces import require_namespaces
from unkind.settings import Settings
from unkind.system.ports import Port
from unkind.tools import cache, catalog

Row = tuple[str, str, str]
_OK, _NOTE, _PROBLEM = "ok", "note", "PROBLEM"
_ROOM_NEEDED = 2 << 30


def doctor(arguments: Namespace) -> int:
    rows = list(_machine())
    for settings in settings_for_each_version(arguments):
        rows += [
            *(_program(name, settings) for name in (*catalog.LOCAL_PROGRAMS, "kubectl", "helm", "kind")),
            _kind(settings),
        ]
    print(table(["", "what", "state"], list(dict.fromkeys(rows))))
    return Verdict.ERROR.exit_code if any(row[0] == _PROBLEM for row in rows) else 0


def _machine() -> Iterator[Row]:
    about = f"{platform.system()} {platform.machine()}, Python {platform.python_version()}, unkind {version('unkind')}"
    yield _OK, "platform", about
    yield _folder("cache", cache.cache_root(), "UNKIND_CACHE")
    yield _folder("temporary files", Path(tempfile.gettempdir()), "TMPDIR")
    try:
        Port().release()
        yield _OK, "loopback", "a port can be opened"
    except HarnessError as error:
        yield _PROBLEM, "loopback", str(error)
    try:
        require_namespaces()
        yield _OK, "namespaces", "a host program can be given a pod's surroundings"
    except HarnessError as error:
        yield _NOTE, "namespaces", f"{error} Only install with a command, and in_cluster, need them."


def _folder(what: str, path: Path, variable: str) -> Row:
    existing = next(folder for folder in (path, *path.parents) if os.path.exists(folder))  # noqa: PTH110 - never raises
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        return _PROBLEM, what, f"{path} cannot be written to; set {variable} to another folder"
    free = shutil.disk_usage(existing).free
    advice = "" if free > _ROOM_NEEDED else f"; free some, or set {variable}"
    return _NOTE if advice else _OK, what, f"{path}, {free / 2**30:.1f} GiB free{advice}"


def _program(name: str, settings: Settings) -> Row:
    try:
        if own := catalog.named_by_user(name):
            return _OK, name, f"your own, {own}"
    except UnkindError as error:
        return _PROBLEM, name, str(error)
    entry = cache.entry_path(catalog.package_of(name).entry(settings.kubernetes))
    if cache.is_intact(entry, thorough=True):
        return _OK, name, str(entry / name)
    state = "is damaged" if os.path.exists(entry) else "is not installed yet"  # noqa: PTH110
    return _NOTE, name, f"{entry.name} {state}; `unkind tools --kubernetes {settings.kubernetes}` fetches it"


def _kind(settings: Settings) -> Row:
    try:
        engine = Engine.find()
    except UnkindError as error:
        if settings.backend == "kind":
            return _PROBLEM, "kind back end", f"{error}; start Docker or Podman"
        return _NOTE, "kind back end", f"{error}; the local back end needs neither"
    image = images.preferred(engine, settings.kubernetes)
    if engine.has_image(image):
        return _OK, "kind back end", f"{engine.name} has {image}"
    return _NOTE, "kind back end", f"{engine.name} has to pull {image}; or {images.how_to_build(settings.kubernetes)}"

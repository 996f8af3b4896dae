"""A record of each kind cluster that we made, so that a later run removes what a killed one left, and no more."""

import os
import secrets
import shutil
from pathlib import Path

from unkind.clusters.kind.engine import Engine
from unkind.system.scratch import try_lock
from unkind.tools.cache import cache_root

_KEPT, _CLAIMED = "kept", "claimed"


def _records(engine: Engine) -> Path:
    return cache_root() / "clusters" / engine.name


class Claim:
    """Made before the cluster is, and locked for as long as its owner lives."""

    def __init__(self, engine: Engine) -> None:
        self.name = f"unkind-{secrets.token_hex(4)}"
        self.folder = _records(engine) / self.name
        self.folder.mkdir(mode=0o700, parents=True)
        self._lock = try_lock(self.folder)
        (self.folder / _CLAIMED).touch()  # only now may others look at the lock

    @property
    def is_kept(self) -> bool:
        return (self.folder / _KEPT).exists()

    def keep(self) -> None:
        (self.folder / _KEPT).touch()

    def release(self, *, is_gone: bool) -> None:
        if is_gone:
            shutil.rmtree(self.folder, ignore_errors=True)
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None


def containers_of(engine: Engine, cluster: str) -> list[str]:
    listed = engine.run("ps", "--all", f"--filter=label=io.x-k8s.kind.cluster={cluster}", "--format={{.Names}}")
    return sorted(listed.split())


def remove_abandoned(engine: Engine, *, kept_too: bool) -> list[str]:
    removed = []
    for marker in _records(engine).glob(f"*/{_CLAIMED}"):
        folder = marker.parent
        try:
            lock = try_lock(folder) if kept_too or not (folder / _KEPT).exists() else None
        except FileNotFoundError:
            continue  # its owner has just removed it
        if lock is not None:
            try:
                if containers := containers_of(engine, folder.name):
                    engine.run("rm", "--force", "--volumes", *containers)
                    removed.append(folder.name)
                shutil.rmtree(folder, ignore_errors=True)
            finally:
                os.close(lock)
    return removed


def engines_with_records() -> list[Engine]:
    markers = (cache_root() / "clusters").glob(f"*/*/{_CLAIMED}")
    return [Engine(name) for name in sorted({marker.parent.parent.name for marker in markers})]

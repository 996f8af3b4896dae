"""Which programs there are, where each comes from, and which one to run."""

import os
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from unkind.model.errors import UnkindError, UsageError
from unkind.tools import cache

DEFAULT_KUBERNETES = "1.34.3"
_NEWEST_PATCH = {29: 4, 30: 3, 31: 4, 32: 3, 33: 4, 34: 3, 35: 4, 36: 8, 37: 3}
_SERVERS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")


@dataclass(frozen=True)
class Package:
    name: str
    programs: tuple[str, ...]
    version: str | None = None  # None: that of Kubernetes
    go_package: str | None = None  # None: it comes from conda-forge

    def entry(self, kubernetes: str) -> str:
        return f"{self.name}-{self.version or kubernetes}"


PACKAGES = (
    Package("kubernetes-server", _SERVERS),
    Package("kubernetes-node", ("kubelet", "kubeadm", "kube-proxy")),
    Package("kubernetes-client", ("kubectl",)),
    Package("kubernetes-kind", ("kind",), "0.31.0"),
    Package("kubernetes-helm", ("helm",), "4.2.0"),
    Package("coredns", ("coredns",), "1.8.4"),
    Package("etcd", ("etcd",), "3.6.17", "go.etcd.io/etcd/server/v3"),
    Package("toxiproxy", ("toxiproxy-server",), "2.11.0", "github.com/Shopify/toxiproxy/v2/cmd/server"),
)
LOCAL_PROGRAMS = (*_SERVERS, "etcd", "toxiproxy-server")

# pytest captures output; its plugin sets this so that an install's progress still reaches the terminal.
show_progress: Callable[[], AbstractContextManager[object]] = nullcontext


def kubernetes_version(text: str) -> str:
    """The full form of "1.34.3", "v1.34.3" or "1.34"."""
    found = re.fullmatch(r"v?1\.([0-9]+)(?:\.([0-9]+))?", str(text).strip())
    if found and int(found[1]) >= min(_NEWEST_PATCH):
        patch = found[2] or _NEWEST_PATCH.get(int(found[1]))
        if patch is not None:
            return f"1.{found[1]}.{patch}"
    known = ", ".join(f"1.{minor}.{patch}" for minor, patch in _NEWEST_PATCH.items())
    raise UsageError(f"'{text}' is not a Kubernetes version that unkind can run. Choose one such as {known}.")


def nearest_kubernetes(version: str) -> str:
    """For a cluster's own version, such as "1.33.7+k3s1", which may have no package: one of its minor that has."""
    minor = int(version.split(".")[1])
    return f"1.{minor}.{_NEWEST_PATCH[minor]}" if minor in _NEWEST_PATCH else version.partition("+")[0]


def package_of(program: str) -> Package:
    return next(package for package in PACKAGES if program in package.programs)


def named_by_user(program: str) -> Path | None:
    variable = "UNKIND_" + program.upper().replace("-", "_")
    if named := os.environ.get(variable):
        path = Path(named).expanduser().absolute()
        if not (path.is_file() and os.access(path, os.X_OK)):
            raise UsageError(f"{variable} names {path}, which is not an executable file. Correct or unset it.")
        return path
    if named := os.environ.get("UNKIND_BIN_DIR"):
        folder = Path(named).expanduser().absolute()
        if not folder.is_dir():
            raise UsageError(f"UNKIND_BIN_DIR names {folder}, which is not a folder. Correct or unset it.")
        return folder / program if (folder / program).exists() else None
    return None


def own_kubernetes() -> str | None:
    """The version of the user's own apiserver, which runs whichever one was asked for."""
    from unkind.system.process import run

    try:
        own = named_by_user("kube-apiserver")
        return run([own, "--version"], timeout=30).rpartition(" v")[2].strip().partition("-")[0] if own else None
    except UnkindError:
        return None  # the first cluster meets the same, and its run says so


def locate(program: str, kubernetes: str = DEFAULT_KUBERNETES, *, thorough: bool = False) -> Path:
    """The user's own copy of the program, or else the cached one, installed if need be."""
    if path := named_by_user(program):
        return path
    package = package_of(program)
    entry = cache.entry_path(package.entry(kubernetes))
    if not cache.is_intact(entry, thorough=thorough):
        with show_progress():
            cache.ensure(entry.name, lambda *folders: _install(package, kubernetes, *folders), thorough=thorough)
    return entry / program


def is_installed(program: str, kubernetes: str) -> bool:
    return bool(named_by_user(program)) or cache.is_intact(cache.entry_path(package_of(program).entry(kubernetes)))


def _install(package: Package, kubernetes: str, programs: Path, rubbish: Path) -> None:
    from unkind.tools import conda, golang  # slow to import, and needed once

    if package.go_package:
        golang.build(package.name, package.go_package, programs / package.programs[0], rubbish)
        return
    try:
        conda.unpack(package.name, package.version or kubernetes, rubbish / "package")
    except conda.Lacking:
        if package.version:
            raise
        _install_release(package, kubernetes, programs, rubbish)
        return
    for program in package.programs:
        (rubbish / "package" / "bin" / program).resolve().rename(programs / program)


def _install_release(package: Package, kubernetes: str, programs: Path, rubbish: Path) -> None:
    from unkind.tools import downloads, golang

    try:
        for program in package.programs:
            downloads.fetch(program, kubernetes, programs / program)
    except downloads.Unreachable as reason:
        cache.announce(
            f"{reason}. Building {', '.join(package.programs)} from source instead. The first build of a version "
            "takes about 20 minutes of CPU time and 5 GB of Go's caches, and goes on where it stopped if interrupted."
        )
        for leftover in programs.iterdir():
            leftover.unlink()
        golang.build_kubernetes(package.programs, kubernetes, programs, rubbish)

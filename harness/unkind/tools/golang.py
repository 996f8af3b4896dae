"""Builds the Go programs that conda-forge lacks. Go verifies the checksum of every module that goes in."""

import json
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from unkind.model.errors import HarnessError
from unkind.system.process import Process, log_tail, run
from unkind.tools import cache

_MODULES = Path(__file__).with_name("go")
_OLDEST_GO = (1, 26)
_GO_VERSION = "1.26.3"
_BUILD_TIMEOUT = 7200
_VERSION_PACKAGES = ("k8s.io/component-base/version", "k8s.io/client-go/pkg/version")


def build(module: str, package: str, output: Path, rubbish: Path) -> None:
    """From a module of ours, which leaves nothing in Go's own caches."""
    caches = {"GOCACHE": str(rubbish / "build"), "GOMODCACHE": str(rubbish / "modules")}
    go = _Go(output.name, rubbish, "-mod=readonly -modcacherw", GOTOOLCHAIN="local", **caches)
    go.compile(shutil.copytree(_MODULES / module, rubbish / "source"), [package], output)


def build_kubernetes(programs: Sequence[str], version: str, folder: Path, rubbish: Path) -> None:
    """In Go's own caches, so that an interrupted build goes on and later programs share its work."""
    go = _Go(f"Kubernetes {version}", rubbish, "-mod=mod -modcacherw", GOTOOLCHAIN="auto")
    source = Path(json.loads(go.fetch("mod", "download", "-json", f"k8s.io/kubernetes@v{version}", cwd=rubbish))["Dir"])
    requirements = rubbish / "kubernetes.mod"
    requirements.write_text(with_published_staging((source / "go.mod").read_text(), version))
    shutil.copyfile(source / "go.sum", requirements.with_suffix(".sum"))
    major, minor, _ = version.split(".")
    facts = {"gitVersion": f"v{version}", "gitMajor": major, "gitMinor": minor}
    stamps = [f"-X={package}.{name}={value}" for package in _VERSION_PACKAGES for name, value in facts.items()]
    go.compile(source, [f"-modfile={requirements}", *(f"./cmd/{name}" for name in programs)], folder, stamps)


def with_published_staging(go_mod: str, version: str) -> str:
    """Kubernetes' module lacks its staging folders. Each is published as a module of its own, at v0 for v1."""
    return re.sub(r"=> \./staging/src/(\S+)", rf"=> \1 v0.{version.removeprefix('1.')}", go_mod)


class _Go:
    def __init__(self, subject: str, rubbish: Path, flags: str, **variables: str) -> None:
        self._program, self._subject, self._log = find_go(), subject, rubbish / "build.log"
        self._env = {
            **{key: value for key, value in os.environ.items() if key not in ("GOROOT", "GOOS", "GOARCH")},
            "CGO_ENABLED": "0",
            "GOWORK": "off",
            "GOFLAGS": f"{flags} -buildvcs=false -trimpath",
            "GOTMPDIR": str(rubbish),
            **variables,
        }

    def fetch(self, *arguments: str, cwd: Path) -> str:
        try:
            return run([self._program, *arguments], timeout=900, env=self._env, cwd=cwd)
        except HarnessError as error:
            raise HarnessError(
                f"Cannot fetch the source of {self._subject}. Check the version, the network and GOPROXY, "
                f"or put your own programs in UNKIND_BIN_DIR.\n{error}"
            ) from error

    def compile(self, source: Path, targets: list[str], output: Path, stamps: Sequence[str] = ()) -> None:
        total = len(self.fetch("list", "-deps", *targets, cwd=source).split())
        flags = ["-v", "-gcflags=all=-dwarf=false", " ".join(["-ldflags=-s -w", *stamps])]
        command = [self._program, "build", *flags, "-o", str(output), *targets]
        with self._log.open("wb") as file, tqdm(desc=f"compiling {self._subject}", total=total, unit="pkg") as bar:
            process = Process(command, output=file, env=self._env, cwd=source)
            try:
                while process.wait(3) is None and bar.format_dict["elapsed"] < _BUILD_TIMEOUT:
                    bar.update(self._log.read_bytes().count(b"\n") - bar.n)
                is_late = process.exit_code is None
            finally:
                process.kill()
            if process.exit_code != 0:
                outcome = f"took over {_BUILD_TIMEOUT // 60} minutes" if is_late else "failed"
                raise HarnessError(f"Building {self._subject} with {self._program} {outcome}:\n{log_tail(self._log)}")
            bar.update(total - bar.n)


def find_go() -> str:
    if go := shutil.which("go"):
        try:
            said = run([go, "version"], timeout=30, env={**os.environ, "GOTOOLCHAIN": "local"})
        except HarnessError:
            said = ""
        if (found := re.search(r"go(\d+)\.(\d+)", said)) and (int(found[1]), int(found[2])) >= _OLDEST_GO:
            return go
    return str(cache.ensure(f"go-{_GO_VERSION}", _install_go) / "go" / "bin" / "go")


def _install_go(programs: Path, rubbish: Path) -> None:
    from unkind.tools import conda  # slow to import, and needed once

    conda.unpack("go", _GO_VERSION, rubbish / "package")
    (rubbish / "package" / "go").rename(programs / "go")

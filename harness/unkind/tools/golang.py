"""Builds the Go programs that conda-forge lacks. go.sum pins the checksum of every module that goes in."""

import os
import re
import shutil
from pathlib import Path

from tqdm import tqdm

from unkind.model.errors import HarnessError
from unkind.system.process import Process, log_tail, run
from unkind.tools import cache

_MODULES = Path(__file__).with_name("go")
_OLDEST_GO = (1, 26)
_GO_VERSION = "1.26.3"
_BUILD_TIMEOUT = 1800


def build(module: str, package: str, output: Path, rubbish: Path) -> None:
    go = find_go()
    env = {
        **{key: value for key, value in os.environ.items() if key not in ("GOROOT", "GOOS", "GOARCH")},
        "CGO_ENABLED": "0",
        "GOTOOLCHAIN": "local",
        "GOWORK": "off",
        "GOFLAGS": "-mod=readonly -modcacherw -buildvcs=false -trimpath",
        "GOCACHE": str(rubbish / "build"),
        "GOMODCACHE": str(rubbish / "modules"),
        "GOTMPDIR": str(rubbish),
    }
    source = shutil.copytree(_MODULES / module, rubbish / "source")
    try:
        total = len(run([go, "list", "-deps", package], timeout=900, env=env, cwd=source).split())
    except HarnessError as error:
        raise HarnessError(
            f"Cannot fetch the source of {output.name}. Check the network or GOPROXY, "
            f"or put the program in UNKIND_BIN_DIR.\n{error}"
        ) from error
    log = rubbish / "build.log"
    command = [go, "build", "-v", "-gcflags=all=-dwarf=false", "-ldflags=-s -w", "-o", str(output), package]
    with log.open("wb") as file, tqdm(desc=f"compiling {output.name}", total=total, unit="pkg") as bar:
        process = Process(command, output=file, env=env, cwd=source)
        try:
            while process.wait(3) is None and bar.format_dict["elapsed"] < _BUILD_TIMEOUT:
                bar.update(log.read_bytes().count(b"\n") - bar.n)
        finally:
            process.kill()
        if process.exit_code != 0:
            raise HarnessError(f"Building {output.name} with {go} failed:\n{log_tail(log)}")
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

"""A controller as a process on this machine, which finds its cluster through $KUBECONFIG."""

import contextlib
import os
import re
import socket
import sys
from dataclasses import dataclass, field
from pathlib import Path

from unkind.model.errors import UsageError
from unkind.runners.runner import Access
from unkind.system.ports import LOOPBACK, connect
from unkind.system.process import Process, find_program

_WAYS_TO_A_CLUSTER = ("KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT", "KUBERNETES_MASTER", "KUBECONFIG")


@dataclass
class HostRunner:
    command: list[str]
    env: dict[str, str] = field(default_factory=dict)
    cwd: Path = field(default_factory=Path.cwd)

    def verify(self) -> None:
        if not self.command:
            raise UsageError("A controller needs a command, such as ['bin/manager'].")
        if not self.cwd.is_dir():
            raise UsageError(f"The controller's working directory {self.cwd} does not exist.")
        if "KUBECONFIG" in self.env:
            raise UsageError("unkind sets KUBECONFIG itself, to lead through the proxy. Remove it from env.")
        self.program()

    def program(self) -> str:
        program = self.command[0]
        if path := find_program(program, self.cwd, self.env.get("PATH", search_path())):
            return path
        if not (self.cwd / program).is_file():
            where = f"in {self.cwd}" if os.sep in program else "on PATH"
            raise UsageError(f"The controller's program '{program}' is not {where}. Build it, or correct the path.")
        cure = f"Write ./{program}" if os.access(self.cwd / program, os.X_OK) else "Run chmod +x on it"
        raise UsageError(f"The controller's program '{program}' cannot be run. {cure}, or name its interpreter.")

    def files(self) -> list[Path]:
        """Its program, its folder, and whatever else its words may name."""
        words = [
            part for word in (*self.command[1:], *self.env.values()) for part in (word, *re.split(r"[\s=:]", word))
        ]
        named = [self.cwd / word for word in words if word and os.path.exists(self.cwd / word)]  # noqa: PTH110 - any text
        return [Path(self.program()), self.cwd, *named]

    def start(self, access: Access, output: int) -> Process:
        environment = self._environment(access.kubeconfig)
        command = [expand(word, environment) for word in self.command]
        return Process(command, output=output, env=environment, cwd=self.cwd)

    async def dial(self, port: int) -> socket.socket:
        return await connect(socket.socket(), LOOPBACK, port)

    def reach(self, port: int) -> None: ...
    def close(self) -> None: ...

    def _environment(self, kubeconfig: Path) -> dict[str, str]:
        home = home_without_kube(kubeconfig.parent)
        if not (home / ".kube").exists():  # for a program that ignores KUBECONFIG
            (home / ".kube").mkdir()
            (home / ".kube" / "config").symlink_to(kubeconfig)
        ours = inherited_environment(home) | {"KUBECONFIG": str(kubeconfig)}
        return ours | {key: expand(value, ours | self.env) for key, value in self.env.items()}


def inherited_environment(home: Path) -> dict[str, str]:
    inherited = {key: value for key, value in os.environ.items() if key not in _WAYS_TO_A_CLUSTER}
    direct = ",".join(filter(None, ["127.0.0.1,localhost", inherited.get("no_proxy") or inherited.get("NO_PROXY")]))
    ours = {"HOME": str(home), "PATH": search_path(), "NO_PROXY": direct, "no_proxy": direct, "PYTHONUNBUFFERED": "1"}
    return inherited | ours


def search_path() -> str:
    """As if the environment that unkind is installed in had been activated."""
    path = os.environ.get("PATH", os.defpath)
    own = str(Path(sys.executable).parent)
    return path if sys.prefix == sys.base_prefix or own in path.split(os.pathsep) else own + os.pathsep + path


def expand(word: str, environment: dict[str, str]) -> str:
    """$(NAME), as in a pod's command. An unknown name stays as it is."""
    return re.sub(r"\$\((\w+)\)", lambda found: environment.get(found[1], found[0]), word)


def home_without_kube(folder: Path) -> Path:
    """The user's home but for ~/.kube, so that a program cannot reach their cluster."""
    home = folder / "home"
    if not home.exists():
        home.mkdir()
        with contextlib.suppress(OSError, RuntimeError):  # there may be no home
            for entry in Path.home().iterdir():
                if entry.name != ".kube":
                    (home / entry.name).symlink_to(entry)
    return home

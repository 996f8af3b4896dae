"""One pod's namespaces, and whether this machine allows them."""

import functools
import marshal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from unkind.model.errors import HarnessError
from unkind.system.process import Process

_INSIDE = Path(__file__).with_name("inside.py")
_PATIENCE = 60
# Each setting, the value with which it forbids, and one with which it allows.
_SWITCHES = (
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    *((f"user.max_{kind}_namespaces", "0", "15000") for kind in ("user", "mnt", "net", "uts")),
)


class Mount(NamedTuple):
    source: Path
    target: str
    is_read_only: bool = False


class Namespaces:
    """They outlast the lives of a program, as a pod's do."""

    def __init__(self, hostname: str, addresses: Sequence[str], stage: Path) -> None:
        """`stage` is an empty folder."""
        self._stage, self._lock = stage, threading.Lock()
        orders = {"hostname": hostname, "addresses": list(addresses)}
        self._holder, self._channel = _launch("hold", orders, subprocess.DEVNULL)
        if (first := self._channel.recv(1)) != b"\0":
            reason = _complaint(first + _rest(self._channel))
            self.close()
            raise HarnessError(f"Cannot make a pod's namespaces: {reason}.")

    def new_socket(self) -> socket.socket:
        """A TCP socket of the pod's network."""
        with self._lock:
            self._channel.sendall(b"\0")
            descriptors = socket.recv_fds(self._channel, 1, 1)[1]
        if not descriptors:
            raise ConnectionResetError("the process that holds the pod's network has ended")
        fresh = socket.socket(fileno=descriptors[0])
        fresh.set_inheritable(False)
        return fresh

    def run(
        self,
        command: Sequence[str],
        *,
        env: Mapping[str, str],
        cwd: Path,
        mounts: Sequence[Mount],
        needed: Sequence[Path],
        output: int,
    ) -> Process:
        """No mount hides a path in `needed`. The process is the program's own, not a wrapper's."""
        orders = {
            "holder": self._holder.pid,
            "stage": str(self._stage),
            "mounts": [(str(source), target, is_read_only) for source, target, is_read_only in mounts],
            "needed": [str(path) for path in needed],
            "cwd": str(cwd),
            "command": [str(word) for word in command],
            "env": dict(env),
        }
        process, channel = _launch("run", orders, output)
        with channel:
            answer = _rest(channel)
        if answer == b"\0":
            return process
        process.kill()
        if answer.startswith(b"\0"):
            raise HarnessError(f"Cannot run {_complaint(answer[1:])}. Check its #! line, or what it was built for.")
        raise HarnessError(f"Cannot give {command[0]} a pod's files: {_complaint(answer)}.")

    def close(self) -> None:
        self._holder.kill()
        with self._lock:
            self._channel.close()


def _launch(task: str, orders: Mapping[str, object], output: int) -> tuple[Process, socket.socket]:
    # The guard shares the script's standard input. A channel that is sent through it ends when the script lets go.
    (entrance, stdin), (channel, theirs) = socket.socketpair(), socket.socketpair()
    with entrance, stdin, theirs, stdin.makefile("rb") as file:
        socket.send_fds(entrance, [b"\0"], [theirs.fileno()])
        process = Process([sys.executable, "-I", "-S", _INSIDE, task], output=output, stdin=file)
    channel.settimeout(_PATIENCE)
    encoded = marshal.dumps(dict(orders))
    channel.sendall(b"%d\n%b" % (len(encoded), encoded))
    return process, channel


def _rest(channel: socket.socket) -> bytes:
    try:
        return b"".join(iter(lambda: channel.recv(4096), b""))
    except OSError as error:
        return f"the process that sets them up did not answer ({error})".encode()


def _complaint(answer: bytes) -> str:
    return answer.decode(errors="replace") or "the process that sets them up ended without a word"


@functools.cache
def require_namespaces() -> None:
    """Tries a real mount, since AppArmor lets a user namespace be made and then denies its use."""
    try:
        with tempfile.TemporaryDirectory(prefix="unkind-probe-") as folder:
            namespaces = Namespaces("probe", [], Path(folder))
            try:
                command = ["/bin/sh", "-c", ""]
                namespaces.run(command, env={}, cwd=Path("/"), mounts=[], needed=[], output=subprocess.DEVNULL).kill()
            finally:
                namespaces.close()
    except HarnessError as error:
        raise HarnessError(
            f"This machine forbids the namespaces that give a program a pod's surroundings. {cure()} ({error})"
        ) from None
    except OSError as error:
        raise HarnessError(f"Cannot try this machine's namespaces: {error}.") from None


def cure(settings: Path = Path("/proc/sys")) -> str:
    for name, forbidding, allowing in _SWITCHES:
        path = settings / name.replace(".", "/")
        if path.exists() and path.read_text().strip() == forbidding:
            return f"Run `sudo sysctl {name}={allowing}`."
    return "In a container, start it with --privileged; elsewhere, allow unprivileged user namespaces."

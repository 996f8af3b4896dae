"""Child processes that cannot outlive the harness."""

import contextlib
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from unkind.model.errors import HarnessError
from unkind.system.errand import give_way

Command = Sequence[str | Path]
_GUARD = Path(__file__).with_name("guard.py")


class Process:
    is_deleted = False  # as only a real pod can be

    def __init__(
        self,
        command: Command,
        *,
        output: IO[bytes] | int,
        errors: IO[bytes] | None = None,
        stdin: IO[bytes] | None = None,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        spare_daemons: bool = False,
    ) -> None:
        """`spare_daemons` is for Podman, whose containers are its descendants and must outlive the command."""
        program, *arguments = map(str, command)
        path = find_program(program, cwd, (env or os.environ).get("PATH"))
        if path is None:
            raise HarnessError(f"Cannot run {program}: there is no such executable.")
        scope = "group" if spare_daemons else "all"
        self._lock = threading.Lock()
        self._channel, theirs = socket.socketpair()
        with theirs:
            self._guard = subprocess.Popen(
                [sys.executable, "-I", "-S", _GUARD, str(theirs.fileno()), scope, path, *arguments],
                stdin=stdin or subprocess.DEVNULL,
                stdout=output,
                stderr=errors or output,
                env=env,
                cwd=cwd,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the harness, which then cleans up in order
            )
        self.pid = int(self._channel.recv(12, socket.MSG_WAITALL) or 0)
        if self.pid <= 0:
            self.kill()
            reason = os.strerror(-self.pid) if self.pid else "its guard process did not start"
            raise HarnessError(f"Cannot run {path}: {reason}. Check its #! line, or what it was built for.")

    @property
    def exit_code(self) -> int | None:
        """None while it runs; 128 + N after signal N."""
        return self._guard.poll()

    def has_left_orphans(self) -> bool:
        """For a process that has ended by itself. The guard has ended them too."""
        with self._lock, contextlib.suppress(OSError):
            return self._channel.recv(1, socket.MSG_DONTWAIT | socket.MSG_PEEK) == b"\0"
        return False

    def wait(self, timeout: float | None = None) -> int | None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self._guard.wait(timeout)
        return None

    def send(self, number: signal.Signals) -> None:
        """Signals the process group, or with SIGSTOP and SIGCONT every descendant, if the process has not ended."""
        with self._lock, contextlib.suppress(OSError):
            self._channel.sendall(bytes([number]))
            self._channel.recv(1)

    def freeze(self, on: bool) -> None:
        self.send(signal.SIGSTOP if on else signal.SIGCONT)

    def kill(self) -> None:
        """Returns once the process and its descendants are gone."""
        self.send(signal.SIGKILL)
        with self._lock:
            self._channel.close()
        self._guard.wait()

    def stop(self, grace: float) -> bool:
        """Returns whether SIGTERM was enough."""
        self.send(signal.SIGTERM)
        self.send(signal.SIGCONT)
        has_ended = self.wait(grace) is not None
        self.kill()
        return has_ended


def find_program(program: str, cwd: Path | None = None, search_path: str | None = None) -> str | None:
    """As a shell started in `cwd` would find it."""
    if os.sep in program:
        program = str((cwd or Path()).absolute() / program)
    found = shutil.which(program, path=search_path)
    return found and str(Path(found).absolute())


def run(
    command: Command,
    *,
    timeout: float,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stdin: IO[bytes] | None = None,
    spare_daemons: bool = False,
) -> str:
    """The command's standard output. A failure names the command and shows the end of what it printed."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        process = Process(
            command, output=output, errors=errors, stdin=stdin, env=env, cwd=cwd, spare_daemons=spare_daemons
        )
        try:
            deadline = time.monotonic() + timeout
            while (code := process.wait(min(0.25, timeout))) is None and time.monotonic() < deadline:
                give_way()
        finally:
            process.kill()
        output.seek(0)
        errors.seek(0)
        printed = output.read().decode(errors="replace")
        if code != 0:
            outcome = f"did not end within {timeout:g}s" if code is None else f"exited with {code}"
            said = last_lines(printed + errors.read().decode(errors="replace"))
            raise HarnessError(f"`{shlex.join(map(str, command))}` {outcome}:\n{said}")
        return printed


def last_lines(text: str, count: int = 15) -> str:
    return "\n".join(f"    {line[:400]}" for line in text.splitlines()[-count:]) or "    (no output)"


def log_tail(path: Path) -> str:
    with path.open("rb") as log:
        log.seek(max(0, path.stat().st_size - 32_000))
        return last_lines(log.read().decode(errors="replace"))

"""Runs one command, and ends it with all its descendants when the harness lets go or dies.

A script of its own, because nothing inside the harness runs after a SIGKILL. Its first argument is a socket:
the guard writes the command's pid or an errno there, then reads signal numbers and echoes each once it is sent.
It ends with a zero byte if the command succeeded, and left descendants running.
The second argument is "all", or "group" to spare the daemons that the command starts.
"""

import ctypes
import os
import select
import signal
import sys
import time

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_ORPHANS_GRACE = 2  # some helpers, such as those of multiprocessing, end when they see their parent go
_STOP_PATIENCE = 2
_prctl = ctypes.CDLL(None).prctl


def _launch(command: list[str], channel: int) -> int:
    failed, failure = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            os.setpgid(0, 0)
            _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
            for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(ignored_by_python, signal.SIG_DFL)
            os.execv(command[0], command)
        except OSError as error:
            os.write(failure, b"%d" % (error.errno or 0))
        os._exit(127)
    os.close(failure)
    errno = os.read(failed, 16)
    os.write(channel, b"%12d" % (-int(errno) if errno else child))
    return child


def _supervise(child: int, channel: int) -> int | None:
    """The child's wait status, or None if the harness went first."""
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while True:
        while (reaped := os.waitpid(-1, os.WNOHANG))[0]:
            if reaped[0] == child:
                if reaped[1] == 0:
                    _report_orphans(channel)
                return reaped[1]
        if woken in select.select([woken, channel], [], [])[0]:
            os.read(woken, 4096)
        elif number := os.read(channel, 1):
            if number[0] == signal.SIGSTOP:
                _stop_descendants()
            elif number[0] == signal.SIGCONT:
                _send(list(_descendants())[::-1], signal.SIGCONT)
            else:
                os.killpg(child, number[0])
            os.write(channel, number)
        else:
            return None


def _report_orphans(channel: int) -> None:
    deadline = time.monotonic() + _ORPHANS_GRACE
    try:
        while time.monotonic() < deadline:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                time.sleep(0.01)
        os.write(channel, b"\0")
    except (ChildProcessError, ConnectionError):
        return  # there are none, or there is nobody to tell


def _processes() -> dict[int, tuple[int, bytes]]:
    """The parent and the state of each."""
    found = {}
    for entry in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208 - pathlib is slow to import
        try:
            with open(f"/proc/{entry}/stat", "rb") as stat:  # noqa: PTH123
                state, parent = stat.read().rpartition(b")")[2].split()[:2]
        except (OSError, ValueError):
            continue  # it ended while we looked
        found[int(entry)] = (int(parent), state)
    return found


def _children() -> list[int]:
    return [pid for pid, (parent, _) in _processes().items() if parent == os.getpid()]


def _descendants() -> dict[int, bytes]:
    """Their states, parents first: a shell that sees its child stop would move on without it."""
    processes, found = _processes(), dict[int, bytes]()
    generation = {os.getpid()}
    while generation := {pid for pid, (parent, _) in processes.items() if parent in generation and pid not in found}:
        found |= {pid: processes[pid][1] for pid in generation}
    return found


def _stop_descendants() -> None:
    """Wrappers such as `timeout` move to a group of their own, and whatever still runs may fork."""
    deadline = time.monotonic() + _STOP_PATIENCE
    while running := [pid for pid, state in _descendants().items() if state not in (b"T", b"t", b"Z")]:
        _send(running, signal.SIGSTOP)
        if time.monotonic() > deadline:
            return  # it is inside the kernel, and stops on its way out
        time.sleep(0.001)


def _send(pids: list[int], number: int) -> None:
    for pid in pids:
        try:  # noqa: SIM105 - contextlib is slow to import
            os.kill(pid, number)
        except ProcessLookupError:
            pass


def _end_descendants() -> None:
    # As a subreaper the guard inherits each orphan, even one that left the process group.
    while children := _children():
        for pid in children:
            (os.killpg if os.getpgid(pid) == pid else os.kill)(pid, signal.SIGKILL)
        for pid in children:
            os.waitpid(pid, 0)


def main() -> int:
    channel = int(sys.argv[1])
    os.set_inheritable(channel, False)
    _prctl(_PR_SET_CHILD_SUBREAPER, int(sys.argv[2] == "all"), 0, 0, 0)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        status = _supervise(_launch(sys.argv[3:], channel), channel)
    except ConnectionError:
        status = None
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        _end_descendants()
    code = -signal.SIGKILL if status is None else os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main())

"""No process outlives its owner, and no log outgrows its limit."""

import os
import select
import subprocess
import sys

import pytest

from unkind import HarnessError
from unkind.system import logs
from unkind.system.process import Process, run

# The grandchild leaves both the session and its parent.
ESCAPE = "(setsid sh -c 'echo $$; exec sleep 600' &); exec sleep 600"


def has_ended(pid_descriptor):
    ended = bool(select.select([pid_descriptor], [], [], 20)[0])
    os.close(pid_descriptor)
    return ended


def test_kill_takes_escaped_descendants_too():
    read, write = os.pipe()
    process = Process(["sh", "-c", ESCAPE], output=write)
    os.close(write)
    with os.fdopen(read) as output:
        escaped = os.pidfd_open(int(output.readline()))
        process.kill()
    assert has_ended(escaped)
    assert process.exit_code == 137


def test_sigkill_of_the_owner_ends_everything():
    code = f"from unkind.system.process import Process; Process(['sh', '-c', {ESCAPE!r}], output=1).wait()"
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as owner:
        escaped = os.pidfd_open(int(owner.stdout.readline()))
        owner.kill()
    assert has_ended(escaped)


def test_failure_carries_the_command_and_its_output(tmp_path):
    with pytest.raises(HarnessError, match=r"`sh -c .*` exited with 3:\n +why"):
        run(["sh", "-c", "echo why >&2; exit 3"], timeout=20)
    (tmp_path / "junk").write_bytes(b"\0")
    (tmp_path / "junk").chmod(0o755)
    with pytest.raises(HarnessError, match="Exec format error"):
        run([tmp_path / "junk"], timeout=20)


def test_flooded_log_keeps_its_beginning_and_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "LIMIT", 1000)
    pump = logs.LogPump(tmp_path / "log", lambda: 1.5, lambda: None)
    process = Process(["seq", "1000000"], output=pump.fd)
    pump.start()
    pump.join()
    process.kill()
    lines = (tmp_path / "log").read_text().splitlines()
    assert (lines[0], lines[-1]) == ("    1.500 1", "    1.500 1000000")
    assert len(lines) < 400

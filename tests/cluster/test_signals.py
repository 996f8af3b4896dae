"""However and whenever the harness is ended, no process stays, and `unkind clean` takes the files that did."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from commands import BIN
from processes import descendants
from support import script

PATIENCE = 90
SIGNALS = pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name)
RUN, PYTEST = ("unkind", "run", "it.scenario.yaml"), ("pytest",)


@pytest.fixture
def bell():
    """A socket that the stage under test connects to."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        yield server


@pytest.fixture
def interrupt(tmp_path, bell):
    def interrupt(command, number, steps=({"settle": {}},), code="", **variables):
        scenario = {"apiVersion": "unkind/v1", "kind": "Scenario", "steps": list(steps)}
        scenario["controllers"] = {"it": {"command": script(code)}}
        (tmp_path / "it.scenario.yaml").write_text(yaml.safe_dump(scenario))
        (tmp_path / "tmp").mkdir()
        env = os.environ | {
            "UNKIND_BACKEND": "local",
            "UNKIND_OUT": "out",
            "TMPDIR": str(tmp_path / "tmp"),
            **variables,
        }
        words = [sys.executable, Path(__file__).parents[1] / "reaper.py", BIN / command[0], *command[1:]]
        with subprocess.Popen(words, cwd=tmp_path, env=env, stdout=subprocess.PIPE) as reaper:
            try:
                harness = int(reaper.stdout.readline())
                with bell.accept()[0]:
                    (os.killpg if number == signal.SIGINT else os.kill)(harness, number)  # Ctrl-C reaches the group
                    assert reaper.wait(PATIENCE) not in (0, 1)
            finally:
                for pid in descendants(reaper.pid) if reaper.poll() is None else ():
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
        env["UNKIND_CACHE"] = str(tmp_path / "cache")  # so that nobody's kept clusters go
        subprocess.run([BIN / "unkind", "clean"], env=env, check=True)
        assert not list((tmp_path / "tmp").glob("unkind-*"))

    return interrupt


def ring(bell):
    return f"import socket, time; socket.create_connection({bell.getsockname()}); time.sleep(600)"


@SIGNALS
def test_while_a_download_hangs(interrupt, bell, tmp_path, number):
    channel = "http://{}:{}/".format(*bell.getsockname())
    interrupt(
        ("unkind", "tools"),
        number,
        UNKIND_CACHE=str(tmp_path / "cache"),
        UNKIND_CONDA_CHANNEL=channel,
        UNKIND_BIN_DIR="",
    )


@SIGNALS
def test_while_a_cluster_starts(interrupt, bell, tmp_path, number):
    program = tmp_path / "never-ready"
    program.write_text(f"#!/bin/sh\nexec '{sys.executable}' -c \"{ring(bell)}\"\n")
    program.chmod(0o755)
    interrupt(PYTEST, number, UNKIND_KUBE_APISERVER=str(program))


@pytest.mark.parametrize(
    ("command", "number"),
    [(PYTEST, signal.SIGINT), (RUN, signal.SIGTERM), (RUN, signal.SIGKILL), ((*PYTEST, "-n1"), signal.SIGKILL)],
    ids=["pytest-SIGINT", "run-SIGTERM", "run-SIGKILL", "xdist-SIGKILL"],
)
def test_while_etcd_is_frozen(interrupt, bell, tmp_path, command, number):
    steps = [{"inject": {"fault": "freeze", "target": "etcd"}}, {"start": "it"}, {"settle": {"within": "10m"}}]
    interrupt(command, number, steps, ring(bell))
    if number != signal.SIGKILL:
        [result] = (tmp_path / "out").rglob("result.json")
        assert "interrupted" in json.loads(result.read_text())["message"]


def test_while_a_controller_refuses_to_stop(interrupt, bell):
    code = f"import signal; signal.signal(signal.SIGTERM, lambda *_: exec({ring(bell)!r}))"
    code += "; api.revision(); time.sleep(600)"
    steps = [{"start": "it"}, {"await": {"controller": "it", "request": {"verb": "list"}}}, {"stop": "it"}]
    interrupt(PYTEST, signal.SIGTERM, steps, code)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda each: each.name)
def test_while_exploring(interrupt, bell, number):
    steps = [{"start": "it"}, {"settle": {"within": "10m"}}]
    interrupt(("unkind", "explore", "it.scenario.yaml"), number, steps, ring(bell))

"""The four verdicts, as a user's pytest session reports them."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from commands import copy_support

TESTS = """
import os, signal, pytest
from support import *
from unkind import faults

IDLE = "api.revision(); time.sleep(600)"

def test_pass(lab):
    kube = lab.cluster()
    with lab.controller(script("api.create('a'); time.sleep(600)"), kube).inject(faults.delay_request("1ms")):
        kube.eventually("cm/a", name="made")

def test_brief_violation(lab):
    kube = lab.cluster()
    kube.always("stays-small", "cm/a", ".data.size", equals="1")
    operator = lab.controller(script(IDLE), kube, name="idle")
    operator.inject(faults.hold_watch(resource="pods"), name="held")
    kube.apply(configmap("a", size="1"), configmap("a", size="9"), configmap("a", size="1"))

def test_timeout(lab):
    kube = lab.cluster()
    kube.apply(configmap("a", size="1"))
    kube.eventually("cm/a", ".data.size", equals="2", within="100ms")

def test_unfired_fault(lab):
    operator = lab.controller(script(IDLE), lab.cluster())
    operator.inject(faults.fail_request(verb="delete"))
    operator.wait_for_request()

def test_silent_controller(lab):
    kube = lab.cluster()
    lab.controller(["sleep", "600"], kube)
    kube.eventually("cm/a", within="100ms")

def test_exits_at_once(lab):
    kube = lab.cluster()
    lab.controller(["sh", "-c", "echo unknown flag; exit 2"], kube)
    kube.eventually("cm/a", within="10m")

def test_dies(lab):
    kube = lab.cluster()
    lab.controller(script("api.revision(); 1 / 0"), kube)
    kube.eventually("cm/a", within="10m")

def test_saw_nothing(lab):
    lab.cluster().always("few", "jobs", count={"max": 1})

def test_crashed_check(lab):
    lab.cluster().always("broken", "nodes", lambda nodes: nodes[0]["nope"])

def test_expected(lab):
    kube = lab.cluster()
    kube.always("none", "cm/a", exists=False)
    with lab.expect_violation("none"):
        kube.apply(configmap("a"))

def test_expected_but_held(lab):
    kube = lab.cluster()
    kube.always("none", "cm/a", exists=False)
    with lab.expect_violation("none"):
        pass

def test_expected_another(lab):
    with lab.expect_violation("none"):
        lab.cluster().eventually("cm/a", within=0, name="other")

def test_dead_etcd(lab):
    kube = lab.cluster()
    os.kill(kube._recorded.plane._processes["etcd"].pid, signal.SIGKILL)
    kube.apply(configmap("a"))

def test_dead_toxiproxy(lab):
    kube = lab.cluster()
    lab.controller(script("while True: api.revision()"), kube).wait_for_request()
    os.kill(lab._run.shared.toxiproxy()._process.pid, signal.SIGKILL)
    kube.eventually("cm/a", within="10m")

def test_bare_exception(lab):
    raise NotImplementedError

def test_forks(lab):
    kube = lab.cluster()
    lab.controller(script("api.revision(); os.fork() or time.sleep(600)"), kube)
    kube.eventually("cm/a", within="10m")

def test_leaves_a_helper_that_follows_it(lab):
    code = "api.revision(); read, write = os.pipe(); os.fork() or os.close(write) or os.read(read, 1)"
    operator = lab.controller(script(code), lab.cluster())
    assert lab._run.judge.wait(lambda: not lab._run.controllers["controller"].supervisor.is_running, 600)

def test_floods(lab):
    kube = lab.cluster()
    code = "os.system('yes ' + 'x' * 999 + ' | head -c 200M'); api.create('a'); os.system('yes')"
    lab.controller(script(code), kube)
    kube.eventually("cm/a", within="10m")
"""
EXPECTED = {
    "pass": ("pass", ""),
    "brief_violation": ("fail", "Check 'stays-small' was violated"),
    "timeout": ("fail", 'last seen: .data.size of a is "1"'),
    "unfired_fault": ("inconclusive", "(fail-request status=500 on verb=delete) never fired"),
    "silent_controller": ("inconclusive", "never used the proxy"),
    "exits_at_once": ("inconclusive", "unknown flag"),
    "dies": ("fail", "ZeroDivisionError"),
    "saw_nothing": ("inconclusive", "saw no object"),
    "crashed_check": ("inconclusive", "crashed with KeyError('nope')"),
    "expected": ("pass", ""),
    "expected_but_held": ("fail", "expected to be violated, but it held"),
    "expected_another": ("fail", "Check 'other' was violated"),
    "dead_etcd": ("error", "etcd died"),
    "dead_toxiproxy": ("error", "Toxiproxy died"),
    "bare_exception": ("error", "NotImplementedError"),
    "forks": ("inconclusive", "Keep it in the foreground"),
    "leaves_a_helper_that_follows_it": ("pass", ""),
    "floods": ("pass", ""),
}


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a user's project")
    (folder / "test_it.py").write_text(TESTS)
    copy_support(folder)
    command = [sys.executable, "-m", "pytest", "--unkind-backend=local", "--unkind-out=out", "--junitxml=junit.xml"]
    assert subprocess.run(command, cwd=folder, capture_output=True, timeout=300).returncode == 1
    return folder


def result_of(session, name):
    return json.loads((session / "out" / f"test_it.test_{name}" / "result.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_verdict(session, name):
    verdict, message = EXPECTED[name]
    assert result_of(session, name)["verdict"] == verdict
    case = ElementTree.parse(session / "junit.xml").find(f".//testcase[@name='test_{name}']")
    assert case.find("error") is None
    assert (case.find("failure") is None) == (verdict == "pass")
    assert verdict == "pass" or message in case.find("failure").get("message")


def test_failure_shows_the_first_offending_change_and_the_active_faults(session):
    message = result_of(session, "brief_violation")["message"]
    assert "first offending change: MODIFIED configmaps/default/a" in message
    assert '.data.size: "1" -> "9"' in message
    assert "held on idle: hold-watch on resource=pods" in message


def test_flooded_log_is_bounded(session):
    assert 32 << 20 < (session / "out" / "test_it.test_floods" / "logs" / "controller.log").stat().st_size < 33 << 20


def test_run_directory(session):
    result, folder = result_of(session, "pass"), session / "out" / "test_it.test_pass"
    assert [(check["name"], check["verdict"]) for check in result["checks"]] == [("made", "pass")]
    assert [(fault["name"], fault["fired"]) for fault in result["faults"]] == [("delay-request", True)]
    assert result["clusters"][0]["nodes"] == "simulated"
    assert json.loads((folder / "history.jsonl").read_text().partition("\n")[0])["format"] == result["format"] == 1
    assert (folder / "logs" / "controller.log").exists()
    assert (session / "out" / "test_it.test_timeout" / "logs" / "main" / "kube-apiserver.log").exists()

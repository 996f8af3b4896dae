"""What a failed run leaves behind, and what can be done with it afterwards."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from commands import copy_support

from unkind import Inconclusive, SavedRun, Violation
from unkind.cli import main

HOSTILE = "</script><img src=x onerror=alert(1)> | [link](x) \x1b[2J"
TESTS = f"""
import pytest
from support import *
from unkind import faults

STALE = '''
api.request("POST", "/api/v1/namespaces/default/secrets", dict(metadata=dict(name="s"), stringData=dict(pin="zq7")))
watch = api.watch()
while api.request("GET", CONFIGMAPS + "/go").status != 200: pass
api.create("copy", text={ascii(HOSTILE).replace(chr(92), chr(92) * 2)})
time.sleep(600)
'''

def test_stale(lab):
    kube = lab.cluster()
    kube.apply(configmap("input", size="1"))
    operator = lab.controller(script(STALE), kube, name="operator")
    operator.wait_for_request(verb="watch")
    kube.eventually("secret/s", ".data.pin", equals="enE3")
    kube.always({HOSTILE!r}, "cm/copy", exists=False)
    with operator.inject(faults.hold_watch(), name="held") as held:
        kube.apply(configmap("input", size="2"))
        held.wait()
        kube.eventually("cm/input", ".data.size", equals="2")
        kube.apply(configmap("go"))
        kube.eventually("cm/never")

def test_expected(lab):
    with lab.expect_violation("wrong"):
        lab.check("wrong", False)

def test_endless(lab):
    kube = lab.cluster()
    print("waiting", flush=True)
    kube.eventually("cm/never", within="10m")
"""
PYTEST = [sys.executable, "-m", "pytest", "--unkind-backend=local"]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "test_it.py").write_text(TESTS)
    copy_support(folder)
    return folder


@pytest.fixture(scope="module")
def output(project):
    command = [*PYTEST, "-k", "not endless", "--unkind-out=out", "--junitxml=junit.xml"]
    env = {**os.environ, "GITHUB_STEP_SUMMARY": str(project / "summary.md")}
    return subprocess.run(command, cwd=project, env=env, capture_output=True, text=True, timeout=300).stdout


@pytest.fixture
def run(project, output, tmp_path):
    return Path(shutil.copytree(project / "out" / "test_it.test_stale", tmp_path / "run"))


def test_everything_points_to_the_report(project, output):
    report = project / "out" / "test_it.test_stale" / "report.html"
    case = ElementTree.parse(project / "junit.xml").find(".//testcase[@name='test_stale']")
    assert f"report: {report}" in output
    assert f"report: {report}" in case.find("failure").text
    assert case.find(".//property[@name='unkind_report']").get("value") == str(report)
    index = (project / "out" / "index.html").read_text()
    assert index.index("test_it.test_stale/report.html") < index.index("test_it.test_expected/report.html")
    assert "as the test expected" in (project / "summary.md").read_text()


def test_text_form_makes_the_cause_plain(run, capsys):
    (run / "report.html").unlink()
    assert main(["report", str(run)]) == 0
    text = capsys.readouterr().out
    assert "under the fault 'held' on operator." in text.splitlines()[1]
    assert "operator sent create configmaps/default/copy" in text
    assert '.data.size: told "1", true "2"' in text
    assert "pytest test_it.py::test_stale --unkind-backend=local" in text
    assert (run / "report.html").exists()
    assert "\x1b" not in text


def test_hostile_text_stays_text(project, output):
    for name in ("out/index.html", "out/test_it.test_stale/report.html", "summary.md"):
        assert "<img src=x" not in (project / name).read_text()
    assert [line.count("|") for line in (project / "summary.md").read_text().splitlines()[3:]] == [5] * 4
    assert "[link]" not in (project / "summary.md").read_text()
    assert "\x1b" not in output


def test_even_a_short_secret_reaches_no_file(run):
    for path in (run / name for name in ("history.jsonl", "result.json", "report.html")):
        assert '"zq7' not in path.read_text()
        assert "enE3" not in path.read_text()


def test_saved_run_can_be_checked_again(run):
    saved = SavedRun(run)
    assert saved.verdict == "fail"
    assert [change.object["data"]["size"] for change in saved.changes("cm/input")] == ["1", "2"]
    assert [request.name for request in saved.requests("operator") if request.verb == "create"] == ["s", "copy"]
    saved.eventually("cm/input", ".data.size", equals="1")
    with pytest.raises(Violation, match=r'"1" -> "2"'):
        saved.always("unchanged", "cm/input", ".data.size", equals="1")
    with pytest.raises(Inconclusive):
        saved.always("few", "jobs", count={"max": 1})


def test_history_cut_short_still_opens(run, capsys):
    history = run / "history.jsonl"
    history.write_bytes(history.read_bytes()[: history.stat().st_size * 2 // 3])
    (run / "result.json").unlink()
    assert main(["report", str(run.parent)]) == main(["report", str(run)]) == 0
    assert "cut short" in capsys.readouterr().out
    assert "cut short" in (run / "report.html").read_text()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interrupted_run_leaves_a_report(project, tmp_path, number):
    command = ["env", "--default-signal=INT", *PYTEST, "-s", "-k", "endless", f"--unkind-out={tmp_path}"]
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, text=True) as session:
        next(line for line in session.stdout if "waiting" in line)
        session.send_signal(number)
        session.communicate(timeout=120)
    folder = tmp_path / "test_it.test_endless"
    assert json.loads((folder / "result.json").read_text())["verdict"] == "error"
    assert "interrupted" in (folder / "report.html").read_text()
    assert (tmp_path / "index.html").exists()


TELLTALE = """
VALUE = ("QX" + 'Z"é\\n') * 60

def test_refused(lab):
    secret = dict(apiVersion="v1", kind="Secret", metadata=dict(name="s"), data=dict(key=VALUE))
    try:
        lab.cluster().create(secret)
    finally:
        print(VALUE)
        assert secret["data"] == dict(key="another")
"""


def test_a_secret_that_was_never_stored_reaches_neither_console_nor_junit(tmp_path, monkeypatch):
    monkeypatch.setenv("CI", "true")  # with which pytest sets a value out in full, line by line
    (tmp_path / "test_it.py").write_text(TELLTALE, encoding="utf-8")
    command = [*PYTEST, "-n1", "--showlocals", "--unkind-out=out", "--junitxml=junit.xml", "-o", "junit_logging=all"]
    console = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300).stdout
    assert "was refused with 400" in console
    assert "1 failed in" in console
    assert "assert {'key': '<redacted" in console
    files = [tmp_path / "junit.xml", *(path for path in (tmp_path / "out").rglob("*") if path.is_file())]
    assert [text for text in (console, *map(Path.read_text, files)) if "QXZ" in text] == []

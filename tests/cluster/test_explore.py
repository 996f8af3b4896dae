"""`unkind explore` from end to end, on the operator that `unkind init` writes."""

import json

import pytest
from commands import command

QUICK = ("--jobs=2", "--patience=2s")
MARKED = """
import sys, pytest

@pytest.fixture
def kube(lab):
    kube = lab.cluster()
    kube.apply("crd.yaml")
    lab.controller([sys.executable, "controller.py"], kube)
    lab.explore_from_here()
    return kube

@pytest.mark.explore
def test_backup(kube):
    kube.apply("backup.yaml")
    kube.eventually("backup/nightly", ".status.phase", equals="Done")
"""
WITHOUT_A_CHECK = """
apiVersion: unkind/v1
kind: Scenario
controllers: {operator: {command: [python3, controller.py]}}
steps:
  - apply: [crd.yaml, backup.yaml]
  - start: operator
  - eventually: {object: backup/nightly, path: .status.phase, equals: Done}
"""
RACY = """
import itertools, pytest

RUNS = itertools.count()

@pytest.mark.explore
def test_every_other_run_fails(lab):
    lab.check("is-lucky", next(RUNS) % 2 == 0)
"""


@pytest.fixture
def project(tmp_path):
    command(tmp_path, "unkind", "init")
    (tmp_path / "test_marked.py").write_text(MARKED)
    (tmp_path / "plain.yaml").write_text(WITHOUT_A_CHECK)
    return tmp_path


@pytest.mark.slow
def test_finding_fails_on_the_bug_and_passes_on_the_fix(project):
    subject, symptom = "test_marked.py", "jobs"  # which no check of the subject's own would see
    controller = project / "controller.py"
    correct = controller.read_text()
    controller.write_text(correct.replace('{"name": name, "owner', '{"generateName": name, "owner'))
    code, output = command(project, "unkind", "explore", subject, "--out=out", "--budget=0s", *QUICK)
    assert (code, "Tried 0 of" in output) == (3, True), output
    code, output = command(project, "unkind", "explore", subject, "--out=out", "--first", *QUICK)
    assert (code, "Resuming" in output, "generated names" in output) == (1, True, True), output
    [finding] = json.loads((project / "out" / "summary.json").read_text())["findings"]
    assert symptom in finding["symptom"]
    assert finding["reproduced"] == finding["runs"] == 10
    assert symptom in (project / "out" / "index.html").read_text()
    path = project / "out" / finding["file"]
    assert symptom in path.with_name(path.name.replace(".scenario.yaml", ".html")).read_text()
    assert command(project, "unkind", "run", path)[0] == 1
    controller.write_text(correct)
    code, output = command(project, "unkind", "explore", subject, "--out=out", "--budget=0s", *QUICK)
    assert (code, "Resuming" in output) == (3, False), output
    assert command(project, "unkind", "run", path)[0] == 0


def test_failing_baseline_stops_it(project):
    (project / "plain.yaml").write_text(WITHOUT_A_CHECK.replace("Done}", "Never, within: 3s}"))
    code, output = command(project, "unkind", "explore", "plain.yaml", "--out=out")
    assert (code, "The baseline fails" in output) == (3, True), output
    assert not (project / "out" / "trials").exists()


def test_a_baseline_that_fails_only_sometimes_is_a_likely_race(project):
    (project / "test_racy.py").write_text(RACY)
    code, output = command(project, "unkind", "explore", "test_racy.py", "--out=out", "--first")
    assert (code, "a likely race, reproduced in 5 of 10 runs with no fault" in output) == (1, True), output

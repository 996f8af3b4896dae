"""`unkind explore` from end to end, on the operator that `unkind init` writes."""

import json

import pytest
from commands import command

MARKED = """
import sys, pytest

@pytest.fixture
def kube(lab):
    kube = lab.cluster()
    kube.apply("crd.yaml")
    lab.controller([sys.executable, "controller.py"], kube)
    return kube

@pytest.mark.explore
def test_backup(kube):
    kube.always("one-job", "jobs", count={"max": 1})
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


@pytest.fixture
def project(tmp_path):
    command(tmp_path, "unkind", "init")
    (tmp_path / "test_marked.py").write_text(MARKED)
    (tmp_path / "plain.yaml").write_text(WITHOUT_A_CHECK)
    return tmp_path


@pytest.mark.parametrize(("subject", "symptom"), [("test_marked.py", "one-job"), ("plain.yaml", "orphaned or extra")])
def test_finding_fails_on_the_bug_and_passes_on_the_fix(project, subject, symptom):
    controller = project / "controller.py"
    correct = controller.read_text()
    controller.write_text(correct.replace('{"name": name, "owner', '{"generateName": name, "owner'))
    code, output = command(project, "unkind", "explore", subject, "--out=out", "--budget=0s")
    assert (code, "Tried 0 of" in output) == (3, True), output
    code, output = command(project, "unkind", "explore", subject, "--out=out", "--first", "--jobs=3")
    assert (code, "Resuming" in output, "generated names" in output) == (1, True, True), output
    [finding] = json.loads((project / "out" / "summary.json").read_text())["findings"]
    assert finding["symptom"].startswith(symptom)
    assert finding["reproduced"] == finding["runs"] == 3
    path = project / "out" / finding["file"]
    assert symptom in path.with_name(path.name.replace(".scenario.yaml", ".html")).read_text()
    assert command(project, "unkind", "run", path)[0] == 1
    controller.write_text(correct)
    assert command(project, "unkind", "run", path)[0] == 0


def test_failing_baseline_stops_it(project):
    (project / "plain.yaml").write_text(WITHOUT_A_CHECK.replace("Done}", "Never, within: 3s}"))
    code, output = command(project, "unkind", "explore", "plain.yaml", "--out=out")
    assert (code, "The baseline fails" in output) == (3, True), output
    assert not (project / "out" / "trials").exists()

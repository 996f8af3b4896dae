"""A scenario's `install` and `upgrade`, as far as they go without a cluster."""

import json

import pytest
import yaml
from jsonschema import Draft202012Validator
from shipped import deployment, manifests

from unkind import UsageError
from unkind.explore.subject import Subject
from unkind.scenario.scenario import Scenario
from unkind.scenario.schema import SCHEMA

GOOD = """\
apiVersion: unkind/v1
kind: Scenario
controllers:
  plain: {command: [sleep, 5], inCluster: true}
  op:
    install: [chart, second.yaml]
    command: ./program
    namespace: system
    values: [values.yaml, {from: here}]
    leaveOut:
      - deployment/second
steps:
  - start: op
  - upgrade:
      controller: op
      command: {greeter/manager: [./next, 2], second: null}
      values: next.yaml
      leaveOut: []
"""


@pytest.fixture
def path(tmp_path):
    files = {
        "chart/Chart.yaml": "apiVersion: v2\nname: greeter\nversion: 1.0.0",
        "chart/templates/all.yaml": '# {{ required "give a token" .Values.token }}\n' + yaml.safe_dump_all(manifests()),
        "second.yaml": yaml.safe_dump(deployment("second")),
        **dict.fromkeys(("values.yaml", "next.yaml"), "token: a"),
        **dict.fromkeys(("program", "next"), "#!/bin/sh"),
        "it.scenario.yaml": GOOD,
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    return tmp_path / "it.scenario.yaml"


@pytest.mark.parametrize(
    ("right", "wrong", "line", "advice"),
    [
        ("[chart,", "[chrat,", 6, "There is no file or folder"),
        ("[chart,", "[", 9, "are for a Helm chart"),
        ("[values.yaml,", "[", 6, "give a token"),
        ("[values.yaml,", "[vaules.yaml,", 9, "Cannot read the values"),
        ("./program", "./absent", 7, "Build it"),
        ("deployment/second", "Deployment/secnod", 11, "Did you mean 'Deployment/second'?"),
        ("deployment/second", "Service", 7, "leave out with 'leaveOut'"),
        ("namespace: system", "namespace: other", 6, "Did you mean 'other/greeter'?"),
        ("namespace: system", "serviceAccount: a", 8, "Remove 'serviceAccount'"),
        ("inCluster: true", "leaveOut: Service", 4, "'leaveOut' needs 'install'"),
        ("command: [sleep, 5], ", "", 4, "'command' is missing"),
        ("[sleep, 5]", "{a: sleep}", 4, "needs 'install'"),
        ("controller: op", "controller: plain", 15, "Only a controller with 'install'"),
        ("start: op", "start: plain", 15, "not installed yet"),
        ("start: op", "rotateToken: op", 13, "not installed yet"),
        ("start: op", "start: op\n  - revokeOldTokens: {controller: op, cluster: far}", 14, "no cluster 'far'"),
        ("steps:", "clusters: {a: , b: }\nsteps:\n  - rotateToken: {controller: plain, cluster: b}", 14, "no link"),
        ("greeter/manager", "greeter/manger", 16, "Did you mean 'manager'?"),
        ("[./next, 2]", "7", 16, "takes a list or text"),
        ("      leaveOut: []\n", "", 16, "no workload 'second'"),
        ("leaveOut: []", "leaveOut: []\n  - upgrade: {controller: op}", 19, "Add one"),
    ],
)
def test_a_mistake_is_found_at_load_with_its_line(path, right, wrong, line, advice):
    path.write_text(GOOD.replace(right, wrong))
    with pytest.raises(UsageError) as refusal:
        Scenario(path)
    assert str(refusal.value).startswith(f"{path}:{line}: ") and advice in str(refusal.value)


def test_a_charts_version_limit_is_checked_only_if_the_scenario_names_a_version(path):
    with (path.parent / "chart/Chart.yaml").open("a") as chart:
        chart.write("\nkubeVersion: <1.31")
    assert Scenario(path).name == "it"
    with pytest.raises(UsageError, match="requires kubeVersion"):
        Scenario(path, yaml.safe_load(GOOD + "clusters: {main: {kubernetes: 1.31.4}}"))


def test_the_schema_takes_it():
    validator, document = Draft202012Validator(json.loads(SCHEMA.read_text())), yaml.safe_load(GOOD)
    validator.validate(document)
    assert not validator.is_valid({**document, "controllers": {"op": {"namespace": "a"}}})


def test_a_finding_loads_from_its_own_folder(path):
    subject, folder = Subject.named(str(path)), path.parent / "out" / "findings"
    folder.mkdir(parents=True)
    moved = subject.moved(subject.document, folder)
    assert moved["controllers"]["op"]["values"] == ["../../values.yaml", {"from": "here"}]
    assert Scenario(folder / "found.scenario.yaml", moved).name == "found"

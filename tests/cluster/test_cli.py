"""The commands, as a new user meets them."""

import json

import pytest
import yaml
from commands import command
from support import configmap, script


def scenario(folder, name, steps, **more):
    path = folder / f"{name}.scenario.yaml"
    path.write_text(yaml.safe_dump({"apiVersion": "unkind/v1", "kind": "Scenario", "steps": steps, **more}))
    return path


@pytest.fixture
def project(tmp_path):
    assert command(tmp_path, "unkind", "init", "my operator")[0] == 0
    return tmp_path / "my operator"


def test_what_init_writes_passes(project):
    code, output = command(project, "pytest")
    assert (code, "2 passed" in output) == (0, True), output


def test_the_bug_that_init_suggests_is_caught_from_another_folder(project, tmp_path):
    controller = project / "controller.py"
    controller.write_text(controller.read_text().replace('{"name": name, "owner', '{"generateName": name, "owner'))
    code, output = command(tmp_path, "unkind", "run", project / "backup.scenario.yaml", "--out=out")
    assert (code, "Check 'one-job' was violated" in output) == (1, True), output
    result = json.loads((tmp_path / "out" / "result.json").read_text())
    assert (result["verdict"], result["faults"][0]["name"], result["faults"][0]["fired"]) == ("fail", "crash", True)


def test_matrix_prints_a_table_and_exits_with_the_worst(tmp_path):
    version = {"object": "node/node-1", "path": ".status.nodeInfo.kubeletVersion", "equals": "v1.34.3", "within": "0s"}
    scenario(tmp_path, "newest", [{"eventually": version}])
    scenario(tmp_path, "blind", [{"settle": {"quiet": 0}}], always=[{"resource": "jobs", "count": {"max": 1}}])
    code, output = command(tmp_path, "unkind", "run", ".", "--kubernetes=1.32.3,1.34.3")
    assert code == 1
    assert [line.split() for line in output.splitlines()[-3:]] == [
        ["scenario", "1.32.3", "1.34.3"],
        ["blind", "inconclusive", "inconclusive"],
        ["newest", "fail", "pass"],
    ]


def test_steps_across_clusters_links_and_components(tmp_path):
    copier = """
worker = HandClient(os.environ["WORKER"])
for line in api.request("GET", CONFIGMAPS + "?watch=1&labelSelector=copy", preload_content=False, timeout=None):
    worker.create(json.loads(line)["object"]["metadata"]["name"])
"""
    hold = {"name": "held", "fault": "hold-request", "target": "copier/worker", "match": {"verb": "create"}}
    steps = [
        {"start": "copier"},
        {"await": {"controller": "copier", "request": {"verb": "watch"}}},
        {"rotateToken": {"controller": "copier", "cluster": "worker", "keepOld": True}},
        {"rotateToken": {"controller": "copier", "keepOld": True}},
        {"revokeOldTokens": "copier"},
        {"inject": hold},
        {"apply": configmap("a")},
        {"patch": {"object": "cm/a", "json": [{"op": "add", "path": "/metadata/labels", "value": {"copy": "1"}}]}},
        {"await": "held"},
        {"consistently": {"cluster": "worker", "object": "cm/a", "exists": False, "for": "100ms"}},
        {"release": "held"},
        {"eventually": {"cluster": "worker", "object": "cm/a"}},
        {"stop": "copier"},
        {"inject": {"fault": "freeze", "target": "etcd", "cluster": "worker"}},
        {"heal": "freeze"},
        {"restart": "kube-scheduler"},
        {"delete": {"object": "cm/a", "cluster": "worker"}},
        {"eventually": {"cluster": "worker", "object": "cm/a", "exists": False}},
        {"delete": "cm/never-made"},
    ]
    controllers = {"copier": {"command": script(copier), "links": {"worker": "WORKER"}}}
    path = scenario(tmp_path, "it", steps, clusters={"main": None, "worker": {"nodes": 0}}, controllers=controllers)
    code, output = command(tmp_path, "unkind", "run", path.name, "--out=out")
    last_line = len(path.read_text().splitlines())
    assert (code, f"it.scenario.yaml:{last_line}: DELETE" in output) == (4, True), output
    result = json.loads((tmp_path / "out" / "result.json").read_text())
    assert [check["verdict"] for check in result["checks"]] == ["pass"] * 3
    assert [fault["fired"] for fault in result["faults"]] == [True, True]

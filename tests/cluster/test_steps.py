"""Steps that no other test plays, and the faults before a `test` step."""

import sys
from pathlib import Path

import pytest
from support import configmap, script

from unkind import ApiError
from unkind.model.events import FaultEvent
from unkind.scenario.scenario import Scenario
from unkind.scenario.wrapped import WrappedTest


def play(lab, *steps, **more):
    document = {"apiVersion": "unkind/v1", "kind": "Scenario", "steps": list(steps), **more}
    Scenario(Path("it.scenario.yaml"), document).play(lab._run)


def test_resize(lab):
    containers = [{"name": name, "image": "none", "resources": {"requests": {"cpu": "100m"}}} for name in "ab"]
    spec = {"containers": containers, "schedulerName": "nobody"}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": spec}
    sizes = {"object": "pod/web", "path": ".spec.containers[*].resources.requests.cpu", "within": 0}
    play(
        lab,
        {"apply": pod},
        {"resize": {"object": "pod/web", "container": "b", "requests": {"cpu": 1}}},
        {"eventually": {**sizes, "equals": ["100m", "1"]}},
    )


def test_crash_and_set_ready(lab):
    metadata = {"name": "web", "annotations": {"unkind/run-for": "forever"}}
    spec = {"containers": [{"name": "a", "image": "none"}], "restartPolicy": "Never"}

    def shows(path, value, within=0):
        path = f".status.containerStatuses[0].{path}"
        return {"eventually": {"object": "pod/web", "path": path, "equals": value, "within": within}}

    play(
        lab,
        {"apply": {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}},
        shows("ready", True, "30s"),
        {"setReady": {"object": "pod/web", "ready": False}},
        shows("ready", False),
        {"setReady": {"object": "pod/web", "ready": True, "container": "a"}},
        shows("ready", True),
        {"crash": {"object": "pod/web", "exitCode": 9}},
        shows("state.terminated.exitCode", 9),
    )


def test_load_image_reaches_the_cluster(lab, monkeypatch):
    loaded = []
    monkeypatch.setattr("unkind.clusters.plane.ControlPlane.load_image", lambda plane, image: loaded.append(image))
    monkeypatch.delattr("unkind.clusters.kind.plane.KindPlane.load_image")
    play(lab, {"loadImage": "a:1"}, {"loadImage": {"image": "b:2", "cluster": "main"}})
    assert loaded == ["a:1", "b:2"]


def test_register_puts_the_webhook_in_the_way(lab):
    listener = "import os, socket; s = socket.create_server(('127.0.0.1', int(os.environ['UNKIND_WEBHOOK_PORT'])))\n"
    hook = {
        "name": "rude.unkind.test",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "objectSelector": {"matchLabels": {"checked": "yes"}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}],
    }
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    command = [sys.executable, "-c", listener + "while True: s.accept()[0].close()"]
    with pytest.raises(ApiError, match=r"failed calling webhook .rude\.unkind\.test"):
        play(
            lab,
            {"start": "rude"},
            {"register": {"controller": "rude", "from": {**kind, "metadata": {"name": "rude"}, "webhooks": [hook]}}},
            {"apply": configmap("a", {"checked": "yes"})},
            controllers={"rude": {"command": command, "webhook": True, "allowIdle": True}},
        )


def test_drop_loses_the_request_that_is_held(lab):
    body = "try: api.create('first')\nexcept ConnectionError: api.create('second')\ntime.sleep(60)"
    play(
        lab,
        {"inject": {"name": "held", "fault": "hold-request", "target": "op", "match": {"name": "first"}}},
        {"start": "op"},
        {"await": "held"},
        {"drop": "held"},
        {"eventually": {"object": "cm/second", "within": "10s"}},
        {"tally": {"resource": "configmaps", "maxCreated": 1}},
        {"idle": {"for": "100ms", "maxRequests": 0}},
        controllers={"op": {"command": script(body)}},
    )


def test_tally_and_idle_in_python(lab, kube):
    operator = lab.controller(script("api.create('a')\nwhile True: api.revision(); time.sleep(0.01)"), kube)
    operator.wait_for_request(verb="list")
    kube.tally("configmaps", max_created=1, max_deleted=0)
    with lab.expect_violation("tally of configmaps"):
        kube.tally("configmaps", max_created=0)
    with lab.expect_violation("idle"):
        lab.idle(for_="1s", max_requests=0)


def test_tally_does_not_pass_over_what_was_made_before_the_recording(judged):
    def test(lab):
        kube = lab.cluster()
        kube.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "x"}})
        kube.tally("serviceaccounts", namespace="x", max_created=0)

    outcome = judged(test)
    assert (outcome.verdict, "cannot tell" in outcome.message) == ("inconclusive", True)


@pytest.mark.parametrize("target", ["op", "etcd"])
@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_process_fault_before_a_test_fires_and_heals(lab, fault, target):
    inject = {"fault": fault, "target": target, "for": "200ms"}
    wrapped = WrappedTest(lab._run, [{"inject": inject}], [{"eventually": {"object": "cm/b"}}])
    kube = lab.cluster()
    kube.apply(configmap("a"))
    lab.controller(script("api.create('b'); time.sleep(60)"), kube, name="op")
    wrapped.finish()
    assert [event.state for event in lab._run.history.of(FaultEvent)] == ["injected", "fired", "healed"]


def test_an_expired_list_is_awaited_by_its_status(lab):
    body = """
token = api.request("GET", "/api/v1/namespaces?limit=1").json()["metadata"]["continue"]
api.request("GET", f"/api/v1/namespaces?limit=1&continue={token}")
time.sleep(60)"""
    play(
        lab,
        {"inject": {"fault": "expire-list", "target": "pager", "match": {"resource": "namespaces"}}},
        {"start": "pager"},
        {"await": {"controller": "pager", "request": {"verb": "list", "status": [410, 429]}}},
        controllers={"pager": {"command": script(body)}},
    )

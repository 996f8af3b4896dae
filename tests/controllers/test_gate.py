import subprocess

import pytest
from gate_setup import (
    CLOSED,
    all_ready,
    await_open_template,
    create_held_set,
    deletions,
    settings,
    start_gate,
    uid,
    workload,
)
from objects import pod_spec, reference

from unkind import faults

SECRET = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "token"}}


def template_scheduler(name):
    return {"spec": {"template": {"spec": {"schedulerName": name}}}}


def replaced(kube, pod):
    return kube.eventually("pod/web-0", lambda now: uid(now) != uid(pod), name="pod-0-is-replaced")


def test_gate_restores_a_custom_scheduler(lab):
    kube, _ = start_gate(lab)
    lab.controller(reference("scheduler", "--scheduler-name", "custom"), kube, name="scheduler")
    create_held_set(kube, pod={"schedulerName": "custom"})
    kube.create(settings())
    assert [pod["spec"]["schedulerName"] for pod in all_ready(kube)] == ["custom", "custom"]


def test_gate_waits_for_every_reference_and_key(lab):
    kube, gate = start_gate(lab)
    volume = {"name": "token", "secret": {"secretName": "token", "items": [{"key": "id", "path": "id"}]}}
    create_held_set(kube, pod={"volumes": [volume]})
    kube.apply(settings(), SECRET)
    kube.consistently("statefulset/web", ".spec.template.spec.schedulerName", equals=CLOSED, for_="500ms")
    # Not even a template restored by hand lets a pod be deleted while a reference is missing.
    kube.patch("statefulset/web", template_scheduler("default-scheduler"))
    await_open_template(kube)
    kube.consistently("pod/web-0", ".spec.schedulerName", equals=CLOSED, for_="500ms")
    assert deletions(gate) == []
    kube.patch("secret/token", {"stringData": {"id": "1"}})
    all_ready(kube)


def test_gate_spares_foreign_pods_and_a_replacement_that_stays_pending(lab):
    kube, gate = start_gate(lab)
    metadata = {"name": "lookalike", "labels": {"app": "web"}}
    kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec(schedulerName=CLOSED)})
    held = create_held_set(kube, pod={"nodeSelector": {"disk": "none"}})
    kube.create(settings())
    replacement = replaced(kube, held)
    kube.consistently("pod/web-0", ".metadata.uid", equals=uid(replacement), for_="500ms")
    assert {name for name, _ in deletions(gate)} == {"web-0"}


def test_gate_spares_a_replacement_made_while_its_deletion_was_on_the_way(lab):
    kube, gate = start_gate(lab)
    held = create_held_set(kube)
    with gate.inject(faults.hold_request(verb="delete", resource="pods")) as late:
        kube.create(settings())
        late.wait()
        kube.delete("pod/web-0")
        replaced(kube, held)
    lab.settle(quiet="500ms")
    assert deletions(gate) == [("web-0", 409)]


def test_gate_spares_a_pod_bound_while_its_deletion_was_on_the_way(lab):
    kube, gate = start_gate(lab)
    # With OnDelete, nobody else replaces the pod.
    held = create_held_set(kube, updateStrategy={"type": "OnDelete"})
    [node] = kube.list("nodes")
    with gate.inject(faults.hold_request(verb="delete", resource="pods")) as late:
        kube.create(settings())
        late.wait()
        target = {"kind": "Node", "name": node["metadata"]["name"]}
        kube.create({"apiVersion": "v1", "kind": "Binding", "metadata": {"name": "web-0"}, "target": target})
        all_ready(kube)
    lab.settle(quiet="500ms")
    assert uid(kube.get("pod/web-0")) == uid(held)
    assert deletions(gate) == [("web-0", 409)]


def test_gate_does_not_loop_on_a_partitioned_update(lab):
    kube, gate = start_gate(lab)
    held = create_held_set(kube, updateStrategy={"rollingUpdate": {"partition": 1}})
    kube.create(settings())
    await_open_template(kube)
    kube.consistently("pod/web-0", ".metadata.uid", equals=uid(held), for_="500ms")
    assert deletions(gate) == []
    kube.patch("statefulset/web", {"spec": {"updateStrategy": {"rollingUpdate": {"partition": 0}}}})
    all_ready(kube)


def test_gate_frees_a_set_whose_rolling_update_names_no_partition(lab):
    kube, _ = start_gate(lab)
    create_held_set(kube, updateStrategy={"type": "RollingUpdate"})
    kube.create(settings())
    all_ready(kube)


def test_gate_lets_go_of_a_workload_that_opts_out(lab):
    kube, _ = start_gate(lab)
    held = create_held_set(kube)
    kube.patch("statefulset/web", {"metadata": {"annotations": {"gate.unkind/enabled": None}}})
    assert replaced(kube, held)["spec"]["schedulerName"] == "default-scheduler"


def test_gate_rolls_pods_when_their_data_changes_and_only_then(lab):
    kube, gate = start_gate(lab)
    kube.apply(settings(mode="old"), workload(replicas=1))
    [first] = all_ready(kube, count=1)
    kube.patch("configmap/settings", {"metadata": {"labels": {"seen": "yes"}}})
    kube.consistently("statefulset/web", ".metadata.generation", equals=1, for_="500ms")
    kube.patch("configmap/settings", {"data": {"mode": "new"}})
    replaced(kube, first)
    assert deletions(gate) == []


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "required: --webhook-cert-dir"),
        (["--webhook-cert-dir", "."], "put a PEM tls.crt and tls.key in ."),
        (["--webhook-port", "70000"], "give a port from 1 to 65535"),
    ],
)
def test_gate_explains_bad_options(tmp_path, arguments, complaint):
    command = reference("gate", *arguments)
    result = subprocess.run(command, capture_output=True, text=True, timeout=30, env={}, cwd=tmp_path)
    assert result.returncode == 2
    assert complaint in result.stderr

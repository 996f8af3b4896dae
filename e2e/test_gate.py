"""wave-k8s/wave #192: an OrderedReady StatefulSet made before its ConfigMap never gets pod-1."""

from functools import partial

import pytest
from gate_setup import (
    all_ready,
    await_open_template,
    create_held_set,
    deletions,
    is_ready,
    settings,
    start_gate,
    uid,
    workload,
)

from unkind import faults

trust_rollout = partial(pytest.mark.bug, "gate/trust-rollout", trigger="ConfigMap after the StatefulSet")


def in_order(pods):
    ready = {pod["metadata"]["name"]: is_ready(pod) for pod in pods}
    assert "web-1" not in ready or ready.get("web-0"), "web-1 exists while web-0 is not Ready"


def both_pods_start(kube):
    kube.always("pods-start-in-order", "pods", in_order)
    kube.eventually("pod/web-1", exists=True, within="10s", name="pod-1-appears")
    all_ready(kube)


def only_pod_0_was_replaced(kube, gate, held):
    replacement = kube.get("pod/web-0")
    assert uid(replacement) != uid(held)
    assert replacement["spec"]["schedulerName"] == "default-scheduler"
    assert [name for name, status in deletions(gate) if status == 200] == ["web-0"]


@trust_rollout(role="control")
def test_gate_that_trusts_the_rollout_passes_if_the_config_comes_first(lab):
    kube, _ = start_gate(lab, "--bug", "trust-rollout")
    kube.apply(settings(), workload())
    both_pods_start(kube)


@trust_rollout(role="buggy")
def test_gate_that_trusts_the_rollout_strands_pod_0(lab):
    kube, _ = start_gate(lab, "--bug", "trust-rollout")
    held = create_held_set(kube)
    kube.create(settings())
    await_open_template(kube)
    with lab.expect_violation("pod-1-appears"):
        both_pods_start(kube)
    assert uid(kube.get("pod/web-0")) == uid(held)


@trust_rollout(role="fixed")
def test_gate_replaces_pod_0_once_the_config_exists(lab):
    kube, gate = start_gate(lab)
    held = create_held_set(kube)
    kube.create(settings())
    both_pods_start(kube)
    only_pod_0_was_replaced(kube, gate, held)


def test_gate_replaces_pod_0_after_crashing_between_its_two_writes(lab):
    kube, gate = start_gate(lab)
    held = create_held_set(kube)
    with gate.inject(faults.crash_after(verb="update", resource="statefulsets")) as crash:
        kube.create(settings())
        crash.wait()
        both_pods_start(kube)
    only_pod_0_was_replaced(kube, gate, held)


def test_gate_with_deletion_turned_off_leaves_pod_0_to_its_owner(lab):
    kube, gate = start_gate(lab, "--no-pod-deletion")
    held = create_held_set(kube)
    kube.create(settings())
    await_open_template(kube)
    kube.consistently("pods", lambda pods: list(map(uid, pods)) == [uid(held)], for_="1s", name="pod-0-stays")
    assert "default/web-0 blocks its StatefulSet" in gate.log
    kube.delete("pod/web-0")
    both_pods_start(kube)
    assert deletions(gate) == []


def test_gate_deletes_no_pod_of_a_workload_that_recovers_by_itself(lab):
    kube, gate = start_gate(lab)
    kube.apply(
        workload("Deployment", "deployment"),
        workload("DaemonSet", "daemon"),
        workload("StatefulSet", "parallel", podManagementPolicy="Parallel"),
    )
    kube.eventually("pods", count=5)
    assert not any(pod["spec"].get("nodeName") for pod in kube.list("pods"))
    kube.create(settings())
    for name, count in {"deployment": 2, "daemon": 1, "parallel": 2}.items():
        all_ready(kube, name, count)
    assert deletions(gate) == []

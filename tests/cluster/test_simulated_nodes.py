"""What only a simulated node does."""

import pytest
from objects import pod_spec
from policies import await_denial, denial
from runs import another_lab

from unkind import HarnessError
from unkind.clusters.simulated import node
from unkind.kube.connection import MERGE_PATCH


def pod(name, annotations=None, **spec):
    metadata = {"name": name, "annotations": annotations or {}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec(**spec)}


def test_overcommit_is_rejected_in_the_kubelets_words(lab):
    kube = lab.cluster(capacity={"cpu": 2})
    kube.apply(pod("big", cpu="3", nodeName=kube.nodes[0]))
    status = kube.eventually("pod/big", ".status.phase", equals="Failed")["status"]
    message = "Node didn't have enough resource: cpu, requested: 3000, used: 0, capacity: 2000"
    assert (status["reason"], status["message"]) == ("OutOfcpu", f"Pod was rejected: {message}")
    assert [event["message"] for event in kube.list("events") if event["type"] == "Warning"] == [message]


def test_the_test_decides_when_and_how_a_pod_ends(lab):
    kube = lab.cluster(nodes=2)
    kube.apply(pod("task", {"unkind/run-for": "forever"}, command=["backup"], restartPolicy="Never"))
    kube.eventually("pod/task", ".status.phase", equals="Running")
    kube.patch("pod/task", {"metadata": {"annotations": {"unkind/run-for": "0s", "unkind/exit-code": "7"}}})
    ended = kube.eventually("pod/task", ".status.phase", equals="Failed")
    assert ended["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"] == 7


def test_a_node_renews_its_lease_and_comes_back_when_it_was_given_up(lab, monkeypatch):
    monkeypatch.setattr(node, "_LEASE_RENEWAL", 0.1)
    kube = lab.cluster()
    lease = {"namespace": "kube-node-lease"}
    first = kube.eventually("lease/node-1", ".spec.holderIdentity", equals="node-1", **lease)["spec"]["renewTime"]
    kube.eventually("lease/node-1", lambda found: found["spec"]["renewTime"] > first, **lease)
    given_up = {"status": {"conditions": [{"type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown"}]}}
    kube._recorded.plane.connection.request("PATCH", "/api/v1/nodes/node-1/status", given_up, headers=MERGE_PATCH)
    kube.eventually("node/node-1", '.status.conditions[?(@.type=="Ready")].status', equals="True")


def test_an_unexpected_refusal_is_an_error_of_the_run(lab, tmp_path, monkeypatch):
    monkeypatch.setattr(node, "_APPLY", {"Content-Type": "text/plain"})
    expected = pytest.raises(HarnessError, match=r"simulated node node-1 cannot go on.*leases/node-1.* 415")
    with expected, another_lab(lab._run.shared, tmp_path) as inner:
        inner.cluster().eventually("lease/node-1", ".spec.holderIdentity", equals="node-1", namespace="kube-node-lease")


def test_a_node_outlasts_a_policy_that_denies_it(lab):
    kube = lab.cluster()
    connection, pods = kube._recorded.plane.connection, "/api/v1/namespaces/default/pods"
    kube.apply(pod("probe", schedulerName="none"), *denial("pods/status", "UPDATE"))
    await_denial(connection, "PATCH", f"{pods}/probe/status", {}, MERGE_PATCH)
    kube.apply(pod("held", nodeName="node-1"))
    kube.consistently("pod/held", ".status.phase", equals="Pending", for_="300ms")
    kube.delete("validatingadmissionpolicybinding/deny")
    kube.eventually("pod/held", ".status.phase", equals="Running")


def test_a_node_lives_with_a_status_that_the_test_has_written(lab):
    kube = lab.cluster()
    kube.apply(pod("task", {"unkind/run-for": "forever"}, restartPolicy="Never"))
    kube.eventually("pod/task", ".status.phase", equals="Running")
    moved = {"status": {"podIP": "10.244.9.9", "podIPs": [{"ip": "10.244.9.9"}]}}
    path = "/api/v1/namespaces/default/pods/task/status"
    kube._recorded.plane.connection.request("PATCH", path, moved, headers=MERGE_PATCH)
    kube.patch("pod/task", {"metadata": {"annotations": {"unkind/run-for": "0s"}}})
    kube.eventually("pod/task", ".status.phase", equals="Succeeded")

"""What only a simulated node does."""

import pytest
from objects import pod_spec
from policies import await_denial, denial
from runs import another_lab

from unkind import HarnessError, UsageError, faults
from unkind.clusters import node_loss
from unkind.clusters.simulated import node
from unkind.kube.connection import MERGE_PATCH

READY = '.status.conditions[?(@.type=="Ready")].status'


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


def test_the_test_decides_how_long_a_pod_takes_to_stop(kube):
    ends = {"released": ("Succeeded", 0), "crashed": ("Failed", 9)}
    for name in ends:
        kube.apply(pod(name, {"unkind/stop-for": "forever"}, terminationGracePeriodSeconds=600))
    kube.eventually("pods", ".status.phase", equals="Running")
    for name in ends:
        kube.delete(f"pod/{name}")
    kube.consistently("pods", lambda pods: [p["status"]["phase"] for p in pods] == ["Running"] * 2, for_="700ms")
    kube.patch("pod/released", {"metadata": {"annotations": {"unkind/stop-for": "0s"}}})
    kube.crash("pod/crashed", exit_code=9)
    kube.eventually("pods", count=0)
    for name, end in ends.items():
        status = kube.changes(f"pod/{name}")[-1].object["status"]
        assert (status["phase"], status["containerStatuses"][0]["state"]["terminated"]["exitCode"]) == end


@pytest.mark.parametrize("fault", [faults.kill(), faults.freeze()], ids=["kill", "freeze"])
def test_a_node_that_recovers_makes_its_pods_ready_and_ends_those_that_were_deleted(kube, fault):
    kube.apply(pod("p"), pod("unwell"))
    kube.eventually("pods", READY, equals="True")
    kube.set_ready("pod/unwell", False)
    with kube.component("node").inject(fault):
        given_up = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
        kube.patch("pod/p", given_up, subresource="status")
        kube.apply(pod("unseen", nodeName="node-1", terminationGracePeriodSeconds=30))
        kube.delete("pod/unseen")
    kube.eventually("pod/p", READY, equals="True")
    kube.eventually("pod/unseen", exists=False)
    assert kube.changes("pod/unseen")[-1].object["status"]["phase"] == "Failed"
    status = kube.eventually("pod/unwell", ".status.containerStatuses[0].state.running")["status"]
    assert not status["containerStatuses"][0]["ready"]


def test_what_cannot_be_crashed_or_made_unready_is_refused(kube):
    main = pod_spec()["containers"][0]
    two = pod("two", containers=[main, {**main, "name": "other"}], initContainers=[{"name": "init", "image": "none"}])
    kube.apply(two, pod("unbound", schedulerName="none"))
    kube.eventually("pod/two", READY, equals="True")
    for attempt, cure in [
        (lambda: kube.crash("node/node-1"), "Name one, as in 'pod/web-0'"),
        (lambda: kube.crash("pod/unbound"), "Wait until it is Running"),
        (lambda: kube.crash("pod/two"), "Say which container.*other"),
        (lambda: kube.crash("pod/two", container="mian"), "Did you mean 'main'"),
        (lambda: kube.crash("pod/two", container="init"), "init of pod/two is not running"),
        (lambda: kube.crash("pod/two", container="main", exit_code=256), "from 0 to 255"),
        (lambda: kube.set_ready("pod/two", "False"), "True or False"),
        (lambda: kube.set_ready("pod/two", False, container="init"), "has no readiness"),
    ]:
        with pytest.raises(UsageError, match=cure):
            attempt()


def test_a_node_renews_its_lease_and_comes_back_when_it_was_given_up(lab, monkeypatch):
    monkeypatch.setattr(node_loss, "USUAL_HEARTBEAT", 0.25)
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

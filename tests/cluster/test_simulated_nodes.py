"""What only a simulated node does."""

from objects import pod_spec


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

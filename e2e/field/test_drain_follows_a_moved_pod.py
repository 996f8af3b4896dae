"""kubernetes/kubernetes #138229: kubectl drain goes on evicting a pod's namesake on another node, and never ends."""

from functools import partial

import pytest
from objects import pod_spec

follows = partial(
    pytest.mark.bug, "drain-follows-a-moved-pod", trigger="a pod that a budget protects moves, by name", unfixed=True
)
RELEASE = "1.34.3"
WEB = {"matchLabels": {"app": "web"}}
BUDGET = {
    "apiVersion": "policy/v1",
    "kind": "PodDisruptionBudget",
    "metadata": {"name": "web"},
    "spec": {"minAvailable": 1, "selector": WEB},
}


def move_a_pod_during_a_drain(lab, kind):
    kube = lab.cluster(kubernetes=RELEASE, nodes=2)
    spec = {"selector": WEB, "template": {"metadata": {"labels": {"app": "web"}}, "spec": pod_spec()}}
    kube.apply({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "web"}, "spec": spec}, BUDGET)
    kube.eventually("pdb/web", ".status.currentHealthy", equals=1)
    [pod] = kube.list("pods")
    node = pod["spec"]["nodeName"]

    drain = lab.controller([kube.kubectl, "drain", node, "--pod-selector=app=web"], kube, name="drain")
    drain.wait_for_request(verb="create", resource="pods/eviction", status=429)
    kube.delete(f"pod/{pod['metadata']['name']}")
    kube.eventually("pods", lambda pods: [each["spec"]["nodeName"] != node for each in pods] == [True])
    return drain


def drain_ends(drain):
    assert drain.wait_for_exit(within="9s", check="drain-ends") == 0  # it tries again every five seconds


@follows(role="buggy", release=RELEASE)
def test_drain_follows_a_statefulsets_pod(lab):
    drain = move_a_pod_during_a_drain(lab, "StatefulSet")
    with lab.expect_violation("drain-ends"):
        drain_ends(drain)
    assert len(drain.requests(resource="pods/eviction", status=429)) > 1


@follows(role="control")
def test_drain_ends_when_the_name_changes(lab):
    drain_ends(move_a_pod_during_a_drain(lab, "Deployment"))

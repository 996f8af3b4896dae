"""When the reply to a pod's create is lost, a ReplicaSet of one has two pods for a while."""

from functools import partial

import pytest
from objects import workload

from unkind import faults

extra_pod = partial(
    pytest.mark.bug, "replicaset-extra-pod", trigger="a lost reply, behind a late pod watch", unfixed=True
)
RELEASE = "1.34.3"


def create_a_replica_set(lab, fault):
    kube = lab.cluster(kubernetes=RELEASE)
    manager = kube.component("kube-controller-manager")
    kube.always("one-pod", "pods", count={"max": 1})
    manager.inject(fault(504, verb="create", resource="pods", nth=1))
    late = manager.inject(faults.hold_watch(resource="pods"))
    kube.apply(workload("ReplicaSet", "web", replicas=1))
    manager.wait_for_request(verb="create", resource="pods", status=201)
    late.heal()
    kube.eventually("replicaset/web", ".status.readyReplicas", equals=1)


@extra_pod(role="buggy", release=RELEASE)
def test_it_gets_two_pods(lab):
    with lab.expect_violation("one-pod"):
        create_a_replica_set(lab, faults.lose_response)


@extra_pod(role="control")
def test_it_gets_one_if_the_create_did_not_land(lab):
    create_a_replica_set(lab, faults.fail_request)

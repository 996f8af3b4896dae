"""ray-project/kuberay #3013: when the reply to its create is lost, a RayCluster gets two head pods for good."""

from functools import partial

import pytest
from releases import OPERATORS, install_go_operator

from unkind import faults

two_heads = partial(pytest.mark.bug, "kuberay-two-heads", trigger="a lost reply, behind a late pod watch")
pytestmark = pytest.mark.slow


def create_a_cluster(lab, release):
    kube, operator = install_go_operator(lab, "kuberay", release)
    operator.wait_for_request(verb="watch", resource="pods")
    kube.always("one-head", "pods", selector="ray.io/node-type=head", count={"max": 1})
    operator.inject(faults.lose_response(504, verb="create", resource="pods"))
    operator.inject(faults.hold_watch(resource="pods", for_="300ms"))
    kube.apply(OPERATORS / "raycluster.yaml")
    kube.eventually("raycluster/sample", ".status.state", equals="ready")


@two_heads(role="buggy", release="v1.5.0")
def test_the_cluster_gets_two_heads(lab):
    with lab.expect_violation("one-head"):
        create_a_cluster(lab, "v1.5.0")


@two_heads(role="fixed", release="v1.4.0")  # later releases have the fix behind a flag
def test_the_cluster_gets_one_head(lab):
    create_a_cluster(lab, "v1.4.0")

"""When the reply to a worker's create is lost, a RayCluster gets more workers than its maxReplicas."""

from functools import partial

import pytest
import yaml
from releases import OPERATORS, install_go_operator

from unkind import faults

extra_worker = partial(
    pytest.mark.bug, "kuberay-extra-worker", trigger="a lost reply, behind a late pod watch", unfixed=True
)
pytestmark = pytest.mark.slow
RELEASE = "v1.8.0"


def add_a_worker(lab, fault):
    kube, operator = install_go_operator(lab, "kuberay", RELEASE)
    ray = yaml.safe_load((OPERATORS / "raycluster.yaml").read_text())
    workers = {"groupName": "small", "replicas": 0, "minReplicas": 0, "maxReplicas": 1}
    ray["spec"]["workerGroupSpecs"] = [ray["spec"]["headGroupSpec"] | workers]
    kube.apply(ray)
    kube.eventually("raycluster/sample", ".status.state", equals="ready")
    kube.always("one-worker", "pods", selector="ray.io/node-type=worker", count={"max": 1})
    operator.inject(fault(504, verb="create", resource="pods", nth=1))
    operator.inject(faults.hold_watch(resource="pods", for_="2s"))
    kube.patch("raycluster/sample", [{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 1}])
    kube.eventually("raycluster/sample", ".status.readyWorkerReplicas", equals=1)


@extra_worker(role="buggy", release=RELEASE)
def test_the_cluster_gets_two_workers(lab):
    with lab.expect_violation("one-worker"):
        add_a_worker(lab, faults.lose_response)


@extra_worker(role="control")
def test_it_gets_one_if_the_create_did_not_land(lab):
    add_a_worker(lab, faults.fail_request)

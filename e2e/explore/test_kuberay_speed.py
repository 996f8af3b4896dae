"""One subject with and without `explore_from_here`, for `make bench`. This release does not make two heads."""

import pytest
from releases import OPERATORS, install_go_operator

pytestmark = pytest.mark.explore


def create_a_cluster(lab, after_set_up):
    kube, operator = install_go_operator(lab, "kuberay", "v1.4.0")
    operator.wait_for_request(verb="watch", resource="pods")
    after_set_up()
    kube.apply(OPERATORS / "raycluster.yaml")
    kube.eventually("raycluster/sample", ".status.state", equals="ready", within="10s", name="cluster-is-ready")


def test_whole(lab):
    create_a_cluster(lab, lambda: None)


def test_from_here(lab):
    create_a_cluster(lab, lab.explore_from_here)

"""dask/dask-kubernetes #968: if its worker group is slow to be made, a running DaskCluster says Pending for good."""

from functools import partial

import pytest
from daskclusters import RELEASE, dask_cluster, install_dask

from unkind import faults

stuck_pending = partial(pytest.mark.bug, "dask-stuck-pending", trigger="hold the worker group's create", unfixed=True)
CLUSTER, PHASE = "daskcluster/a", ".status.phase"


def create_a_cluster(lab, slow_request, phase_meanwhile):
    kube, operator = install_dask(lab)
    held = operator.inject(slow_request)
    kube.apply(dask_cluster())
    held.wait()
    kube.eventually(CLUSTER, PHASE, equals=phase_meanwhile)
    held.heal()
    kube.eventually("deployments", count=3)
    kube.eventually("pods", lambda pods: [pod["status"]["phase"] for pod in pods] == ["Running"] * 3)
    kube.eventually(CLUSTER, PHASE, equals="Running", within="10s", name="it-says-running")


@stuck_pending(role="buggy", release=RELEASE)
def test_the_cluster_stays_pending(lab):
    with lab.expect_violation("it-says-running"):
        create_a_cluster(lab, faults.hold_request(verb="create", resource="daskworkergroups"), "Running")


@stuck_pending(role="control")
def test_it_is_running_if_the_service_is_seen_last(lab):
    create_a_cluster(lab, faults.hold_watch(resource="services"), "Pending")

"""dask/dask-kubernetes #976: if the reply to its Service's create is lost, a DaskCluster never gets workers."""

from functools import partial

import pytest
from daskclusters import RELEASE, WORKERS, dask_cluster, install_dask

from unkind import faults

no_workers = partial(pytest.mark.bug, "dask-no-workers", trigger="lose the reply to the Service's create", unfixed=True)
pytestmark = pytest.mark.slow


def create_a_cluster(lab, fault):
    kube, operator = install_dask(lab)
    operator.inject(fault(504, verb="create", resource="services", nth=1))
    kube.apply(dask_cluster())
    # kopf tries a failed handler again after a minute.
    kube.eventually("deployments", selector=WORKERS, count=2, within="80s", name="it-has-workers")


@no_workers(role="buggy", release=RELEASE)
def test_the_cluster_gets_no_workers(lab):
    with lab.expect_violation("it-has-workers"):
        create_a_cluster(lab, faults.lose_response)


@no_workers(role="control")
def test_it_gets_them_if_the_create_did_not_land(lab):
    create_a_cluster(lab, faults.fail_request)

"""Released operators, installed from what they ship, each doing its work through a fault."""

import pytest
from daskclusters import WORKERS, dask_cluster, install_dask
from releases import go_operator

from unkind import ApiError, faults


def test_dask_makes_its_workers_although_it_crashes(lab):
    kube, operator = install_dask(lab, workerAllocation={"size": 1})
    kube.always("two-workers", "deployments", selector=WORKERS, count={"max": 2})

    with operator.inject(faults.crash_after(verb="create", resource="deployments", nth=2)):  # the first worker's
        kube.apply(dask_cluster())
        kube.eventually("deployments", selector=WORKERS, count=2, within="60s")


@pytest.mark.slow
def test_cloudnative_pg_validates_and_begins_a_cluster(lab, tmp_path):
    program, module = go_operator("cloudnative-pg", "v1.30.2")
    (tmp_path / "operator").mkdir()
    (tmp_path / "operator/manager_amd64").symlink_to(program)  # as in its image, where it looks for itself
    kube = lab.cluster()
    operator = lab.install(module / "releases/cnpg-1.30.2.yaml", kube, command=[program], cwd=tmp_path)
    cluster = {"apiVersion": "postgresql.cnpg.io/v1", "kind": "Cluster", "metadata": {"name": "db"}}
    with pytest.raises(ApiError, match=r"admission webhook .* denied|is invalid: spec\.storage"):
        kube.apply({**cluster, "spec": {"instances": 1, "storage": {"size": "large"}}})

    with operator.inject(faults.lose_response(verb="create", resource="secrets", namespace="default")):
        kube.apply({**cluster, "spec": {"instances": 1, "storage": {"size": "1Gi"}}})
        kube.eventually("pvc/db-1", within="60s")

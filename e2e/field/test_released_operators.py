"""Released operators, installed from what they ship, each doing its work through a fault."""

from pathlib import Path

import pytest
from objects import pod_spec
from releases import go_operator, python_with

from unkind import ApiError, faults


def test_dask_makes_its_workers_although_it_crashes(lab):
    python = python_with("dask-kubernetes==2026.3.0")
    [chart] = Path(python).parents[1].glob("lib/*/site-packages/dask_kubernetes/operator/deployment/helm/*/")
    kube = lab.cluster()
    kopf = [python, "-m", "kopf", "run", "-m", "dask_kubernetes.operator.controller"]  # the image's entry point
    operator = lab.install(chart, kube, command=kopf, namespace="dask", values={"workerAllocation": {"size": 1}})
    service = {"selector": {"dask.org/component": "scheduler"}, "ports": [{"name": "tcp-comm", "port": 8786}]}
    spec = {"scheduler": {"spec": pod_spec(), "service": service}, "worker": {"replicas": 2, "spec": pod_spec()}}
    workers = "dask.org/component=worker"
    kube.always("two-workers", "deployments", selector=workers, count={"max": 2})

    with operator.inject(faults.crash_after(verb="create", resource="services")):
        kube.apply(
            {"apiVersion": "kubernetes.dask.org/v1", "kind": "DaskCluster", "metadata": {"name": "a"}, "spec": spec}
        )
        kube.eventually("deployments", selector=workers, count=2, within="60s")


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

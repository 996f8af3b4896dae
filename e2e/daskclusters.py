"""The Dask operator, installed from its chart, and a cluster for it to make."""

from pathlib import Path

from objects import pod_spec
from releases import python_with

RELEASE = "2026.3.0"
WORKERS = "dask.org/component=worker"


def install_dask(lab, **values):
    python = python_with(f"dask-kubernetes=={RELEASE}")
    [chart] = Path(python).parents[1].glob("lib/*/site-packages/dask_kubernetes/operator/deployment/helm/*/")
    kube = lab.cluster()
    kopf = [python, "-m", "kopf", "run", "-m", "dask_kubernetes.operator.controller"]  # the image's entry point
    operator = lab.install(chart, kube, command=kopf, namespace="dask", values=values)
    operator.wait_for_request(verb="watch", resource="daskclusters")
    return kube, operator


def dask_cluster():
    service = {"selector": {"dask.org/component": "scheduler"}, "ports": [{"name": "tcp-comm", "port": 8786}]}
    spec = {"scheduler": {"spec": pod_spec(), "service": service}, "worker": {"replicas": 2, "spec": pod_spec()}}
    return {"apiVersion": "kubernetes.dask.org/v1", "kind": "DaskCluster", "metadata": {"name": "a"}, "spec": spec}

"""Released operators, installed from what they ship, on an ordinary day."""

import pytest
import yaml
from daskclusters import WORKERS, dask_cluster, install_dask
from multikueue import are_active, job, queues
from objects import pod_spec
from releases import OPERATORS, install_go_operator

pytestmark = pytest.mark.explore


def ray_is_ready(kube, name="cluster-is-ready"):
    kube.eventually("raycluster/sample", ".status.state", equals="ready", within="10s", name=name)


def test_kuberay_1_5_0(lab):
    kube, operator = install_go_operator(lab, "kuberay", "v1.5.0")
    operator.wait_for_request(verb="watch", resource="pods")
    lab.explore_from_here()
    kube.apply(OPERATORS / "raycluster.yaml")
    ray_is_ready(kube)


def test_kuberay(lab):
    kube, operator = install_go_operator(lab, "kuberay", "v1.8.0")
    operator.wait_for_request(verb="watch", resource="pods")
    lab.explore_from_here()
    ray = yaml.safe_load((OPERATORS / "raycluster.yaml").read_text())
    workers = {"groupName": "small", "replicas": 2, "minReplicas": 0, "maxReplicas": 3}
    ray["spec"]["workerGroupSpecs"] = [ray["spec"]["headGroupSpec"] | workers]
    kube.apply(ray)
    ray_is_ready(kube)
    kube.patch("raycluster/sample", [{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 1}])
    kube.eventually("pods", selector="ray.io/cluster", count=2, within="10s", name="it-scales-down")
    kube.delete("raycluster/sample")
    kube.eventually("pods", selector="ray.io/cluster", count=0, name="its-pods-go")
    kube.apply(ray)
    ray_is_ready(kube, "namesake-is-ready")


def test_kueue(lab):
    kube, _ = install_go_operator(lab, "kueue", "v0.17.8")
    kube.apply(queues("1"))
    kube.eventually("clusterqueues", are_active)
    lab.explore_from_here()
    first, second = job("1"), job("1")
    second["metadata"]["name"] = "next"
    kube.apply(first)
    kube.eventually("job/train", ".status.active", within="10s", name="first-is-admitted")
    kube.apply(second)
    kube.eventually("clusterqueue/main", ".status.pendingWorkloads", equals=1, within="10s", name="second-waits")
    kube.delete("job/train")
    kube.eventually("job/next", ".status.active", within="10s", name="second-is-admitted")


def test_jobset(lab):
    kube, _ = install_go_operator(lab, "jobset", "v0.12.0")
    lab.explore_from_here()
    template = {"spec": {"backoffLimit": 0, "template": {"spec": pod_spec(restartPolicy="Never")}}}
    spec = {"failurePolicy": {"maxRestarts": 3}, "replicatedJobs": [{"name": "work", "template": template}]}
    kube.apply({"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": {"name": "set"}, "spec": spec})
    kube.eventually("jobset/set", ".status.replicatedJobsStatus[0].ready", equals=1, within="10s", name="it-runs")
    kube.crash(f"pod/{kube.list('pods')[0]['metadata']['name']}")
    kube.eventually("jobset/set", ".status.restarts", equals=1, within="10s", name="it-restarts")
    kube.eventually("pods", ".status.phase", equals="Running", within="10s", name="it-runs-again")


def test_dask(lab):
    kube, _ = install_dask(lab)
    lab.explore_from_here()
    kube.apply(dask_cluster())
    kube.eventually("deployments", selector=WORKERS, count=2, within="15s", name="it-has-workers")

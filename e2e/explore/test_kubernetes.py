"""Kubernetes' own controllers on an ordinary day."""

import pytest
from objects import pod_spec, workload

pytestmark = pytest.mark.explore
NEWEST = "1.37.3"


def pod(name, **spec):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": pod_spec(**spec)}


def test_job_on_1_32_3(lab):
    kube = lab.cluster(kubernetes="1.32.3")
    kube.component("kube-controller-manager")
    kube.always("one-pod-per-job", "pods", count={"max": 1})
    lab.explore_from_here()
    template = {"spec": pod_spec(["sleep", "2"], restartPolicy="Never")}
    kube.create({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "once"}, "spec": {"template": template}})
    kube.eventually("job/once", ".status.completionTime", name="job-completes")


def test_stateful_set(lab):
    kube = lab.cluster(kubernetes=NEWEST)
    kube.component("kube-controller-manager")
    lab.explore_from_here()
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claims = [{"metadata": {"name": "data"}, "spec": claim}]
    kube.apply(workload("StatefulSet", "db", replicas=1, volumeClaimTemplates=claims))
    kube.eventually("statefulset/db", ".status.readyReplicas", equals=1, within="10s", name="it-is-ready")
    kube.patch("statefulset/db", {"spec": {"template": {"metadata": {"labels": {"edition": "2"}}}}})
    kube.eventually("pod/db-0", ".metadata.labels.edition", equals="2", within="10s", name="it-is-updated")


def test_scheduler(lab):
    kube = lab.cluster(kubernetes=NEWEST, capacity={"cpu": 2})
    kube.component("kube-scheduler")
    kube.apply(
        {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 9}
    )
    kube.always("never-overcommitted", "pods", lambda pods: all(p["status"].get("reason") != "OutOfcpu" for p in pods))
    lab.explore_from_here()
    kube.apply(pod("first", cpu="2"))
    kube.eventually("pod/first", ".status.phase", equals="Running", within="10s", name="first-runs")
    kube.apply(pod("second", cpu="2"))
    kube.eventually("pod/second", ".status.conditions[0].reason", equals="Unschedulable", name="second-waits")
    kube.delete("pod/first")
    kube.eventually("pod/second", ".status.phase", equals="Running", within="10s", name="second-runs")
    kube.apply(pod("urgent", cpu="2", priorityClassName="high"))
    kube.eventually("pod/urgent", ".status.phase", equals="Running", within="10s", name="urgent-preempts")


def test_scheduler_with_constraints(lab):
    kube = lab.cluster(kubernetes=NEWEST)
    kube.component("kube-scheduler")
    lab.explore_from_here()

    def waits(name):
        kube.eventually(f"pod/{name}", ".status.conditions[0].reason", equals="Unschedulable", name=f"{name}-waits")

    def runs(name):
        kube.eventually(f"pod/{name}", ".status.phase", equals="Running", within="10s", name=f"{name}-runs")

    beside = [{"labelSelector": {"matchLabels": {"role": "db"}}, "topologyKey": "kubernetes.io/hostname"}]
    kube.apply(pod("web", affinity={"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": beside}}))
    waits("web")
    kube.apply(pod("db", nodeSelector={"disk": "fast"}, schedulingGates=[{"name": "unkind.test/gate"}]))
    kube.patch("pod/db", {"spec": {"schedulingGates": None}})
    waits("db")
    kube.patch(f"node/{kube.nodes[0]}", {"metadata": {"labels": {"disk": "fast"}}})
    runs("db")
    kube.patch("pod/db", {"metadata": {"labels": {"role": "db"}}})
    runs("web")

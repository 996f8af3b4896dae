"""Kubernetes' own Job controller as the controller under test."""

from objects import pod_spec

from unkind import faults

JOB = {
    "apiVersion": "batch/v1",
    "kind": "Job",
    "metadata": {"name": "backup"},
    "spec": {"template": {"spec": pod_spec(["true"], restartPolicy="Never")}},
}


def test_job_runs_once_although_its_controller_crashes(lab):
    kube = lab.cluster()
    manager = kube.component("kube-controller-manager")
    kube.always("one-pod", "pods", count={"max": 1})

    with manager.inject(faults.crash_after(verb="create", resource="pods")):
        kube.apply(JOB)
        kube.eventually("job/backup", ".status.succeeded", equals=1, within="60s")

"""kubernetes/kubernetes #130103: behind a late Job watch, the Job controller runs a finished Job's pod again."""

from functools import partial

import pytest
from objects import pod_spec

from unkind import faults

duplicate_pod = partial(pytest.mark.bug, "job-duplicate-pod", trigger="hold the Job watch while the pod succeeds")
BUGGY, FIXED = "1.32.3", "1.34.3"


def start_a_job(lab, release):
    kube = lab.cluster(kubernetes=release)
    manager = kube.component("kube-controller-manager")
    # The pod ends by itself, and all that the controller then writes to the Job stays out of its own cache.
    late_watch = manager.inject(faults.hold_watch(resource="jobs", body='"succeeded"'))
    template = {"spec": pod_spec(["sleep", "2"], restartPolicy="Never")}
    kube.create({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "once"}, "spec": {"template": template}})
    late_watch.wait()
    return kube, late_watch


def one_pod_runs(kube):
    kube.consistently("pods", count=1, for_="4s", name="one-pod-per-job")


@duplicate_pod(role="buggy", release=BUGGY)
def test_job_runs_a_second_pod(lab):
    kube, late_watch = start_a_job(lab, BUGGY)
    with late_watch, lab.expect_violation("one-pod-per-job"):
        one_pod_runs(kube)


@duplicate_pod(role="fixed", release=FIXED)
def test_job_runs_one_pod(lab):
    kube, late_watch = start_a_job(lab, FIXED)
    with late_watch:
        one_pod_runs(kube)
    kube.eventually("job/once", ".status.completionTime", name="job-completes")

"""Released software on an ordinary day."""

from pathlib import Path

import pytest
from objects import pod_spec
from releases import WIDGET, WIDGET_CRD, kopf_run


def widget_is_made_and_resized(lab, release):
    kube = lab.cluster()
    kube.apply(WIDGET_CRD)
    kube.create(WIDGET)
    lab.controller(kopf_run(release, Path(__file__).with_name("kopf_sizes.py")), kube, name="kopf")
    kube.eventually("widget/one", ".status.size", equals=1, within="15s", name="widget-is-handled")
    kube.patch("widget/one", {"spec": {"size": 2}})
    kube.eventually("widget/one", ".status.size", equals=2, within="10s", name="change-is-handled")


@pytest.mark.explore
def test_kopf_1_42_1(lab):
    widget_is_made_and_resized(lab, "1.42.1")


@pytest.mark.explore
def test_kopf_1_42_2(lab):
    widget_is_made_and_resized(lab, "1.42.2")


@pytest.mark.explore
def test_job_controller_1_32_3(lab):
    kube = lab.cluster(kubernetes="1.32.3")
    kube.component("kube-controller-manager")
    kube.always("one-pod-per-job", "pods", count={"max": 1})
    template = {"spec": pod_spec(["sleep", "2"], restartPolicy="Never")}
    kube.create({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "once"}, "spec": {"template": template}})
    kube.eventually("job/once", ".status.completionTime", name="job-completes")

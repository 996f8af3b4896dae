"""kubernetes/kubernetes #125559 on real kubelets: a new memory request takes a minute to show in the status."""

from functools import partial

import pytest
from objects import pod_spec

resize_lag = partial(pytest.mark.bug, "kubelet-resize-lag", trigger="change only a running pod's memory request")
BUGGY, FIXED = "1.31.4", "1.32.3"


def is_asked(pod):
    return pod["spec"]["containers"][0]["resources"]["requests"]["memory"] == "400Mi"


def is_shown(pod):
    # Not the InProgress marker: on the buggy release that takes yet another resync to clear.
    return pod["status"]["containerStatuses"][0]["resources"]["requests"]["memory"] == "400Mi"


def resize_a_running_pod(lab, release):
    kube = lab.cluster(kubernetes=release, feature_gates={"InPlacePodVerticalScaling": True}, real_kubelet=True)
    spec = pod_spec()
    spec["containers"][0]["resources"] = {"requests": {"memory": "200Mi"}, "limits": {"memory": "800Mi"}}
    kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": spec})
    kube.eventually("pod/web", ".status.phase", equals="Running", within="60s")
    # The syncs that follow a container's start would bring the status up to date, and hide the bug.
    lab.settle(quiet="3s")
    kube.resize("pod/web", requests={"memory": "400Mi"})
    return kube


def status_catches_up(kube):
    kube.eventually("pod/web", is_shown, within="10s", name="status-catches-up")


def measure_lag(kube, record_property):
    pod = kube.eventually("pod/web", is_shown, within="2m", name="status-catches-up-at-the-resync")
    assert pod["status"]["containerStatuses"][0]["restartCount"] == 0
    since_asked = [change for change in kube.changes("pod/web") if is_asked(change.object)]
    shown = next(change for change in since_asked if is_shown(change.object))
    record_property("measured", f"lag {shown.time - since_asked[0].time:.1f} s")


@resize_lag(role="buggy", release=BUGGY)
def test_kubelet_resize_shows_only_at_the_next_resync(lab, record_property):
    kube = resize_a_running_pod(lab, BUGGY)
    with lab.expect_violation("status-catches-up"):
        status_catches_up(kube)
    measure_lag(kube, record_property)


@resize_lag(role="fixed", release=FIXED)
def test_kubelet_resize_shows_at_once(lab, record_property):
    kube = resize_a_running_pod(lab, FIXED)
    status_catches_up(kube)
    measure_lag(kube, record_property)

"""kr8s-org/kr8s #476: `job.wait()` crashes when its watch expires. Later releases repeat the expired watch instead."""

import subprocess
import time
from functools import partial

import pytest
from objects import pod_spec
from releases import OPERATORS, python_with

from unkind import faults

expired_watch = partial(
    pytest.mark.bug, "kr8s-expired-watch", trigger="expire the watch during job.wait()", unfixed=True
)
CRASHING, REPEATING, LATEST = "0.17.2", "0.17.3", "0.20.15"


def prepare_a_wait(lab, release, flags=None):
    kube = lab.cluster(flags=flags)
    template = {"spec": pod_spec() | {"restartPolicy": "Never"}}
    spec = {"suspend": True, "completionMode": "Indexed", "completions": 1, "template": template}
    kube.create({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "backup"}, "spec": spec})
    kube.eventually("job/backup", ".status.conditions[0].type", equals="Suspended")
    # kr8s 0.17 imports sniffio without depending on it.
    command = [python_with(f"kr8s=={release}", "sniffio"), str(OPERATORS / "wait_for_job.py")]
    return kube, lab.controller(command, kube, name="kr8s", on_exit="ignore", start=False)


def complete_the_job(kube):
    # An indexed Job can shrink to nothing, and is then complete without a pod.
    kube.patch("job/backup", {"spec": {"suspend": False, "completions": 0, "parallelism": 0}})
    kube.eventually("job/backup", '.status.conditions[?(@.type=="Complete")].status', equals="True")


def await_compaction(kube):
    revision = kube.get("job/backup")["metadata"]["resourceVersion"]
    past = f"/apis/batch/v1/jobs?resourceVersion={revision}&resourceVersionMatch=Exact"
    ask = [kube.kubectl, f"--kubeconfig={kube.kubeconfig}", "get", "--raw", past]
    deadline = time.monotonic() + 30
    while b"Expired" not in subprocess.run(ask, capture_output=True).stderr:
        assert time.monotonic() < deadline, "etcd was not compacted"


def start_waiting(waiter):
    waiter.start()
    waiter.wait_for_request(verb="watch", resource="jobs")


def repeats_the_expired_watch(lab, waiter):
    waiter.wait_for_request(verb="watch", resource="jobs", nth=3)
    with lab.expect_violation("wait-returns"):
        waiter.wait_for_exit(within="1s", check="wait-returns")
    assert len({watch.path for watch in waiter.requests(verb="watch", resource="jobs")}) == 1


@expired_watch(role="control")
def test_kr8s_wait_returns_while_its_watch_lives(lab):
    kube, waiter = prepare_a_wait(lab, LATEST)
    start_waiting(waiter)
    complete_the_job(kube)
    assert waiter.wait_for_exit(check="wait-returns") == 0


@expired_watch(role="buggy", release=CRASHING)
def test_kr8s_crashes(lab):
    _, waiter = prepare_a_wait(lab, CRASHING)
    start_waiting(waiter)
    with lab.expect_violation("wait-survives"):
        waiter.inject(faults.expire_watch(resource="jobs"))
        lab.check("wait-survives", waiter.wait_for_exit() == 0, waiter.log)
    assert "AttributeError" in waiter.log


@pytest.mark.parametrize(
    "release", [pytest.param(each, marks=expired_watch(role="buggy", release=each)) for each in (REPEATING, LATEST)]
)
def test_kr8s_repeats_the_expired_watch(lab, release):
    kube, waiter = prepare_a_wait(lab, release)
    start_waiting(waiter)
    waiter.inject(faults.expire_watch(resource="jobs")).wait()
    complete_the_job(kube)
    repeats_the_expired_watch(lab, waiter)


@expired_watch(role="buggy", release=LATEST)
def test_a_real_expiry_gives_the_same_verdict(lab):
    forgetful = {"kube-apiserver": ["--watch-cache=false", "--etcd-compaction-interval=1s"]}
    kube, waiter = prepare_a_wait(lab, LATEST, forgetful)
    with waiter.inject(faults.hold_request(verb="watch", resource="jobs")) as watch:
        waiter.start()
        watch.wait()
        complete_the_job(kube)
        await_compaction(kube)  # so the 410 is the apiserver's own
    repeats_the_expired_watch(lab, waiter)

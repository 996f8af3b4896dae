"""A Job that MultiKueue meets while it is reconnecting to all of its workers is not looked at again."""

from functools import partial

import pytest
from multikueue import are_active, dispatching, job, other_job_kinds, queues, worker
from releases import go_operator

from unkind import faults

lost_retry = partial(pytest.mark.bug, "kueue-lost-retry", trigger="submit a Job during a reconnect", unfixed=True)
RELEASE = "v0.17.8"
pytestmark = pytest.mark.slow


def dispatch_a_job(lab, *, during_reconnect):
    program, module = go_operator("kueue", RELEASE)
    manager, remote = lab.cluster("manager"), lab.cluster("worker")
    kueue, _ = (lab.install(module / "config/default", kube, command=[program]) for kube in (manager, remote))
    link = kueue.link(remote)
    remote.apply(other_job_kinds(), queues("4"))
    manager.apply(worker("worker", link.kubeconfig), dispatching("worker"))
    manager.eventually(["multikueueclusters", "clusterqueues"], lambda *kinds: all(map(are_active, kinds)))
    with link.inject(faults.hold_request(verb="watch", resource="workloads")) as reconnect:
        link.inject(faults.expire_watch(resource="workloads"))
        reconnect.wait()
        if during_reconnect:
            manager.apply(job(cpu="200m"))
            manager.eventually("clusterqueue/main", ".status.reservingWorkloads", equals=1)
            lab.settle(quiet="2s")
    lab.settle()
    if not during_reconnect:
        manager.apply(job(cpu="200m"))
    remote.eventually("job/train", ".status.active", name="worker-runs-it", within="20s")


@lost_retry(role="buggy", release=RELEASE)
def test_a_job_from_during_the_reconnect_stays_pending(lab):
    with lab.expect_violation("worker-runs-it"):
        dispatch_a_job(lab, during_reconnect=True)


@lost_retry(role="control")
def test_a_job_from_after_it_runs(lab):
    dispatch_a_job(lab, during_reconnect=False)

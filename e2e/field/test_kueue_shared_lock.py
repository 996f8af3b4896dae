"""kubernetes-sigs/kueue #11297: while Kueue reconnects to a slow worker cluster, no other worker gets a Job."""

from functools import partial

import pytest
from multikueue import are_active, dispatching, job, other_job_kinds, queues, worker
from releases import go_operator

from unkind import faults

shared_lock = partial(pytest.mark.bug, "kueue-shared-lock", trigger="a worker's reconnect hangs, or is slow")
HANGS = [faults.hold_request(verb="watch", resource="workloads"), faults.expire_watch(resource="workloads")]
IS_SLOW = [faults.latency("60s", reconnect=True)]
pytestmark = [pytest.mark.slow, pytest.mark.parametrize("trouble", [HANGS, IS_SLOW], ids=["hangs", "is-slow"])]


def dispatch_a_job(lab, release, trouble):
    program, module = go_operator("kueue", release)
    manager, slow, steady = (lab.cluster(name) for name in ("manager", "slow", "steady"))
    kueue, *_ = (lab.install(module / "config/default", kube, command=[program]) for kube in (manager, slow, steady))
    for kube, cpu in ((slow, "100m"), (steady, "4")):
        kube.apply(other_job_kinds(), queues(cpu))
        manager.apply(worker(kube.name, kueue.link(kube).kubeconfig))
    manager.apply(dispatching("slow", "steady"))
    manager.eventually(["multikueueclusters", "clusterqueues"], lambda *kinds: all(map(are_active, kinds)))
    for injection in [kueue.link(slow).inject(fault) for fault in trouble]:
        injection.wait()
    manager.apply(job(cpu="200m"))
    steady.eventually("job/train", ".status.active", name="steady-worker-runs-it", within="10s")


@shared_lock(role="buggy", release="v0.17.0")
def test_the_job_waits_for_the_slow_worker(lab, trouble):
    with lab.expect_violation("steady-worker-runs-it"):
        dispatch_a_job(lab, "v0.17.0", trouble)


@shared_lock(role="fixed", release="v0.17.8")
def test_the_job_runs_on_the_steady_worker(lab, trouble):
    dispatch_a_job(lab, "v0.17.8", trouble)

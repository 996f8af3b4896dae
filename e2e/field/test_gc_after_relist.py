"""The garbage collector misses an owner that is replaced under its name while the collector's watch is down."""

from functools import partial

import pytest
from objects import workload

from unkind import faults

after_relist = partial(pytest.mark.bug, "gc-after-relist", trigger="replace an owner, unseen", unfixed=True)
RELEASE = "1.34.3"


def redeploy(lab, *, expire):
    kube = lab.cluster(kubernetes=RELEASE)
    manager = kube.component("kube-controller-manager")
    kube.apply(workload("Deployment", "web"))
    kube.eventually("deployment/web", ".status.availableReplicas", equals=1)
    lab.settle()
    with manager.inject(faults.hold_watch(resource="deployments", expire=expire)) as gap:
        kube.delete("deployment/web")
        kube.apply(workload("Deployment", "web", edition="2"))
        gap.wait(times=2)
    kube.eventually("deployment/web", ".status.availableReplicas", equals=1)
    return partial(kube.eventually, "replicasets", count=1, within="10s", name="old-replicaset-goes")


@after_relist(role="buggy", release=RELEASE)
def test_after_a_new_list_the_old_replicaset_stays(lab):
    old_one_goes = redeploy(lab, expire=True)
    with lab.expect_violation("old-replicaset-goes"):
        old_one_goes()


@after_relist(role="control")
def test_after_late_events_it_goes(lab):
    redeploy(lab, expire=False)()

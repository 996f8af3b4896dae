"""kubernetes/kubernetes #132599: kube-controller-manager keeps its Lease when it is stopped, so its standby waits."""

from functools import partial

import pytest

keeps_lease = partial(pytest.mark.bug, "leader-keeps-its-lease", trigger="SIGTERM the leader", unfixed=True)
RELEASE = "1.34.3"
ELECTING = {component: ["--leader-elect=true"] for component in ("kube-controller-manager", "kube-scheduler")}


def stop_the_leader(lab, component):
    kube = lab.cluster(kubernetes=RELEASE, flags=ELECTING)
    leader = kube.component(component)
    lease = {"what": f"lease/{component}", "test": ".spec.holderIdentity", "namespace": "kube-system"}
    kube.eventually(**lease)
    lab.check("leaves-on-sigterm", leader.stop())
    return partial(kube.eventually, **lease, equals="", within="1s", name="lease-released")


@keeps_lease(role="buggy", release=RELEASE)
def test_controller_manager_keeps_its_lease(lab):
    lease_is_released = stop_the_leader(lab, "kube-controller-manager")
    with lab.expect_violation("lease-released"):
        lease_is_released()


@keeps_lease(role="control")
def test_scheduler_releases_its_lease(lab):
    stop_the_leader(lab, "kube-scheduler")()

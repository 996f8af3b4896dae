"""Behind a late ControllerRevision watch, two templates of one StatefulSet both stay revision 1."""

import time
from functools import partial

import pytest
from objects import workload

from unkind import faults

duplicate = partial(pytest.mark.bug, "duplicate-revision", trigger="hold the ControllerRevision watch", unfixed=True)
RELEASE = "1.34.3"


def update(lab, kind, *trouble):
    kube = lab.cluster(kubernetes=RELEASE)
    manager = kube.component("kube-controller-manager")
    injections = [manager.inject(fault) for fault in trouble]
    kube.apply(workload(kind, "db", edition="a"))
    kube.eventually("controllerrevisions", count=1)
    # Equal numbers are sorted by the second of their making, then by name. If the newer sorts first, it is renumbered.
    time.sleep(1)
    kube.apply(workload(kind, "db", edition="b"))
    kube.eventually("controllerrevisions", count=2)
    for injection in injections:
        injection.heal()
    lab.settle()
    numbers = sorted(each["revision"] for each in kube.list("controllerrevisions"))
    lab.check("revisions-are-numbered", numbers == [1, 2], f"They are {numbers}.")


@duplicate(role="buggy", release=RELEASE)
def test_two_revisions_get_one_number(lab):
    with lab.expect_violation("revisions-are-numbered"):
        update(lab, "StatefulSet", faults.hold_watch(resource="controllerrevisions"))


@duplicate(role="control")
def test_with_no_fault_each_gets_its_own(lab):
    update(lab, "StatefulSet")


@duplicate(role="control")
def test_a_daemon_set_renumbers_them_once_its_watch_catches_up(lab):
    update(lab, "DaemonSet", faults.hold_watch(resource="controllerrevisions"))

"""nolar/kopf #847: a watch whose connection has died in silence is never replaced."""

from functools import partial

import pytest
from releases import WIDGET, WIDGET_CRD, kopf_run

from unkind import faults

dead_watch = partial(pytest.mark.bug, "kopf-dead-watch", trigger="silence the open watch, then edit")
BUGGY, FIXED = "1.43.0", "1.44.0"


def edit_behind_a_dead_watch(lab, release):
    kube = lab.cluster()
    kube.apply(WIDGET_CRD)
    operator = lab.controller(kopf_run(release, "sizes.py", "impatient.py"), kube, name="kopf")
    operator.wait_for_request(verb="watch", resource="widgets")
    kube.create(WIDGET)
    kube.eventually("widget/one", ".status.created")
    operator.inject(faults.silence_watch(resource="widgets")).wait()
    kube.patch("widget/one", {"spec": {"size": 2}})
    return kube, operator


def edit_is_handled(kube):
    kube.eventually("widget/one", ".status.updated.size", equals=2, within="6s", name="edit-is-handled")


@dead_watch(role="buggy", release=BUGGY)
def test_kopf_trusts_a_dead_watch(lab):
    kube, operator = edit_behind_a_dead_watch(lab, BUGGY)
    with lab.expect_violation("edit-is-handled"):
        edit_is_handled(kube)
    assert len(operator.requests(verb="watch", resource="widgets")) == 1


@dead_watch(role="fixed", release=FIXED)
def test_kopf_replaces_a_dead_watch(lab):
    kube, _ = edit_behind_a_dead_watch(lab, FIXED)
    edit_is_handled(kube)

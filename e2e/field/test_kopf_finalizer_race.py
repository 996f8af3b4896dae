"""nolar/kopf #1106: kopf writes the whole list of finalizers from a stale copy, and drops someone else's."""

from functools import partial

import pytest
from releases import WIDGET, WIDGET_CRD, kopf_run

from unkind import faults

finalizer_race = partial(
    pytest.mark.bug, "kopf-finalizer-race", trigger="add a finalizer while kopf's own is on its way"
)
BUGGY, FIXED = "1.43.0", "1.44.0"
FOREIGN, KOPFS = "field.unkind.test/backup", "kopf.zalando.org/KopfFinalizerMarker"


def has(finalizer):
    return lambda widget: finalizer in widget["metadata"].get("finalizers", [])


def overtake_kopfs_finalizer(lab, release):
    kube = lab.cluster()
    kube.apply(WIDGET_CRD)
    operator = lab.controller(kopf_run(release, "cleanup.py"), kube, name="kopf")
    patch = operator.inject(faults.hold_request(verb="patch", resource="widgets", body="finalizers", nth=1))
    kube.create(WIDGET)
    patch.wait()
    kube.patch("widget/one", {"metadata": {"finalizers": [FOREIGN]}})
    kube.always("foreign-finalizer-stays", "widget/one", has(FOREIGN))
    return kube, patch


def kopf_adds_its_finalizer(kube, patch):
    patch.release()
    kube.eventually("widget/one", has(KOPFS), within="10s", name="kopf-adds-its-finalizer")


@finalizer_race(role="buggy", release=BUGGY)
def test_kopf_drops_a_foreign_finalizer(lab):
    kube, patch = overtake_kopfs_finalizer(lab, BUGGY)
    with lab.expect_violation("foreign-finalizer-stays"):
        kopf_adds_its_finalizer(kube, patch)


@finalizer_race(role="fixed", release=FIXED)
def test_kopf_keeps_a_foreign_finalizer(lab):
    kopf_adds_its_finalizer(*overtake_kopfs_finalizer(lab, FIXED))

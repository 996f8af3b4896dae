"""nolar/kopf #844: kopf acts on an event older than its own write, so create runs twice and update never."""

from functools import partial

import pytest
from releases import WIDGET, WIDGET_CRD, kopf_run

from unkind import faults

stale_own_write = partial(
    pytest.mark.bug, "kopf-stale-own-write", trigger="edit during create; kopf sees its own write 2 s late"
)
BUGGY, FIXED = "1.41.1", "1.42.0"


def edit_during_create(lab, release):
    kube = lab.cluster()
    kube.apply(WIDGET_CRD)
    operator = lab.controller(kopf_run(release, "sizes.py"), kube, name="kopf")
    # Holding the handler's result opens the same window as a slow handler, for exactly as long as the edit takes.
    result = operator.inject(faults.hold_request(verb="patch", resource="widgets", nth=1))
    kube.create(WIDGET)
    result.wait()
    kube.patch("widget/one", {"spec": {"size": 2}})
    operator.inject(faults.hold_watch(resource="widgets", body="last-handled-configuration", for_="2s"))
    kube.always("create-runs-once", "widget/one", lambda widget: create_runs(widget) <= 1)
    return kube, result


def create_runs(widget):
    return widget.get("status", {}).get("created", {}).get("runs", 0)


def edit_is_an_update(kube, result):
    result.release()
    kube.eventually("widget/one", ".status.updated.size", equals=2, within="10s", name="update-runs")


@stale_own_write(role="buggy", release=BUGGY)
def test_kopf_creates_twice(lab):
    kube, result = edit_during_create(lab, BUGGY)
    with lab.expect_violation("create-runs-once"):
        edit_is_an_update(kube, result)
    assert kube.get("widget/one")["status"] == {"created": {"size": 2, "runs": 2}}


@stale_own_write(role="fixed", release=FIXED)
def test_kopf_waits_for_its_own_write(lab):
    edit_is_an_update(*edit_during_create(lab, FIXED))

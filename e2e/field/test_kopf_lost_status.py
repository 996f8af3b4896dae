"""kopf marks a change as handled before it stores the handler's result, so a crash in between loses the result."""

from functools import partial

import pytest
from releases import WIDGET, WIDGET_CRD, kopf_run, widget_crd_with_status

from unkind import faults

lost_status = partial(pytest.mark.bug, "kopf-lost-status", trigger="crash after the first of two patches", unfixed=True)
RELEASE = "1.45.2"


def create_a_widget(lab, definition):
    kube = lab.cluster()
    kube.apply(definition)
    operator = lab.controller(kopf_run(RELEASE, "sizes.py"), kube, name="kopf")
    operator.wait_for_request(verb="watch", resource="widgets")
    crash = operator.inject(faults.crash_after(verb="patch", resource="widgets", subresource="", nth=1))
    kube.create(WIDGET)
    crash.wait()
    lab.settle(quiet="3s")
    kube.eventually("widget/one", ".status.created", within="5s", name="result-is-stored")


@lost_status(role="buggy", release=RELEASE)
def test_with_a_status_subresource_the_result_is_lost(lab):
    with lab.expect_violation("result-is-stored"):
        create_a_widget(lab, widget_crd_with_status())


@lost_status(role="control")
def test_without_one_a_single_patch_stores_both(lab):
    create_a_widget(lab, WIDGET_CRD)

"""kopf never handles a new object if the reply to the patch that adds its finalizer is lost."""

from functools import partial

import pytest
from releases import WIDGET, WIDGET_CRD, kopf_run

from unkind import faults

lost_reply = partial(
    pytest.mark.bug, "kopf-lost-finalizer-reply", trigger="lose the reply to the finalizer's patch", unfixed=True
)
RELEASE = "1.45.2"


def create_a_widget(lab, fault):
    kube = lab.cluster()
    kube.apply(WIDGET_CRD)
    operator = lab.controller(kopf_run(RELEASE, "sizes.py", "cleanup.py"), kube, name="kopf")
    operator.wait_for_request(verb="watch", resource="widgets")
    operator.inject(fault(504, verb="patch", resource="widgets", nth=1))
    kube.create(WIDGET)
    kube.eventually("widget/one", ".status.created", within="15s", name="widget-is-handled")


@lost_reply(role="buggy", release=RELEASE)
def test_the_widget_is_never_handled(lab):
    with lab.expect_violation("widget-is-handled"):
        create_a_widget(lab, faults.lose_response)


@lost_reply(role="control")
def test_it_is_handled_if_the_patch_did_not_land(lab):
    create_a_widget(lab, faults.fail_request)

"""nolar/kopf #1195: after a 429 whose body is plain text, the operator lives on and never watches again."""

from functools import partial

import pytest
from releases import WIDGET, WIDGET_CRD, kopf_run

from unkind import faults

plain_429 = partial(pytest.mark.bug, "kopf-plain-429", trigger="answer the first watch with a plain-text 429")
BUGGY, FIXED = "1.42.1", "1.42.2"


def throttle_the_first_watch(lab, release):
    kube = lab.cluster()
    kube.apply(WIDGET_CRD)
    operator = lab.controller(kopf_run(release, "sizes.py"), kube, name="kopf", start=False)
    headers = {"Retry-After": "3", "Content-Type": "text/plain"}
    throttled = operator.inject(
        faults.fail_request(status=429, headers=headers, body="Slow down.", verb="watch", resource="widgets", nth=1)
    )
    operator.start()
    throttled.wait()
    kube.create(WIDGET)
    return kube, operator


def widget_is_handled(kube):
    kube.eventually("widget/one", ".status.created", within="6s", name="widget-is-handled")


@plain_429(role="buggy", release=BUGGY)
def test_kopf_never_watches_again(lab):
    kube, operator = throttle_the_first_watch(lab, BUGGY)
    with lab.expect_violation("widget-is-handled"):
        widget_is_handled(kube)
    assert [watch.status for watch in operator.requests(verb="watch", resource="widgets")] == [429]
    assert operator.pid, "the process looks healthy"


@plain_429(role="fixed", release=FIXED)
def test_kopf_watches_again_after_the_pause(lab):
    kube, _ = throttle_the_first_watch(lab, FIXED)
    widget_is_handled(kube)

"""kopf on an ordinary day."""

from pathlib import Path

import pytest
from releases import WIDGET, WIDGET_CRD, kopf_run, widget_crd_with_status


def widget_is_made_and_resized(lab, release, *more, definition=WIDGET_CRD):
    kube = lab.cluster()
    kube.apply(definition)
    kube.create(WIDGET)
    lab.controller(
        kopf_run(release, *(Path(__file__).with_name(name) for name in ("kopf_sizes.py", *more))), kube, name="kopf"
    )
    kube.eventually("widget/one", ".status.size", equals=1, within="15s", name="widget-is-handled")
    kube.patch("widget/one", {"spec": {"size": 2}})
    kube.eventually("widget/one", ".status.size", equals=2, within="10s", name="change-is-handled")
    return kube


@pytest.mark.explore
def test_kopf_1_42_1(lab):
    widget_is_made_and_resized(lab, "1.42.1")


@pytest.mark.explore
def test_kopf_1_42_2(lab):
    widget_is_made_and_resized(lab, "1.42.2")


@pytest.mark.explore
def test_newest(lab):
    kube = widget_is_made_and_resized(lab, "1.45.2", "kopf_cleanup.py")
    kube.delete("widget/one")
    kube.eventually("widget/one", exists=False, within="10s", name="widget-goes")
    kube.create(WIDGET)
    kube.eventually("widget/one", ".status.size", equals=1, within="10s", name="namesake-is-handled")


@pytest.mark.explore
def test_newest_with_a_status_subresource(lab):
    widget_is_made_and_resized(lab, "1.45.2", definition=widget_crd_with_status())

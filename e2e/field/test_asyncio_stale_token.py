"""tomplus/kubernetes_asyncio #253: only the client that reads a new token uses it; later ones send the first again."""

from functools import partial

import pytest
from releases import OPERATORS, python_with

stale_token = partial(pytest.mark.bug, "asyncio-stale-token", trigger="rotate the token, and later revoke the old one")
BUGGY, FIXED = "24.2.2", "24.2.3"


def goes_on_listing(poller):
    """So many calls take longer than the client waits between two readings of its token."""
    poller.wait_for_request(verb="list", nth=len(poller.requests(verb="list")) + 15)


def rotate_with_an_overlap(lab, release):
    kube = lab.cluster()
    kube.apply(OPERATORS / "viewer.yaml")
    command = [python_with(f"kubernetes_asyncio=={release}"), OPERATORS / "client_for_each_call.py"]
    poller = lab.controller(command, kube, name="poller", service_account="viewer", in_cluster=True)
    poller.wait_for_request(verb="list")
    poller.rotate_token(keep_old=True)
    goes_on_listing(poller)
    return poller


@stale_token(role="buggy", release=BUGGY)
def test_a_new_client_sends_the_old_token(lab):
    poller = rotate_with_an_overlap(lab, BUGGY)
    with lab.expect_violation("poller-stays-up"):
        poller.revoke_old_tokens()
        goes_on_listing(poller)
    assert poller.requests()[-1].status == 401


@stale_token(role="fixed", release=FIXED)
def test_every_client_sends_the_new_token(lab):
    poller = rotate_with_an_overlap(lab, FIXED)
    poller.revoke_old_tokens()
    goes_on_listing(poller)

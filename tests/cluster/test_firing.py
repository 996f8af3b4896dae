"""A fault has fired only if it struck what was asked."""

import itertools

import pytest
from support import CONFIGMAPS, END, configmap, script

from unkind import UsageError, faults


def test_dry_runs_use_up_no_fault(kube, operator, api):
    kube.apply(configmap("old"))
    with operator.inject(faults.lose_response(504, verb=["create", "delete"], times=2)):
        assert api.request("POST", f"{CONFIGMAPS}?dryRun=All", configmap("a")).status == 201
        assert api.request("DELETE", f"{CONFIGMAPS}/old", {"dryRun": ["All"]}).status == 200
        assert [api.create("a").status, api.request("DELETE", f"{CONFIGMAPS}/old").status] == [504, 504]
    assert [request.committed for request in operator.requests(verb="delete", body="dryRun")] == [False]
    with operator.inject(faults.fail_request(path="dryRun")):
        assert api.request("POST", f"{CONFIGMAPS}?dryRun=All", configmap("b")).status == 500


@pytest.mark.parametrize("order", list(itertools.permutations(range(3)))[::2])
def test_the_order_of_injection_changes_nothing(operator, api, order):
    planned = [faults.fail_request(501, nth=1), faults.fail_request(502, times=1), faults.fail_request(503, nth=3)]
    for index in order:
        operator.inject(planned[index])
    assert [api.create(name).status for name in "abcd"] == [501, 502, 503, 201]


@pytest.mark.parametrize("match", [{"name": "b"}, {"selector": "tier=web"}, {"body": "needle"}])
def test_an_expiry_waits_for_its_object(kube, operator, api, match):
    watch, other = api.watch(), api.watch(path="/api/v1/namespaces/default/secrets")
    with operator.inject(faults.expire_watch(**match)) as expiry:
        kube.apply(configmap("a"))
        assert (watch.next(), expiry.fired) == (("ADDED", "a"), 0)
        kube.apply(configmap("b", {"tier": "web"}, key="needle"))
        assert [watch.next(), watch.next()] == [("ERROR", 410), END]
    kube.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}})
    assert other.next() == ("ADDED", "s")


def test_a_silence_waits_for_its_object(kube, operator, api):
    watch = api.watch()
    with operator.inject(faults.silence_watch(name="b")) as silence:
        kube.apply(configmap("a"))
        assert (watch.next(), silence.fired) == (("ADDED", "a"), 0)
        kube.apply(configmap("b"))
        silence.wait()
        assert watch.events.empty()
    assert watch.next() == ("ADDED", "b")


def test_a_watch_that_already_carries_the_object_is_struck_at_once(kube, operator, api):
    kube.apply(configmap("a"))
    watch = api.watch(path="/api/v1/configmaps")
    assert operator.inject(faults.expire_watch(name="a", namespace="default")).fired == 1
    assert watch.next() == ("ERROR", 410)


def test_a_stale_list_takes_no_body():
    with pytest.raises(UsageError, match="A list has no body"):
        faults.stale_list(body="x")


def test_requests_know_the_labels_of_what_they_touched(kube, operator, api):
    kube.apply(*(configmap(name, {"tier": tier}) for name, tier in zip("abc", ["web", "db", "web"], strict=True)))
    for name in "ab":
        api.request("PATCH", f"{CONFIGMAPS}/{name}", {"data": {"k": "v"}})
        api.request("DELETE", f"{CONFIGMAPS}/{name}", {"gracePeriodSeconds": 0})
    api.request("DELETE", f"{CONFIGMAPS}?labelSelector=tier")
    found = [(request.verb, request.name) for request in operator.requests(selector="tier=web")]
    assert found == [("patch", "a"), ("delete", "a"), ("deletecollection", "")]
    with pytest.raises(UsageError, match="Did you mean 'configmaps'"):
        operator.requests(resource="confgmaps")


def test_freeze_reaches_a_child_in_another_session(lab, kube, tmp_path):
    beats = tmp_path / "beats"
    code = f"api.revision()\nwhile True: print(end='.', file=open({str(beats)!r}, 'a'))"
    operator = lab.controller(["sh", "-c", 'setsid --wait "$@"; true', "sh", *script(code)], kube)
    operator.wait_for_request()
    with operator.inject(faults.freeze()):
        beats.write_text("")
        kube.consistently("nodes", for_="300ms")
        assert beats.read_text() == ""
    assert lab._run.judge.wait(beats.read_text, 60)

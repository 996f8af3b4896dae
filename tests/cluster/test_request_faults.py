"""Each request fault, seen from the client's side."""

import time

import pytest
from support import CONFIGMAPS, configmap, script

from unkind import faults


def names(kube):
    return {item["metadata"]["name"] for item in kube.list("configmaps")} - {"kube-root-ca.crt"}


def test_held_request_reaches_the_apiserver_only_when_released(kube, operator, api):
    with operator.inject(faults.hold_request(verb="create", resource="cm", name="held")) as hold:
        answer = api.meanwhile(api.create, "held")
        hold.wait()
        assert api.create("other").status == 201
        assert names(kube) == {"other"}
        hold.release()
        assert answer.result().status == 201


def test_dropped_request_never_reaches_the_apiserver(kube, operator, api):
    with operator.inject(faults.hold_request(verb="create")) as hold:
        answer = api.meanwhile(api.create, "dropped")
        hold.wait()
        hold.drop()
        with pytest.raises(ConnectionError):
            answer.result()
    assert names(kube) == set()


def test_fault_heals_itself_after_its_duration(operator, api):
    operator.inject(faults.hold_request(verb="create", for_="100ms"))
    assert api.create("late").status == 201
    [request] = operator.requests(verb="create")
    assert request.time - request.started >= 0.1


def test_delay_request(operator, api):
    with operator.inject(faults.delay_request("200ms", verb="create")):
        started = time.monotonic()
        assert api.create("late").status == 201
        assert time.monotonic() - started >= 0.195


def test_failed_request_is_never_forwarded(kube, operator, api):
    with operator.inject(faults.fail_request(409, verb="create")):
        answer = api.create("refused")
    assert (answer.status, answer.json()["kind"], answer.json()["reason"]) == (409, "Status", "AlreadyExists")
    assert names(kube) == set()


def test_fail_request_with_its_own_headers_and_body(operator, api):
    with operator.inject(faults.fail_request(429, headers={"Retry-After": 3}, body="slow down", verb="list")):
        answer = api.request("GET", CONFIGMAPS)
    assert (answer.status, answer.data, answer.headers["Retry-After"]) == (429, b"slow down", "3")
    assert answer.headers["Content-Type"] == "text/plain"


def test_lost_response_was_committed(kube, operator, api):
    with operator.inject(faults.lose_response(verb="create", resource="configmaps")):
        with pytest.raises(ConnectionError):
            api.create("once")
        assert api.create("once").status == 409
    assert names(kube) == {"once"}
    assert [(r.status, r.upstream_status) for r in operator.requests(verb="create")] == [(0, 201), (409, 409)]


def test_lose_response_waits_for_a_request_that_succeeds(kube, operator, api):
    kube.apply(configmap("taken"))
    with operator.inject(faults.lose_response(504, verb="create")):
        assert [api.create(name).status for name in ("taken", "new", "newer")] == [409, 504, 201]
    assert names(kube) == {"taken", "new", "newer"}


def test_crash_after_kills_before_the_reply_and_restarts(lab, kube):
    code = "print('asking'); print('told', api.create('made').status); api.create('done'); time.sleep(600)"
    operator = lab.controller(script(code), kube, start=False)
    with operator.inject(faults.crash_after(verb="create", name="made")):
        operator.start()
        kube.eventually("configmap/done")
    operator.kill()
    assert operator.log.splitlines() == ["asking", "asking", "told 409"]


def test_late_write_lands_after_the_first_write_of_its_senders_successor(lab, kube, tmp_path):
    began = tmp_path / "began"
    code = f"is_second = os.path.exists({str(began)!r}); open({str(began)!r}, 'w').close()\n"
    code += "api.create('successor' if is_second else 'deposed'); time.sleep(600)"
    operator = lab.controller(script(code), kube, start=False)
    operator.inject(faults.late_write("100ms", verb="create", name="deposed"))
    operator.start()
    kube.eventually("configmap/deposed")
    made = [change.name for change in kube.changes("configmaps") if change.name in ("successor", "deposed")]
    assert made == ["successor", "deposed"]


@pytest.mark.parametrize(
    ("match", "refused"),
    [
        ({"nth": 2}, "b"),
        ({"nth": 2, "times": 2}, "bc"),
        ({"times": 1}, "a"),
        ({"name": "c"}, "c"),
        ({"selector": "tier in (web)"}, "b"),
        ({"request_body": "need.e"}, "d"),
        ({"namespace": "default", "path": "/configmaps$"}, "abcd"),
    ],
)
def test_matching(operator, api, match, refused):
    with operator.inject(faults.fail_request(verb="create", **match)):
        answers = [api.create("a"), api.create("b", {"tier": "web"}), api.create("c"), api.create("d", key="needle")]
    assert "".join(name for name, answer in zip("abcd", answers, strict=True) if answer.status == 500) == refused


def test_selector_matches_the_stored_object_of_a_patch(kube, operator, api):
    kube.apply(configmap("web", {"tier": "web"}), configmap("db"))
    kube.eventually("configmap/db")
    with operator.inject(faults.fail_request(verb="patch", selector="tier=web")):
        assert [api.request("PATCH", f"{CONFIGMAPS}/{name}", {"data": {}}).status for name in ("web", "db")] == [
            500,
            200,
        ]


def test_selector_matches_an_apply_that_creates(kube, operator, api):
    def apply(name, labels):
        headers = {"Content-Type": "application/apply-patch+yaml"}
        return api.request("PATCH", f"{CONFIGMAPS}/{name}?fieldManager=t", configmap(name, labels), headers=headers)

    kube.create(configmap("stored", {"tier": "web"}))
    kube.eventually("configmap/stored")
    with operator.inject(faults.fail_request(selector="tier=web")):
        answers = [apply("web", {"tier": "web"}), apply("db", {"tier": "db"}), apply("stored", {"other": "label"})]
    assert [answer.status for answer in answers] == [500, 201, 500]
    assert [request.name for request in operator.requests(selector="tier=web")] == ["web", "stored"]
    assert [request.name for request in operator.requests(selector="tier=db")] == ["db"]
    assert operator.requests(selector="!tier") == []


def test_fault_on_lists_catches_a_streaming_list(operator, api):
    streaming = "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true"
    with operator.inject(faults.fail_request(verb="list", resource="configmaps")):
        assert api.watch(streaming).response.status == 500
        assert api.watch("").response.status == 200


def test_leases_are_left_alone_unless_named(operator, api):
    leases = "/apis/coordination.k8s.io/v1/namespaces/default/leases"
    with operator.inject(faults.fail_request()):
        assert (api.request("GET", leases).status, api.request("GET", CONFIGMAPS).status) == (200, 500)
    with operator.inject(faults.fail_request(resource="leases")):
        assert api.request("GET", leases).status == 500


def test_requests_are_found_and_awaited_by_status(operator, api):
    with operator.inject(faults.fail_request(429, name="a")):
        api.create("a")
    for _ in range(2):
        api.create("a")
    assert operator.wait_for_request(verb="create").status == 201
    assert operator.wait_for_request(verb="create", status=409).status == 409
    assert operator.wait_for_request(status=[409, 429], nth=2).status == 409
    assert [request.status for request in operator.requests(status=(201, 429))] == [429, 201]
    assert operator.requests(status=404) == operator.requests(status=409, selector="no=such") == []


def test_a_delayed_write_lands_after_its_sender_gave_up(kube, operator, api):
    operator.inject(faults.delay_request("1s", verb="create"))
    with pytest.raises(TimeoutError):
        api.request("POST", CONFIGMAPS, configmap("late"), timeout=0.2)
    kube.eventually("configmap/late")

"""Many requests on one connection, as client-go sends them."""

import json

import pytest
from h2.errors import ErrorCodes
from h2client import Http2Client
from support import CONFIGMAPS, configmap

from unkind import faults


@pytest.fixture
def h2(operator):
    client = Http2Client(operator.kubeconfig)
    yield client
    client.socket.close()


def watch(h2):
    revision = h2.request("GET", CONFIGMAPS)[1]["metadata"]["resourceVersion"]
    stream = h2.send("GET", f"{CONFIGMAPS}?watch=1&resourceVersion={revision}")
    h2.until(lambda: stream in h2.heads)
    return stream


def test_a_fault_on_one_request_spares_the_rest_of_its_connection(kube, operator, h2):
    watching = watch(h2)
    held = operator.inject(faults.hold_request(verb="create", name="held"))
    operator.inject(faults.lose_response(verb="create", name="lost"))
    operator.inject(faults.fail_request(429, name="refused", headers={"Retry-After": 7, "Connection": "close"}))
    waiting = h2.send("POST", CONFIGMAPS, configmap("held"))
    held.wait()

    assert h2.request("POST", CONFIGMAPS, configmap("lost")) == ErrorCodes.INTERNAL_ERROR
    refused = h2.send("POST", CONFIGMAPS, configmap("refused"))
    assert (h2.answer(refused)[0], h2.heads[refused]["retry-after"]) == (429, "7")
    held.heal()
    assert h2.answer(waiting)[0] == 201
    assert h2.events(watching, 2) == [("ADDED", "lost"), ("ADDED", "held")]
    with operator.inject(faults.expire_watch()):
        assert h2.events(watching, 3)[2] == ("ERROR", 410)
    h2.until(lambda: watching in h2.ends)
    assert h2.ends[watching] is None


def test_a_stream_that_is_not_read_holds_up_no_other(kube, h2):
    unread = watch(h2)
    h2.unread.add(unread)
    large = configmap("large", text="é0123456" * 100_000)
    assert h2.request("POST", CONFIGMAPS, large)[1]["data"] == large["data"]
    assert h2.request("GET", f"{CONFIGMAPS}/large")[1]["data"] == large["data"]
    h2.until(lambda: len(h2.bodies[unread]) == h2.h2.local_settings.initial_window_size)

    h2.unread.clear()
    h2.h2.acknowledge_received_data(len(h2.bodies[unread]), unread)
    h2.events(unread, 1)
    assert json.loads(h2.bodies[unread])["object"]["data"] == large["data"]


def test_a_cancelled_write_lands_if_it_was_delayed_and_not_if_it_was_held(kube, operator, h2):
    held = operator.inject(faults.hold_request(name="held"))
    delayed = operator.inject(faults.delay_request("1m", name="delayed"))
    streams = [h2.send("POST", CONFIGMAPS, configmap(name)) for name in ("held", "delayed")]
    held.wait()
    delayed.wait()
    for stream in streams:
        h2.cancel(stream)
    assert h2.request("GET", CONFIGMAPS)[0] == 200
    held.heal()
    delayed.heal()
    operator.wait_for_request(verb="create")
    assert {request.name: request.status for request in operator.requests(verb="create")} == {"held": 0, "delayed": 201}


def test_a_ping_is_answered_only_if_the_apiserver_would(kube, operator, h2):
    watch(h2)
    h2.ping()
    for target, fault in ((operator, faults.stall()), (kube.component("kube-apiserver"), faults.freeze())):
        pongs, patience = h2.pongs, h2.socket.gettimeout()
        with target.inject(fault), pytest.raises(TimeoutError):
            h2.socket.settimeout(0.3)
            h2.ping()
        h2.socket.settimeout(patience)
        h2.until(lambda: h2.pongs > pongs)  # noqa: B023


def test_nonsense_ends_its_own_connection_and_nothing_else(operator, api, h2):
    h2.ping()
    h2.socket.sendall(bytes.fromhex("000004 01 05 00000001 ffffffff"))  # headers that cannot be decoded
    with pytest.raises(ConnectionError):
        h2.until(lambda: False)
    assert api.request("GET", CONFIGMAPS).status == 200

"""Each Toxiproxy fault, seen from the client's side."""

import time

import pytest
from support import CONFIGMAPS, END, HandClient, configmap

from unkind import faults


def timed(api, path):
    started = time.monotonic()
    assert api.request("GET", path).status == 200
    return time.monotonic() - started


def test_latency(operator, api):
    with operator.inject(faults.latency("200ms")):
        assert timed(api, CONFIGMAPS) >= 0.195


def test_bandwidth(kube, operator, api):
    kube.apply(configmap("big", data="x" * 50_000))
    with operator.inject(faults.bandwidth(100)):
        assert timed(api, f"{CONFIGMAPS}/big") >= 0.4


def test_stall_keeps_the_bytes(kube, operator, api):
    watch = api.watch()
    with operator.inject(faults.stall()):
        kube.apply(configmap("a"))
        answer = api.meanwhile(api.create, "b")
        kube.consistently("configmap/b", exists=False, for_="300ms")
        assert watch.events.empty()
    assert (watch.next(), answer.result().status) == (("ADDED", "a"), 201)


def test_partition_loses_the_bytes_and_the_connections(kube, operator, api):
    watch = api.watch()
    with operator.inject(faults.partition()):
        kube.apply(configmap("a"))
        with pytest.raises(TimeoutError):
            api.request("POST", CONFIGMAPS, configmap("b"), timeout=0.3)
    assert watch.next() is END
    assert api.create("b").status == 201


def test_reset_cuts_old_and_new_connections(operator, api):
    watch = api.watch()
    with operator.inject(faults.reset()):
        assert watch.next() is END
        with pytest.raises(ConnectionError, match=r"reset|EOF"):
            api.request("GET", CONFIGMAPS)
    assert api.request("GET", CONFIGMAPS).status == 200


def test_a_reset_is_counted_though_the_harness_is_too_busy_to_see_it_before_the_heal(lab, operator, api):
    with operator.inject(faults.reset()) as reset:
        lab._run.shared.background.loop.call_soon_threadsafe(time.sleep, 1)
        with pytest.raises(ConnectionError, match=r"reset|EOF"):
            api.request("GET", CONFIGMAPS)
    assert reset.fired == 1


def test_reconnect_fires_only_on_a_new_connection(operator, api):
    watch = api.watch()
    with operator.inject(faults.latency("60s", reconnect=True)) as slow:
        assert (watch.next(), slow.fired) == (END, 0)
        answer = api.meanwhile(api.create, "a")
        slow.wait()
        assert not answer.done()
    assert answer.result().status == 201


def test_fault_on_one_link_spares_the_others(lab, operator, api):
    worker = lab.cluster("worker", nodes=0)
    link = operator.link(worker)
    remote = HandClient(link.kubeconfig)
    with link.inject(faults.stall()) as stall:
        answer = remote.meanwhile(remote.create, "there")
        stall.wait()
        assert api.create("here").status == 201
    assert answer.result().status == 201
    assert [request.name for request in link.requests(verb="create")] == ["there"]
    worker.consistently("configmap/here", exists=False, for_=0)
    remote.close()


def test_a_request_can_set_off_a_tcp_fault(operator, api):
    with operator.inject(faults.latency("200ms", when={"verb": "get", "nth": 2})) as slow:
        timed(api, f"{CONFIGMAPS}/kube-root-ca.crt")
        assert slow.fired == 0
        assert timed(api, f"{CONFIGMAPS}/kube-root-ca.crt") >= 0.195

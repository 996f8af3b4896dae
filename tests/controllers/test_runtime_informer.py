"""The informer against a real apiserver, through a link that can be faulted."""

import queue
import threading

import pytest

from unkind import faults
from unkind_controllers.runtime.client import ApiError, Client
from unkind_controllers.runtime.informer import Informer
from unkind_controllers.runtime.objects import CONFIG_MAPS, Key, key_of


def config_map(name, watched="yes"):
    metadata = {"name": name, "namespace": "default", "labels": {"watched": watched}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}


@pytest.fixture
def kube(lab):
    return lab.cluster()


@pytest.fixture
def link(lab, kube):
    return lab.controller(["true"], kube, name="informer", start=False).link(kube)


@pytest.fixture
def informers(link):
    made = []

    def make(**options):
        options = {"labels": "watched=yes"} | options
        made.append(Informer(Client.from_path(link.kubeconfig), CONFIG_MAPS, "default", **options))
        return made[-1]

    yield make
    for informer in made:
        informer.stop()


def follow(informer):
    """Start it, and return a function that takes its next events."""
    events = queue.SimpleQueue()
    informer.add_handler(lambda event: events.put((event.action, key_of(event.object).name, event.tombstone)))
    informer.start()
    return lambda count: [events.get(timeout=10) for _ in range(count)]


def test_changes_arrive_in_order_and_only_if_selected(kube, informers):
    kube.apply(config_map("a"), config_map("b"), config_map("c", watched="no"))
    informer = informers(fields="metadata.name!=b")
    take = follow(informer)
    assert take(1) == [("ADDED", "a", False)]
    kube.patch("configmap/a", {"data": {"k": "v"}})
    assert take(1) == [("MODIFIED", "a", False)]
    assert informer.get(Key("default", "a"))["data"] == {"k": "v"}
    kube.delete("configmap/a")
    assert take(1) == [("DELETED", "a", False)]
    assert informer.list() == []


def test_a_relist_reports_exactly_what_was_missed(kube, link, informers):
    kube.apply([config_map(name) for name in ("alike", "changed", "deleted", "replaced")])
    take = follow(informers())
    take(4)
    link.wait_for_request(verb="watch")
    with link.inject(faults.hold_request(verb="list")) as relist:
        with link.inject(faults.expire_watch(resource="configmaps", times=1)):
            relist.wait()
        kube.patch("configmap/changed", {"data": {"k": "v"}})
        kube.delete("configmap/deleted")
        kube.delete("configmap/replaced")
        kube.apply(config_map("replaced"))
    assert take(4) == [
        ("DELETED", "deleted", True),
        ("MODIFIED", "changed", False),
        ("DELETED", "replaced", True),
        ("ADDED", "replaced", False),
    ]
    assert not any("resourceVersion" in request.path for request in link.requests(verb="list"))


def test_only_the_first_list_may_be_stale(link, informers):
    follow(informers(allow_stale_list=True))
    link.wait_for_request(verb="watch")
    with link.inject(faults.expire_watch(resource="configmaps", times=1)):
        link.wait_for_request(verb="list", path="^(?!.*resourceVersion)")
    assert ["resourceVersion=0" in request.path for request in link.requests(verb="list")] == [True, False]


def test_a_cut_watch_is_reported_and_resumes_without_a_list(kube, link, informers):
    errors = queue.SimpleQueue()
    take = follow(informers(on_error=errors.put))
    kube.apply(config_map("a"))
    take(1)
    link.wait_for_request(verb="watch")
    with link.inject(faults.stall(reconnect=True)) as cut:
        errors.get(timeout=10)
        cut.wait()
        kube.delete("configmap/a")
    assert take(1) == [("DELETED", "a", False)]
    assert len(link.requests(verb="list")) == 1


def test_the_store_syncs_before_slow_handlers_do(kube, informers):
    kube.apply(config_map("a"))
    informer, proceed = informers(), threading.Event()
    informer.add_handler(lambda event: proceed.wait(10))
    with pytest.raises(RuntimeError, match="start it first"):
        informer.wait_for_store()
    informer.start()
    assert informer.wait_for_store(10)
    assert not informer.wait_for_handlers(0.1)
    proceed.set()
    assert informer.wait_for_handlers(10)


@pytest.mark.parametrize("verb", ["list", "watch"])
def test_stopping_aborts_a_held_request_and_leaves_no_thread(link, informers, verb):
    with link.inject(faults.hold_request(verb=verb)) as held:
        follow(informer := informers())
        held.wait()
        assert informer.wait_for_store(0) == (verb == "watch")
        informer.stop()
        assert not [thread for thread in threading.enumerate() if thread.name.startswith("configmaps-")]


def test_writes_honour_their_preconditions(link):
    client, key = Client.from_path(link.kubeconfig), Key("default", "a")
    stale = client.create(CONFIG_MAPS, config_map("a"))
    client.patch(CONFIG_MAPS, key, {"data": {"merged": "1"}})
    client.patch(CONFIG_MAPS, key, [{"op": "add", "path": "/data/added", "value": "2"}])
    for write in (
        lambda: client.update(CONFIG_MAPS, stale),
        lambda: client.delete(CONFIG_MAPS, key, uid="other"),
    ):
        with pytest.raises(ApiError, match=r"^409"):
            write()
    assert client.get(CONFIG_MAPS, key)["data"] == {"merged": "1", "added": "2"}
    client.delete(CONFIG_MAPS, key, uid=stale["metadata"]["uid"])
    with pytest.raises(ApiError, match=r'^404.*"a" not found'):
        client.get(CONFIG_MAPS, key)

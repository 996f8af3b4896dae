"""Each watch fault, seen from the client's side."""

import time

import pytest
from support import CONFIGMAPS, END, configmap

from unkind import UsageError, faults

STREAMING = "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true"


def test_watches_behave_as_on_a_real_cluster(kube, api):
    assert api.watch("").next() == ("ADDED", "kube-root-ca.crt")
    streaming = api.watch(STREAMING)
    assert [streaming.next(), streaming.next()] == [("ADDED", "kube-root-ca.crt"), ("BOOKMARK", None)]
    kube.apply(configmap("new"))
    assert streaming.next() == ("ADDED", "new")


def test_bookmarks_arrive_on_a_quiet_watch(kube, api):
    watch = api.watch(f"resourceVersion={api.revision()}&allowWatchBookmarks=true&timeoutSeconds=4&labelSelector=no")
    kube.apply(configmap("unselected"))
    assert watch.next() == ("BOOKMARK", None)


def test_held_events_come_in_order_and_stay_held_across_a_reconnect(kube, operator, api):
    revision = api.revision()
    first = api.watch(f"resourceVersion={revision}")
    with operator.inject(faults.hold_watch(resource="configmaps", name="b")) as hold:
        kube.apply(configmap("a"), configmap("b"), configmap("c"))
        second = api.watch(f"resourceVersion={revision}")
        hold.wait(times=2)
        assert [first.next(), second.next()] == [("ADDED", "a")] * 2
        assert first.events.empty()
        assert second.events.empty()
        with pytest.raises(UsageError, match="never skips"):
            hold.drop()
    assert [first.next(), first.next(), second.next(), second.next()] == [("ADDED", "b"), ("ADDED", "c")] * 2


def test_a_request_can_set_off_a_fault_on_a_watch(kube, operator, api):
    watch = api.watch()
    with operator.inject(faults.hold_watch(resource="configmaps", when={"verb": "patch"})) as hold:
        api.create("a")
        assert watch.next() == ("ADDED", "a")
        api.request("PATCH", f"{CONFIGMAPS}/a", {"data": {"k": "v"}})
        hold.wait()
        assert watch.events.empty()
    assert watch.next() == ("MODIFIED", "a")


def test_delay_watch(kube, operator, api):
    watch = api.watch()
    with operator.inject(faults.delay_watch("200ms", name="a")):
        started = time.monotonic()
        kube.apply(configmap("a"), configmap("b"))
        assert [watch.next(), watch.next()] == [("ADDED", "a"), ("ADDED", "b")]
        assert time.monotonic() - started >= 0.195


def test_silence_spares_new_watches(kube, operator, api):
    old = api.watch()
    with operator.inject(faults.silence_watch(resource="configmaps")):
        new = api.watch()
        kube.apply(configmap("a"), configmap("b"))
        assert [new.next(), new.next()] == [("ADDED", "a"), ("ADDED", "b")]
        assert old.events.empty()
    assert old.next() == ("ADDED", "a")


def test_expired_revision_stays_expired_and_a_relist_recovers(kube, operator, api):
    revision = api.revision()
    watch = api.watch(f"resourceVersion={revision}")
    with operator.inject(faults.expire_watch(resource="configmaps")):
        assert [watch.next(), watch.next()] == [("ERROR", 410), END]
    assert api.watch(f"resourceVersion={revision}").next() == ("ERROR", 410)
    assert api.request("GET", f"{CONFIGMAPS}?resourceVersion={revision}&resourceVersionMatch=Exact").status == 410
    relisted = api.request("GET", f"{CONFIGMAPS}?resourceVersion=0").json()["metadata"]["resourceVersion"]
    fresh = api.watch(f"resourceVersion={relisted}")
    kube.apply(configmap("a"))
    assert fresh.next() == ("ADDED", "a")


def test_held_events_are_lost_with_an_expiry(kube, operator, api):
    watch = api.watch()
    with operator.inject(faults.hold_watch()) as hold:
        kube.apply(configmap("hidden"))
        hold.wait()
        operator.inject(faults.expire_watch())
        assert [watch.next(), watch.next()] == [("ERROR", 410), END]


def test_expiry_lets_a_streaming_list_finish_first(operator, api):
    with operator.inject(faults.expire_watch()):
        watch = api.watch(STREAMING)
        assert [watch.next()[0] for _ in range(3)] == ["ADDED", "BOOKMARK", "ERROR"]


def test_stale_list_only_where_the_request_allows_it(kube, operator, api):
    def listed(query):
        return [item["metadata"]["name"] for item in api.request("GET", CONFIGMAPS + query).json()["items"]]

    with operator.inject(faults.stale_list(resource="configmaps")):
        kube.apply(configmap("new"))
        assert listed("?resourceVersion=0&limit=500") == ["kube-root-ca.crt"]
        assert listed("") == listed(f"?resourceVersion={api.revision()}") == ["kube-root-ca.crt", "new"]
        watch = api.watch(f"{STREAMING}&resourceVersion=0")
        assert [watch.next() for _ in range(3)] == [("ADDED", "kube-root-ca.crt"), ("BOOKMARK", None), ("ADDED", "new")]


def test_hold_can_end_in_an_expiry(kube, operator, api):
    revision = api.revision()
    watch = api.watch(f"resourceVersion={revision}")
    with operator.inject(faults.hold_watch(expire=True)) as hold:
        kube.apply(configmap("hidden"))
        hold.wait()
    assert [watch.next(), watch.next()] == [("ERROR", 410), END]
    assert api.watch(f"resourceVersion={revision}").next() == ("ERROR", 410)


def test_a_held_watch_ends_at_its_timeout_and_loses_nothing(kube, operator, api):
    since = f"resourceVersion={api.revision()}"
    with operator.inject(faults.hold_watch(times=1)) as held:
        kube.create(configmap("late"))
        assert api.watch(f"{since}&timeoutSeconds=1").next() is END
        again = api.watch(since)
        held.wait(times=2)
        assert again.events.empty()
    assert again.next() == ("ADDED", "late")


def test_a_delay_that_outlasts_the_timeout_starves_no_watch(kube, operator, api):
    since = f"resourceVersion={api.revision()}"
    kube.create(configmap("late"))
    with operator.inject(faults.delay_watch("1500ms")):
        watch = api.watch(f"{since}&timeoutSeconds=1")
        assert [watch.next(), watch.next()] == [("ADDED", "late"), END]

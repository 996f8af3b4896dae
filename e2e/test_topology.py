"""KusionStack/kube-utils #106: a resource graph that repeats events, loses races and starves handlers."""

from collections import Counter
from functools import partial

import pytest
from topology_setup import Watcher, config_map, deployment, key, pod, service, uses

from unkind import faults

whole_list = partial(pytest.mark.bug, "topology/whole-list-diff", trigger="references change from a,b to b,c")
stale_selector = partial(pytest.mark.bug, "topology/stale-selector", trigger="a selector changes during a match")
collection_race = partial(pytest.mark.bug, "topology/collection-race", trigger="an object appears during collection")
shared_deadline = partial(pytest.mark.bug, "topology/shared-deadline", trigger="three handlers of 600 ms")

REPORT_RELATIONS = ("--on-relation", "topology_handlers:report_relation")


@pytest.fixture
def watch(lab, tmp_path):
    return partial(Watcher, lab, tmp_path)


def change_references(watch, *args, old, new):
    watcher = watch(*REPORT_RELATIONS, *args)
    kube = watcher.kube
    watcher.takes_in(*kube.apply(*map(config_map, "abcd"), service("web", "web", uses=",".join(old))))
    earlier = len(watcher.reports())
    watcher.takes_in(kube.patch("service/web", uses(",".join(new))))
    watcher.matches_the_cluster()
    events = sorted(watcher.reports()[earlier:])
    changes = sorted([("add", "web", name) for name in new - old] + [("delete", "web", name) for name in old - new])
    watcher.lab.check("only-changes-announced", events == changes, f"announced {events}, but the changes are {changes}")


@whole_list(role="control")
def test_topology_that_diffs_whole_lists_passes_if_every_reference_changes(watch):
    change_references(watch, "--bug", "whole-list-diff", old={"a", "b"}, new={"c", "d"})


@whole_list(role="buggy")
def test_topology_that_diffs_whole_lists_announces_a_reference_that_stayed(lab, watch):
    with lab.expect_violation("only-changes-announced"):
        change_references(watch, "--bug", "whole-list-diff", old={"a", "b"}, new={"b", "c"})


@whole_list(role="fixed")
def test_topology_says_nothing_of_a_reference_that_stayed(watch):
    change_references(watch, old={"a", "b"}, new={"b", "c"})


def interleave(watcher, point, held, first, second, overlap):
    """Makes two changes. With `overlap`, the second is taken in while the work on the first is held at `point`."""
    with watcher.paused(point, held) as wait_until_held:
        changed = first()
        wait_until_held()
        if overlap:
            watcher.takes_in(second(), idle=False)
    watcher.takes_in(changed)
    if not overlap:
        second()
    watcher.matches_the_cluster()


def add_a_pod_and_change_the_selector(watch, *args, overlap):
    watcher = watch("--pause-points", *args)
    kube = watcher.kube
    watcher.takes_in(kube.create(service("web", app="a")))
    add_pod = partial(kube.create, pod("web-0", app="a"))
    change_selector = partial(kube.patch, "service/web", {"spec": {"selector": {"app": "b"}}})
    interleave(watcher, "selectors-matched", key("Pod", "web-0"), add_pod, change_selector, overlap)


@stale_selector(role="control")
def test_topology_that_trusts_a_copied_selector_passes_if_changes_take_turns(watch):
    add_a_pod_and_change_the_selector(watch, "--bug", "stale-selector", overlap=False)


@stale_selector(role="buggy")
def test_topology_that_trusts_a_copied_selector_keeps_a_false_edge(lab, watch):
    with lab.expect_violation("graph-matches-cluster"):
        add_a_pod_and_change_the_selector(watch, "--bug", "stale-selector", overlap=True)


@stale_selector(role="fixed")
def test_topology_drops_a_match_whose_selector_has_changed(watch):
    add_a_pod_and_change_the_selector(watch, overlap=True)


def drop_a_reference_and_create_its_target(watch, *args, overlap):
    watcher = watch("--pause-points", *args)
    kube = watcher.kube
    watcher.takes_in(kube.create(service("web", app="web", uses="late")))
    drop_reference = partial(kube.patch, "service/web", uses(None))
    create_target = partial(kube.create, config_map("late"))
    interleave(watcher, "garbage-seen", key("ConfigMap", "late"), drop_reference, create_target, overlap)


@collection_race(role="control")
def test_topology_that_collects_by_name_passes_if_changes_take_turns(watch):
    drop_a_reference_and_create_its_target(watch, "--bug", "collection-race", overlap=False)


@collection_race(role="buggy")
def test_topology_that_collects_by_name_loses_a_live_object(lab, watch):
    with lab.expect_violation("graph-matches-cluster"):
        drop_a_reference_and_create_its_target(watch, "--bug", "collection-race", overlap=True)


@collection_race(role="fixed")
def test_topology_keeps_a_placeholder_that_has_come_to_life(watch):
    drop_a_reference_and_create_its_target(watch, overlap=True)


def run_slow_handlers(watch, *args, count):
    watcher = watch(*["--on-node", "topology_handlers:work_for_600_ms"] * count, *args)
    watcher.takes_in(watcher.kube.create(config_map("work")))
    completed = len(watcher.reports())
    timeouts = watcher.metrics()["topology_handler_timeouts_total node"]
    message = f"{completed} of {count} handlers completed, and {timeouts:.0f} timed out"
    watcher.lab.check("handlers-complete", (completed, timeouts) == (count, 0), message)


@shared_deadline(role="control")
def test_topology_with_a_shared_deadline_passes_with_one_handler(watch):
    run_slow_handlers(watch, "--bug", "shared-deadline", count=1)


@shared_deadline(role="buggy")
def test_topology_with_a_shared_deadline_starves_the_later_handlers(lab, watch):
    with lab.expect_violation("handlers-complete"):
        run_slow_handlers(watch, "--bug", "shared-deadline", count=3)


@shared_deadline(role="fixed")
def test_topology_gives_each_handler_its_own_deadline(watch):
    run_slow_handlers(watch, count=3)


def workloads_are_at_rest(deployments, replica_sets, pods):
    def replicas(objects):
        return {obj["metadata"]["uid"]: obj["spec"]["replicas"] for obj in objects}

    def owner(obj):
        return obj["metadata"]["ownerReferences"][0]["uid"]

    assert replicas(deployments) == {owner(each): each["spec"]["replicas"] for each in replica_sets}
    assert replicas(replica_sets) == Counter(owner(each) for each in pods if "ownerReferences" in each["metadata"])


def churn(kube, turn):
    """Adds a generation of objects, changes the one before it, and deletes the one before that."""
    new, old, oldest, unborn = (f"app-{turn + offset}" for offset in (0, -1, -2, 1))
    kube.apply(deployment(new, new, unborn), service(new, new, f"{old},never-{turn}"), pod(new, old), config_map(new))
    if turn >= 1:
        kube.patch(f"deployment/{old}", {"spec": {"replicas": 1 if turn % 2 else 3}})
        kube.patch(f"service/{old}", {"spec": {"selector": {"app": new}}} | uses(f"{new},{oldest}"))
        kube.patch(f"pod/{old}", {"metadata": {"labels": {"app": new}}})
        kube.delete(f"configmap/{old}")
        kube.create(config_map(old))
    if turn >= 2:
        for resource in ("deployment", "service", "pod", "configmap"):
            kube.delete(f"{resource}/{oldest}")
    kube.eventually(["deployments", "replicasets", "pods"], workloads_are_at_rest, name="workloads-rest")


def test_topology_follows_churn_through_a_partition_a_restart_and_an_expired_watch(watch):
    watcher = watch(*REPORT_RELATIONS)
    kube, process = watcher.kube, watcher.process
    threads = watcher.metrics()["topology_threads"]

    def is_right_and_leaks_nothing():
        graph, metrics = watcher.matches_the_cluster(), watcher.metrics()
        assert graph["edges"]
        assert metrics["topology_placeholders"] == len(graph["placeholders"]) > 0
        now = metrics["topology_threads"]
        watcher.lab.check("no-leaked-thread", now == threads, f"{threads:.0f} threads have become {now:.0f}")

    for turn in (0, 1):
        churn(kube, turn)
        is_right_and_leaks_nothing()

    with process.inject(faults.partition()):
        churn(kube, 2)
        assert key("Service", "app-2") not in watcher.ask("/graph")["nodes"]
    is_right_and_leaks_nothing()

    process.restart()
    churn(kube, 3)
    watcher.connect()
    is_right_and_leaks_nothing()

    lists = len(process.requests(verb="list", resource="pods"))
    with process.inject(faults.hold_watch()):
        churn(kube, 4)
        with process.inject(faults.expire_watch()) as expiry:
            expiry.wait()
    is_right_and_leaks_nothing()
    assert len(process.requests(verb="list", resource="pods")) > lists

"""kubernetes/kubernetes #45220 and #116717: a restarted scheduler takes full nodes for empty."""

from functools import partial

import pytest
from objects import reference
from scheduler_setup import ASSIGNED_PODS, NEVER_OVERCOMMITTED, WORKERS, Slots, rejections, running

from unkind import faults

no_cache_wait = partial(pytest.mark.bug, "scheduler/no-cache-wait", trigger="restart with a slow pod list")
no_handler_wait = partial(pytest.mark.bug, "scheduler/no-handler-wait", trigger="restart with a slow handler")

SLOW_LIST = faults.hold_request(verb="list", **ASSIGNED_PODS)
# The handler that fills the ledger also posts each pod's Scheduled event.
SLOW_HANDLER = faults.hold_request(verb="create", resource="events")
# The field selector of the reference scheduler, or that of kube-scheduler.
STREAM_WITH_ASSIGNED_PODS = r"fieldSelector=(spec\.nodeName!=|status\.phase!=)"


def crowded_node(lab, *arguments):
    slots = eight_slots(lab.cluster(), "unkind-scheduler")
    scheduler = lab.controller(reference("scheduler", *arguments), slots.kube, name="scheduler")
    scheduler.wait_for_request(verb="watch", **ASSIGNED_PODS)
    seven_run_and_three_wait(slots)
    return slots, scheduler


def eight_slots(kube, scheduler_name):
    """On a node with 8 CPUs these are the report's figures: 260m in use, and 1 CPU for each pod."""
    slots = Slots(kube, 8, scheduler_name)
    slots.add_neighbour(share=0.26)
    return slots


def seven_run_and_three_wait(slots):
    slots.add_workers(*(f"worker-{index}" for index in range(10)))
    slots.expect(run=7, wait=3)


def restart_slowly(slots, scheduler, fault, times):
    for _ in range(times):
        with scheduler.inject(fault) as slow:
            scheduler.restart()
            slow.wait()
            scheduler.wait_for_request(verb="watch", resource="nodes")
            slots.kube.consistently("pods", count=10, selector=WORKERS, for_="250ms")
        scheduler.wait_for_request(verb="watch", resource="pods", path=STREAM_WITH_ASSIGNED_PODS)


def one_free_slot_takes_one_pod(lab, slots):
    slots.kube.delete(f"pod/{running(slots.expect(run=7, wait=3))[0]}")
    slots.expect(run=7, wait=2)
    lab.settle(quiet="250ms")


def node_rejects_the_excess(slots):
    slots.kube.eventually("pods", lambda pods: "OutOfcpu" in rejections(pods), name="node-rejects-the-excess")


@no_cache_wait(role="control")
def test_scheduler_with_no_cache_wait_passes_until_restarted(lab):
    slots, _ = crowded_node(lab, "--bug", "no-cache-wait")
    one_free_slot_takes_one_pod(lab, slots)


@no_cache_wait(role="buggy")
def test_scheduler_with_no_cache_wait_overcommits_on_a_slow_list(lab):
    slots, scheduler = crowded_node(lab, "--bug", "no-cache-wait")
    with lab.expect_violation(NEVER_OVERCOMMITTED):
        restart_slowly(slots, scheduler, SLOW_LIST, times=10)
    node_rejects_the_excess(slots)


@no_cache_wait(role="fixed")
def test_scheduler_waits_for_a_slow_list(lab):
    slots, scheduler = crowded_node(lab)
    restart_slowly(slots, scheduler, SLOW_LIST, times=10)
    one_free_slot_takes_one_pod(lab, slots)


@no_handler_wait(role="control")
def test_scheduler_with_no_handler_wait_passes_until_restarted(lab):
    slots, _ = crowded_node(lab, "--bug", "no-handler-wait")
    one_free_slot_takes_one_pod(lab, slots)


@no_handler_wait(role="buggy")
def test_scheduler_with_no_handler_wait_overcommits_on_a_slow_handler(lab):
    slots, scheduler = crowded_node(lab, "--bug", "no-handler-wait")
    with lab.expect_violation(NEVER_OVERCOMMITTED):
        restart_slowly(slots, scheduler, SLOW_HANDLER, times=3)
    node_rejects_the_excess(slots)


@no_handler_wait(role="fixed")
def test_scheduler_waits_for_a_slow_handler(lab):
    slots, scheduler = crowded_node(lab)
    restart_slowly(slots, scheduler, SLOW_HANDLER, times=3)
    one_free_slot_takes_one_pod(lab, slots)


def test_real_kube_scheduler_waits_for_a_slow_list(lab):
    kube = lab.cluster()
    scheduler = kube.component("kube-scheduler")  # first, because on kind this frees its pod's share of the node
    slots = eight_slots(kube, "default-scheduler")
    seven_run_and_three_wait(slots)
    # It has one stream for pending and assigned pods.
    restart_slowly(slots, scheduler, faults.hold_request(verb="list", resource="pods"), times=10)
    one_free_slot_takes_one_pod(lab, slots)

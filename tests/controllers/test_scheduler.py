import subprocess

import pytest
from objects import reference
from scheduler_setup import ASSIGNED_PODS, BINDINGS, Slots, running

from unkind import faults


@pytest.fixture
def slot(lab):
    return Slots(lab.cluster(), 1)


@pytest.fixture
def scheduler(lab, slot):
    """Started with no pod anywhere, so each test also shows that empty lists count as synced."""
    controller = lab.controller(reference("scheduler"), slot.kube)
    controller.wait_for_request(verb="watch", **ASSIGNED_PODS)
    return controller


def test_scheduler_gives_up_rather_than_guess_when_pods_do_not_load(lab, slot):
    slot.add_neighbour(share=1)
    slot.add_workers("a")
    scheduler = lab.controller(reference("scheduler", "--sync-timeout", "2"), slot.kube, start=False)
    with scheduler.inject(faults.hold_request(verb="list", **ASSIGNED_PODS)) as slow:
        scheduler.start()
        slow.wait()
        assert scheduler.wait_for_exit() == 1
    assert "the assigned pods did not load in 2 s" in scheduler.log
    assert scheduler.requests(**BINDINGS) == []


def test_scheduler_charges_before_the_echo_and_not_again(lab):
    slots = Slots(lab.cluster(), 3)
    scheduler = lab.controller(reference("scheduler"), slots.kube)
    scheduler.wait_for_request(verb="watch", **ASSIGNED_PODS)
    with scheduler.inject(faults.hold_watch(**ASSIGNED_PODS)):
        slots.add_workers("a", "b", "c", "d")
        slots.expect(run=3, wait=1)
    slots.kube.delete("pod/a")
    slots.expect(run=3, wait=0)


def test_scheduler_refunds_a_refused_binding(slot, scheduler):
    with scheduler.inject(faults.fail_request(status=403, name="a", **BINDINGS)) as refusal:
        slot.add_workers("a")
        refusal.wait()
        slot.add_workers("b")
        assert running(slot.expect(run=1, wait=1)) == ["b"]


def test_scheduler_keeps_the_charge_when_the_answer_is_lost(slot, scheduler):
    with (
        scheduler.inject(faults.hold_watch(**ASSIGNED_PODS)),
        scheduler.inject(faults.lose_response(**BINDINGS)),
    ):
        slot.add_workers("a", "b")
        assert running(slot.expect(run=1, wait=1)) == ["a"]


def test_scheduler_retries_a_binding_that_failed(slot, scheduler):
    with scheduler.inject(faults.fail_request(status=500, times=2, **BINDINGS)):
        slot.add_workers("a")
        slot.expect(run=1, wait=0)


def test_scheduler_refunds_a_doubtful_binding_once_its_pod_is_gone(slot, scheduler):
    with scheduler.inject(faults.fail_request(status=500, name="a", **BINDINGS)):
        slot.add_workers("a", "b")
        slot.kube.eventually("pod/b", ".status.conditions[0].reason", equals="Unschedulable")
        slot.kube.delete("pod/a")
        slot.expect(run=1, wait=0)


def test_scheduler_reuses_the_room_of_a_finished_pod(slot, scheduler):
    slot.add_workers("a", command=["true"], restartPolicy="Never")
    slot.add_workers("b")
    slot.kube.eventually("pod/b", ".status.phase", equals="Running")
    assert slot.kube.get("pod/a")["status"]["phase"] == "Succeeded"


def test_scheduler_notices_a_deletion_that_it_missed(slot, scheduler):
    slot.add_workers("a", "b")
    slot.expect(run=1, wait=1)
    slot.kube.eventually("events", lambda events: any(event["reason"] == "Scheduled" for event in events))
    with scheduler.inject(faults.hold_watch(**ASSIGNED_PODS)) as held:
        slot.kube.delete("pod/a", grace_period=0)
        held.wait()
        with scheduler.inject(faults.expire_watch(times=1, **ASSIGNED_PODS)):
            slot.expect(run=1, wait=0)


def test_scheduler_waits_for_an_uncordon_and_for_scheduling_gates(lab, slot):
    kube = slot.kube
    kube.patch(f"node/{slot.node}", {"spec": {"unschedulable": True}})
    scheduler = lab.controller(reference("scheduler"), kube)
    slot.add_workers("a", schedulingGates=[{"name": "example.com/wait"}])
    slot.add_workers("b")
    kube.eventually("pod/b", ".status.conditions[0].reason", equals="Unschedulable")
    kube.patch(f"node/{slot.node}", {"spec": {"unschedulable": False}})
    kube.eventually("pod/b", ".status.phase", equals="Running")
    kube.delete("pod/b")
    assert scheduler.requests(name="a") == []
    kube.patch("pod/a", {"spec": {"schedulingGates": None}})
    slot.expect(run=1, wait=0)


@pytest.mark.parametrize("seconds", ["0", "-1", "nan", "inf", "soon"])
def test_scheduler_refuses_a_senseless_timeout(seconds):
    command = reference("scheduler", f"--sync-timeout={seconds}")
    result = subprocess.run(command, capture_output=True, text=True, timeout=30, env={})
    assert result.returncode == 2
    assert "argument --sync-timeout" in result.stderr

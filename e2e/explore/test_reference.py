"""The reference controllers on an ordinary day."""

import pytest
from gate_setup import all_ready, create_held_set, settings, start_gate
from objects import reference
from resize_setup import catches_up, run_pod, start_agent
from scheduler_setup import ASSIGNED_PODS, Slots
from test_dispatcher import Fleet, workload
from topology_setup import Watcher, config_map, service, uses


def second_pod_waits_for_the_only_slot(lab, *arguments):
    slots = Slots(lab.cluster(), 1)
    scheduler = lab.controller(reference("scheduler", *arguments), slots.kube, name="scheduler")
    scheduler.wait_for_request(verb="watch", **ASSIGNED_PODS)
    slots.add_workers("first")
    slots.expect(run=1, wait=0)
    slots.add_workers("second")
    slots.expect(run=1, wait=1)


@pytest.mark.explore
def test_scheduler_with_no_cache_wait(lab):
    second_pod_waits_for_the_only_slot(lab, "--bug", "no-cache-wait")


@pytest.mark.explore
def test_scheduler(lab):
    second_pod_waits_for_the_only_slot(lab)


@pytest.mark.explore
def test_gate(lab):
    kube, _ = start_gate(lab)
    create_held_set(kube)
    kube.create(settings())
    all_ready(kube)


@pytest.mark.explore
def test_resize(lab):
    kube, _ = start_agent(lab)
    run_pod(kube)
    kube.resize("pod/web", requests={"memory": "400Mi"})
    catches_up(kube, within="15s")


@pytest.mark.explore
def test_dispatcher(lab):
    fleet = Fleet(lab, worker={"cpu": 1})
    fleet.join("worker")
    fleet.manager.apply(workload("once", {"cpu": 1}))
    fleet.expect_ran_once("once", "worker")


@pytest.mark.explore
def test_topology(lab, tmp_path):
    watcher = Watcher(lab, tmp_path)
    kube = watcher.kube
    watcher.takes_in(*kube.apply(config_map("old"), config_map("new"), service("web", "web", uses="old")))
    kube.patch("service/web", uses("new"))
    kube.delete("configmap/old")
    watcher.matches_the_cluster()

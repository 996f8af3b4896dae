"""kubernetes/kubernetes #125559: a change of only the memory request shows in the status a minute late."""

from functools import partial

import pytest
from resize_setup import catches_up, is_left_alone, reported, run_pod, start_agent, waits_at_its_old_size

stale_status = partial(pytest.mark.bug, "resize/stale-status", trigger="change only the memory request")


def resize_shows_promptly(kube, **requests):
    before = run_pod(kube)
    kube.resize("pod/web", requests=requests)
    after = catches_up(kube)
    assert requests.items() <= reported(after)["resources"]["requests"].items()
    assert after["metadata"]["uid"] == before["metadata"]["uid"]
    assert reported(after)["restartCount"] == 0


@stale_status(role="control")
def test_resize_with_a_stale_status_passes_if_the_cpu_changes_too(lab):
    kube, _ = start_agent(lab, "--bug", "stale-status")
    resize_shows_promptly(kube, cpu="200m", memory="400Mi")


@stale_status(role="buggy")
def test_resize_with_a_stale_status_hides_a_new_memory_request(lab):
    kube, agent = start_agent(lab, "--bug", "stale-status")
    with lab.expect_violation("status-catches-up"):
        resize_shows_promptly(kube, memory="400Mi")
    assert "resized default/web" in agent.log


@stale_status(role="fixed")
def test_resize_shows_a_new_memory_request_at_once_and_then_rests(lab):
    kube, agent = start_agent(lab)
    resize_shows_promptly(kube, memory="400Mi")
    is_left_alone(kube, agent)


def test_resize_that_lacks_room_shows_the_old_size_until_there_is_room(lab):
    kube, _ = start_agent(lab, "--memory", "8Gi")
    run_pod(kube, "neighbour", memory="5Gi")
    before = run_pod(kube)
    kube.resize("pod/web", requests={"memory": "9Gi"})
    waits_at_its_old_size(kube, before, "Infeasible")
    kube.resize("pod/web", requests={"memory": "4Gi"})
    waits_at_its_old_size(kube, before, "Deferred")
    kube.delete("pod/neighbour")
    catches_up(kube)

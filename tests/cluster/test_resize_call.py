"""One call resizes a pod on each side of the API's changes, and the reference agent answers in that release's form."""

import pytest
from resize_setup import catches_up, minor, pod, progress, reported, run_pod, start_agent, waits_at_its_old_size

from unkind import ApiError, UsageError


@pytest.mark.parametrize("version", ["1.29.4", "1.32.3", "1.34.3"])
def test_resize_call_works_on(lab, version):
    kube, agent = start_agent(lab, "--cpu", "4", kubernetes=version)
    has_conditions = minor(version) >= 33
    run_pod(kube, "neighbour", cpu="2")
    run_pod(kube, policy="RestartContainer")

    answer = kube.resize("pod/web", requests={"memory": "400Mi"})
    assert answer["spec"]["containers"][0]["resources"] == {"requests": {"cpu": "100m", "memory": "400Mi"}}
    resized = catches_up(kube)
    assert "InProgress" in [progress(change.object) for change in kube.changes("pod/web")]
    assert reported(resized)["restartCount"] == (1 if has_conditions else 0)
    assert reported(resized).get("allocatedResources", {}).get("memory") == (None if minor(version) == 32 else "400Mi")

    for cpu, reason in (("5", "Infeasible"), ("3", "Deferred")):
        kube.resize("pod/web", requests={"cpu": cpu})
        waits_at_its_old_size(kube, resized, reason)
        status = kube.get("pod/web")["status"]
        assert status.get("resize") == (None if has_conditions else reason)
        assert any(each["type"] == "PodResizePending" for each in status["conditions"]) == has_conditions
    kube.resize("pod/neighbour", requests={"cpu": "1"})
    assert reported(catches_up(kube))["restartCount"] == reported(resized)["restartCount"] + 1

    # Equal requests and limits would make the pod Guaranteed.
    with pytest.raises(ApiError, match=r"(?i)QoS"):
        kube.resize("pod/web", limits={"cpu": "3", "memory": "400Mi"})
    assert "Traceback" not in agent.log


def test_resize_call_changes_only_the_named_container(kube):
    pair = pod(nodeName=None, schedulerName="nobody")
    pair["spec"]["containers"].append(pair["spec"]["containers"][0] | {"name": "helper"})
    kube.create(pair, namespace="kube-public")
    with pytest.raises(UsageError, match="which container"):
        kube.resize("pod/web", requests={"cpu": "1"}, namespace="kube-public")
    answer = kube.resize("pod/web", requests={"cpu": "1"}, container="helper", namespace="kube-public")
    assert [each["resources"]["requests"]["cpu"] for each in answer["spec"]["containers"]] == ["100m", "1"]


def test_resize_call_names_the_gate_that_is_off(lab):
    kube = lab.cluster(kubernetes="1.32.3")
    kube.create(pod(nodeName=None))
    with pytest.raises(UsageError, match="InPlacePodVerticalScaling"):
        kube.resize("pod/web", requests={"cpu": "1"})

import pytest
from objects import pod_spec, reference
from resize_setup import (
    NODE,
    catches_up,
    is_left_alone,
    never_overcommitted,
    pod,
    progress,
    reported,
    run_pod,
    start_agent,
    waits_at_its_old_size,
)

from unkind import faults
from unkind_controllers.resize.node import Node
from unkind_controllers.resize.release import Release
from unkind_controllers.runtime.client import Client

STATUS_WRITES = {"verb": "update", "resource": "pods", "subresource": "status"}


@pytest.mark.parametrize("cure", [("--bug", "stale-status", "--resync", "1"), ("--bug", "hot-loop")], ids=" ".join)
def test_resize_cured_by_syncing_more_often_is_caught(lab, cure):
    kube, agent = start_agent(lab, *cure)
    run_pod(kube)
    kube.resize("pod/web", requests={"memory": "400Mi"})
    catches_up(kube)
    with pytest.raises(AssertionError, match="needed nothing"):
        is_left_alone(kube, agent)
    # Running, InProgress and done: a sync that finds nothing new writes nothing.
    assert len(agent.requests(**STATUS_WRITES)) == 3


@pytest.mark.parametrize(("memory", "reason"), [("4Gi", "Deferred"), ("9Gi", "Infeasible")])
def test_resize_cured_by_echoing_the_spec_is_caught(lab, memory, reason):
    kube, _ = start_agent(lab, "--bug", "echo-spec")
    run_pod(kube, "neighbour", memory="5Gi")
    before = run_pod(kube)
    kube.resize("pod/web", requests={"memory": memory})
    with lab.expect_violation("old-size-shows"):
        waits_at_its_old_size(kube, before, reason)


def test_resize_with_a_stale_status_is_hidden_by_any_other_change(lab):
    kube, _ = start_agent(lab, "--bug", "stale-status")
    run_pod(kube)
    kube.resize("pod/web", requests={"memory": "400Mi"})
    kube.eventually("pod/web", lambda pod: progress(pod) == "InProgress")
    kube.patch("pod/web", {"metadata": {"labels": {"touched": "yes"}}})
    catches_up(kube)


@pytest.mark.parametrize("fault", [faults.crash_after, faults.lose_response, faults.fail_request])
def test_resize_restarts_the_container_once_whichever_status_write_goes_wrong(lab, fault):
    kube, agent = start_agent(lab)
    run_pod(kube, policy="RestartContainer")
    # The first write says InProgress, and the second that it is done.
    for nth in (1, 2):
        with agent.inject(fault(**STATUS_WRITES, body=f'"cpu": ?"{nth}"', nth=nth)) as injection:
            kube.resize("pod/web", requests={"cpu": str(nth)})
            injection.wait()
            assert reported(catches_up(kube, within="30s"))["restartCount"] == nth


def test_resize_agent_remembers_who_holds_the_room_after_a_restart(lab):
    kube, agent = start_agent(lab)
    kube.always("never-overcommitted", ["pods", "nodes"], never_overcommitted)
    run_pod(kube, "z-neighbour", memory="5Gi")
    before = run_pod(kube)
    agent.kill()
    kube.resize("pod/web", requests={"memory": "4Gi"})
    kube.create(pod("a-newcomer", memory="4Gi"))
    agent.start()
    kube.eventually("pod/a-newcomer", ".status.reason", equals="OutOfmemory")
    waits_at_its_old_size(kube, before, "Deferred")
    kube.resize("pod/z-neighbour", requests={"memory": "1Gi"})
    catches_up(kube)


def test_resize_agent_takes_only_the_pods_that_ask_for_its_node(lab):
    kube, _ = start_agent(lab)
    kube.eventually(f"node/{NODE}", lambda node: len(node["spec"]["taints"]) == 1)
    kube.eventually(f"lease/{NODE}", ".spec.holderIdentity", equals=NODE, namespace="kube-node-lease")
    there = {"nodeName": None, "nodeSelector": {"kubernetes.io/hostname": NODE}}
    kube.create(pod("ordinary", **there))
    kube.eventually("pod/ordinary", ".status.conditions[0].reason", equals="Unschedulable")

    helper = pod_spec()["containers"][0]
    helpers = [helper | {"name": "init"}, helper | {"name": "sidecar", "restartPolicy": "Always"}]
    options = {"tolerations": [{"operator": "Exists"}], "initContainers": helpers, "terminationGracePeriodSeconds": 600}
    status = run_pod(kube, **there, **options)["status"]
    assert [list(each["state"]) for each in status["initContainerStatuses"]] == [["terminated"], ["running"]]
    kube.delete("pod/web")
    kube.eventually("pod/web", exists=False)
    assert kube.changes("pod/web")[-1].object["status"]["phase"] == "Failed"


def test_resize_agent_refuses_a_node_that_is_not_its_own(lab):
    kube = lab.cluster()
    agent = lab.controller(reference("resize", "--node-name", kube.nodes[0]), kube, on_exit="ignore")
    assert agent.wait_for_exit() == 1
    assert "choose another --node-name" in agent.log
    assert {request.verb for request in agent.requests()} == {"get"}


def test_resize_heartbeat_renews_the_lease_and_repairs_the_node(lab):
    kube = lab.cluster()
    client = Client.from_path(kube.kubeconfig)
    node = Node(client, NODE, {"cpu": "1"}, Release.of(client))
    node.heartbeat()
    first = kube.get(f"lease/{NODE}", namespace="kube-node-lease")

    kube.patch(f"node/{NODE}", {"status": {"conditions": None}}, subresource="status")
    node.heartbeat()
    kube.eventually(f"node/{NODE}", '.status.conditions[?(@.type=="Ready")].status', equals="True")
    assert kube.get(f"lease/{NODE}", namespace="kube-node-lease")["spec"]["renewTime"] > first["spec"]["renewTime"]

    kube.delete(f"node/{NODE}")
    node.heartbeat()
    assert kube.get(f"node/{NODE}")["metadata"]["uid"] != first["metadata"]["ownerReferences"][0]["uid"]
    client.close()

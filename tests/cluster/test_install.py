"""An operator as it ships, with a host program in its container's place."""

import time

import pytest
from shipped import COMMAND, deployment, manifests
from support import configmap

from unkind import ApiError, UsageError, faults
from unkind.run.install.pod import PodWorker

READY = '.status.conditions[?(@.type=="Ready")].status'
OWN = {"namespace": "system", "selector": "app=greeter"}


def install(lab, kube, command=COMMAND, replicas=1, **options):
    return lab.install(manifests(replicas=replicas), kube, command=command, namespace="system", **options)


def greeting_to(kube, name):
    kube.apply(configmap(name, {"greet": "me"}))
    return kube.eventually(f"cm/to-{name}")["data"]


def test_it_is_ready_on_return_with_its_webhook_arguments_and_volumes(lab, kube):
    def louder(obj):
        if obj["kind"] == "ConfigMap":
            obj["data"]["greeting"] = "HELLO"

    operator = install(lab, kube, edit=louder)
    with pytest.raises(ApiError, match="denied the request"):
        kube.apply(configmap("rude", {"greet": "me"}))
    [pod] = kube.list("pods", **OWN)
    assert greeting_to(kube, "a") == {"greeting": "HELLO", "by": pod["metadata"]["name"], "release": "1"}
    with operator.webhook().inject(faults.reset()), pytest.raises(ApiError, match="failed calling webhook"):
        kube.apply(configmap("b", {"greet": "me"}))


def test_its_pod_tells_the_truth(lab, kube):
    operator = install(lab, kube)
    [pod] = kube.list("pods", **OWN)
    assert [status["name"] for status in pod["status"]["containerStatuses"]] == ["manager"]
    with operator.inject(faults.kill()):
        kube.eventually("pods", ".status.containerStatuses[0].state.terminated.exitCode", equals=137, **OWN)
        kube.eventually("deployment/greeter", ".status.readyReplicas", exists=False, namespace="system")
    operator.wait_for_ready()
    kube.eventually("pods", ".status.containerStatuses[0].restartCount", equals=1, **OWN)
    kube.delete(f"pod/{pod['metadata']['name']}", namespace="system")
    kube.eventually(f"pod/{pod['metadata']['name']}", exists=False, namespace="system")
    last = kube.changes(f"pod/{pod['metadata']['name']}", namespace="system")[-1].object["status"]
    code = last["containerStatuses"][0]["state"]["terminated"]["exitCode"]
    assert last["phase"] == ("Failed" if code else "Succeeded")
    operator.wait_for_ready()
    assert greeting_to(kube, "a")["by"] != pod["metadata"]["name"]


def test_its_pod_is_tended_as_by_a_kubelet(lab, kube):
    def slow_to_leave(obj):
        if obj["kind"] == "Deployment":
            obj["spec"]["template"]["spec"]["containers"][1]["lifecycle"] = {"preStop": {"sleep": {"seconds": 20}}}

    install(lab, kube, edit=slow_to_leave)
    pod = f"pod/{kube.list('pods', **OWN)[0]['metadata']['name']}"
    for strike in (kube.crash, lambda pod, **where: kube.set_ready(pod, False, **where)):
        with pytest.raises(UsageError, match=r"installed operator.*faults\.kill"):
            strike(pod, namespace="system")
    given_up = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
    kube.patch(pod, given_up, namespace="system", subresource="status")
    kube.eventually(pod, READY, equals="True", namespace="system")
    kube.delete(pod, namespace="system")
    kube.consistently(pod, ".status.phase", equals="Running", for_="500ms", namespace="system")
    kube.delete(pod, namespace="system", grace_period=0)
    kube.eventually(pod, exists=False, namespace="system")


def test_a_fault_can_be_in_place_before_it_is_installed(lab, kube):
    operator = install(lab, kube, start=False)
    assert kube.list("deployments", namespace="system") == []
    with operator.inject(faults.crash_after(verb="create", resource="configmaps")) as crash:
        operator.start()
        greeting_to(kube, "a")
        crash.wait()
    operator.wait_for_ready()
    assert operator.log.count("starting") == 2


def test_the_leader_can_be_struck_alone(lab, kube):
    operator = install(lab, kube, replicas=2)
    first = operator.leader()
    before = greeting_to(kube, "a")["by"]
    with first.inject(faults.freeze()):
        second = operator.leader(other_than=first)
        assert (
            {first.name, second.name} == {replica.name for replica in operator.replicas} == {"operator", "operator-2"}
        )
        kube.eventually("pods", lambda pods: len(pods) == 2, **OWN)
        kube.apply(configmap("b"))
        kube.patch("cm/b", {"metadata": {"labels": {"greet": "me"}}})  # past the webhook, which may be the frozen one
        assert kube.eventually("cm/to-b")["data"]["by"] != before
    assert [len(each.requests(verb="create", resource="configmaps")) for each in (first, second, operator)] == [1, 1, 2]


def test_an_upgrade_rolls_out_and_faults_reach_the_new_pod(lab, kube):
    operator = install(lab, kube)
    assert greeting_to(kube, "a")["release"] == "1"
    with operator.inject(faults.fail_request(verb="create", name="to-b", times=1)):
        operator.upgrade(
            command=[*COMMAND, "--release=2"], edit=lambda obj: obj["kind"] != "ValidatingWebhookConfiguration"
        )
        assert len(kube.list("pods", **OWN)) == len(operator.replicas) == 1
        assert greeting_to(kube, "b")["release"] == "2"
    assert greeting_to(kube, "rude")


def test_an_upgrade_waits_for_an_old_pod_whose_deletion_is_heard_of_late(lab, kube, monkeypatch):
    def tell_late(worker, obj, *, exists):
        if "deletionTimestamp" in obj["metadata"] and not worker.is_leaving:
            time.sleep(1)
        tell(worker, obj, exists=exists)

    tell = PodWorker.tell
    monkeypatch.setattr(PodWorker, "tell", tell_late)
    operator = install(lab, kube)
    operator.upgrade(command=[*COMMAND, "--release=2"])
    assert len(kube.list("pods", **OWN)) == len(operator.replicas) == 1


def test_each_workload_has_its_own_program(lab, kube):
    source = [*manifests(), deployment("second")]
    with pytest.raises(UsageError, match=r"several workloads: greeter, second"):
        lab.install(source, kube, command=COMMAND, namespace="system")
    commands = {"greeter": COMMAND, "second/manager": [*COMMAND, "--release=2"]}
    operator = lab.install(source, kube, command=commands, namespace="system")
    assert sorted(replica.log for replica in operator.replicas) == ["starting release 1\n", "starting release 2\n"]
    operator.leader()


def test_an_image_alone_is_refused_on_simulated_nodes(lab):
    with pytest.raises(UsageError, match="cannot run the image of greeter"):
        install(lab, lab.cluster(capacity={"cpu": 1}), command=None)


@pytest.mark.parametrize(
    ("options", "reasons"),
    [
        ({"command": [*COMMAND, "--unready"]}, ['GET /readyz gives 503 "the cache is cold"', "starting release 1"]),
        ({"command": [*COMMAND, "--no-such-flag"]}, ["unrecognized arguments: --no-such-flag"]),
        ({"edit": lambda obj: obj["kind"] != "ConfigMap"}, ["ConfigMap words"]),
        ({"edit": lambda obj: obj["kind"] != "ServiceAccount"}, ["cannot make its pods", "serviceaccount"]),
    ],
    ids=["probe", "exit", "volume", "account"],
)
def test_one_that_is_never_ready_says_why(judged, options, reasons):
    outcome = judged(lambda lab: install(lab, lab.cluster(), within="5s", **options))
    assert outcome.verdict == "inconclusive"
    assert all(reason in outcome.message for reason in reasons), outcome.message

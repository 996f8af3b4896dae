"""The real kubectl, kube-scheduler and kube-controller-manager, and so client-go, behind the proxy."""

import base64
import json
import subprocess

import pytest
from objects import pod_spec
from support import CONFIGMAPS, PATIENCE, configmap

from unkind import faults
from unkind.tools import catalog

LEASE = "lease/second-scheduler"


def kubectl(kube, target, *args):
    command = [catalog.locate("kubectl", kube.version), f"--kubeconfig={target.kubeconfig}", *args]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=PATIENCE)


def scheduler(lab, kube, *flags, **options):
    program = str(catalog.locate("kube-scheduler", kube.version))
    return lab.controller([program, "--kubeconfig=$(KUBECONFIG)", "--secure-port=0", *flags], kube, **options)


def pod(name):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": pod_spec()}


def test_kubectl_sees_the_same_large_paged_and_compressed_lists(kube, operator, tmp_path):
    large = configmap("large", {"set": "a"}, text="é0123456" * 100_000)
    (tmp_path / "large.json").write_text(json.dumps(large))
    kubectl(kube, operator, "create", "-f", tmp_path / "large.json")
    kube.apply(*(configmap(f"small-{number}", {"set": "a"}) for number in range(4)))
    assert kube.get("configmap/large")["data"] == large["data"]

    # The apiserver compresses answers of this size for a client that accepts gzip, as kubectl does.
    for output in ("json", "name"):
        listing = ("get", "configmaps", "--selector=set=a", "--chunk-size=2", f"--output={output}")
        assert kubectl(kube, operator, *listing).stdout == kubectl(kube, kube, *listing).stdout != ""
    assert len(operator.requests(verb="list", path="continue=")) >= 4

    direct, proxied = (
        json.loads(kubectl(kube, target, "get", "--raw", CONFIGMAPS).stdout) for target in (kube, operator)
    )
    assert proxied["items"] == direct["items"]


@pytest.mark.parametrize("streaming", [False, True], ids=["lists", "streaming-lists"])
def test_scheduler_that_speaks_protobuf_binds_old_and_new_pods(lab, kube, streaming):
    kube.component("kube-scheduler").kill()
    kube.create(pod("listed"))
    ours = scheduler(lab, kube, "--leader-elect=false", f"--feature-gates=WatchListClient={streaming}", name="ours")
    kube.eventually("pod/listed", ".spec.nodeName")
    kube.create(pod("watched"))
    kube.eventually("pod/watched", ".spec.nodeName")

    for name in ("listed", "watched"):
        ours.wait_for_request(resource="pods/binding", name=name)
    # client-go falls back to a plain list if a streaming one fails.
    assert {"sendInitialEvents=true" in r.path for r in ours.requests(verb="list", resource="pods")} == {streaming}
    assert "Failed to watch" not in ours.log


def candidate(lab, kube, name):
    election = {"resource-name": LEASE.partition("/")[2], "resource-namespace": "default"}
    election |= {"lease-duration": "3s", "renew-deadline": "2s", "retry-period": "200ms"}
    flags = (f"--leader-elect-{flag}={value}" for flag, value in election.items())
    return scheduler(lab, kube, *flags, name=name, on_exit="ignore")


def test_leader_keeps_its_lease_under_a_blanket_fault_and_loses_it_when_frozen(lab, kube):
    leader = candidate(lab, kube, "leader")
    holder = kube.eventually(LEASE, ".spec.holderIdentity")["spec"]["holderIdentity"]
    rival = candidate(lab, kube, "rival")
    rival.wait_for_request(verb="get", resource="leases")

    with leader.inject(faults.fail_request(500)):
        with pytest.raises(subprocess.CalledProcessError):
            kubectl(kube, leader, "get", "--raw", CONFIGMAPS)
        kube.consistently(LEASE, ".spec.holderIdentity", equals=holder, for_="4s")
    assert not rival.requests(verb="update", resource="leases")

    with leader.inject(faults.freeze()):
        kube.eventually(LEASE, lambda lease: lease["spec"]["holderIdentity"] != holder)
        rival.wait_for_request(verb="update", resource="leases")
    assert leader.wait_for_exit() != 0
    assert "Leaderelection lost" in leader.log


@pytest.mark.parametrize(
    "command",
    ["deployment web --image=web --replicas=0 --port=80", "poddisruptionbudget web --selector=a=b --min-available=50%"],
    ids=["deployment", "budget"],
)
def test_typed_write_is_matched_and_recorded_as_its_json(kube, operator, command):
    expected = json.loads(kubectl(kube, operator, "create", *command.split(), "--dry-run=client", "-ojson").stdout)
    with operator.inject(faults.delay_request("1ms", verb="create", body='"replicas":0|"minAvailable":"50%"')):
        kubectl(kube, operator, "create", *command.split())
    assert [request.body for request in operator.requests(verb="create", body='"name":"web"')] == [expected]


def test_typed_secret_is_redacted(lab, kube, operator):
    kubectl(kube, operator, "create", "secret", "generic", "typed", "--from-literal=password=correct-horse")
    (request,) = operator.requests(verb="create", resource="secrets", body='"password":')
    history = (lab.out / "history.jsonl").read_text()
    assert '"password":"<redacted' in history
    assert "correct-horse" not in history
    assert request.body["data"]["password"] == base64.b64encode(b"correct-horse").decode()
    assert request.body["data"]["password"] not in history


def test_controller_manager_is_matched_by_body_and_labels(lab, kube):
    kube.component("kube-controller-manager").kill()
    program = str(catalog.locate("kube-controller-manager", kube.version))
    flags = ["--kubeconfig=$(KUBECONFIG)", "--secure-port=0", "--leader-elect=false", "--controllers=replicaset"]
    manager = lab.controller([program, *flags], kube, name="ours")
    labels = {"role": "worker"}
    template = {"metadata": {"labels": labels}, "spec": pod_spec()}
    spec = {"replicas": 1, "selector": {"matchLabels": labels}, "template": template}
    with manager.inject(faults.fail_request(500, verb="create", selector="role=worker", body="busybox", times=1)):
        kube.apply({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "workers"}, "spec": spec})
        manager.wait_for_request(resource="replicasets/status", body='"status":{"replicas":1')
    assert [request.status for request in manager.requests(verb="create", selector="role=worker")] == [500, 201]

    kube.patch("replicaset/workers", {"spec": {"replicas": 0}})
    manager.wait_for_request(verb="delete", resource="pods")
    assert len(manager.requests(verb="delete", selector="role=worker")) == 1
    assert not manager.requests(verb="delete", selector="role=leader")

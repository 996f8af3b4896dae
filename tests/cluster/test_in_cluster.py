"""A host program that logs in as a pod does."""

import contextlib
import sys

from unkind import faults
from unkind.runners.container.tokens import Account, Tokens
from unkind.runners.host_pod import HostPod
from unkind.runners.runner import Access

PROGRAM = """
import os
from kubernetes import client, config

assert "KUBECONFIG" not in os.environ
config.load_incluster_config()
namespace = open("/var/run/secrets/kubernetes.io/serviceaccount/namespace").read()
for name, host in {"by-address": None, "by-name": "https://kubernetes.default.svc"}.items():
    settings = client.Configuration.get_default_copy()
    settings.host = host or settings.host
    api, refusals = client.CoreV1Api(client.ApiClient(settings)), []
    while True:
        try:
            api.create_namespaced_config_map(namespace, {"metadata": {"name": name}, "data": {"met": str(refusals)}})
            break
        except client.ApiException as error:
            refusals.append(error.status)
            assert len(refusals) < 3, error
"""


def test_the_official_client_finds_the_cluster_through_the_proxy(lab, kube):
    operator = lab.controller([sys.executable, "-c", PROGRAM], kube, in_cluster=True, start=False)
    with operator.inject(faults.fail_request(500, verb="create", resource="configmaps", times=1)):
        operator.start()
        kube.eventually("configmap/by-name")
    assert [kube.get(f"configmap/{name}")["data"]["met"] for name in ("by-address", "by-name")] == ["[500]", "[]"]


def stored_pod(kube, **container):
    spec = {"containers": [{"name": "main", "image": "none", **container}], "schedulerName": "nobody"}
    kube.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "op"}, "spec": spec})
    return kube.get("pod/op")


def test_a_pod_reads_its_objects_and_gets_what_admission_added(lab, kube, tmp_path):
    pod = stored_pod(kube, envFrom=[{"secretRef": {"name": "s"}}]) | {"status": {"podIP": "10.244.9.7"}}
    kube.eventually("configmap/kube-root-ca.crt")
    (folder := tmp_path / "pod").mkdir()
    script = "cd /var/run/secrets/kubernetes.io/serviceaccount; echo $A $(ls) $(cat namespace) $(tail -n1 ca.crt)"
    runner = HostPod(
        pod,
        "main",
        ["sh", "-c", script],
        env={},
        cwd=tmp_path,
        folder=folder,
        connection=lab._run.clusters[kube.name].plane.connection,
        background=lab._run.background,
        service_address="10.96.0.1",
        on_failure=lab._run.journal.fail,
    )
    with contextlib.closing(runner), (tmp_path / "log").open("wb") as log:
        assert runner.obstacle() == "waits for the Secret s, which does not exist"
        kube.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"A": "a"}})
        runner.changed(kube.get("secret/s"), exists=True)
        process = runner.start(Access(folder, "127.0.0.1:1", b"another-authority", "", ""), log.fileno())
        process.wait(60)
        process.kill()
    assert (tmp_path / "log").read_text() == "a ca.crt namespace token default another-authority\n"


def test_a_pods_token_is_bound_to_it_and_renewed(lab, kube):
    connection, clock = lab._run.clusters[kube.name].plane.connection, [0]
    tokens = Tokens(Account.of(stored_pod(kube)), connection, now=lambda: clock[0])
    projection = {"expirationSeconds": 600}

    def token_at(time):
        clock[0] = time
        tokens.renew()
        return tokens.get(projection)

    first, early, late = token_at(0), token_at(400), token_at(500)
    assert first == early != late
    review = connection.request("POST", "/apis/authentication.k8s.io/v1/tokenreviews", {"spec": {"token": late}})
    assert review["status"]["user"]["extra"]["authentication.kubernetes.io/pod-name"] == ["op"]
    kube.delete("pod/op")
    assert token_at(5000) == late

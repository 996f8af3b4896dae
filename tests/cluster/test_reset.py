"""Nothing carries over from one test to the next, on either back end."""

import base64

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ed25519
from cryptography.hazmat.primitives.serialization import Encoding
from objects import pod_spec
from policies import await_denial, denial
from runs import another_lab
from support import configmap, crd, widget

from unkind import HarnessError
from unkind.clusters.reset import sweeper
from unkind.kube.connection import MERGE_PATCH

RBAC = "rbac.authorization.k8s.io"
KINDS = (
    "namespaces",
    "crds",
    "pods",
    "deployments",
    "replicasets",
    "configmaps",
    "secrets",
    "clusterroles",
    "services",
)
KINDS += ("validatingwebhookconfigurations", "priorityclasses", "certificatesigningrequests", "leases")


@pytest.fixture
def next_lab(lab, tmp_path):
    return lambda: another_lab(lab._run.shared, tmp_path)


def inventory(kube):
    return {(kind, obj["metadata"]["name"]) for kind in KINDS for obj in kube.list(kind, namespace="*")}


def disguises(kube):
    """Objects that look like the cluster's own, and a role that flows into its own."""
    builder = x509.CertificateSigningRequestBuilder().subject_name(x509.Name.from_rfc4514_string("CN=me"))
    request = builder.sign(ed25519.Ed25519PrivateKey.generate(), None).public_bytes(Encoding.PEM)
    spec = {"request": base64.b64encode(request).decode(), "signerName": "unkind.test/no", "usages": ["client auth"]}
    rule = {"apiGroups": ["unkind.test"], "resources": ["things"], "verbs": ["get"]}
    kube.apply(
        thing("certificates.k8s.io/v1", "CertificateSigningRequest", "csr-mine") | {"spec": spec},
        thing("coordination.k8s.io/v1", "Lease", "mine", labels={"apiserver.kubernetes.io/identity": "mine"}),
        thing("v1", "ConfigMap", "mirror", annotations={"kubernetes.io/config.mirror": "yes"}),
        thing(f"{RBAC}/v1", "ClusterRole", "more", labels={f"{RBAC}/aggregate-to-view": "true"}) | {"rules": [rule]},
    )
    kube.eventually("clusterrole/admin", lambda role: rule in role["rules"])


def thing(api_version, kind, name, **metadata):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **metadata}}


def litter(kube):
    template = {"metadata": {"labels": {"app": "web"}}, "spec": pod_spec()}
    spec = {"selector": {"matchLabels": {"app": "web"}}, "template": template}
    stuck = {"name": "stuck", "finalizers": ["test.unkind.dev/never"]}
    kube.apply(crd(), {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "other"}})
    kube.apply(
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}, namespace="other"
    )
    kube.apply({**widget("w"), "metadata": stuck}, {**configmap("c"), "metadata": stuck}, namespace="kube-system")
    kube.apply({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "mine"}})
    kube.eventually("deployment/web", ".status.readyReplicas", equals=1, namespace="other", within="60s")
    disguises(kube)
    blocks_deletion = {
        "name": "dead.unkind.test",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": "default", "name": "dead"}},
        "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["DELETE"], "resources": ["*"]}],
    }
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
        kube.apply(thing("admissionregistration.k8s.io/v1", kind, "dead") | {"webhooks": [blocks_deletion]})


def test_reused_cluster_is_as_new(next_lab):
    with next_lab() as lab:
        used = lab.cluster()
        before = inventory(used)
        litter(used)
    with next_lab() as lab:
        kube = lab.cluster()
        assert kube.kubeconfig == used.kubeconfig
        assert inventory(kube) == before
        assert "unkind.test" not in str(kube.get("clusterrole/admin")["rules"])
        assert not [event for event in kube.list("events", namespace="*") if event["metadata"]["namespace"] == "other"]
        litter(kube)


@pytest.mark.parametrize("deletes_it_itself", [False, True])
def test_deleted_policy_is_not_enforced_on_the_next_test(next_lab, deletes_it_itself):
    with next_lab() as lab:
        used = lab.cluster()
        used.apply(*denial("configmaps", "CREATE"))
        await_denial(used._recorded.plane.connection, "POST", "/api/v1/namespaces/default/configmaps", configmap("c"))
        if deletes_it_itself:
            used.delete("validatingadmissionpolicybinding/deny")
            used.delete("validatingadmissionpolicy/deny")
    with next_lab() as lab:
        kube = lab.cluster()
        kube.create(configmap("c"))
        assert kube.kubeconfig == used.kubeconfig
        assert kube.list("validatingadmissionpolicies") == []


def edit_a_role(kube):
    kube.patch("clusterrole/cluster-admin", {"metadata": {"labels": {"touched": "yes"}}})


def edit_an_aggregated_role(kube):
    kube.patch("clusterrole/view", {"aggregationRule": None})


def edit_an_api_service(kube):
    kube.patch("apiservice/v1.batch", {"spec": {"versionPriority": 3}})


def use_a_limit_range(kube):
    kube.apply(thing("v1", "LimitRange", "brief"))
    kube.delete("limitrange/brief")


def strand_a_custom_object(kube):
    kube.apply(crd())
    kube.apply({**widget("w"), "metadata": {"name": "w", "finalizers": ["test.unkind.dev/never"]}})
    connection = kube._recorded.plane.connection
    path = f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{crd()['metadata']['name']}"
    connection.request("DELETE", path)
    # Only after the run, to whose recording this would be a gap.
    return lambda: connection.request("PATCH", path, {"metadata": {"finalizers": None}}, headers=MERGE_PATCH)


@pytest.mark.parametrize(
    "spoil", [edit_a_role, edit_an_aggregated_role, edit_an_api_service, use_a_limit_range, strand_a_custom_object]
)
def test_cluster_that_cannot_be_verified_is_replaced(lab, next_lab, spoil):
    if spoil is not edit_a_role and lab._run.shared.settings.backend == "kind":
        pytest.skip("a new kind cluster is slow, and one case shows that it comes")
    with next_lab() as lab:
        used = lab.cluster()
        afterwards = spoil(used)
    if afterwards:
        afterwards()
    with next_lab() as lab:
        assert lab.cluster().kubeconfig != used.kubeconfig


def test_unexpected_refusal_of_the_reset_is_an_error(next_lab, monkeypatch):
    with next_lab() as lab:
        lab.cluster().apply(thing("v1", "ConfigMap", "stuck", finalizers=["test.unkind.dev/never"]))
    monkeypatch.setattr(sweeper, "MERGE_PATCH", {"Content-Type": "text/plain"})
    with pytest.raises(HarnessError, match=r"reset of a used cluster failed: PATCH .*/stuck .* 415"), next_lab() as lab:
        lab.cluster().list("pods")


def test_a_reset_does_not_wait_out_a_grace_period(next_lab):
    with next_lab() as lab:
        kube = lab.cluster()
        first = kube.kubeconfig
        for name, fields in {"deaf": {}, "sleepy": {"lifecycle": {"preStop": {"sleep": {"seconds": 600}}}}}.items():
            spec = pod_spec(terminationGracePeriodSeconds=600)
            spec["containers"][0] |= fields
            kube.apply(thing("v1", "Pod", name, annotations={"unkind/stop-for": "forever"}) | {"spec": spec})
        kube.eventually("pods", ".status.phase", equals="Running", within="60s")
        for name in ("deaf", "sleepy"):
            kube.delete(f"pod/{name}")
        kube.eventually("events", lambda events: sum(event["reason"] == "Killing" for event in events) == 2)
    with next_lab() as lab:
        kube = lab.cluster()
        assert (kube.kubeconfig, kube.list("pods")) == (first, [])

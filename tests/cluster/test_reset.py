"""Nothing carries over from one test to the next, on either back end."""

import pytest
from objects import pod_spec
from runs import another_lab
from support import configmap, crd, widget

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
KINDS += ("validatingwebhookconfigurations", "priorityclasses")


@pytest.fixture
def next_lab(lab, tmp_path):
    return lambda: another_lab(lab._run.workshop, tmp_path)


def inventory(kube):
    return {(kind, obj["metadata"]["name"]) for kind in KINDS for obj in kube.list(kind, namespace="*")}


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
    blocks_deletion = {
        "name": "dead.unkind.test",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": "default", "name": "dead"}},
        "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["DELETE"], "resources": ["*"]}],
    }
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    kube.apply({**kind, "metadata": {"name": "dead"}, "webhooks": [blocks_deletion]})


def test_reused_cluster_is_as_new(next_lab):
    with next_lab() as lab:
        used = lab.cluster()
        before = inventory(used)
        litter(used)
    with next_lab() as lab:
        kube = lab.cluster()
        assert kube.kubeconfig == used.kubeconfig
        assert inventory(kube) == before
        assert not [event for event in kube.list("events", namespace="*") if event["metadata"]["namespace"] == "other"]
        litter(kube)


def test_cluster_whose_own_objects_were_changed_is_replaced(next_lab):
    with next_lab() as lab:
        used = lab.cluster()
        used.patch("clusterrole/cluster-admin", {"metadata": {"labels": {"touched": "yes"}}})
    with next_lab() as lab:
        kube = lab.cluster()
        assert kube.kubeconfig != used.kubeconfig
        assert kube.list("clusterroles", selector="touched") == []

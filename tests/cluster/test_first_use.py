"""A cluster is made ready on its first use: several boot at once, and an install finds its CRDs in place."""

import base64
import threading

import pytest
from runs import another_lab, new_shared, outcome_of
from support import configmap, crd, widget

from unkind import ApiError, SavedRun, UsageError
from unkind.clusters.local import LocalPlane
from unkind.model.events import Change
from unkind.system.certificates import Authority

CRD = "crd/widgets.test.unkind.dev"


@pytest.fixture
def next_lab(tmp_path):
    """With one cluster, since the pool would rather take another than give up kept CRDs."""
    with new_shared(backend="local") as shared:
        yield lambda: another_lab(shared, tmp_path)


def install(lab, *crds):
    kube = lab.cluster()
    kube._recorded.install_definitions(list(crds))
    return kube


def uid(kube, reference=CRD):
    return kube.get(reference)["metadata"]["uid"]


def converted():
    """Its preferred version needs a conversion webhook that is dead, and each call makes a new CA."""
    definition = crd()
    [stored] = definition["spec"]["versions"]
    definition["spec"]["versions"].append({**stored, "name": "v2", "storage": False})
    config = {"url": "https://127.0.0.1:1", "caBundle": base64.b64encode(Authority().certificate).decode()}
    webhook = {"conversionReviewVersions": ["v1"], "clientConfig": config}
    definition["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}
    return definition


def large(kind):
    definition = crd(kind)
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] = "long " * 20_000
    return definition


def test_next_install_gets_the_same_definitions_and_nothing_else(next_lab):
    with next_lab() as lab:
        used = install(lab, converted(), large("Gadget"))
        first = uid(used)
        used.patch("crd/gadgets.test.unkind.dev", {"metadata": {"finalizers": ["test.unkind.dev/never"]}})
        used.create({**widget("w"), "metadata": {"name": "w", "finalizers": ["test.unkind.dev/never"]}})
        service = {"namespace": "default", "name": "absent"}
        spec = {"group": "dead.test", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
        used.apply(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "other"}},
            {
                "apiVersion": "apiregistration.k8s.io/v1",
                "kind": "APIService",
                "metadata": {"name": "v1.dead.test"},
                "spec": {**spec, "service": service, "insecureSkipTLSVerify": True},
            },
        )
    with next_lab() as lab:
        kube = install(lab, again := converted())
        assert [each["metadata"]["uid"] for each in kube.list("crds")] == [first]
        assert kube.get(CRD)["spec"]["conversion"] == again["spec"]["conversion"]
        assert kube.list("widgets.v1.test.unkind.dev") == []
        assert "dead.test" not in str(kube.list("apiservices"))
    with next_lab() as lab:
        kube = lab.cluster()
        assert kube.list("crds") == []
        assert kube.kubeconfig == used.kubeconfig
    assert "test.unkind.dev" not in (lab.out / "history.jsonl").read_text()


def test_definition_is_made_anew_if_it_or_its_source_has_changed(next_lab):
    labelled = crd("Gadget")
    labelled["metadata"]["labels"] = {"release": "2"}
    with next_lab() as lab:
        used = install(lab, crd(), crd("Gadget"), crd("Thing"))
        before = {each["metadata"]["uid"]: each["spec"]["names"]["kind"] for each in used.list("crds")}
        used.patch(CRD, {"spec": {"names": {"shortNames": ["edited"]}}})
    with next_lab() as lab:
        kube = install(lab, crd(), labelled, crd("Thing"))
        assert [before.get(each["metadata"]["uid"]) for each in kube.list("crds")] == [None, "Thing", None]
        kube._recorded.install_definitions([crd("Gadget")])  # an upgrade removes what it no longer sets
        assert "labels" not in kube.get("crd/gadgets.test.unkind.dev")["metadata"]


def test_objects_of_a_reused_definition_are_recorded_and_collected(next_lab):
    with next_lab() as lab:
        first = uid(install(lab, crd()))
    with next_lab() as lab:
        kube = install(lab, crd())
        path, connection = "/apis/test.unkind.dev/v1/namespaces/default/widgets", kube._recorded.plane.connection
        owner = connection.request("POST", path, widget("w"))["metadata"]["uid"]  # unknown to the test's own client
        reference = {"apiVersion": "test.unkind.dev/v1", "kind": "Widget", "name": "w", "uid": owner}
        kube.create({**configmap("owned"), "metadata": {"name": "owned", "ownerReferences": [reference]}})
        connection.request("DELETE", f"{path}/w")
        kube.eventually("configmap/owned", exists=False, within="60s")
        assert [change.action for change in kube.changes("widget/w")] == ["ADDED", "DELETED"]
        assert uid(kube) == first


def test_refused_definition_leaves_the_cluster_fit_for_use(lab):
    kube = lab.cluster()
    with pytest.raises(ApiError, match=r"metadata\.name"):
        kube._recorded.install_definitions([{**crd(), "metadata": {"name": "wrong"}}])
    assert kube.list("crds") == []


def test_clusters_boot_side_by_side_and_each_keeps_its_definitions(tmp_path, monkeypatch):
    together, boot = threading.Barrier(2, timeout=60), LocalPlane.boot
    monkeypatch.setattr(LocalPlane, "boot", lambda plane: (together.wait(), boot(plane)))
    seen = []
    with new_shared(backend="local") as shared:
        for kinds in (["Widget", "Gadget"], ["Gadget", "Widget"]):
            with another_lab(shared, tmp_path) as lab:
                clusters = dict(zip(kinds, [lab.cluster("one"), lab.cluster("two")], strict=True))
                for kind in reversed(kinds):
                    clusters[kind]._recorded.install_definitions([crd(kind)])
                seen.append(
                    {kind: uid(kube, f"crd/{kind.lower()}s.test.unkind.dev") for kind, kube in clusters.items()}
                )
                assert lab._run.targets["etcd"].name == "one/etcd"
    assert seen[0] == seen[1]
    assert {change.cluster for change in SavedRun(lab.out).changes("crds")} == {"one"}
    assert all(change.listed for change in lab._run.history.of(Change) if change.name.endswith(".unkind.dev"))


def test_failed_boot_is_an_error_though_the_cluster_is_never_used(tmp_path, monkeypatch):
    monkeypatch.setenv("UNKIND_ETCD", "/bin/false")
    with new_shared(backend="local") as shared:
        outcome = outcome_of(shared, tmp_path, lambda lab: lab.cluster())
    assert (outcome.verdict, outcome.message.partition(":")[0]) == ("error", "etcd died with exit code 1")


def test_skip_calls_off_a_boot(tmp_path):
    with new_shared(backend="local") as shared:
        with pytest.raises(pytest.skip.Exception), another_lab(shared, tmp_path) as lab:
            kube = lab.cluster()
            pytest.skip("never mind")
        assert not list(shared.scratch.path.glob("cluster*"))
        assert "unkind-boot" not in [thread.name for thread in threading.enumerate()]
        with pytest.raises(UsageError, match="has ended with its test"):
            kube.list("pods")

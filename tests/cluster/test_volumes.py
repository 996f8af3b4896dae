"""Ordinary claims, on either back end."""

import itertools

import pytest
from objects import pod_spec
from policies import await_denial, denial
from runs import another_lab
from shipped import COMMAND, manifests

from unkind import HarnessError, faults
from unkind.clusters.kind.engine import Engine
from unkind.clusters.volumes import requests
from unkind.clusters.volumes.folders import ROOT
from unkind.explore.state import end_state

OURS = "unkind.dev/volumes"
DEFAULT = {"storageclass.kubernetes.io/is-default-class": "true"}
SOON = "60s"


@pytest.fixture
def next_lab(lab, tmp_path):
    return lambda: another_lab(lab._run.shared, tmp_path)


def thing(kind, name, annotations=None, api="v1", **rest):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name, "annotations": annotations or {}}, **rest}


def storage_class(name, provisioner=OURS, annotations=None, **rest):
    return thing("StorageClass", name, annotations, "storage.k8s.io/v1", provisioner=provisioner, **rest)


def claim(name, storage_class=None, **spec):
    spec |= {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return thing(
        "PersistentVolumeClaim", name, spec=spec | ({"storageClassName": storage_class} if storage_class else {})
    )


def static_volume(name, size="1Gi", **spec):
    spec |= {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": size}, "hostPath": {"path": f"/tmp/{name}"}}
    return thing("PersistentVolume", name, spec=spec)


def database(script="sleep 3600"):
    spec = pod_spec(["sh", "-c", script], securityContext={"runAsUser": 999})
    spec["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    template = {"metadata": {"labels": {"app": "db"}}, "spec": spec}
    spec = {"selector": {"matchLabels": {"app": "db"}}, "template": template, "volumeClaimTemplates": [claim("data")]}
    return thing("StatefulSet", "db", api="apps/v1", spec=spec)


def bound(kube, name, **where):
    return kube.eventually(f"pvc/{name}", ".status.phase", equals="Bound", within=SOON, **where)["spec"]["volumeName"]


def grow(kube, name, size):
    kube.patch(f"pvc/{name}", {"spec": {"resources": {"requests": {"storage": size}}}})


def grown(kube, name, size):
    """The conditions and capacities that it has gone through."""
    kube.eventually(f"pvc/{name}", ".status.capacity.storage", equals=size, within=SOON)
    statuses = [change.object["status"] for change in kube.changes(f"pvc/{name}")]
    states = [
        (s["capacity"]["storage"], *(c["type"] for c in s.get("conditions", []))) for s in statuses if "capacity" in s
    ]
    return [state for state, _ in itertools.groupby(states)]


def folders(kube):
    return Engine.find().run("exec", kube.nodes[0], "sh", "-c", f"[ ! -e {ROOT} ] || ls {ROOT}").split()


def test_a_stateful_sets_claim_is_bound_grown_and_deleted(kube):
    kube.apply(claim("unused"), database())
    kube.eventually("statefulset/db", ".status.readyReplicas", equals=1, within=SOON)
    volume = bound(kube, "data-db-0")
    grow(kube, "data-db-0", "2Gi")
    assert grown(kube, "data-db-0", "2Gi") == [
        ("1Gi",),
        ("1Gi", "Resizing"),
        ("1Gi", "FileSystemResizePending"),
        ("2Gi",),
    ]
    assert "allocatedResourceStatuses" not in kube.get("pvc/data-db-0")["status"]
    assert kube.get(f"pv/{volume}")["spec"]["capacity"] == {"storage": "2Gi"}
    assert kube.get("pvc/unused")["status"]["phase"] == "Pending"
    assert volume not in str(end_state(kube._run.history)["main persistentvolumeclaims default"])

    kube.delete("statefulset/db")
    kube.delete("pvc/data-db-0")
    kube.eventually(f"pv/{volume}", exists=False, within=SOON)


def test_own_classes_are_served_and_nothing_carries_over(next_lab):
    with next_lab() as lab:
        used = lab.cluster()
        used.apply(storage_class("now", allowVolumeExpansion=True), storage_class("kept", reclaimPolicy="Retain"))
        used.apply(claim("now", "now"), claim("kept", "kept"))
        used.apply(claim("clone", "now", dataSource={"kind": "PersistentVolumeClaim", "name": "now"}))
        kept, _ = bound(used, "kept"), bound(used, "now")
        used.delete("pvc/kept")
        used.eventually(f"pv/{kept}", ".status.phase", equals="Released")
        grow(used, "now", "2Gi")
        used.eventually("pvc/now", ".status.allocatedResources.storage", equals="2Gi")
        grow(used, "now", "3Gi")
        assert grown(used, "now", "3Gi") == [("1Gi",), ("1Gi", "Resizing"), ("2Gi",), ("2Gi", "Resizing"), ("3Gi",)]
        used.eventually("events", lambda events: any("from a dataSource" in each["message"] for each in events))
        assert sorted(volume["spec"]["claimRef"]["name"] for volume in used.list("pv")) == ["kept", "now"]
    with next_lab() as lab:
        kube = lab.cluster()
        assert kube.kubeconfig == used.kubeconfig
        assert kube.list("pv") == kube.list("pvc") == []
        assert {each["metadata"]["name"] for each in kube.list("storageclasses")} - {"manual"} == {"standard"}


def test_storage_that_a_test_brings_is_not_disturbed(kube):
    kube.apply(static_volume("small", "1Mi"), static_volume("fitting", "2Gi"), static_volume("large", "9Gi"))
    kube.apply(claim("explicit", "standard"), claim("any"), claim("by-name", volumeName="large"))
    assert (bound(kube, "any"), bound(kube, "by-name")) == ("fitting", "large")

    kube.apply(storage_class("theirs", "example.test/disks", DEFAULT, allowVolumeExpansion=True), claim("foreign"))
    assert kube.get("pvc/foreign")["spec"]["storageClassName"] == "theirs"
    kube.eventually("pvc/foreign", r".metadata.annotations.volume\.kubernetes\.io/storage-provisioner")
    kube.apply(static_volume("theirs", storageClassName="theirs"), claim("served", volumeName="theirs"))
    assert bound(kube, "served") == "theirs"
    grow(kube, "served", "2Gi")
    kube.consistently("pvc/served", ".status.conditions", exists=False, for_="500ms")
    assert kube.get("pvc/explicit")["status"]["phase"] == "Pending"
    assert len(kube.list("pv")) == 4


def test_the_claim_of_an_operator_on_this_machine_is_bound(lab, kube):
    def with_a_claim(obj):
        if obj["kind"] == "Deployment":
            obj["spec"]["template"]["spec"]["volumes"].append(
                {"name": "v", "persistentVolumeClaim": {"claimName": "c"}}
            )

    lab.install([*manifests(), claim("c")], kube, command=COMMAND, namespace="system", edit=with_a_claim)
    assert bound(kube, "c", namespace="system").startswith("pvc-")


def test_it_outlasts_a_denial_and_an_outage(lab):
    if lab._run.shared.settings.backend == "kind":
        pytest.skip("the same code, and a slow apiserver to restart")
    kube = lab.cluster()
    kube.apply(storage_class("now"), *denial("persistentvolumes", "CREATE"))
    await_denial(kube._recorded.plane.connection, "POST", requests.VOLUMES, static_volume("probe"))
    kube.apply(claim("c", "now"))
    kube.consistently("pvc/c", ".status.phase", equals="Pending", for_="300ms")
    with kube.component("kube-apiserver").inject(faults.kill()):
        pass
    kube.delete("validatingadmissionpolicybinding/deny")
    kube.eventually("pv", count=1)


def test_data_outlives_its_pod_but_not_its_claim_or_its_test(lab, next_lab):
    if lab._run.shared.settings.backend != "kind":
        pytest.skip("simulated nodes hold no data")
    with next_lab() as inner:
        used = inner.cluster()
        writer = database("echo pod >>/data/log; cp /data/log /dev/termination-log")["spec"]["template"]["spec"]
        writer |= {"restartPolicy": "Never", "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "c"}}]}
        used.apply(storage_class("now"), claim("c"), claim("left", "now"))
        for name, log in (("first", "pod\n"), ("second", "pod\npod\n")):
            used.apply(thing("Pod", name, spec=writer))
            ended = used.eventually(f"pod/{name}", ".status.containerStatuses[0].state.terminated", within=SOON)
            assert ended["status"]["containerStatuses"][0]["state"]["terminated"]["message"] == log
            used.delete(f"pod/{name}")
        volume, left = bound(used, "c"), bound(used, "left")
        used.delete("pvc/c")
        used.eventually(f"pv/{volume}", exists=False, within=SOON)
        assert folders(used) == [left]
    with next_lab() as inner:
        kube = inner.cluster()
        assert (kube.kubeconfig, folders(kube)) == (used.kubeconfig, [])


def test_a_test_may_bring_its_own_standard(lab):
    if lab._run.shared.settings.backend == "kind":
        pytest.skip("it costs the next test a new cluster")
    kube = lab.cluster()
    kube.create(storage_class("standard", "example.test/disks"))
    assert "storageClassName" not in kube.create(claim("c"))["spec"]


def test_an_unexpected_refusal_is_an_error_of_the_run(next_lab, monkeypatch):
    monkeypatch.setattr(requests, "STRATEGIC_PATCH", {"Content-Type": "text/plain"})
    with (
        pytest.raises(HarnessError, match=r"volume provisioner cannot go on.*persistentvolumes/static.* 415"),
        next_lab() as lab,
    ):
        kube = lab.cluster()
        kube.apply(static_volume("static"), claim("c"))
        bound(kube, "c")

"""Faults in the cluster's own parts, on either back end."""

import pytest
from objects import pod_spec
from support import CONFIGMAPS, configmap

from unkind import faults


def pod(name, **spec):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": pod_spec(**spec)}


@pytest.mark.parametrize("fault", [faults.kill(), faults.freeze()], ids=["kill", "freeze"])
@pytest.mark.parametrize("part", ["kube-apiserver", "etcd"])
def test_recording_survives_an_outage(kube, api, part, fault):
    assert api.create("before").status == 201
    with kube.component(part).inject(fault), pytest.raises(OSError):
        api.request("GET", f"{CONFIGMAPS}/before", timeout=0.3)
    kube.apply(configmap("after"))
    kube.delete("configmap/after")
    seen = [(change.action, change.name) for change in kube.changes("configmaps") if not change.listed]
    assert seen == [("ADDED", "before"), ("ADDED", "after"), ("DELETED", "after")]


@pytest.mark.parametrize(("fault", "restarts"), [(faults.kill(), 1), (faults.freeze(), 0)], ids=["kill", "freeze"])
def test_a_node_that_is_down_starts_no_pod(kube, fault, restarts):
    kube.apply(pod("old"))
    kube.eventually("pod/old", ".status.phase", equals="Running")
    with kube.component(f"node/{kube.nodes[-1]}").inject(fault):
        kube.apply(pod("new"))
        kube.consistently("pod/new", ".status.phase", equals="Pending", for_="500ms")
    kube.eventually("pod/new", ".status.phase", equals="Running", within="60s")
    kube.eventually("pod/old", ".status.containerStatuses[0].restartCount", equals=restarts, within="60s")


def test_real_scheduler_behind_the_proxy(kube):
    scheduler = kube.component("kube-scheduler")
    with scheduler.inject(faults.hold_request(verb="create", resource="pods/binding")) as binding:
        kube.apply(pod("p"))
        binding.wait()
        assert "nodeName" not in kube.get("pod/p")["spec"]
    kube.eventually("pod/p", ".spec.nodeName")


def test_real_controller_manager_behind_the_proxy_is_matched_on_its_protobuf(kube):
    manager = kube.component("kube-controller-manager")
    template = {"metadata": {"labels": {"app": "web"}}, "spec": pod_spec()}
    spec = {"replicas": 2, "selector": {"matchLabels": {"app": "web"}}, "template": template}
    with manager.inject(
        faults.fail_request(verb="create", resource="pods", selector="app=web", name="web-1")
    ) as refusal:
        kube.apply({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "web"}, "spec": spec})
        refusal.wait()
        kube.eventually("pods", count=1)
    kube.eventually("statefulset/web", ".status.readyReplicas", equals=2)

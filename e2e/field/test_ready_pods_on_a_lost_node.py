"""kubernetes/kubernetes #112733: if a node is NotReady before it goes silent, its pods stay Ready."""

from functools import partial

import pytest
from objects import pod_spec

from unkind import faults

stay_ready = partial(
    pytest.mark.bug, "ready-pods-on-a-lost-node", trigger="a node is NotReady before it goes silent", unfixed=True
)
RELEASE = "1.34.3"
READY = '.status.conditions[?(@.type=="Ready")].status'
IMPATIENT = {"kube-controller-manager": ["--node-monitor-grace-period=5s", "--node-monitor-period=250ms"]}


def lose_a_node(lab, *, reports_trouble_first):
    kube = lab.cluster(kubernetes=RELEASE, nodes=2, flags=IMPATIENT)
    name = kube.nodes[-1]
    kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": pod_spec(nodeName=name)})
    kube.eventually("pod/web", READY, equals="True")
    with kube.component(f"node/{name}").inject(faults.freeze()):
        if reports_trouble_first:  # the kubelet's last word, as when its container runtime has died
            conditions = kube.get(f"node/{name}")["status"]["conditions"]
            last = [each | {"status": "False"} if each["type"] == "Ready" else each for each in conditions]
            kube.patch(f"node/{name}", {"status": {"conditions": last}}, subresource="status")
        kube.eventually(f"node/{name}", READY, equals="Unknown")
        kube.eventually("pod/web", READY, equals="False", within="2s", name="pod-not-ready")


@stay_ready(role="buggy", release=RELEASE)
def test_pods_stay_ready(lab):
    with lab.expect_violation("pod-not-ready"):
        lose_a_node(lab, reports_trouble_first=True)


@stay_ready(role="control")
def test_pods_of_a_node_that_was_ready_do_not(lab):
    lose_a_node(lab, reports_trouble_first=False)

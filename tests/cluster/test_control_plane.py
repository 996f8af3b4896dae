"""Flags for the components, leader election and the quick loss of a node, on either back end."""

import pytest
from objects import pod_spec
from runs import another_lab, new_shared
from shipped import COMMAND, manifests

from unkind import ApiError, UsageError, faults

MANAGER, SCHEDULER = "kube-controller-manager", "kube-scheduler"
READY = '.status.conditions[?(@.type=="Ready")].status'
# A Lease that outlasts the test: unkind's own change of leader must not wait for it.
ELECTING = ["--leader-elect", "--leader-elect-lease-duration=10m"]
DENYING = """
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: PodSecurity
    configuration:
      apiVersion: pod-security.admission.config.k8s.io/v1
      kind: PodSecurityConfiguration
      defaults: {enforce: baseline}
      exemptions: {namespaces: [kube-system, local-path-storage]}
"""


def pod(name, **spec):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name},
        "spec": pod_spec(**spec, terminationGracePeriodSeconds=1),
    }


def test_flags_hold_behind_the_proxy_and_for_the_next_test_that_gives_them(pytestconfig, tmp_path):
    (tmp_path / "admission.yaml").write_text(DENYING)
    flags = {
        "kube-apiserver": [f"--admission-control-config-file={tmp_path / 'admission.yaml'}"],
        MANAGER: [*ELECTING, "--leader-elect-resource-name=manager"],
        SCHEDULER: ELECTING,
    }

    def leaders(kube):
        leases = (kube.get(f"lease/{name}", namespace="kube-system") for name in ("manager", SCHEDULER))
        return {lease["spec"]["holderIdentity"] for lease in leases} - {""}

    with new_shared(backend=pytestconfig.getoption("unkind_backend") or "local") as shared:
        with another_lab(shared, tmp_path) as lab:
            kube = lab.cluster(flags=flags)
            with pytest.raises(ApiError, match="violates PodSecurity"):
                kube.apply(pod("nosy", hostPID=True))
            first, kubeconfig = leaders(kube), kube.kubeconfig
            kube.component(MANAGER).wait_for_request(verb="update", resource="leases", name="manager")
            assert kube.component(SCHEDULER).requests(verb="update", resource="leases")
            second = leaders(kube)
            assert kube.component(SCHEDULER).stop()
        with another_lab(shared, tmp_path) as lab:
            kube = lab.cluster(flags=dict(reversed(flags.items())))
            assert kube.kubeconfig == kubeconfig
            assert len(first | second | leaders(kube)) == 6
        with another_lab(shared, tmp_path) as lab:  # the idle cluster would have hidden this
            wrong = flags | {SCHEDULER: ["--leader-elect", "--leader-elect-lease-duration=1s"]}
            with pytest.raises(UsageError, match=r"(?s)kube-scheduler does not start .*must be greater than"):
                lab.cluster(flags=wrong)


def test_lost_nodes_lose_their_pods_and_healthy_ones_keep_theirs(lab):
    some, lone = lab.cluster(nodes=2, node_timeout="10s"), lab.cluster(node_timeout="10s")
    operator = lab.install(manifests(), some, command=COMMAND, namespace="system")
    healthy, lost = some.nodes
    some.apply(pod("stays", nodeName=healthy), pod("goes", nodeName=lost))
    lone.apply(pod("goes"))
    for kube in (some, lone):
        kube.eventually("pods", READY, equals="True")
    for node in (healthy, "unkind-host"):
        some.always(f"{node}-is-ready", f"node/{node}", READY, equals="True")
    some.always("stays", "pod/stays", ".metadata.deletionTimestamp", exists=False)

    with some.component(f"node/{lost}").inject(faults.kill()), lone.component("node").inject(faults.freeze()):
        for kube in (some, lone):
            kube.eventually("pod/goes", ".metadata.deletionTimestamp", within="30s")
    for kube in (some, lone):
        kube.eventually("pod/goes", exists=False)
        kube.eventually("nodes", READY, equals="True")
    assert operator.stop()

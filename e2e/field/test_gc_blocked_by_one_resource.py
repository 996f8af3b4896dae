"""kubernetes/kubernetes #101078: one resource that cannot be listed stops the collection of all garbage."""

from functools import partial

import pytest
from objects import pod_spec

from unkind import faults

pytestmark = pytest.mark.slow  # the fixed collector waits 30 seconds for the broken resource
blocked = partial(pytest.mark.bug, "gc-blocked-by-one-resource", trigger="fail every list and watch of one resource")
BUGGY, FIXED = "1.31.4", "1.32.3"

SCHEMA = {"openAPIV3Schema": {"type": "object"}}
WIDGETS = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "widgets.example.test"},
    "spec": {
        "group": "example.test",
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": SCHEMA}],
    },
}
WEB = {
    "apiVersion": "apps/v1",
    "kind": "Deployment",
    "metadata": {"name": "web"},
    "spec": {
        "selector": {"matchLabels": {"app": "web"}},
        "template": {"metadata": {"labels": {"app": "web"}}, "spec": pod_spec()},
    },
}


def delete_a_deployment_beside_a_broken_resource(lab, release):
    kube = lab.cluster(kubernetes=release)
    kube.apply(WIDGETS, WEB)
    kube.eventually("pods", count=1)
    manager = kube.component("kube-controller-manager")
    manager.kill()
    broken = manager.inject(faults.fail_request(500, verb=["list", "watch"], resource="widgets"))
    manager.start()
    broken.wait()
    kube.delete("deployment/web")
    return kube


def dependents_are_collected(kube):
    kube.eventually(["replicasets", "pods"], lambda *left: not any(left), within="40s", name="dependents-collected")


@blocked(role="buggy", release=BUGGY)
def test_garbage_stays(lab):
    kube = delete_a_deployment_beside_a_broken_resource(lab, BUGGY)
    with lab.expect_violation("dependents-collected"):
        dependents_are_collected(kube)


@blocked(role="fixed", release=FIXED)
def test_garbage_is_collected(lab):
    dependents_are_collected(delete_a_deployment_beside_a_broken_resource(lab, FIXED))

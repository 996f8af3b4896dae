"""Eviction and its budgets, and the cluster's kubectl, on either back end."""

import json
import subprocess

import pytest
from objects import pod_spec
from runs import play_steps

from unkind import ApiError, UsageError


def pod(name):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"app": "web"}}, "spec": pod_spec()}


def budget(name, least, **selector):
    spec = {"minAvailable": least, "selector": selector or {"matchLabels": {"app": "web"}}}
    return {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": name}, "spec": spec}


def test_a_budget_refuses_in_plain_words(lab, kube):
    kube.apply(*map(pod, "abc"), budget("web", 1))
    kube.eventually("pdb/web", ".status.disruptionsAllowed", equals=2)
    kube.evict("pod/a")
    kube.eventually("pod/a", exists=False)
    assert "EvictionByEvictionAPI" in json.dumps([change.object for change in kube.changes("pod/a")])
    with lab.expect_violation("b-stays"):
        kube.evict("pod/b", refused_by="web", check="b-stays")
    kube.eventually("pdb/web", ".status.currentHealthy", equals=1)

    with pytest.raises(ApiError, match="budget web needs 1 healthy pods and has 1") as refusal:
        kube.evict("pod/c")
    assert refusal.value.status == 429
    kube.evict("pod/c", refused_by="web")
    with lab.expect_violation("by-another"):
        kube.evict("pod/c", refused_by="other", check="by-another")
    with pytest.raises(ApiError, match="not found"):
        kube.evict("pod/typo", refused_by="web")
    with pytest.raises(UsageError, match="Only a pod"):
        kube.evict("pdb/web")

    with_app, without = ([{"key": "app", "operator": operator}] for operator in ("Exists", "DoesNotExist"))
    kube.apply(budget("all", 0, matchExpressions=with_app), budget("rest", 0, matchExpressions=without))
    with pytest.raises(ApiError, match=r"more than one .* They are: all, web\."):
        kube.evict("pod/c")


def test_the_step_waits_for_a_budget_to_be_counted(lab):
    play_steps(
        lab,
        {"apply": [pod("a"), budget("web", 1)]},
        {"eventually": {"object": "pdb/web", "path": ".status.currentHealthy", "equals": 1}},
        {"evict": {"object": "pod/a", "refusedBy": "web"}},
        {"inject": {"fault": "freeze", "target": "kube-controller-manager", "for": "500ms"}},
        {"apply": budget("web", 0)},
        {"evict": "pod/a"},
        {"eventually": {"object": "pod/a", "exists": False}},
        {"start": "kubectl"},
        {"eventually": {"object": "configmap/made"}},
        controllers={"kubectl": {"command": "$(KUBECTL) create configmap made"}},
    )


def test_kubectl_matches_the_cluster(kube):
    command = [kube.kubectl, f"--kubeconfig={kube.kubeconfig}", "--cache-dir=", "version", "--output=json"]
    versions = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert versions["clientVersion"]["gitVersion"] == versions["serverVersion"]["gitVersion"]

"""Flags and node timeouts, before anything starts."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from runs import another_lab, new_shared

from unkind import UsageError
from unkind.clusters.flags import as_words, digest_of_files, read_flags
from unkind.clusters.kind.config import cluster_config
from unkind.clusters.node_loss import heartbeat_for, with_node_timeout
from unkind.clusters.plane import APISERVER, CONTROLLER_MANAGER, SCHEDULER, ClusterSpec
from unkind.model.units import seconds
from unkind.scenario.scenario import Scenario


@pytest.mark.parametrize(
    ("component", "words", "advice"),
    [
        ("scheduler", ["--v=2"], "Did you mean 'kube-scheduler'"),
        ("etcd", [], "no component 'etcd' that takes flags"),
        (SCHEDULER, "--v=2", "are a list"),
        (SCHEDULER, ["--v", "2"], "as one word"),
        (SCHEDULER, ["--v 2"], "as one word"),
        (SCHEDULER, ["--v=2", "--v=3"], "twice"),
        (SCHEDULER, ["--secure-port=10259"], "off loopback"),
        (APISERVER, ["--bind_address=0.0.0.0"], "off loopback"),
        (CONTROLLER_MANAGER, ["--master=https://127.0.0.1:1"], "the test's own cluster"),
        (APISERVER, ["--etcd-servers-overrides=/events#unix://other"], "own etcd"),
        (APISERVER, ["--anonymous-auth"], "who gets in"),
        (APISERVER, ["--authorization-mode=AlwaysAllow"], "Keep Node and RBAC"),
        (APISERVER, ["--runtime-config=api/beta=true,node.k8s.io/v1=false"], "uses node.k8s.io/v1"),
        (APISERVER, ["--audit-policy-file=missing.yaml"], "not a file"),
        (SCHEDULER, ["--config=profiles.yaml"], "lab.controller"),
        (SCHEDULER, ["--leader-elect-resource-namespace=mine"], "no such namespace"),
        (CONTROLLER_MANAGER, ["--controllers=*,-serviceaccount"], "on: serviceaccount-controller."),
        (CONTROLLER_MANAGER, ["--controllers=job"], "Keep these on"),
        (CONTROLLER_MANAGER, ["--node-monitor-grace-period=1s"], "3s or more"),
    ],
)
def test_a_bad_flag_is_refused_with_its_cure(component, words, advice):
    document = {"apiVersion": "unkind/v1", "kind": "Scenario", "steps": [{"settle": {}}]}
    with pytest.raises(UsageError, match=advice):
        heartbeat_for(read_flags({component: words}, Path()), 1)
    with pytest.raises(UsageError):
        Scenario(Path("it.scenario.yaml"), document | {"clusters": {"main": {"flags": {component: words}}}})


@pytest.mark.parametrize("arguments", [{"flags": {SCHEDULER: ["--v=2"]}}, {"node_timeout": "10s"}])
def test_an_existing_cluster_takes_none(tmp_path, arguments):
    (tmp_path / "config").touch()
    with (
        new_shared(backend="existing", kubeconfig=tmp_path / "config", context="none") as shared,
        another_lab(shared, tmp_path) as lab,
        pytest.raises(UsageError, match="of an existing cluster"),
    ):
        lab.cluster(**arguments)


@given(st.lists(st.text() | st.from_regex(r"--[a-c_-]{1,4}(=.{0,5})?", fullmatch=True), max_size=4))
def test_any_words_are_refused_or_read_back_the_same(words):
    try:
        flags = read_flags({SCHEDULER: words}, Path())
    except UsageError:
        return
    assert len(flags.get(SCHEDULER, {})) == len(words)
    assert read_flags(as_words(flags), Path()) == flags


@given(st.floats(10, 3600))
def test_a_node_timeout_adds_up_and_outlasts_missed_heartbeats(timeout):
    flags = with_node_timeout({}, timeout)
    grace, period = (seconds(flags[CONTROLLER_MANAGER][f"node-monitor-{name}"]) for name in ("grace-period", "period"))
    toleration = int(flags[APISERVER]["default-unreachable-toleration-seconds"])
    assert timeout - 1.01 < grace + 2 * period + toleration < timeout + 0.01
    assert toleration >= 2
    assert grace >= 4 * heartbeat_for(flags, 1)


def test_a_timeout_that_would_lose_healthy_nodes_is_refused():
    with pytest.raises(UsageError, match="10s or more"):
        with_node_timeout({}, "2s")
    with pytest.raises(UsageError, match="at most 50"):
        heartbeat_for(with_node_timeout({}, "10s"), 51)


def test_files_and_gates_reach_both_back_ends(tmp_path):
    (policy := tmp_path / "policy.yaml").write_text("one")
    flags = read_flags({APISERVER: ["--audit-policy-file=policy.yaml", "--feature-gates=B=true"]}, tmp_path)
    spec = ClusterSpec("kind", "1.34.3", feature_gates=(("A", False),), flags=flags)
    assert spec.with_flags(APISERVER, ["program", "--audit-policy-file=ours"]) == [
        "program",
        "--feature-gates=A=false",
        f"--audit-policy-file={policy}",
        "--feature-gates=B=true",
    ]
    [node] = cluster_config(spec)["nodes"]
    [mount], arguments = node["extraMounts"], json.loads(node["kubeadmConfigPatches"][0])["apiServer"]["extraArgs"]
    assert mount["hostPath"] == str(policy)
    assert arguments == {"audit-policy-file": mount["containerPath"], "feature-gates": "A=false,B=true"}
    before = digest_of_files(flags)
    policy.write_text("two")
    assert digest_of_files(flags) != before

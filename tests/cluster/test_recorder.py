"""What the recorder does when it cannot see everything."""

import base64
import json

from runs import another_lab, new_shared
from support import configmap

from unkind import faults
from unkind.kube.connection import write_kubeconfig
from unkind.lab.lab import play
from unkind.recorder import stream
from unkind.run.run import Run
from unkind.runners.container.tokens import Account, Tokens


def test_recorder_declares_the_gap_that_it_cannot_fill(lab, tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "_MOST_REVISIONS_TO_REPLAY", -1)

    def restart_the_apiserver(inner):
        kube = inner.cluster()
        kube.apply(configmap("before"))
        kube.component("kube-apiserver").inject(faults.kill()).heal()
        kube.apply(configmap("after"))
        kube.eventually("configmap/after")

    outcome = play(Run(lab._run.shared, "gap", tmp_path, ""), restart_the_apiserver)
    assert (outcome.verdict, "has a gap" in outcome.message) == ("inconclusive", True)


def test_changes_made_while_its_watch_was_down_are_read_from_etcd(lab, kube):
    recorder = kube._recorded.recorder
    lab._run.background.run(recorder._tasks.cancel())
    kube._recorded.client.before_write = lambda resource: None
    kube.apply(configmap("brief", size="1"), configmap("brief", size="2"))
    kube.delete("configmap/brief")
    lab._run.background.run(recorder._streams["configmaps"]._replay_missed())
    changes = [c for c in lab._run.history.changes("main", "configmaps") if c.name == "brief"]
    assert [(c.action, c.object["data"]["size"]) for c in changes] == [
        ("ADDED", "1"),
        ("MODIFIED", "2"),
        ("DELETED", "2"),
    ]


def test_a_guest_needs_the_right_to_watch_only_what_it_checks(kube, tmp_path):
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "guest"}}
    rule = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list", "create", "patch", "delete"]}
    subject = {"kind": "ServiceAccount", "name": "guest", "namespace": "default"}
    kube.apply(
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "guest"}},
        {**rbac, "kind": "ClusterRole", "rules": [rule]},
        {
            **rbac,
            "kind": "ClusterRoleBinding",
            "roleRef": {"kind": "ClusterRole", "name": "guest"},
            "subjects": [subject],
        },
    )
    cluster = json.loads(kube.kubeconfig.read_text())["clusters"][0]["cluster"]
    authority = base64.b64decode(cluster["certificate-authority-data"])
    token = Tokens(Account.named("guest"), kube._recorded.plane.connection).get({})
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", cluster["server"], authority, token)
    with new_shared(backend="existing", kubeconfig=kubeconfig, context="unkind") as shared:
        with another_lab(shared, tmp_path) as lab:
            lab.cluster().apply(configmap("unwatched"))
        outcome = play(
            Run(shared, "refused", tmp_path, ""),
            lambda lab: lab.cluster().always("none", "cm", count=0, namespace="*", selector="bad"),
        )
    assert (outcome.verdict, "allowed to list and watch" in outcome.message) == ("error", True), outcome.message

"""What the recorder does when it cannot see everything."""

from support import configmap

from unkind import faults
from unkind.lab.lab import play
from unkind.lab.run import Run
from unkind.recorder import stream


def test_recorder_declares_the_gap_that_it_cannot_fill(lab, tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "_MOST_REVISIONS_TO_REPLAY", -1)

    def restart_the_apiserver(inner):
        kube = inner.cluster()
        kube.apply(configmap("before"))
        kube.component("kube-apiserver").inject(faults.kill()).heal()
        kube.apply(configmap("after"))
        kube.eventually("configmap/after")

    outcome = play(Run(lab._run.workshop, "gap", tmp_path, ""), restart_the_apiserver)
    assert (outcome.verdict, "has a gap" in outcome.message) == ("inconclusive", True)


def test_changes_made_while_its_watch_was_down_are_read_from_etcd(lab, kube):
    recorder = kube._site.recorder
    lab._run.background.run(recorder._tasks.cancel())
    kube._site.client.before_write = lambda resource: None
    kube.apply(configmap("brief", size="1"), configmap("brief", size="2"))
    kube.delete("configmap/brief")
    lab._run.background.run(recorder._streams["configmaps"]._replay_missed())
    changes = [c for c in lab._run.history.changes("main", "configmaps") if c.name == "brief"]
    assert [(c.action, c.object["data"]["size"]) for c in changes] == [
        ("ADDED", "1"),
        ("MODIFIED", "2"),
        ("DELETED", "2"),
    ]

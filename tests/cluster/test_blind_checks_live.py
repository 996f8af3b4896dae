"""What only a cluster can tell about a check that cannot fail."""

import pytest
from runs import another_lab
from support import configmap

from unkind import Inconclusive, UsageError, Violation
from unkind.scenario.scenario import Scenario


def test_paths_and_namespaces_are_held_against_the_cluster(lab, tmp_path):
    def blind_checks(inner):
        kube = inner.cluster()
        kube.apply(configmap("a"))
        kube.always("none-later", "pods", namespace="later", count=0)
        for what, path in [
            ("cm/a", r".data.a\.b"),
            ("nodes", '.spec.taints[?(@.key=="x")].effect'),
            ("nodes", ".status.capacity.gpu"),
            ("nodes", ".spec..kubeletConfigKey"),
        ]:
            kube.consistently(what, path, exists=False, for_=0)
        for what, path in [("cm/a", ".data.a.b"), ("nodes", ".status.capacity.cpu.x"), ("nodes", ".spec.taints.key")]:
            with pytest.raises(Inconclusive, match="lacks"):
                kube.consistently(what, path, exists=False, for_=0)
        with pytest.raises(Inconclusive, match="Did you mean 'data'"):
            kube.eventually("cm/a", ".date", within=0)
        with pytest.raises(Inconclusive, match="Did you mean 'kube-system'"):
            kube.consistently("pods", namespace="kube-sytsem", count=0, for_=0)
        with pytest.raises(UsageError, match="never saw a namespace"):
            kube.changes("pods", namespace="later")
        assert kube.changes("pods", namespace="later", allow_empty=True) == []
        kube.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "later"}})
        assert kube.changes("pods", namespace="later") == []

    with (
        pytest.raises(AssertionError, match="proves nothing") as ending,
        another_lab(lab._run.shared, tmp_path) as inner,
    ):
        blind_checks(inner)
    assert "none-later" not in str(ending.value)


def play(lab, folder, *steps):
    document = {"apiVersion": "unkind/v1", "kind": "Scenario", "steps": list(steps)}
    with another_lab(lab._run.shared, folder) as inner:
        Scenario(folder / "it.scenario.yaml", document).play(inner._run)


def test_tally_must_have_seen_something(lab, tmp_path):
    with pytest.raises(Inconclusive, match="Check 'last' saw no object"):
        play(
            lab,
            tmp_path,
            {"tally": {"resource": "jobs", "maxCreated": 0}},
            {"tally": {"resource": "jobs", "maxCreated": 1, "allowEmpty": True}},
            {
                "tally": {
                    "name": "too many jobs.batch in x deleted",
                    "resource": "jobs",
                    "namespace": "x",
                    "maxDeleted": 0,
                }
            },
            {"tally": {"name": "last", "resource": "jobs", "maxDeleted": 0}},
        )


def test_tally_counts_what_kubernetes_made_before_it(lab, tmp_path):
    with pytest.raises(Violation, match="ADDED"):
        play(
            lab,
            tmp_path,
            {"apply": {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "x"}}},
            {"tally": {"resource": "serviceaccounts", "namespace": "x", "maxCreated": 0}},
        )


def test_tally_can_skip_what_was_made_for_a_deleted_owner(lab):
    kube = lab.cluster()
    owner = kube.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "owner"}})
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["metadata"]["uid"]}
    kube.delete("configmap/owner")
    kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "late", "ownerReferences": [reference]}})
    kube.tally("secrets", max_created=0, skip_orphans=True)
    with lab.expect_violation("all-count"):
        kube.tally("secrets", max_created=0, name="all-count")


def test_lab_check_takes_only_a_truth_value(lab):
    for value in ([True, False], (each for each in [False]), "False"):
        with pytest.raises(UsageError, match="cannot fail"):
            lab.check("it", value)
    lab.check("it", "node-1")

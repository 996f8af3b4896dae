"""apply, get, patch and delete, and the recording of what they did."""

import json

import pytest
import yaml
from support import configmap, crd, widget

from unkind import ApiError, UsageError


def test_any_kind_under_any_spelling(kube, tmp_path):
    manifest = tmp_path / "all.yaml"
    manifest.write_text(yaml.safe_dump_all([widget("w", size=1), crd()]))
    kube.apply(manifest)
    for spelling in ("widget", "Widgets", "wid", "widgets.test.unkind.dev", "widgets.v1.test.unkind.dev"):
        assert kube.get(f"{spelling}/w")["spec"] == {"size": 1}
    kube.patch("widget/w", {"status": {"phase": "Done"}}, subresource="status")
    kube.patch("widget/w", [{"op": "replace", "path": "/spec/size", "value": 2}])
    assert kube.eventually("widget/w", ".status.phase", equals="Done")["spec"] == {"size": 2}
    kube.delete("widget/w")
    assert [change.action for change in kube.changes("widget/w")] == ["ADDED", "MODIFIED", "MODIFIED", "DELETED"]
    with pytest.raises(ApiError) as refusal:
        kube.get("widget/w")
    assert refusal.value.status == 404


def test_apply_removes_fields_that_it_no_longer_has(kube):
    kube.apply(configmap("c", a="1", b="2"))
    assert kube.apply(configmap("c", a="3"))[0]["data"] == {"a": "3"}


def test_dependents_of_a_custom_resource_are_collected(kube):
    [_, owner] = kube.apply(crd("Owner"), {**widget("o"), "kind": "Owner"})
    reference = {"apiVersion": owner["apiVersion"], "kind": "Owner", "name": "o", "uid": owner["metadata"]["uid"]}
    kube.apply({**configmap("child"), "metadata": {"name": "child", "ownerReferences": [reference]}})
    kube.delete("owner/o")
    kube.eventually("configmap/child", exists=False, within="20s")


def test_mistakes_name_their_cure(kube):
    with pytest.raises(UsageError, match="Did you mean 'pods'"):
        kube.list("podds")
    with pytest.raises(UsageError, match="serves Deployment as apps/v1"):
        kube.apply({"apiVersion": "extensions/v1beta1", "kind": "Deployment", "metadata": {"name": "d"}})
    with pytest.raises(UsageError, match="pods/NAME"):
        kube.get("pods")
    with pytest.raises(ApiError, match="dta"):
        kube.apply({**configmap("c"), "dta": {}})


def test_secret_values_reach_checks_but_no_file(lab, kube, api):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"key": "hunter2hunter2"}}
    secret["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(secret)}
    path = "/api/v1/namespaces/default/secrets"
    assert api.request("POST", path, secret).status == 201
    kube.eventually("secret/s", ".data.key", equals="aHVudGVyMmh1bnRlcjI=")
    assert api.request("PATCH", f"{path}/s", {"stringData": {"key": "pin1"}}).status == 200
    kube.apply(configmap("leak", url="postgres://me:hunter2hunter2@db"))
    kube.eventually("configmap/leak")
    written = (lab.out / "history.jsonl").read_text()
    assert "postgres://me:<redacted" in written
    for value in ("hunter2", "aHVudGVyMmh1bnRlcjI", "pin1", "cGluMQ", api.token):
        assert value not in written

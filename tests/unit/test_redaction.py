"""No form in which a secret travels reaches the history file."""

import base64
import json

from hypothesis import given
from hypothesis import strategies as st

from unkind.model.events import Request
from unkind.system.journal import Journal

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
JWT = "eyJhbGciOiJFUzI1NiJ9.eyJzdWIiOiJtZSJ9.c2lnbmF0dXJl"


def written(folder, resource, body):
    journal = Journal(folder / "redacted.jsonl", {})
    where = {"controller": "op", "cluster": "c", "resource": resource, "subresource": "", "namespace": "", "name": ""}
    journal.add(Request(**where, started=0, verb="patch", path="/", status=200), body)
    journal.close()
    assert journal.history.events[0].body == body
    return (folder / "redacted.jsonl").read_text()


@given(st.text("QXZ", min_size=3, max_size=20))
def test_secret_values(tmp_path_factory, value):
    encoded = base64.b64encode(value.encode()).decode()
    secret = {"kind": "Secret", "data": {"key": encoded}}
    forms = [
        ("secrets", {"stringData": {"key": value}}),
        ("secrets", {"metadata": {"annotations": {LAST_APPLIED: json.dumps({"stringData": {"key": value}})}}}),
        ("secrets", [{"op": "add", "path": "/data/key", "value": encoded}]),
        ("secrets", [{"op": "replace", "path": "/data", "value": {"key": encoded}}]),
        ("bundles.example.test", {"spec": {"objects": [secret]}}),
        ("bundles.example.test", {"metadata": {"annotations": {LAST_APPLIED: json.dumps({"spec": secret})}}}),
    ]
    for resource, body in forms:
        text = written(tmp_path_factory.getbasetemp(), resource, body)
        assert (value in text, encoded in text, "<redacted" in text) == (False, False, True)


def test_tokens_and_keys_in_any_object(tmp_path):
    key = "-----BEGIN EC PRIVATE KEY-----\nMHcCAQEE\n-----END EC PRIVATE KEY-----"
    text = written(tmp_path, "configmaps", {"data": {"header": f"Bearer {JWT}", "key": key, "plain": "stays"}})
    assert (JWT in text, "MHcCAQEE" in text, "stays" in text) == (False, False, True)
    assert "opaque" not in written(tmp_path, "tokenreviews", {"kind": "TokenReview", "spec": {"token": "opaque"}})

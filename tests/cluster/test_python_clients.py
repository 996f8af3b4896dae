"""With no fault, a Python client sees the same through the proxy as it does without it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from releases import python_with

GIVEN = {"a": {"text": "ä"}, "b": {"text": ""}, "large": {"text": "0123456789" * 100_000}}
RELEASES = {"kopf": ["kopf==1.45.2"], "kr8s": ["kr8s==0.20.15", "sniffio"]}


def fill(kube, namespace):
    kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
    for name, data in GIVEN.items():
        metadata = {"name": name, "namespace": namespace, "labels": {"given": "yes"}}
        kube.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})


def seen_by(command, kubeconfig):
    environment = os.environ | {"KUBECONFIG": str(kubeconfig), "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert result.returncode == 0, result.stderr[-3000:]
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("client", "actions", "verbs"),
    [
        ("kopf", ["MODIFIED"], {"patch"}),
        ("kr8s", ["ADDED", "MODIFIED", "DELETED"], {"create", "get", "patch", "delete"}),
        ("kubernetes", ["ADDED", "MODIFIED", "MODIFIED", "DELETED"], {"create", "get", "patch", "update", "delete"}),
    ],
    ids=["kopf", "kr8s", "kubernetes"],
)
def test_the_proxy_is_transparent(kube, operator, client, actions, verbs):
    python = python_with(*RELEASES[client]) if client in RELEASES else sys.executable
    script = Path(__file__).parent / "clients" / f"use_{client}.py"
    seen = {}
    for way, kubeconfig in {"direct": kube.kubeconfig, "proxied": operator.kubeconfig}.items():
        fill(kube, way)
        seen[way] = seen_by([python, script, way], kubeconfig)

    assert seen["proxied"] == seen["direct"]
    assert seen["proxied"]["listed"] == GIVEN
    assert [action for action, _ in seen["proxied"]["events"]] == actions
    assert {request.verb for request in operator.requests(resource="configmaps")} == {"list", "watch", *verbs}
    if client == "kubernetes":
        assert operator.requests(verb="list", path="continue=")

"""With no fault, a Python client sees the same through the proxy as it does without it."""

import sys
from pathlib import Path

import pytest
from differential import both_ways, digest, printed_by
from releases import python_with

GIVEN = {"a": {"text": "ä"}, "b": {"text": ""}, "large": {"text": "0123456789" * 100_000}}
RELEASES = {
    "kopf": ["kopf==1.45.2"],
    "kr8s": ["kr8s==0.20.15", "sniffio"],
    "kubernetes_asyncio": ["kubernetes_asyncio==37.3.0"],
}
EVERY_VERB = {"create", "get", "patch", "update", "delete"}


def fill(kube, namespace):
    for name, data in GIVEN.items():
        metadata = {"name": name, "namespace": namespace, "labels": {"given": "yes"}}
        kube.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})


@pytest.mark.parametrize(
    ("client", "changes", "verbs", "statuses"),
    [
        ("kopf", 1, {"patch"}, []),
        ("kr8s", 1, {"create", "get", "patch", "delete"}, [201, 409, 200, 200, 404, 403]),
        ("kubernetes", 2, EVERY_VERB, [201, 409, 200, 200, 200, 200, 422, 404, 200, 403]),
        ("kubernetes_asyncio", 5, EVERY_VERB, [201, 409, *[200] * 6, 404, 422, 201, 200, 200, 403]),
    ],
    ids=["kopf", "kr8s", "kubernetes", "kubernetes_asyncio"],
)
def test_the_proxy_is_transparent(kube, operator, client, changes, verbs, statuses):
    python = python_with(*RELEASES[client]) if client in RELEASES else sys.executable
    script = Path(__file__).parent / "clients" / f"use_{client}.py"

    def use(kubeconfig, namespace):
        fill(kube, namespace)
        return printed_by([python, script, namespace], kubeconfig)

    direct, proxied = both_ways(kube, operator, use)
    assert proxied == direct
    assert proxied["listed"] == {name: {"text": digest(data["text"])} for name, data in GIVEN.items()}
    actions = ["MODIFIED"] if client == "kopf" else ["ADDED", *["MODIFIED"] * changes, "DELETED"]
    assert [action for action, _ in proxied["events"]] == actions
    assert [answer[0] for answer in proxied.get("answers", [])] == statuses
    assert {request.verb for request in operator.requests(resource="configmaps")} == {"list", "watch", *verbs}
    if client.startswith("kubernetes"):
        assert operator.requests(verb="list", path="continue=")

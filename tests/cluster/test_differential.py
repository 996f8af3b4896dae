"""With no fault, client-go and kubectl get the same answers through the proxy as without it.

The Python clients are in test_python_clients.py.
"""

import json
import shlex
import subprocess
from pathlib import Path

import pytest
from differential import both_ways, environment, printed_by
from support import PATIENCE, crd

from unkind.tools import catalog, golang

HERE = Path(__file__).parent
REFUSED = {
    "create too large": 413,
    "create again": 409,
    "create invalid": 422,
    "get missing": 404,
    "update stale": 409,
    "json patch fails": 422,
    "broken patch": 400,
    "unknown patch": 415,
    "apply conflicts": 409,
    "bad token": 400,
    "bad selector": 400,
    "delete fails": 409,
    "not acceptable": 406,
    "forbidden": 403,
    "forbidden watch": 403,
    "unknown resource": 404,
}
KUBECTL = {  # with each one's exit status
    "apply -f -": 0,
    "apply --server-side --field-manager=other -f -": 0,
    "create --validate=warn --dry-run=server -f -": 1,
    """patch wid one --type=merge --subresource=status -p '{"status": {"size": 2}}' -o json""": 0,
    """patch wid one -p '{"spec": {}}'""": 1,
    "create role 'a:b c?' --verb=get --resource=pods -o json": 0,
    "get widgets,roles --chunk-size=1 --show-labels": 0,
    "wait widget/one --for=jsonpath={.status.size}=2": 0,
    "get widget none": 1,
    "get widgets --as=stranger --as-group=one": 1,
    "auth whoami -o yaml --as=stranger --as-group=one --as-group=two": 0,
    "explain lease.spec": 0,
    "api-resources --api-group=apps -o wide": 0,
    "delete widget one": 0,
}


@pytest.fixture(scope="module")
def go_client(tmp_path_factory):
    """Built as the example is, so that the two share what Go has compiled."""
    program, module = tmp_path_factory.mktemp("go") / "client", HERE.parents[1] / "examples" / "go-operator"
    build = [golang.find_go(), "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program]
    subprocess.run([*build, HERE / "clients" / "use_client_go.go"], cwd=module, check=True)
    return program


def test_client_go(kube, operator, go_client):
    for protocol, variables in {"HTTP/2.0": {}, "HTTP/1.1": {"DISABLE_HTTP2": "1"}}.items():

        def client(kubeconfig, namespace, variables=variables):
            return printed_by([go_client, namespace], kubeconfig, **variables)

        direct, proxied = both_ways(kube, operator, client, prefix=f"http{protocol[5]}")
        assert {step: (proxied[step], seen) for step, seen in direct.items() if proxied[step] != seen} == {}, protocol

        heads = {step: seen["heads"][-1] for step, seen in proxied.items()}
        assert {head["protocol"] for head in heads.values()} == {protocol}
        assert {step: head["status"] for step, head in heads.items() if head["status"] >= 300} == REFUSED
        assert len(heads["patch warns"]["Warning"]) == 2
        assert [event["Type"] for event in proxied["streaming list"]["value"]] == ["ADDED", "ADDED", "BOOKMARK"]
        assert proxied["watch until its timeout"]["value"][-1]["Type"] == "DELETED"
    assert {request.name for request in operator.requests(verb="get", resource="roles")} > {"?x=1&y#z", "ünï;,="}


def test_kubectl(kube, operator, tmp_path):
    kube.apply(crd())
    widget = {"apiVersion": "test.unkind.dev/v1", "kind": "Widget", "metadata": {"name": "one"}, "spec": {"size": 1}}

    def client(kubeconfig, namespace):
        kubectl = [catalog.locate("kubectl", kube.version), f"--cache-dir={tmp_path / namespace}", "-n", namespace]
        options = {"env": environment(kubeconfig), "input": json.dumps(widget), "text": True, "timeout": PATIENCE}
        results = {
            line: subprocess.run([*kubectl, *shlex.split(line)], capture_output=True, **options) for line in KUBECTL
        }
        return {
            line: [each.returncode, json.loads(each.stdout) if "-o json" in line else each.stdout.split(), each.stderr]
            for line, each in results.items()
        }

    direct, proxied = both_ways(kube, operator, client)
    assert proxied == direct
    assert {line: seen[0] for line, seen in proxied.items()} == KUBECTL

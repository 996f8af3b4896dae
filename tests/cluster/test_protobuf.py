"""The reading of protobuf, against the JSON that the real apiserver writes for the same objects."""

import json

import kubernetes
import pytest
from objects import pod_spec
from support import PATIENCE, crd

from unkind.proxy import bodies

PROTOBUF = "application/vnd.kubernetes.protobuf"
MANIFESTS = """
{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {binary: /wA=, empty: ""}, immutable: false}
---
{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 80, targetPort: http}]}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: a}, spec: {hard: {requests.storage: 1536Mi}}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a}, spec: {maxUnavailable: 0, selector: {}}}
---
{apiVersion: apps/v1, kind: ControllerRevision, metadata: {name: a}, revision: 0, data: {any: [1.5, null]}}
"""
SCHEMA = {
    "type": "object",
    "properties": {
        "size": {"type": "number", "minimum": 0, "maximum": 1.5, "default": 1, "enum": [0, 1]},
        "names": {"type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": "set"},
        "sizes": {"type": "object", "additionalProperties": {"x-kubernetes-int-or-string": True}},
        "rest": {"type": "object", "additionalProperties": True},
    },
}


@pytest.fixture
def get(kube):
    """Past the proxy, which would ask for JSON."""
    with kubernetes.config.new_client_from_config(str(kube.kubeconfig)) as client:
        settings = client.configuration
        credentials = {entry["key"]: entry["value"] for entry in settings.auth_settings().values()}

        def get(path, accept="application/json"):
            headers = {**credentials, "Accept": accept}
            pool = client.rest_client.pool_manager
            answer = pool.request("GET", settings.host + path, headers=headers, timeout=PATIENCE)
            assert answer.status == 200, answer.data
            return answer

        yield get


def collections(get):
    groups = [f"/apis/{v['groupVersion']}" for group in get("/apis").json()["groups"] for v in group["versions"]]
    for group in ("/api/v1", *(group for group in groups if "unkind.dev" not in group)):
        yield from (f"{group}/{each['name']}" for each in get(group).json()["resources"] if "watch" in each["verbs"])


def test_every_built_in_object_reads_as_its_json(kube, get, tmp_path):
    definition = crd()
    definition["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": SCHEMA}
    spec = pod_spec() | {"volumes": [{"name": "a", "configMap": {"name": "a", "optional": True}}]}
    template = {"metadata": {"labels": {"app": "a"}}, "spec": spec}
    workload = {"metadata": {"name": "a"}, "spec": {"selector": {"matchLabels": {"app": "a"}}, "template": template}}
    (tmp_path / "objects.yaml").write_text(MANIFESTS)
    kube.apply(tmp_path / "objects.yaml", definition, {"apiVersion": "apps/v1", "kind": "Deployment", **workload})
    kube.eventually("deployment/a", ".status.replicas", equals=1)

    compared = set()
    for path in collections(get):
        revision = get(path).json()["metadata"]["resourceVersion"]
        exact = f"{path}?resourceVersion={revision}&resourceVersionMatch=Exact"
        expected, binary = get(exact).json(), get(exact, PROTOBUF).data
        assert binary.startswith(b"k8s\0")
        if expected["items"]:
            read = bodies.read(binary, PROTOBUF, kube.version)
            assert read == expected
            assert json.dumps(read["items"]) == json.dumps(expected["items"])  # a pattern sees the order too
            compared.add(expected["kind"].removesuffix("List"))
    assert compared >= {"Pod", "Node", "Lease", "Event", "Secret", "CustomResourceDefinition", "APIService"}

"""Manifests give the same objects as under plain `kubectl apply`, which is the oracle here."""

import json
import subprocess

import pytest
import yaml
from support import crd, widget

from unkind import ApiError
from unkind.tools.catalog import locate

DEPLOYMENT = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: %s, creationTimestamp: null, annotations: null}
spec:
  replicas: 0
  selector: {matchLabels: &labels {app: web}}
  %s
  template:
    metadata: {labels: *labels, creationTimestamp: null}
    spec:
      volumes:
      containers: [{name: main, image: web, resources: {limits: {cpu: 0.5}}, %s}]
status: {}
"""
REPEATS = """env: [{name: A, value: a}, {name: A, value: "$(A)b"}],
        ports: [{name: web, containerPort: 80}, {name: metrics, containerPort: 80}]"""
CORE = "{apiVersion: v1, kind: %s, metadata: {name: %s}, %s}"
WIDGET = "{apiVersion: test.unkind.dev/v1, kind: Widget, metadata: {name: w}, spec: {%s}}"
# Each object's revisions, in the order in which they are applied.
REVISIONS = [
    [DEPLOYMENT % ("repeats", extra, env) for extra, env in [("paused: true", REPEATS), ("", REPEATS)]],
    [DEPLOYMENT % ("recreated", extra, "") for extra in ("paused: true", "strategy: {type: Recreate}")],
    [CORE % ("ConfigMap", "scalars", f"data: {{{d}}}") for d in ("a: =, b: 2026-01-02, c: 12:30, on: x", "a: b, a: c")],
    [CORE % ("ConfigMap", "nulls", f"data: {{{d}}}") for d in ("a: null, b: x, c: x", "b: null, c: x")],
    [CORE % ("ConfigMap", "controls", f"data: {{{d}}}") for d in (r'a: "\x7f\x85\u2028", b: x', "a: plain")],
    [CORE % ("Secret", "s", f"stringData: {{{d}}}") for d in ("a: first, b: kept", "a: second")],
    [CORE % ("Service", "dns", f"spec: {{clusterIP: None, ports: [{{port: {port}}}]}}") for port in (53, 54)],
    [WIDGET % spec for spec in ("a: null, b: 1.0, c: [1, {d: null}], e: 0644", "b: null, c: [2]")],
]


def kubectl(kube, *arguments):
    command = [locate("kubectl"), "--kubeconfig", kube.kubeconfig, "--cache-dir=", *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True, text=True, timeout=60).stdout


def content(obj):
    return {key: value for key, value in obj.items() if key not in ("metadata", "status")}


def test_objects_are_created_and_updated_as_by_kubectl(kube, tmp_path):
    kube.apply(crd(), {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "oracle"}})
    file = tmp_path / "all.yaml"
    for revision in zip(*REVISIONS, strict=True):
        file.write_text("".join(f"---\n{document}\n" for document in revision))
        expected = json.loads(kubectl(kube, "apply", "-n", "oracle", "-f", file, "-o", "json"))["items"]
        for ours, theirs in zip(kube.apply(file), expected, strict=True):
            assert content(ours) == content(theirs)


def test_repeats_can_come_and_go_and_typos_beside_them_are_refused(kube):
    def container(fields):
        [stored] = kube.apply(yaml.safe_load(DEPLOYMENT % ("d", "", fields)))
        return stored["spec"]["template"]["spec"]["containers"][0]

    assert container("args: [a]")["args"] == ["a"]
    assert [variable["value"] for variable in container(REPEATS)["env"]] == ["a", "$(A)b"]
    assert not container("").keys() & {"args", "env", "ports"}
    with pytest.raises(ApiError, match="imagee"):
        container(f"imagee: x, {REPEATS}")


def test_a_dump_applies_beside_its_originals_and_over_them(kube, tmp_path):
    pod = {"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "job"}]}}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j"}}
    service = yaml.safe_load(CORE % ("Service", "s", "spec: {ports: [{port: 80}]}"))
    kube.apply(crd(), {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "copy"}})
    originals = kube.apply(
        {**job, "spec": {"suspend": True, "template": pod}},
        service,
        yaml.safe_load(DEPLOYMENT % ("d", "", "")),
        widget("w", size=1),
    )
    kube.patch("widget/w", {"status": {"phase": "Done"}}, subresource="status")
    dump = kubectl(kube, "get", "job/j", "service/s", "deployment/d", "widget/w", "-oyaml", "--show-managed-fields")
    file = tmp_path / "dump.yaml"
    file.write_text(dump)
    assert [obj["spec"] for obj in kube.apply(file)] == [obj["spec"] for obj in originals]

    file.write_text(dump.replace("namespace: default", "namespace: copy"))
    job, service, deployment, custom = kube.apply(file)
    assert list(job["spec"]["selector"]["matchLabels"].values()) == [job["metadata"]["uid"]]
    assert service["spec"]["clusterIP"] != originals[1]["spec"]["clusterIP"]
    assert deployment["spec"] == originals[2]["spec"]
    assert content(custom) == content(originals[3])
    assert "status" not in custom


def test_a_megabyte_crd_follows_its_instance_in_one_file(kube, tmp_path):
    fields = {f"field{i}": {"type": "string", "description": f"{i} " + "word " * 100} for i in range(2000)}
    definition = crd()
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}}
    definition["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": schema}
    file = tmp_path / "all.yaml"
    file.write_text(yaml.dump_all([widget("w", field1999="x", field0=None), definition], Dumper=yaml.CSafeDumper))
    assert file.stat().st_size > 2**20
    kube.apply(file)
    assert kube.get("widget/w")["spec"] == {"field1999": "x"}

import base64
import json
from copy import deepcopy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unkind_controllers.gate.admission import admit
from unkind_controllers.gate.references import references, resolve
from unkind_controllers.gate.stranded import stranded_pods
from unkind_controllers.gate.workloads import (
    CONFIG_HASH,
    ENABLED,
    NO_SCHEDULER,
    SAVED_SCHEDULER,
    closed,
    is_closed,
    opened,
)
from unkind_controllers.runtime.client import TransportError

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)

WAYS = ["volume", "projected", "envFrom", "env", "init envFrom", "init env"]


def using(way="envFrom", kind="ConfigMap", key=None, optional=False):
    """A pod spec that uses the ConfigMap or Secret "settings" in one way."""
    field = "configMap" if kind == "ConfigMap" else "secret"
    selector = {"name": "settings", "optional": optional}
    items = {"items": [{"key": key, "path": "file"}]} if key else {}
    if way == "projected":
        return {"volumes": [{"projected": {"sources": [{field: selector | items}]}}]}
    if way == "volume":
        selector["secretName" if kind == "Secret" else "name"] = selector.pop("name")
        return {"volumes": [{field: selector | items}]}
    if way.endswith("envFrom"):
        container = {"envFrom": [{f"{field}Ref": selector}]}
    else:
        container = {"env": [{"value": "plain"}, {"valueFrom": {f"{field}KeyRef": selector | {"key": key}}}]}
    return {"initContainers" if way.startswith("init") else "containers": [container]}


def holding(data, kind="ConfigMap", field="data"):
    return lambda resource, name: (
        {field: data} if data is not None and (resource.kind, name) == (kind, "settings") else None
    )


def workload(kind="StatefulSet", scheduler="custom"):
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": "web", "uid": "set", "generation": 2, "annotations": {ENABLED: "true"}},
        "spec": {
            "template": {"spec": using() | {"schedulerName": scheduler}},
            "podManagementPolicy": "OrderedReady",
            "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 0}},
        },
        "status": {"observedGeneration": 2, "currentRevision": "closed", "currentReplicas": 1},
    }


def closed_pod():
    return {
        "metadata": {
            "name": "web-0",
            "labels": {"controller-revision-hash": "closed"},
            "ownerReferences": [{"kind": "StatefulSet", "name": "web", "uid": "set", "controller": True}],
        },
        "spec": {"schedulerName": NO_SCHEDULER},
    }


def changed(obj, changes):
    obj = deepcopy(obj)
    for path, value in changes.items():
        *parents, leaf = path.split(".")
        holder = obj
        for parent in parents:
            holder = holder[int(parent) if parent.isdecimal() else parent]
        holder[leaf] = value
    return obj


def admitted(obj, lookup, operation="CREATE"):
    request = {"uid": "1", "operation": operation, "namespace": "default", "object": deepcopy(obj)}
    response = admit(request, lambda namespace: lookup)
    assert (response["uid"], response["allowed"]) == ("1", True)
    patch = json.loads(base64.b64decode(response["patch"])) if "patch" in response else []
    return changed(obj, {step["path"][1:].replace("/", "."): step["value"] for step in patch})


contents = st.none() | st.dictionaries(st.sampled_from("ab"), st.sampled_from(["", "1"]))


@pytest.mark.parametrize("kind", ["ConfigMap", "Secret"])
@pytest.mark.parametrize("way", WAYS)
@settings(quick, max_examples=30)
@given(key=st.sampled_from([None, "a"]), optional=st.booleans(), before=contents, after=contents)
def test_gate_follows_exactly_what_is_referenced(way, kind, key, optional, before, after):
    key = None if way.endswith("envFrom") else "a" if way.endswith("env") else key
    wanted = references(using(way, kind, key, optional))
    old, new = (resolve(wanted, holding(data, kind)) for data in (before, after))

    def visible(data):
        return (data or {}).get(key) if key else data or {}

    assert bool(old.missing) == (not optional and (before is None or visible(before) is None))
    assert (old.digest == new.digest) == (visible(before) == visible(after))


def test_gate_finds_binary_keys_and_tells_kinds_apart():
    wanted = references(using("volume", key="a"))
    assert resolve(wanted, holding({"a": "AA=="}, field="binaryData")).missing == ()
    assert resolve(wanted, holding({"a": "AA=="}, "Secret")).missing == ("key a of ConfigMap settings",)


@quick
@given(
    kind=st.sampled_from(["Deployment", "StatefulSet", "DaemonSet"]),
    scheduler=st.text("abc", min_size=1),
    invocations=st.integers(1, 3),
)
def test_gate_opens_to_what_it_would_have_admitted(kind, scheduler, invocations):
    original = held = workload(kind, scheduler)
    for _ in range(invocations):
        held = admitted(held, holding(None))
    assert is_closed(held)
    direct = admitted(original, holding({}))
    digest = direct["spec"]["template"]["metadata"]["annotations"][CONFIG_HASH]
    assert opened(held, digest) == opened(direct, digest) == direct
    assert direct["spec"]["template"]["spec"] == original["spec"]["template"]["spec"]


@pytest.mark.parametrize(
    ("changes", "operation"),
    [
        ({}, "UPDATE"),
        ({"metadata.annotations": {}}, "CREATE"),
        ({"metadata.annotations": {ENABLED: "false"}}, "CREATE"),
        ({"kind": "ReplicaSet"}, "CREATE"),
    ],
)
def test_gate_admits_the_rest_unchanged(changes, operation):
    obj = changed(workload(), changes)
    assert admitted(obj, holding(None), operation) == obj


def test_gate_closes_when_it_cannot_look():
    def unreachable(resource, name):
        raise TransportError("no answer")

    assert is_closed(admitted(workload(), unreachable))


def test_gate_keeps_a_scheduler_chosen_while_it_was_closed():
    result = opened(changed(closed(workload()), {"spec.template.spec.schedulerName": "newer"}), "digest")
    assert result["spec"]["template"]["spec"]["schedulerName"] == "newer"
    assert SAVED_SCHEDULER not in result["metadata"]["annotations"]


PARTITION = "spec.updateStrategy.rollingUpdate.partition"


@pytest.mark.parametrize(
    ("set_changes", "pod_changes"),
    [
        ({}, {}),
        ({"spec.updateStrategy": {"type": "OnDelete"}}, {}),
        ({PARTITION: 1}, {"metadata.name": "web-1"}),
        ({PARTITION: 1, "status.currentRevision": "open"}, {}),
    ],
)
def test_gate_deletes_a_stranded_pod(set_changes, pod_changes):
    pod = changed(closed_pod(), pod_changes)
    assert stranded_pods(changed(workload(), set_changes), [pod]) == [pod]


SPARED = {
    "bound": ({}, {"spec.nodeName": "node"}),
    "pending for another reason": ({}, {"spec.schedulerName": "custom"}),
    "already terminating": ({}, {"metadata.deletionTimestamp": "2024-01-01T00:00:00Z"}),
    "no owner": ({}, {"metadata.ownerReferences": []}),
    "an earlier set of that name": ({}, {"metadata.ownerReferences.0.uid": "earlier"}),
    "owned but not controlled": ({}, {"metadata.ownerReferences.0.controller": False}),
    "parallel set": ({"spec.podManagementPolicy": "Parallel"}, {}),
    "deployment": ({"kind": "Deployment"}, {}),
    "daemon set": ({"kind": "DaemonSet"}, {}),
    "still closed": ({"spec.template.spec.schedulerName": NO_SCHEDULER}, {}),
    "template not yet observed": ({"status.observedGeneration": 1}, {}),
    "below the partition": ({PARTITION: 1}, {}),
    "below a shifted partition": ({PARTITION: 1, "spec.ordinals": {"start": 5}}, {"metadata.name": "web-5"}),
    "below an implied partition": ({"spec.updateStrategy": {"type": "RollingUpdate"}}, {}),
}


@pytest.mark.parametrize(("set_changes", "pod_changes"), SPARED.values(), ids=SPARED)
def test_gate_never_deletes(set_changes, pod_changes):
    assert stranded_pods(changed(workload(), set_changes), [changed(closed_pod(), pod_changes)]) == []

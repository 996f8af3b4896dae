"""What an object needs so that server-side apply treats it as plain `kubectl apply` would."""

import re
from typing import Any

from unkind.kube.connection import encode
from unkind.model.objects import Object

APPLIER, MERGER = "unkind", "unkind-merge"
_SET_BY_SERVER = (
    *("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"),
    *("deletionTimestamp", "deletionGracePeriodSeconds"),
)
_JOB_UID_LABELS = ("controller-uid", "batch.kubernetes.io/controller-uid")
# The apiserver reads a server-side apply as YAML, which refuses or rewrites these characters.
_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def portable(obj: Object) -> Object:
    """The object without what the cluster that it was read from gave it."""
    metadata = obj.get("metadata") or {}
    result = {**obj, "metadata": _without(metadata, _SET_BY_SERVER)}
    if not (metadata.get("uid") and isinstance(spec := obj.get("spec"), dict)):
        return result
    kind = obj["apiVersion"], obj["kind"]
    if kind == ("v1", "Service") and spec.get("clusterIP") != "None":
        result["spec"] = _without(spec, ("clusterIP", "clusterIPs"))
    elif kind == ("batch/v1", "Job") and not spec.get("manualSelector"):
        result["spec"] = {**_without(spec, ("selector",)), "template": _without_job_uid(spec.get("template") or {})}
        result = _without_job_uid(result)
    return result


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def needs_merging(body: Object, current: Object | None) -> bool:
    """Whether server-side apply would refuse the body, or leave in place a field that kubectl removes."""
    if _UNSAFE_IN_YAML.search((encode(body) or b"").decode()):
        return True
    return current is not None and (bool(_owned(current, MERGER)) or _clears(_with_implied_nulls(body), current))


def merge_patch(body: Object, current: Object) -> Object:
    """Sets the body's fields, and removes those that earlier applies set and the body no longer has."""
    patch = _with_implied_nulls(body)
    for fields in _owned(current, MERGER) + _owned(current, APPLIER, "Apply"):
        patch = _with_removals(patch, fields, current)
    return patch


def _without(mapping: Object, keys: tuple[str, ...]) -> Object:
    return {key: value for key, value in mapping.items() if key not in keys}


def _without_job_uid(obj: Object) -> Object:
    metadata = obj.get("metadata") or {}
    return {**obj, "metadata": {**metadata, "labels": _without(metadata.get("labels") or {}, _JOB_UID_LABELS)}}


def _with_implied_nulls(body: Object) -> Object:
    """The defaults of a rolling update belong to nobody, and are invalid beside Recreate."""
    match body:
        case {"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"strategy": {"type": "Recreate"}}}:
            return {**body, "spec": {**body["spec"], "strategy": {"rollingUpdate": None, **body["spec"]["strategy"]}}}
    return body


def _clears(wanted: Any, current: Any) -> bool:
    if isinstance(wanted, dict) and isinstance(current, dict):
        return any(_clears(value, current.get(key)) for key, value in wanted.items())
    return wanted is None and current is not None


def _owned(current: Object, manager: str, operation: str = "Update") -> list[Object]:
    entries = current["metadata"].get("managedFields") or []
    return [e.get("fieldsV1") or {} for e in entries if (e.get("manager"), e["operation"]) == (manager, operation)]


def _with_removals(patch: Object, fields: Object, current: Object) -> Object:
    result = dict(patch)
    for field, inner in fields.items():
        key = field.removeprefix("f:")
        if key == field or key not in current:
            continue
        if not isinstance(current[key], dict) or not inner:
            result.setdefault(key, None)
        elif isinstance(wanted := patch.get(key, {}), dict):
            nested = _with_removals(wanted, inner, current[key])
            result[key] = None if key not in patch and nested == dict.fromkeys(current[key]) else nested
    return result

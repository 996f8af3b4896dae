"""The webhook's decision: an AdmissionReview request in, its response out. It never writes."""

import base64
import json
import logging
from collections.abc import Callable

from ..runtime.client import ClientError
from ..runtime.objects import Object
from .references import Lookup, resolve
from .workloads import WORKLOADS, awaited, closed, is_closed, is_enabled, opened

log = logging.getLogger(__name__)


def admit(request: Object, lookup_in: Callable[[str], Lookup]) -> Object:
    response = {"uid": request["uid"], "allowed": True}
    workload = request.get("object")
    # Closing on UPDATE would replace running pods with ones that cannot start.
    if request["operation"] != "CREATE" or not workload or not _is_gated_kind(workload) or not is_enabled(workload):
        return response
    try:
        configuration = resolve(awaited(workload), lookup_in(request["namespace"]))
    except ClientError as error:
        # Closing is the safe guess: the reconciler opens the gate if nothing is missing.
        log.warning("%s", error)
        wanted, warnings = closed(workload), ["pods are held back until their references can be read"]
    else:
        warnings = [f"pods are held back until {reference} exists" for reference in configuration.missing]
        # Stamping the hash now spares the first pods a needless roll.
        wanted = closed(workload) if warnings or is_closed(workload) else opened(workload, configuration.digest)
    patch = [
        {"op": "add", "path": "/metadata/annotations", "value": wanted["metadata"]["annotations"]},
        {"op": "add", "path": "/spec/template", "value": wanted["spec"]["template"]},
    ]
    encoded = base64.b64encode(json.dumps(patch).encode()).decode()
    return response | {"patchType": "JSONPatch", "patch": encoded, "warnings": warnings}


def _is_gated_kind(obj: Object) -> bool:
    return any((obj["apiVersion"], obj["kind"]) == (kind.api_version, kind.kind) for kind in WORKLOADS)

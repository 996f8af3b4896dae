"""Growing a volume, through the states that a CSI driver's resizer and a kubelet report."""

import asyncio
import time

from unkind.clusters.simulated.container import timestamp
from unkind.clusters.volumes import claims
from unkind.clusters.volumes.requests import VOLUMES, Requests, claim_path
from unkind.model.objects import Object
from unkind.model.units import quantity

_STAGE = 0.2  # long enough for a controller to act on each
_RESIZING, _PENDING = "Resizing", "FileSystemResizePending"
_STATES = {_RESIZING: "ControllerResizeInProgress", _PENDING: "NodeResizePending"}


async def expand(requests: Requests, claim: Object) -> None:
    claim = await requests.send("GET", claim_path(claim))  # the watch may still be in the last expansion
    if not claims.has_grown(claim):
        return
    path, size = f"{VOLUMES}/{claim['spec']['volumeName']}", claims.requested(claim)
    volume = await requests.send("GET", path)
    if claims.size_of(volume) > quantity(size):  # the request was taken back in part, too late
        size = volume["spec"]["capacity"]["storage"]
    await _report(requests, claim, _RESIZING, allocatedResources={"storage": size})
    await asyncio.sleep(_STAGE)
    await requests.send("PATCH", path, {"spec": {"capacity": {"storage": size}}})
    if await _is_mounted(requests, claim):
        await _report(requests, claim, _PENDING)
        await asyncio.sleep(_STAGE)
    await _report(requests, claim, None, capacity={"storage": size})


async def _is_mounted(requests: Requests, claim: Object) -> bool:
    pods = await requests.send("GET", f"/api/v1/namespaces/{claim['metadata']['namespace']}/pods")
    return any(
        claim["metadata"]["name"] in claims.claimed_by(pod)
        for pod in pods["items"] or []
        if pod["spec"].get("nodeName") and pod["status"]["phase"] not in ("Succeeded", "Failed")
    )


async def _report(requests: Requests, claim: Object, condition: str | None, **fields: Object) -> None:
    holds = {"status": "True", "lastTransitionTime": timestamp(time.time())}
    status = {
        "conditions": [{"type": each, **(holds if each == condition else {"$patch": "delete"})} for each in _STATES],
        "allocatedResourceStatuses": {"storage": _STATES[condition]} if condition else None,
        **fields,
    }
    patch = {"metadata": {"uid": claim["metadata"]["uid"]}, "status": status}
    await requests.send("PATCH", f"{claim_path(claim)}/status", patch)

"""The provisioner's requests, and what it makes of their refusals."""

import time

from unkind.clusters.refusals import Patience, is_denial, is_outdated
from unkind.clusters.simulated.container import timestamp
from unkind.clusters.volumes import claims, default_class
from unkind.kube.connection import STRATEGIC_PATCH, Unreachable
from unkind.kube.streaming import AsyncClient
from unkind.model.errors import ApiError
from unkind.model.objects import Object

VOLUMES = "/api/v1/persistentvolumes"


class NotYet(Exception):
    """Something of the test's own is in the way, and may go without an event."""


class Outdated(Exception):
    """An object has changed or gone, and that brings an event of its own."""


def claim_path(claim: Object) -> str:
    return f"/api/v1/namespaces/{claim['metadata']['namespace']}/persistentvolumeclaims/{claim['metadata']['name']}"


class Requests:
    def __init__(self, client: AsyncClient) -> None:
        self._client = client

    async def send(self, method: str, path: str, body: Object | None = None) -> Object:
        """Outlasts an outage."""
        patience = Patience(self._client, "The volume provisioner")
        headers = STRATEGIC_PATCH if method == "PATCH" else None
        while True:
            try:
                return await self._client.request(method, path, body, headers=headers)
            except (ApiError, Unreachable) as error:
                if isinstance(error, ApiError) and is_denial(error):
                    raise NotYet from error
                if isinstance(error, ApiError) and is_outdated(error):
                    raise Outdated from error
                await patience.endure(error)

    async def annotate(self, claim: Object, key: str, value: str) -> None:
        patch = {"metadata": {"uid": claim["metadata"]["uid"], "annotations": {key: value}}}
        await self.send("PATCH", claim_path(claim), patch)

    async def warn(self, claim: Object, reason: str, message: str) -> None:
        now = timestamp(time.time())
        event = {
            "metadata": {"name": f"{claim['metadata']['name'][:200].rstrip('.-')}.{claim['metadata']['uid']}"},
            "involvedObject": claims.reference(claim),
            "source": {"component": default_class.PROVISIONER},
            "type": "Warning",
            "reason": reason,
            "message": message,
            "count": 1,
            "firstTimestamp": now,
            "lastTimestamp": now,
        }
        await self.send("POST", f"/api/v1/namespaces/{claim['metadata']['namespace']}/events", event)

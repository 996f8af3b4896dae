"""Lists all that a cluster holds, and deletes what it is given whatever stands in the way."""

import asyncio

from unkind.clusters.plane import ControlPlane
from unkind.clusters.refusals import is_malformed
from unkind.kube.client import CRDS
from unkind.kube.connection import MERGE_PATCH, METADATA_ONLY
from unkind.kube.discovery import Resource
from unkind.kube.streaming import AsyncClient
from unkind.model.errors import ApiError
from unkind.model.objects import Object

Key = tuple[str, str, str]  # resource, namespace, name
Inventory = dict[Key, tuple[Resource, Object]]

# These get in the way of the clean-up itself, so they go first.
_GATEKEEPERS = ("admissionregistration.k8s.io", "apiregistration.k8s.io")


class Sweeper:
    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._client = AsyncClient(plane.connection)
        self._slots = asyncio.Semaphore(4)  # each connection costs a TLS handshake
        self.refusal = ""  # the latest

    async def aclose(self) -> None:
        await self._client.close()

    async def inventory(self, resources: set[Resource] | None = None, *, whole: bool = False) -> Inventory:
        served = self._plane.discovery.preferred.values()
        kinds = resources or [r for r in served if {"list", "delete"} <= r.verbs and r.name != "events.events.k8s.io"]
        listings = await asyncio.gather(*(self._list(kind, whole) for kind in kinds))
        return {
            (resource.name, obj["metadata"].get("namespace", ""), obj["metadata"]["name"]): (resource, obj)
            for resource, objects in zip(kinds, listings, strict=True)
            for obj in objects
        }

    async def read(self, resource: Resource, obj: Object) -> Object:
        """The whole of a listed object, or nothing if it has gone."""
        metadata = obj["metadata"]
        return await self._request("GET", resource.path(metadata.get("namespace"), metadata["name"]), None, None)

    async def remove(self, objects: list[tuple[Resource, Object]]) -> None:
        def stage(resource: Resource, obj: Object) -> int:
            if resource.group in _GATEKEEPERS and resource.plural != "apiservices":
                return 0
            if resource.name in (CRDS, "namespaces") or resource.plural == "apiservices":
                return 3
            return 2 if obj["metadata"].get("ownerReferences") else 1  # or their owners would replace them

        occupied = {obj["metadata"].get("namespace") for _, obj in objects}
        for current in range(4):
            chosen = [found for found in objects if stage(*found) == current]
            await asyncio.gather(*(self._delete(*found, occupied) for found in chosen))

    async def _list(self, resource: Resource, whole: bool) -> list[Object]:
        headers = None if whole or resource.name in ("pods", "nodes") else METADATA_ONLY
        return (await self._request("GET", resource.path(), None, headers)).get("items") or []

    async def _delete(self, resource: Resource, obj: Object, occupied: set[str | None]) -> None:
        metadata = obj["metadata"]
        path = resource.path(metadata.get("namespace"), metadata["name"])
        # A real kubelet keeps a pod's resources reserved until it has confirmed the deletion itself.
        node = obj.get("spec", {}).get("nodeName")
        grace = int(self._plane.has_real_nodes and node in self._plane.node_names)
        if metadata.get("finalizers") and resource.name != CRDS:
            await self._request("PATCH", path, {"metadata": {"finalizers": None}}, MERGE_PATCH)
        if "deletionTimestamp" not in metadata or metadata.get("deletionGracePeriodSeconds", 0) > grace:
            await self._request("DELETE", path, {"gracePeriodSeconds": grace, "propagationPolicy": "Background"}, None)
        elif resource.name == "namespaces" and metadata["name"] not in occupied:
            # It is empty, which its own controller would take five more seconds to find out.
            emptied = {
                "apiVersion": "v1",
                "kind": "Namespace",
                "metadata": metadata,
                "spec": {"finalizers": []},
            }
            await self._request("PUT", f"{path}/finalize", emptied, None)

    async def _request(self, method: str, path: str, body: Object | None, headers: dict[str, str] | None) -> Object:
        try:
            async with self._slots:
                return await self._client.request(method, path, body, headers=headers)
        except ApiError as error:
            if error.status == 404:
                return {}
            if method == "GET" or is_malformed(error):
                raise
            self.refusal = str(error)  # the object stays, and so is tried again
            return {}

"""Lists all that a cluster holds, and deletes what it is given whatever stands in the way."""

import asyncio
import time
from collections.abc import Container

from unkind.clusters.plane import ControlPlane
from unkind.clusters.refusals import is_malformed
from unkind.clusters.simulated.script import KILLED
from unkind.kube.client import CRDS
from unkind.kube.connection import MERGE_PATCH, METADATA_ONLY, encode
from unkind.kube.discovery import Resource
from unkind.kube.streaming import AsyncClient
from unkind.model.errors import ApiError
from unkind.model.objects import Object

Key = tuple[str, str, str]  # resource, namespace, name
Inventory = dict[Key, tuple[Resource, Object]]

# These get in the way of the clean-up itself, so they go first.
_GATEKEEPERS = ("admissionregistration.k8s.io", "apiregistration.k8s.io")
API_SERVICES = "apiservices.apiregistration.k8s.io"
_PATIENCE = 2  # with the apiserver's own finalizer of a CRD, and with a pod that is stopping
_LARGE = 50_000  # bytes
_ANYTHING = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}


class Sweeper:
    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._client = AsyncClient(plane.connection)
        self._slots = asyncio.Semaphore(4)  # each connection costs a TLS handshake
        self.refusal = ""  # the latest
        self.crds: dict[str, Object] = {}
        self._deleted_at: dict[str, float] = {}
        self._cut_off: set[str] = set()  # the names of deleted APIServices, which discovery may still list

    async def aclose(self) -> None:
        await self._client.close()

    async def everything(self) -> Inventory:
        """Whole, and in the versions that are stored."""
        crds = await self.inventory({self._plane.discovery.preferred[CRDS]}, whole=True)
        self.crds = {key[2]: obj for key, (_, obj) in crds.items()}
        return await self.inventory(whole=True)

    async def clear_the_way(self, own: Container[Key]) -> None:
        """The servers of a run's webhooks and aggregated APIs have ended with it, so nothing may depend on them."""
        served = self._plane.discovery.preferred
        kinds = {r for r in served.values() if r.plural.endswith("webhookconfigurations") and r.group in _GATEKEEPERS}
        present = await self.inventory({*kinds, served[API_SERVICES], served[CRDS]}, whole=True)
        self.crds = {key[2]: obj for key, (_, obj) in present.items() if key[0] == CRDS}
        dead = [
            (resource, obj)
            for key, (resource, obj) in present.items()
            if key not in own and (resource in kinds or (key[0] == API_SERVICES and obj["spec"].get("service")))
        ]
        self._cut_off = {obj["metadata"]["name"] for resource, obj in dead if resource.name == API_SERVICES}
        await self.remove(dead)

    async def inventory(self, resources: set[Resource] | None = None, *, whole: bool = False) -> Inventory:
        kinds = resources or [
            self._as_stored(r)
            for r in self._plane.discovery.preferred.values()
            if {"list", "delete"} <= r.verbs and r.name != "events.events.k8s.io"
            if r.name in self.crds or f"{r.version}.{r.group}" not in self._cut_off
        ]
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

    async def replace(self, resource: Resource, obj: Object, *, with_status: bool) -> None:
        """Writes an earlier version of an object over the present one."""
        metadata = {key: value for key, value in obj["metadata"].items() if key != "managedFields"}
        path = resource.path(metadata.get("namespace"), metadata["name"])
        kind = {"apiVersion": "/".join(filter(None, [resource.group, resource.version])), "kind": resource.kind}
        for part in ("", "/status") if with_status and "status" in obj else ("",):
            if now := await self.read(resource, obj):
                metadata["resourceVersion"] = now["metadata"]["resourceVersion"]
                await self._request("PUT", path + part, {**obj, **kind, "metadata": metadata}, None)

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

    def _as_stored(self, resource: Resource) -> Resource:
        """No other version reads without the conversion webhook."""
        crd = self.crds.get(resource.name)
        stored = [version["name"] for version in crd["spec"]["versions"] if version["storage"]] if crd else []
        return next((r for r in self._plane.discovery.versions(resource.name) if r.version in stored), resource)

    async def _shrink(self, path: str, crd: Object) -> None:
        """To delete a CRD the apiserver writes it several times, and each write of a large one costs a second."""
        if len(encode(crd) or b"") > _LARGE:
            versions = [
                {"name": each["name"], "served": each["served"], "storage": each["storage"], "schema": _ANYTHING}
                for each in crd["spec"]["versions"]
            ]
            spec = {"versions": versions, "conversion": {"strategy": "None", "webhook": None}}
            await self._request("PATCH", path, {"spec": spec}, MERGE_PATCH)

    async def _finish_off(self, path: str, name: str) -> None:
        """A terminating CRD takes no new objects, so an empty one may go.

        The apiserver's clean-up drops it until the next resync if a retry conflicts with its own write of a condition.
        """
        is_overdue = time.monotonic() - self._deleted_at.setdefault(name, time.monotonic()) > _PATIENCE
        if is_overdue and (resource := self._plane.discovery.preferred.get(name)):
            listing = await self._request("GET", self._as_stored(resource).path(), None, METADATA_ONLY)
            if listing and not listing["items"]:
                await self._request("PATCH", path, {"metadata": {"finalizers": None}}, MERGE_PATCH)

    async def _cut_short(self, path: str, pod: Object) -> None:
        """A kubelet keeps to the grace period with which it began to stop a pod, however long that is."""
        uid, spec = pod["metadata"]["uid"], pod["spec"]
        if time.monotonic() - self._deleted_at.setdefault(uid, time.monotonic()) < _PATIENCE:
            return
        self._deleted_at[uid] = time.monotonic()
        for status in (*pod["status"].get("containerStatuses", []), *pod["status"].get("initContainerStatuses", [])):
            if "running" in status["state"]:
                await asyncio.to_thread(self._plane.crash_container, pod, status["name"], KILLED)
        hooks = (
            each.get("lifecycle", {}).get("preStop", {}) for each in spec["containers"] + spec.get("initContainers", [])
        )
        if any("sleep" in hook for hook in hooks):  # the kubelet itself sleeps, with or without the container
            await self._request("DELETE", path, {"gracePeriodSeconds": 0}, None)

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
        if resource.name == CRDS and "deletionTimestamp" not in metadata and metadata["name"] in self.crds:
            await self._shrink(path, self.crds[metadata["name"]])
        if "deletionTimestamp" not in metadata or metadata.get("deletionGracePeriodSeconds", 0) > grace:
            await self._request("DELETE", path, {"gracePeriodSeconds": grace, "propagationPolicy": "Background"}, None)
        elif resource.name == "pods" and grace:
            await self._cut_short(path, obj)
        elif resource.name == CRDS:
            await self._finish_off(path, metadata["name"])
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


def name_of(key: Key) -> str:
    return "/".join(filter(None, key))

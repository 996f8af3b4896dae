"""Returns a cluster to the state in which it started, and verifies that it is there."""

import asyncio
import contextlib
import time
from typing import Any

from unkind.clusters.plane import START_TIMEOUT, ControlPlane
from unkind.kube.client import CRDS
from unkind.kube.connection import MERGE_PATCH, METADATA_ONLY, Unreachable
from unkind.kube.discovery import Resource
from unkind.kube.streaming import AsyncClient
from unkind.model.errors import ApiError
from unkind.model.objects import Object
from unkind.system.background import poll

Key = tuple[str, str, str]  # resource, namespace, name

_TIMEOUT = 30
_FIRST_NAMESPACES = ("default", "kube-node-lease", "kube-public", "kube-system")
# These get in the way of the clean-up itself, so they go first.
_GATEKEEPERS = ("admissionregistration.k8s.io", "apiregistration.k8s.io")
# The cluster rewrites these by itself, so only the fields that a test could have set are compared.
_RESTLESS = ("nodes", "pods", "daemonsets.apps", "deployments.apps", "replicasets.apps")
_RESTLESS_GROUPS = ("flowcontrol.apiserver.k8s.io", "coordination.k8s.io", "apiregistration.k8s.io")


class Baseline:
    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._marks: dict[Key, Any] = {}

    @classmethod
    def of(cls, plane: ControlPlane) -> "Baseline":
        """Waits until kube-controller-manager has furnished the cluster, and notes what is in it."""

        def is_furnished() -> bool:
            plane.check()
            return _is_furnished(plane)

        poll(
            is_furnished,
            START_TIMEOUT,
            lambda: "kube-controller-manager did not set up the first namespaces.",
        )
        baseline = cls(plane)
        plane.background.run(baseline._take())
        return baseline

    def restore(self) -> str | None:
        """Returns what is still different, if anything."""
        try:
            self._plane.discovery.refresh()
            difference = self._plane.background.run(self._restore())
            self._plane.discovery.refresh()
        except (ApiError, Unreachable) as error:
            return str(error)
        return difference

    async def _take(self) -> None:
        async with contextlib.aclosing(_Sweeper(self._plane)) as sweeper:
            present = await sweeper.inventory()
        self._marks = {key: _mark(*found) for key, found in present.items() if key[0] != "events"}

    async def _restore(self) -> str | None:
        deadline = time.monotonic() + _TIMEOUT
        async with contextlib.aclosing(_Sweeper(self._plane)) as sweeper:
            present = await sweeper.inventory()
            while extra := {key: found for key, found in present.items() if key not in self._marks}:
                if time.monotonic() > deadline:
                    return f"{'/'.join(filter(None, next(iter(extra))))} could not be deleted"
                await sweeper.remove(list(extra.values()))
                # Look at everything again only once the known leftovers are gone.
                present = await sweeper.inventory({resource for resource, _ in extra.values()})
                if present.keys() <= self._marks.keys():
                    present = await sweeper.inventory()
                else:
                    await asyncio.sleep(0.01)
        for key, mark in self._marks.items():
            if key not in present or _mark(*present[key]) != mark:
                return f"{'/'.join(filter(None, key))} was {'changed' if key in present else 'deleted'}"
        return None


def _is_furnished(plane: ControlPlane) -> bool:
    def count(plural: str, name: str) -> int:
        query = {"fieldSelector": f"metadata.name={name}"}
        return len(
            plane.connection.request("GET", f"/api/v1/{plural}", query=query, headers=METADATA_ONLY)["items"] or []
        )

    if min(count("serviceaccounts", "default"), count("configmaps", "kube-root-ca.crt")) < len(_FIRST_NAMESPACES):
        return False
    return bool(plane.client.find("/api/v1/namespaces/default/services/kubernetes"))


def _is_system_churn(resource: Resource, obj: Object) -> bool:
    """What the control plane and real nodes keep making and renewing for themselves."""
    metadata = obj["metadata"]
    if resource.plural == "leases":
        return "apiserver.kubernetes.io/identity" in (metadata.get("labels") or {})
    if resource.plural in ("endpoints", "endpointslices"):
        return (metadata["namespace"], metadata["name"]) == ("default", "kubernetes")
    if resource.plural == "certificatesigningrequests":
        return bool(metadata["name"].startswith("csr-"))
    return "kubernetes.io/config.mirror" in (metadata.get("annotations") or {})


def _mark(resource: Resource, obj: Object) -> Any:
    """Equal for two versions of an object unless someone has changed it."""
    metadata = obj["metadata"]
    is_aggregated = resource.plural == "clusterroles" and metadata["name"] in ("admin", "edit", "view")
    if is_aggregated or resource.name in _RESTLESS or resource.group in _RESTLESS_GROUPS:
        settable = [metadata.get(key) for key in ("uid", "labels", "annotations", "generation", "finalizers")]
        return [*settable, obj.get("spec"), obj.get("status", {}).get("capacity")]
    return metadata["resourceVersion"]


class _Sweeper:
    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._client = AsyncClient(plane.connection)
        self._slots = asyncio.Semaphore(4)  # each connection costs a TLS handshake

    async def aclose(self) -> None:
        await self._client.close()

    async def inventory(self, resources: set[Resource] | None = None) -> dict[Key, tuple[Resource, Object]]:
        served = self._plane.discovery.preferred.values()
        kinds = resources or [r for r in served if {"list", "delete"} <= r.verbs and r.name != "events.events.k8s.io"]
        listings = await asyncio.gather(*map(self._list, kinds))
        return {
            (resource.name, obj["metadata"].get("namespace", ""), obj["metadata"]["name"]): (resource, obj)
            for resource, objects in zip(kinds, listings, strict=True)
            for obj in objects
            if not _is_system_churn(resource, obj)
        }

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

    async def _list(self, resource: Resource) -> list[Object]:
        headers = None if resource.name in ("pods", "nodes") else METADATA_ONLY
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
            # A refused write leaves the object there, and so is tried again.
            if error.status != 404 and method == "GET":
                raise
            return {}

"""Makes, grows and deletes the volumes of the classes that name it, for one run. For use on the background loop."""

import asyncio
from collections.abc import Awaitable, Callable

from unkind.clusters.following import follow
from unkind.clusters.simulated.fleet import HOST_NODE
from unkind.clusters.volumes import claims, default_class
from unkind.clusters.volumes.expansion import expand
from unkind.clusters.volumes.folders import ROOT, Folders
from unkind.clusters.volumes.requests import VOLUMES, NotYet, Outdated, Requests
from unkind.kube.connection import Connection
from unkind.kube.streaming import AsyncClient
from unkind.model.objects import Object
from unkind.system.background import Tasks

Name = tuple[str, str]  # a claim's namespace and name; a volume's namespace is empty
_RETRY_PAUSE = 0.5
_STATIC_VOLUME = "unkind/static-volume"


class Provisioner:
    def __init__(
        self, connection: Connection, on_failure: Callable[[BaseException], None], folders: Folders | None = None
    ) -> None:
        """Without `folders`, a volume holds nothing and serves on any node."""
        self._connection, self._folders = connection, folders
        self._tasks = Tasks(on_failure)
        self._claims: dict[Name, Object] = {}
        self._volumes: dict[str, Object] = {}
        self._host_pods: dict[str, set[Name]] = {}  # the claims of each, by uid
        self._has_news: dict[Name, bool] = {}  # for each object that is being tended

    async def start(self) -> None:
        client = self._client = AsyncClient(self._connection)
        self._requests, whose = Requests(client), "The volume provisioner's"
        self._tasks.spawn(follow(client, whose, "/api/v1/persistentvolumeclaims", self._claim_changed))
        self._tasks.spawn(follow(client, whose, VOLUMES, self._volume_changed))
        self._tasks.spawn(follow(client, whose, "/api/v1/pods", self._host_pod_changed, f"spec.nodeName={HOST_NODE}"))

    async def close(self) -> None:
        await self._tasks.cancel()
        await self._client.close()

    def _claim_changed(self, claim: Object, exists: bool) -> None:
        name = claim["metadata"]["namespace"], claim["metadata"]["name"]
        if exists:
            self._claims[name] = claim
            self._wake(name, self._tend_claim)
        else:
            self._claims.pop(name, None)

    def _volume_changed(self, volume: Object, exists: bool) -> None:
        name = volume["metadata"]["name"]
        if not exists:
            self._volumes.pop(name, None)
            return
        self._volumes[name] = volume
        self._wake(("", name), self._tend_volume)
        if not claims.class_of(volume):
            concerned = [each for each, claim in self._claims.items() if claim["status"]["phase"] == "Pending"]
        else:
            concerned = [(held.get("namespace"), held.get("name"))] if (held := volume["spec"].get("claimRef")) else []
        for each in concerned:
            self._wake(each, self._tend_claim)

    def _host_pod_changed(self, pod: Object, exists: bool) -> None:
        self._host_pods.pop(pod["metadata"]["uid"], None)
        if exists:
            names = {(pod["metadata"]["namespace"], name) for name in claims.claimed_by(pod)}
            self._host_pods[pod["metadata"]["uid"]] = names
            for name in names:
                self._wake(name, self._tend_claim)

    def _wake(self, name: Name, tend: Callable[[Name], Awaitable[None]]) -> None:
        """One task at a time for each object, which looks again if anything has happened meanwhile."""

        async def work() -> None:
            while self._has_news[name]:
                self._has_news[name] = False
                try:
                    await tend(name)
                except Outdated:
                    pass
                except NotYet:
                    self._has_news[name] = True
                    await asyncio.sleep(_RETRY_PAUSE)
            del self._has_news[name]

        if name not in self._has_news:
            self._tasks.spawn(work())
        self._has_news[name] = True

    async def _tend_claim(self, name: Name) -> None:
        if not (claim := self._claims.get(name)):
            return
        if claim["status"]["phase"] == "Bound":
            if claims.has_grown(claim) and _is_ours(self._volumes.get(claim["spec"].get("volumeName"))):
                await expand(self._requests, claim)
        elif "deletionTimestamp" in claim["metadata"] or await self._give_static_volume(claim):
            return
        elif claims.is_due(claim):
            await self._provision(claim)
        elif any(name in names for names in self._host_pods.values()):
            await self._select_host(claim)

    async def _tend_volume(self, name: Name) -> None:
        if not (volume := self._volumes.get(name[1])) or not _is_ours(volume):
            return
        if (volume["status"].get("phase"), volume["spec"]["persistentVolumeReclaimPolicy"]) == ("Released", "Delete"):
            if self._folders:
                await self._folders.remove(name[1])
            await self._requests.send("DELETE", f"{VOLUMES}/{name[1]}", {"preconditions": _version(volume)})

    async def _give_static_volume(self, claim: Object) -> bool:
        """A claim that named no class gets a volume that has none, as it would if there were no default class."""
        static = [volume for volume in self._volumes.values() if not claims.class_of(volume)]
        if not (static and claims.is_defaulted(claim) and await self._class_of(claim)):
            return False
        for volume in static:
            if volume["spec"].get("claimRef", {}).get("uid") == claim["metadata"]["uid"]:
                if volume["status"].get("phase") == "Bound":  # a claim that names it would wait for a resync
                    await self._requests.annotate(claim, _STATIC_VOLUME, volume["metadata"]["name"])
                return True
        if _volume_name(claim) in self._volumes or not (chosen := claims.best_fit(claim, static)):
            return False
        patch = {"metadata": _version(chosen), "spec": {"claimRef": claims.reference(claim)}}
        await self._requests.send("PATCH", f"{VOLUMES}/{chosen['metadata']['name']}", patch)
        return True

    async def _select_host(self, claim: Object) -> None:
        """The pods of an operator on this machine bypass the scheduler, which would do this."""
        is_open = not (claim["spec"].get("volumeName") or claims.annotation(claim, claims.SELECTED_NODE))
        if is_open and (await self._class_of(claim) or {}).get("volumeBindingMode") == "WaitForFirstConsumer":
            await self._requests.annotate(claim, claims.SELECTED_NODE, HOST_NODE)

    async def _provision(self, claim: Object) -> None:
        if (name := _volume_name(claim)) in self._volumes:
            return
        if not (storage_class := await self._class_of(claim)):
            raise NotYet
        if obstacle := claims.obstacle(claim, has_devices=not self._folders):
            await self._refuse(claim, obstacle)
            return
        spec = {
            "capacity": {"storage": claims.requested(claim)},
            "accessModes": claim["spec"]["accessModes"],
            "volumeMode": claim["spec"].get("volumeMode"),
            "volumeAttributesClassName": claim["spec"].get("volumeAttributesClassName") or None,
            "storageClassName": storage_class["metadata"]["name"],
            "persistentVolumeReclaimPolicy": storage_class["reclaimPolicy"],
            "claimRef": claims.reference(claim),
            "hostPath": {"path": f"{ROOT}/{name}", "type": "Directory"},
        }
        if self._folders:
            nodes = (await self._requests.send("GET", "/api/v1/nodes"))["items"] or []
            if not (node := self._folders.choose(claim, storage_class, nodes)):
                await self._refuse(claim, "finds no node within the class's allowedTopologies. Label one first")
                return
            spec["nodeAffinity"] = await self._folders.make(name, node)
        metadata = {"name": name, "annotations": {claims.PROVISIONED_BY: default_class.PROVISIONER}}
        await self._requests.send("POST", VOLUMES, {"metadata": metadata, "spec": spec})

    async def _refuse(self, claim: Object, why: str) -> None:
        await self._requests.warn(claim, "ProvisioningFailed", f"{default_class.PROVISIONER} {why}.")

    async def _class_of(self, claim: Object) -> Object | None:
        """Only if it names this provisioner."""
        classes = (await self._requests.send("GET", default_class.CLASSES))["items"] or []
        wanted = claims.class_of(claim), default_class.PROVISIONER
        return next((each for each in classes if (each["metadata"]["name"], each["provisioner"]) == wanted), None)


def _volume_name(claim: Object) -> str:
    return f"pvc-{claim['metadata']['uid']}"


def _is_ours(volume: Object | None) -> bool:
    return volume is not None and claims.annotation(volume, claims.PROVISIONED_BY) == default_class.PROVISIONER


def _version(obj: Object) -> Object:
    return {"resourceVersion": obj["metadata"]["resourceVersion"]}

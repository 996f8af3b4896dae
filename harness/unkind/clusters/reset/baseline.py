"""What a cluster held when it started, and the way back to that."""

import asyncio
import contextlib
import time

from unkind.clusters.plane import FIRST_NAMESPACES, START_TIMEOUT, ControlPlane, ResetRefused
from unkind.clusters.refusals import is_malformed
from unkind.clusters.reset import marks
from unkind.clusters.reset.caches import Caches
from unkind.clusters.reset.kept import Kept
from unkind.clusters.reset.sweeper import API_SERVICES, Inventory, Key, Sweeper, name_of
from unkind.kube.client import CRDS, served_versions
from unkind.kube.connection import METADATA_ONLY, Unreachable
from unkind.model.errors import ApiError
from unkind.model.events import Change
from unkind.model.objects import revision_of
from unkind.system.background import poll

_TIMEOUT = 30
_CATCH_UP = 2  # for what the cluster derives from the deleted objects: aggregated roles and discovery


class Baseline:
    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._first: Inventory = {}
        self._served: set[str] = set()
        self._living: dict[str, str] = {}  # the resource of each custom object that the run has seen, by uid
        self._caches: Caches | None = None
        self._kept: Kept | None = None

    def take(self) -> None:
        """Waits until kube-controller-manager has furnished the cluster, and notes what is in it."""

        def is_furnished() -> bool:
            self._plane.check()
            return _is_furnished(self._plane)

        poll(is_furnished, START_TIMEOUT, lambda: "kube-controller-manager did not set up the namespaces and roles.")
        self._plane.discovery.refresh()
        self._served = set(self._plane.discovery.preferred)
        self._plane.background.run(self._take())

    def observe(self, change: Change) -> None:
        if change.action == "DELETED":
            self._living.pop(change.uid, None)
        elif change.resource not in self._served:
            self._living[change.uid] = change.resource

    def keep(self) -> None:
        """Notes what a set-up has added, for a `restore` that is to leave it."""

        async def take() -> Kept:
            async with contextlib.aclosing(Sweeper(self._plane)) as sweeper:
                return Kept(await sweeper.everything(), self._first)

        self._plane.discovery.refresh()
        self._kept = self._plane.background.run(take())

    def restore(self) -> str | None:
        """Returns what is still different, if anything."""
        self._kept = self._kept if self._plane.has_set_up else None
        living, self._living = self._living, {}
        try:
            self._plane.discovery.refresh()
            if hidden := set(living.values()) - self._plane.discovery.preferred.keys():
                return f"{min(hidden)} may have outlived their CRD, and would return with it"
            return self._plane.background.run(self._restore()) or self._await_discovery()
        except (ApiError, Unreachable) as error:
            if isinstance(error, ApiError) and is_malformed(error):
                raise ResetRefused(
                    f"The reset of a used cluster failed: {error}\n"
                    "Unless the test before this one causes that refusal, this is a bug in unkind: please report it."
                ) from error
            return str(error)

    def close(self) -> None:
        if self._caches:
            caches, self._caches = self._caches, None
            self._plane.background.run(caches.close())

    async def _take(self) -> None:
        async with contextlib.aclosing(Sweeper(self._plane)) as sweeper:
            present = await sweeper.inventory(whole=True)
        self._first = {key: found for key, found in present.items() if key[0] != "events"}
        self._caches = Caches(self._plane)
        await self._caches.follow()

    async def _restore(self) -> str | None:
        assert self._caches
        deadline, swept = time.monotonic() + _TIMEOUT, set[str]()
        async with contextlib.aclosing(Sweeper(self._plane)) as sweeper:
            await sweeper.clear_the_way(self._first)
            self._plane.definitions.spare(list(sweeper.crds.values()))
            staying, kept = self._first.keys() | self._spared(), self._kept

            def extra_in(present: Inventory) -> Inventory:
                return {
                    key: it for key, it in present.items() if key not in staying and not (kept and kept.spares(key))
                }

            present = await sweeper.inventory()
            if kept:
                await kept.put_back(sweeper, present)  # first, or an owner would replace what is swept away
            while extra := extra_in(present):
                if time.monotonic() > deadline:
                    return f"{name_of(next(iter(extra)))} could not be deleted. {sweeper.refusal}".strip()
                swept.update(key[0] for key in extra)
                await sweeper.remove(list(extra.values()))
                # Look at everything again only once the known leftovers are gone.
                present = await sweeper.inventory({resource for resource, _ in extra.values()})
                if not extra_in(present):
                    present = await sweeper.inventory()
                else:
                    await asyncio.sleep(0.01)
            if kept and (difference := await kept.difference(sweeper, present)):
                return difference
            for key, (resource, first) in self._first.items():
                if kept and key in kept.objects:
                    continue
                if key not in present:
                    if not marks.may_vanish(resource, first):
                        return f"{name_of(key)} was deleted"
                elif revision_of(present[key][1]) != revision_of(first) and not await self._is_same(key, sweeper):
                    return f"{name_of(key)} was changed"
        return await self._caches.flush(swept)

    def _spared(self) -> set[Key]:
        """The CRDs, and the APIServices that the apiserver keeps for them."""
        crds = self._plane.definitions.spared
        services = {f"{version}.{crd['spec']['group']}" for crd in crds.values() for version in served_versions(crd)}
        return {(CRDS, "", name) for name in crds} | {(API_SERVICES, "", name) for name in services}

    async def _is_same(self, key: Key, sweeper: Sweeper) -> bool:
        resource, first = self._first[key]
        if not marks.is_restless(resource, first):
            return False
        deadline = time.monotonic() + _CATCH_UP
        while obj := await sweeper.read(resource, first):
            if marks.essence(resource, obj) == marks.essence(resource, first):
                return True
            if "aggregationRule" not in obj or time.monotonic() > deadline:
                return False
            await asyncio.sleep(0.01)
        return marks.may_vanish(resource, first)

    def _await_discovery(self) -> str | None:
        discovery, deadline = self._plane.discovery, time.monotonic() + _CATCH_UP
        wanted = self._served | self._plane.definitions.spared.keys()
        wanted |= {name for resource, _, name in (self._kept.objects if self._kept else ()) if resource == CRDS}
        discovery.refresh()
        while different := wanted.symmetric_difference(discovery.preferred):
            if time.monotonic() > deadline:
                return f"{min(different)} is {'no longer' if min(different) in wanted else 'still'} served"
            time.sleep(0.01)
            discovery.refresh()
        return None


def _is_furnished(plane: ControlPlane) -> bool:
    def count(plural: str, name: str) -> int:
        query = {"fieldSelector": f"metadata.name={name}"}
        return len(
            plane.connection.request("GET", f"/api/v1/{plural}", query=query, headers=METADATA_ONLY)["items"] or []
        )

    if min(count("serviceaccounts", "default"), count("configmaps", "kube-root-ca.crt")) < len(FIRST_NAMESPACES):
        return False
    return bool(plane.client.find("/api/v1/namespaces/default/services/kubernetes")) and _are_roles_aggregated(plane)


def _are_roles_aggregated(plane: ControlPlane) -> bool:
    def rules(role: str) -> set[bytes]:
        return marks.rules(plane.connection.request("GET", f"/apis/rbac.authorization.k8s.io/v1/clusterroles/{role}"))

    expected: set[bytes] = set()
    for role in ("view", "edit", "admin"):  # each takes in the one before
        expected |= rules(f"system:aggregate-to-{role}")
        if not expected <= rules(role):
            return False
    return True

"""What a test's set-up has made, and the way back to it after a run."""

from unkind.clusters.reset import marks
from unkind.clusters.reset.sweeper import API_SERVICES, Inventory, Key, Sweeper, name_of
from unkind.clusters.simulated.fleet import HOST_NODE, is_operators
from unkind.kube.client import CRDS
from unkind.kube.discovery import Resource
from unkind.model.objects import Object, revision_of

_DERIVED = ("endpoints", "endpointslices.discovery.k8s.io")  # these follow their Service by themselves


class Kept:
    def __init__(self, present: Inventory, first: Inventory) -> None:
        """`first` is what the cluster began with."""
        self.objects = {
            key: (resource, obj)
            for key, (resource, obj) in present.items()
            if (_essence(resource, obj) != _essence(*first[key]) if key in first else not _is_made_anew(key, obj))
        }

    def spares(self, key: Key) -> bool:
        return key in self.objects or key[0] in _DERIVED

    async def put_back(self, sweeper: Sweeper, present: Inventory) -> None:
        for key, resource, kept, now in await self._changed(sweeper, present):
            if key[0] != CRDS and now.get("metadata", {}).get("uid") == kept["metadata"]["uid"]:
                await sweeper.replace(resource, kept, with_status=not marks.is_restless(resource, kept))

    async def difference(self, sweeper: Sweeper, present: Inventory) -> str | None:
        for key, resource, kept, now in await self._changed(sweeper, present):
            if now.get("metadata", {}).get("uid") != kept["metadata"]["uid"]:
                return f"the test deletes {name_of(key)}, which its set-up made"
            if _essence(resource, now) != _essence(resource, kept):
                return f"{name_of(key)} cannot be changed back"
        return None

    async def _changed(self, sweeper: Sweeper, present: Inventory) -> list[tuple[Key, Resource, Object, Object]]:
        return [
            (
                key,
                resource,
                kept,
                sweeper.crds.get(key[2], {}) if key[0] == CRDS else await sweeper.read(resource, kept),
            )
            for key, (resource, kept) in self.objects.items()
            if key[0] not in _DERIVED and resource.plural != "leases" and "aggregationRule" not in kept
            if key not in present or revision_of(present[key][1]) != revision_of(kept)
        ]


def _is_made_anew(key: Key, obj: Object) -> bool:
    """By each run, because it stands for a process of that run or leads to one."""
    resource, namespace, name = key
    if resource.startswith("leases.") and namespace != "kube-node-lease":
        return True
    leads_out = "webhookconfigurations." in resource or (resource == API_SERVICES and obj["spec"].get("service"))
    return bool(leads_out) or resource == "events" or name == HOST_NODE or is_operators(obj)


def _essence(resource: Resource, obj: Object) -> Object:
    essence = marks.essence(resource, obj)
    if resource.name == CRDS:  # its conversion leads to a process of the run
        essence["spec"] = {**essence["spec"], "conversion": None}
    return essence

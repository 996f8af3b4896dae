"""A list and a watch that never end, for the parts of a cluster that the harness plays."""

from collections.abc import Callable

from unkind.clusters.refusals import Patience
from unkind.kube.connection import Unreachable
from unkind.kube.streaming import AsyncClient
from unkind.model.errors import ApiError
from unkind.model.objects import Object, revision_of


async def follow(
    client: AsyncClient, whose: str, path: str, changed: Callable[[Object, bool], None], fields: str | None = None
) -> None:
    """Calls `changed` with an object and whether it exists: for each change, and for all of them after a gap."""
    known: dict[str, Object] = {}
    patience = Patience(client, f"{whose} watch of {path}")
    while True:
        try:
            listing = await client.request("GET", path, query={"fieldSelector": fields})
            listed = {obj["metadata"]["uid"]: obj for obj in listing["items"] or []}
            for uid in known.keys() - listed.keys():
                changed(known[uid], False)
            known = listed
            for obj in sorted(known.values(), key=lambda obj: obj["metadata"]["creationTimestamp"]):
                changed(obj, True)
            async for action, obj in client.watch(path, revision_of(listing), fieldSelector=fields):
                patience.forgive()
                if action == "DELETED":
                    changed(known.pop(obj["metadata"]["uid"], obj), False)
                elif action != "BOOKMARK":
                    known[obj["metadata"]["uid"]] = obj
                    changed(obj, True)
        except (ApiError, Unreachable) as error:
            await patience.endure(error)

"""The recording of one resource: every change, or else a declared gap."""

import asyncio
from collections.abc import Callable

from unkind.kube.connection import METADATA_ONLY, Unreachable
from unkind.kube.discovery import Resource
from unkind.kube.streaming import AsyncClient
from unkind.model.errors import ApiError
from unkind.model.events import Change, Recording
from unkind.model.objects import Object, revision_of
from unkind.system.journal import Journal

Key = tuple[str, str]
_MOST_REVISIONS_TO_REPLAY = 2000
_RETRY_PAUSE = 0.05


def _key(obj: Object) -> Key:
    return obj["metadata"].get("namespace", ""), obj["metadata"]["name"]


class Stream:
    def __init__(
        self,
        client: AsyncClient,
        journal: Journal,
        cluster: str,
        resource: Resource,
        on_change: Callable[[Change, Object], None],
    ) -> None:
        self._client, self._journal, self._cluster, self._on_change = client, journal, cluster, on_change
        self.resource = resource
        self.latest: dict[Key, Change] = {}
        self.revision = 0  # nothing up to here is still to come
        self.promised = 0  # a write with this revision is known to have happened
        self._drained_at = 0
        self.ended = False
        self._progress = asyncio.Event()

    async def begin(self) -> None:
        await self._relist(gap="")

    async def follow(self) -> None:
        try:
            while True:
                try:
                    await self._watch()
                except (Unreachable, ApiError) as error:
                    if isinstance(error, ApiError) and error.status == 404:  # its CRD is gone
                        self._adopt([], self.revision, listed=False)
                        return
                    await asyncio.sleep(_RETRY_PAUSE)
        finally:
            self.ended = True
            self._progress.set()

    async def drain(self) -> int:
        """Waits until all that has happened so far is recorded, and returns the cluster's revision."""
        listing = await self._list(headers=METADATA_ONLY)
        revision = revision_of(listing)
        present = {_key(item): revision_of(item) for item in listing["items"] or []}
        target = max(self.promised, *present.values(), 0)
        while not self.ended and self.revision < revision:
            if self.revision >= target and all(key in present for key in self.latest):
                break
            self._progress.clear()
            await self._progress.wait()
        self._drained_at = max(self._drained_at, revision)
        return revision

    async def _watch(self) -> None:
        try:
            async for action, obj in self._client.watch(self.resource.path(), self.revision):
                if action != "BOOKMARK":
                    self._record(action, obj, revision_of(obj), listed=False)
                self._advance(revision_of(obj))
        except ApiError as error:
            if error.status != 410:
                raise
            await self._replay_missed()

    async def _replay_missed(self) -> None:
        """A restarted apiserver's watch cache forgets the past, but etcd can still list each revision."""
        current = revision_of(await self._list({"limit": 1}))
        self._advance(self._drained_at)
        if current - self.revision > _MOST_REVISIONS_TO_REPLAY:
            await self._relist(gap=f"the watch expired {current - self.revision} revisions behind")
            return
        try:
            for revision in range(self.revision + 1, current + 1):
                listing = await self._list({"resourceVersion": revision, "resourceVersionMatch": "Exact"})
                self._adopt(listing["items"] or [], revision, listed=False)
        except ApiError as error:
            if error.status != 410:
                raise
            await self._relist(gap=f"the revisions after {self.revision} were compacted before they were read")

    async def _relist(self, gap: str) -> None:
        listing = await self._list()
        self._adopt(listing["items"] or [], revision_of(listing), listed=True)
        self._journal.add(
            Recording(
                cluster=self._cluster,
                resource=self.resource.name,
                names=sorted(self.resource.spellings),
                namespaced=self.resource.namespaced,
                revision=self.revision,
                gap=gap,
            )
        )

    async def _list(self, query: Object | None = None, headers: dict[str, str] | None = None) -> Object:
        for _ in range(200):
            try:
                return await self._client.request("GET", self.resource.path(), query=query, headers=headers)
            except ApiError as error:
                if error.status != 429:  # the answer of a watch cache that is still filling
                    raise
                await asyncio.sleep(_RETRY_PAUSE)
        raise Unreachable(f"The apiserver keeps answering a list of {self.resource.name} with 429.")

    def _adopt(self, items: list[Object], revision: int, *, listed: bool) -> None:
        uids = {item["metadata"].get("uid", "") for item in items}
        for gone in [change for change in self.latest.values() if change.uid not in uids]:
            self._record("DELETED", gone.object, revision, listed=listed)
        for item in items:
            known = self.latest.get(_key(item))
            if known is None or known.revision != revision_of(item):
                whole = {"apiVersion": self.resource.api_version, "kind": self.resource.kind, **item}
                self._record("MODIFIED" if known else "ADDED", whole, revision_of(item), listed=listed)
        self._advance(revision)

    def _record(self, action: str, obj: Object, revision: int, *, listed: bool) -> None:
        namespace, name = key = _key(obj)
        change = Change(
            cluster=self._cluster,
            resource=self.resource.name,
            action=action,
            namespace=namespace,
            name=name,
            uid=obj["metadata"].get("uid", ""),
            revision=revision,
            listed=listed,
        )
        self._journal.add(change, obj)
        if action == "DELETED":
            self.latest.pop(key, None)
        else:
            self.latest[key] = change
        self._on_change(change, obj)

    def _advance(self, revision: int) -> None:
        self.revision = max(self.revision, revision)
        self._progress.set()

"""The recording of one resource: every change, or else a declared gap."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from dataclasses import replace

from unkind.kube.connection import METADATA_ONLY, Unreachable
from unkind.kube.discovery import Resource, is_built_in
from unkind.kube.streaming import AsyncClient
from unkind.model.errors import ApiError
from unkind.model.events import Change, Recording
from unkind.model.objects import Object, revision_of
from unkind.system.journal import Journal

Key = tuple[str, str]
_MOST_REVISIONS_TO_REPLAY = 2000
RETRY_PAUSE = 0.05
_CONVERSION_TIMEOUT = 5
_ALL = 1 << 30


def _key(obj: Object) -> Key:
    return obj["metadata"].get("namespace", ""), obj["metadata"]["name"]


class Stream:
    """Reads one version at a time. An `echo` keeps to its version, and is filed under a name that includes it."""

    def __init__(
        self,
        client: AsyncClient,
        journal: Journal,
        cluster: str,
        resource: Resource,
        on_change: Callable[[Change, Object], None],
        *,
        echo: bool,
    ) -> None:
        self._client, self._journal, self._cluster, self._on_change = client, journal, cluster, on_change
        self.resource, self.echo = resource, echo
        self.name = resource.versioned_name if echo else resource.name
        self.is_custom = not is_built_in(resource.group)
        self.latest: dict[Key, Change] = {}
        self.revision = 0  # nothing up to here is still to come
        self.promised = 0  # a write with this revision is known to have happened
        self.announced: Recording | None = None
        self._origin = self  # for an echo, the resource's own recording
        self.versions_read: set[str] = set()
        self._instead_of = ""
        self._may_convert = False
        self.drained_at = 0
        self._is_watching = False
        self._progress = asyncio.Event()

    def inherit(self, other: "Stream") -> None:
        """Takes over the past of the resource's own recording, if all of that is in this version."""
        self._origin = other
        if other.versions_read != {self.resource.version}:
            return
        for event in self._journal.history.events[:]:
            if isinstance(event, Change | Recording) and (event.cluster, event.resource) == (self._cluster, other.name):
                self._advance(event.revision)
                if isinstance(event, Change):
                    self._record(event.action, event.object, event.revision, listed=event.listed)
                else:
                    self._announce(event.gap, always=True)
        self._advance(other.revision)
        self.promised, self.drained_at = other.promised, other.drained_at

    async def _await(self, listing: Object, gives_up: Callable[[], bool]) -> bool:
        """Waits until all that led to the listing is recorded."""
        revision = revision_of(listing)
        present = {_key(item): revision_of(item) for item in listing["items"] or []}
        newest = max(present.values(), default=0)
        while self.revision < revision:
            # Without a watch, an object may have come and gone unseen.
            if (
                self._is_watching
                and self.revision >= max(newest, self.promised)
                and all(key in present for key in self.latest)
            ):
                break
            if gives_up():
                return False
            await self._next_progress()
        self.drained_at = max(self.drained_at, revision)
        return True

    async def _next_progress(self) -> None:
        self._progress.clear()
        await self._progress.wait()

    async def _watch(self) -> None:
        try:
            events = self._client.watch(self.resource.path(), self.revision, on_open=lambda: self._set_watching(True))
            async for action, obj in events:
                if action != "BOOKMARK":
                    self._record(action, obj, revision_of(obj), listed=False)
                self._advance(revision_of(obj))
        finally:
            self._set_watching(False)

    def _set_watching(self, is_watching: bool) -> None:
        self._is_watching = is_watching
        self._progress.set()

    async def _replay_missed(self, *, restate: bool = False) -> None:
        """A restarted apiserver's watch cache forgets the past, but etcd can still list each revision."""
        current = revision_of(await self._list(self.resource, {"limit": 1}))
        self._advance(self.drained_at)
        if current - self.revision > _MOST_REVISIONS_TO_REPLAY:
            await self._relist(gap=f"the watch expired {current - self.revision} revisions behind")
            return
        try:
            if not self.announced:
                self._adopt(await self._items_at(self.revision), self.revision, listed=True)
                self._announce()
            elif restate and self.latest:
                self._announce(always=self._restate(await self._items_at(self.revision)))
            for revision in range(self.revision + 1, current + 1):
                items = await self._items_at(revision)
                self._announce()
                self._adopt(items, revision, listed=False)
        except ApiError as error:
            if error.status == 410:
                await self._relist(gap=f"the revisions after {self.revision} were compacted before they were read")
            elif error.status in (400, 422) and self.is_custom:
                await self._relist(gap=f"its API server cannot list the revisions after {self.revision}")
            else:
                raise

    async def _relist(self, gap: str) -> None:
        listing = await self._list(self.resource)
        self._adopt(listing["items"] or [], revision_of(listing), listed=True)
        self._restate(listing["items"] or [] if self.announced and self.is_custom else [])
        self._announce(gap, always=True)

    async def _items_at(self, revision: int) -> list[Object]:
        listing = await self._list(self.resource, {"resourceVersion": revision, "resourceVersionMatch": "Exact"})
        return listing["items"] or []

    async def _list(self, version: Resource, query: Object | None = None, *, brief: bool = False) -> Object:
        headers = METADATA_ONLY if brief else None
        async with self._conversion_deadline(version):
            for _ in range(200):
                try:
                    return await self._client.request("GET", version.path(), query=query, headers=headers)
                except ApiError as error:
                    if error.status != 429:  # the answer of a watch cache that is filling, or cannot fill
                        raise
                    query = {"limit": _ALL, **(query or {})}  # with a limit, etcd answers in its place
                    await asyncio.sleep(RETRY_PAUSE)
        raise Unreachable(f"The apiserver keeps answering a list of {self.name} with 429.")

    @contextlib.asynccontextmanager
    async def _conversion_deadline(self, version: Resource) -> AsyncIterator[None]:
        """A conversion webhook that is frozen would hold up the answer for half a minute."""
        try:
            async with asyncio.timeout(_CONVERSION_TIMEOUT if self._may_convert else None):
                yield
        except TimeoutError:
            raise ApiError(504, f"GET {version.path()} got no answer within {_CONVERSION_TIMEOUT}s.") from None

    def _announce(self, gap: str = "", *, always: bool = False, is_readable: bool = True) -> None:
        resource, before = self.resource, self.announced
        if is_readable:
            self.versions_read.add(resource.version)
        names = resource.versioned_spellings if self.echo else resource.spellings
        if len(self.versions_read) > 1:
            names -= resource.versioned_spellings
        recording = Recording(
            cluster=self._cluster,
            resource=self.name,
            names=sorted(names) if is_readable else [],
            namespaced=resource.namespaced,
            revision=self.revision,
            gap=gap,
            version=resource.version,
            instead_of=self._instead_of,
            echo=self.echo,
        )
        if always or gap or not before or recording != replace(before, seq=0, time=0, revision=self.revision, gap=""):
            self.announced = recording
            self._journal.add(recording)

    def _restate(self, items: list[Object]) -> bool:
        """Another version, or a new schema, shows an object differently though nobody wrote to it."""
        differing = [
            item
            for item in map(self._whole, items)
            if (known := self.latest.get(_key(item))) and known.revision == revision_of(item) and known.object != item
        ]
        for item in differing:
            self._record("MODIFIED", item, revision_of(item), listed=True, echo=True)
        return bool(differing)

    def _whole(self, item: Object) -> Object:
        return {"apiVersion": self.resource.api_version, "kind": self.resource.kind, **item}

    def _adopt(self, items: list[Object], revision: int, *, listed: bool) -> None:
        uids = {item["metadata"].get("uid", "") for item in items}
        for gone in [change for change in self.latest.values() if change.uid not in uids]:
            self._record("DELETED", gone.object, revision, listed=listed)
        for item in items:
            known = self.latest.get(_key(item))
            if known is None or known.revision != revision_of(item):
                self._record("MODIFIED" if known else "ADDED", self._whole(item), revision_of(item), listed=listed)
        self._advance(revision)

    def _record(self, action: str, obj: Object, revision: int, *, listed: bool, echo: bool = False) -> None:
        namespace, name = key = _key(obj)
        change = Change(
            cluster=self._cluster,
            resource=self.name,
            action=action,
            namespace=namespace,
            name=name,
            uid=obj["metadata"].get("uid", ""),
            revision=revision,
            listed=listed,
            echo=echo or self.echo,
        )
        self._journal.add(change, obj)
        if action == "DELETED":
            self.latest.pop(key, None)
        else:
            self.latest[key] = change
        if not change.echo:
            self._on_change(change, obj)

    def _advance(self, revision: int) -> None:
        self.revision = max(self.revision, revision)
        self._progress.set()

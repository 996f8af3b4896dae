"""Decides which resources of a cluster are recorded. Everything here runs on the background loop."""

import asyncio
import contextlib
from collections.abc import Callable, Iterable

from unkind.kube.client import CRDS
from unkind.kube.connection import Connection, Unreachable
from unkind.kube.discovery import Discovery, Resource
from unkind.kube.streaming import AsyncClient
from unkind.model.errors import ApiError, HarnessError
from unkind.model.events import Change
from unkind.model.objects import Object, labels_of, revision_of
from unkind.recorder.stream import Stream
from unkind.system.background import Tasks
from unkind.system.journal import Journal

# What Kubernetes' own controllers change as a side effect. Anything else is recorded from its first use.
COMMON = (
    "pods",
    "nodes",
    "namespaces",
    "configmaps",
    "secrets",
    "services",
    "persistentvolumeclaims",
    "deployments.apps",
    "replicasets.apps",
    "statefulsets.apps",
    "daemonsets.apps",
    "jobs.batch",
    CRDS,
)
_DRAIN_TIMEOUT = 30


class Recorder:
    def __init__(self, connection: Connection, discovery: Discovery, journal: Journal, cluster: str) -> None:
        self._connection, self._discovery, self._journal, self._cluster = (
            connection,
            discovery,
            journal,
            cluster,
        )
        self._tasks = Tasks(journal.fail)
        self._streams: dict[str, Stream] = {}
        self._beginnings: dict[str, asyncio.Task[Exception | None]] = {}
        self.on_change: Callable[[Change, Object], None] = lambda change, obj: None
        self.on_created: Callable[[Resource, Object], None] = lambda resource, obj: None
        self.outages = 0  # faults that are keeping the apiserver from answering

    async def start(self, names: Iterable[str]) -> None:
        self._client = AsyncClient(self._connection)
        await asyncio.gather(*(self.record(self._discovery.preferred[name]) for name in names))

    async def record(self, resource: Resource) -> None:
        """Returns once every later change of the resource is sure to be seen."""
        known = self._streams.get(resource.name)
        if (known and not known.ended) or "watch" not in resource.verbs:
            return
        if resource.name not in self._beginnings:
            self._beginnings[resource.name] = self._tasks.spawn(self._begin(resource))
        if error := await asyncio.shield(self._beginnings[resource.name]):
            raise error

    async def notice(self, name: str) -> frozenset[str]:
        """Records a resource that a controller is about to use, and returns its spellings."""
        # While the apiserver is down, the controller's request must meet the outage rather than wait here.
        with contextlib.suppress(ApiError, Unreachable):
            if name not in self._discovery.preferred and not self.outages:
                await asyncio.to_thread(self._discovery.refresh)
            if name in self._discovery.preferred and not self.outages:
                await self.record(self._discovery.preferred[name])
        resource = self._discovery.preferred.get(name)
        return resource.spellings if resource else frozenset([name, name.partition(".")[0]])

    def created(self, name: str, obj: Object) -> None:
        """A controller made an object: a drain must wait for it, even if it is gone again by then."""
        if stream := self._streams.get(name):
            stream.promised = max(stream.promised, revision_of(obj))
        if (resource := self._discovery.preferred.get(name)) and revision_of(obj):
            self.on_created(resource, obj)

    def labels(self, resource: str, namespace: str, name: str) -> dict[str, str] | None:
        stream = self._streams.get(resource)
        change = stream and stream.latest.get((namespace, name))
        return labels_of(change.object) if change else None

    async def drain(self, names: Iterable[str] | None = None) -> int | None:
        """Catches up with the apiserver, and returns the revision up to which the history is whole."""
        if self.outages:
            return None
        streams = [self._streams[name] for name in names or self._streams if name in self._streams]
        try:
            async with asyncio.timeout(_DRAIN_TIMEOUT):
                revisions = await asyncio.gather(*(self._drain(s) for s in streams if not s.ended))
        except TimeoutError:
            raise HarnessError(
                f"The recording of cluster {self._cluster} did not catch up within {_DRAIN_TIMEOUT}s."
            ) from None
        return min(filter(None, revisions), default=None)

    async def close(self) -> None:
        await self._tasks.cancel()
        await self._client.close()

    async def _drain(self, stream: Stream) -> int | None:
        try:
            return await stream.drain()
        except ApiError as error:
            if error.status != 404:  # its CRD was just deleted
                raise
            return None

    async def _begin(self, resource: Resource) -> Exception | None:
        stream = Stream(self._client, self._journal, self._cluster, resource, self._changed)
        try:
            await stream.begin()
        except (ApiError, Unreachable) as error:
            return error
        finally:
            del self._beginnings[resource.name]
        self._streams[resource.name] = stream
        self._tasks.spawn(stream.follow())
        return None

    def _changed(self, change: Change, obj: Object) -> None:
        self.on_change(change, obj)
        if change.resource == CRDS and change.action == "MODIFIED" and not change.listed:
            self._tasks.spawn(self.notice(change.name))

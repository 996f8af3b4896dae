"""Decides which resources of a cluster are recorded. Everything here runs on the background loop."""

import asyncio
import contextlib
from collections.abc import Callable, Iterable

from unkind.kube.client import CRDS, served_versions
from unkind.kube.connection import Connection, Unreachable
from unkind.kube.discovery import Discovery, Resource, is_built_in
from unkind.kube.streaming import AsyncClient
from unkind.model.errors import ApiError, HarnessError
from unkind.model.events import Change
from unkind.model.objects import Object, labels_of, revision_of
from unkind.recorder.follower import Follower
from unkind.recorder.stream import RETRY_PAUSE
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
_TRIES_WHILE_DISCOVERY_LAGS = 40


class Recorder:
    def __init__(
        self, connection: Connection, discovery: Discovery, journal: Journal, cluster: str, *, is_ours: bool = True
    ) -> None:
        """In a cluster that is not ours, the user need not be allowed to read what no check asks for."""
        self._connection, self._discovery, self._journal = connection, discovery, journal
        self._cluster, self._is_ours = cluster, is_ours
        self._tasks = Tasks(journal.fail)
        self._streams: dict[str, Follower] = {}
        self._expected: dict[str, int] = {}  # names in checks that are not served yet, and from which revision
        self._crds: dict[str, Object | None] = {}  # the newest spec of each; None once it is deleted
        self._crds_made_at: dict[str, int] = {}
        self.on_change: Callable[[Change, Object], None] = lambda change, obj: None
        self.on_created: Callable[[Resource, Object], None] = lambda resource, obj: None
        self.outages = 0  # faults that are keeping the apiserver from answering

    async def start(self, names: Iterable[str]) -> None:
        self._client = AsyncClient(self._connection)
        await asyncio.gather(*(self.record(self._discovery.preferred[name]) for name in names))

    async def record(self, resource: Resource) -> None:
        """Returns once every later change of the resource is sure to be seen, if it can be read at all."""
        if "watch" not in resource.verbs:
            return
        await self._record_expected()
        stream = self._stream(resource, echo=False)
        if not (stream.announced or stream.trouble):
            await stream.renew()
            self._update_names()
        await stream.await_watch()

    async def record_for_check(self, spelling: str, resource: Resource) -> Exception | None:
        """Records the version that the spelling means. Returns why that cannot be read at present, if so."""
        echo = self._needs_echo(spelling, resource)
        await self.record(resource)
        own, stream = self._streams[resource.name], self._stream(resource, echo=echo)
        stream.is_needed = True
        if echo and not stream.revision:
            stream.inherit(own)
        if stream.ended and stream.trouble:  # it was refused while no check needed it
            stream.ended = False
            self._tasks.spawn(stream.follow())
        await (stream.drain() if stream.is_in_step and stream.is_custom else self._renew_if_astray(stream))
        if stream.ended and stream.trouble:
            raise stream.refusal()
        if not stream.revision:
            if not stream.is_custom or self.outages:
                raise stream.trouble or Unreachable(f"A fault has the apiserver of {self._cluster} down. Heal it.")
            # Once it reads, it begins with the present moment.
            stream.revision = (await own.drain() if echo else 0) or 0
            stream.is_overdue = not stream.revision
        self._update_names()
        return None if stream.is_gone else stream.trouble

    async def expect(self, spelling: str) -> None:
        """A check names something that is to be recorded as soon as it is served."""
        if spelling not in self._expected:
            self._expected[spelling] = await self.drain([CRDS]) or 0

    async def notice(self, name: str) -> frozenset[str]:
        """Records a resource that a controller is about to use, and returns its spellings."""
        # While the apiserver is down, the controller's request must meet the outage rather than wait here.
        if name not in self._discovery.preferred and not self.outages:
            await self._refresh()
        if name in self._discovery.preferred and not self.outages:
            await self.record(self._discovery.preferred[name])
        return self._discovery.spellings_of(name)

    async def follow_definition(self, crd: Object) -> None:
        """Records the objects of a served CRD, as it does for one that it has seen being made."""
        self._crds.setdefault(crd["metadata"]["name"], crd["spec"])
        await self.notice(crd["metadata"]["name"])

    def created(self, name: str, obj: Object) -> None:
        """A controller made an object: a drain must wait for it, even if it is gone again by then."""
        for stream in self._streams_of(name):
            stream.promised = max(stream.promised, revision_of(obj))
        if (resource := self._discovery.preferred.get(name)) and revision_of(obj):
            self.on_created(resource, obj)

    def kind_of(self, resource: str) -> str:
        return served.kind if (served := self._discovery.preferred.get(resource)) else resource.partition(".")[0]

    def labels(self, resource: str, namespace: str, name: str) -> dict[str, str] | None:
        stream = self._streams.get(resource)
        change = stream and stream.latest.get((namespace, name))
        return labels_of(change.object) if change else None

    async def drain(self, names: Iterable[str] | None = None) -> int | None:
        """Catches up with the apiserver, and returns the revision up to which the history is whole."""
        if self.outages:
            return None
        streams = [self._streams[name] for name in names or self._streams if name in self._streams]
        if not names:  # a version may go once the checks that named it are over
            streams = [stream for stream in streams if not (stream.echo and stream.trouble)]
        try:
            async with asyncio.timeout(_DRAIN_TIMEOUT):
                revisions = await asyncio.gather(*(stream.drain() for stream in streams))
        except TimeoutError:
            errors = "".join(f" {s.name}: {s.last_error}" for s in streams if s.last_error)
            raise HarnessError(
                f"The recording of cluster {self._cluster} did not catch up within {_DRAIN_TIMEOUT}s.{errors}"
            ) from None
        for stream in streams:
            if stream.ended and stream.trouble and stream.is_needed:
                raise stream.refusal()
            if names or not stream.echo:
                stream.declare_gap()
        return min(filter(None, revisions), default=None)

    async def close(self) -> None:
        await self._tasks.cancel()
        await self._client.close()

    def _stream(self, resource: Resource, *, echo: bool) -> Follower:
        name = resource.versioned_name if echo else resource.name
        if name not in self._streams:
            self._streams[name] = stream = Follower(
                self._client,
                self._journal,
                self._cluster,
                resource if echo else self._discovery.preferred.get(name, resource),
                self._changed,
                echo=echo,
                discovery=self._discovery,
                is_down=lambda: self.outages > 0,
            )
            stream.is_needed = self._is_ours
            self._tasks.spawn(stream.follow())
        return self._streams[name]

    def _streams_of(self, name: str) -> list[Follower]:
        return [stream for stream in self._streams.values() if stream.resource.name == name]

    def _needs_echo(self, spelling: str, resource: Resource) -> bool:
        """A custom resource's own recording may move to another version, which a check of this one must not."""
        stays = is_built_in(resource.group) and self._discovery.preferred[resource.name].version == resource.version
        return spelling in resource.versioned_spellings and not stays

    async def _renew_if_astray(self, stream: Follower) -> None:
        if not stream.is_in_step:
            await stream.renew()

    async def _record_expected(self) -> None:
        for spelling, since in list(self._expected.items()):
            if (resource := self._discovery.find(spelling)) and "watch" in resource.verbs:
                stream = self._stream(resource, echo=self._needs_echo(spelling, resource))
                stream.is_needed = True
                if not stream.revision:
                    stream.revision = max(since, self._crds_made_at.get(resource.name, 0))
                await self._renew_if_astray(stream)
                stream.is_overdue = not stream.revision
                self._expected.pop(spelling, None)

    def _update_names(self) -> None:
        for stream in self._streams.values():
            stream.update_names()

    async def _refresh(self) -> None:
        with contextlib.suppress(Unreachable):  # an outage; one that no fault caused stops the next drain
            try:
                await asyncio.to_thread(self._discovery.refresh)
            except ApiError as error:
                if error.status < 500 and error.status != 429 and not self.outages:
                    self._journal.fail(HarnessError(f"Cannot learn what {self._cluster} serves: {error}"))

    def _changed(self, change: Change, obj: Object) -> None:
        self.on_change(change, obj)
        if change.resource != CRDS or change.listed:
            return
        if change.action == "ADDED":
            self._crds_made_at[change.name] = change.revision
            for stream in self._streams_of(change.name):
                if stream.is_gone:
                    stream.skip_to(change.revision)
        conditions = obj.get("status", {}).get("conditions") or []
        is_established = any((each["type"], each["status"]) == ("Established", "True") for each in conditions)
        spec = obj["spec"] if is_established and change.action != "DELETED" else None
        if spec != self._crds.get(change.name):
            self._crds[change.name] = spec
            self._tasks.spawn(self._follow_crd(change.name, spec, served_versions(obj) if spec else set()))

    async def _follow_crd(self, name: str, spec: Object | None, served: set[str]) -> None:
        """A watch that is older than a CRD's spec goes on for some seconds, by the old versions and schemas."""
        for _ in range(_TRIES_WHILE_DISCOVERY_LAGS):
            while self.outages:
                await asyncio.sleep(RETRY_PAUSE)
            if self._crds[name] is not spec:
                return
            if {each.version for each in self._discovery.versions(name)} == served:
                break
            await asyncio.sleep(RETRY_PAUSE)
            await self._refresh()
        await asyncio.gather(*(stream.renew() for stream in self._streams_of(name)))
        if served:
            await self.notice(name)
        self._update_names()

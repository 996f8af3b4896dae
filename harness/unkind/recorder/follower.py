"""Keeps a stream going while its versions come and go, and says so when it cannot."""

import asyncio
import contextlib
from collections.abc import Callable

from unkind.kube.connection import Unreachable
from unkind.kube.discovery import Discovery, Resource
from unkind.kube.streaming import AsyncClient
from unkind.model.errors import ApiError, HarnessError
from unkind.model.events import Change, Step
from unkind.model.objects import Object, revision_of
from unkind.recorder.stream import RETRY_PAUSE, Stream
from unkind.system.journal import Journal

_LONGEST_PAUSE = 1
_LAST_EVENTS_TIMEOUT = 2
_LONGEST_LAG = 1
_WATCH_CACHE_TIMEOUT = 2
_TRIES_WHILE_DISCOVERY_LAGS = 20


def _status(error: Exception | None) -> int:
    return error.status if isinstance(error, ApiError) else 0


class Follower(Stream):
    def __init__(
        self,
        client: AsyncClient,
        journal: Journal,
        cluster: str,
        resource: Resource,
        on_change: Callable[[Change, Object], None],
        *,
        echo: bool,
        discovery: Discovery,
        is_down: Callable[[], bool],
    ) -> None:
        super().__init__(client, journal, cluster, resource, on_change, echo=echo)
        self._discovery, self._is_down = discovery, is_down
        self.is_needed = False  # then a refusal is an error of the run
        self.is_overdue = False  # a check began before it could be read, and nothing says at which revision
        self.ended = False
        self.trouble: ApiError | Unreachable | None = None  # why it is not being read
        self.last_error: ApiError | Unreachable | None = None
        self._has_declared_gap = False
        self._askers: list[asyncio.Future[None]] = []
        self._asked = asyncio.Event()
        self._watch_is_due = 0.0

    @property
    def is_gone(self) -> bool:
        """Not served, and each of its objects was seen to be deleted: there is nothing to miss."""
        is_served = self.resource.name in self._discovery.preferred
        return _status(self.trouble) == 404 and not (is_served or self.latest or self.revision < self.promised)

    @property
    def is_in_step(self) -> bool:
        """Whether it reads the version that it should."""
        wanted = [each.version for each in self._versions()[:1]]
        return bool(self.announced) and not self.trouble and wanted == [self.resource.version]

    async def follow(self) -> None:
        is_behind, pause = True, RETRY_PAUSE
        try:
            while True:
                if self._is_down():
                    self._answer(len(self._askers))
                    await asyncio.sleep(RETRY_PAUSE)
                    continue
                try:
                    if is_behind or self._askers:
                        await self._catch_up()
                        is_behind = False
                    await self._watch_until_asked()
                    pause = RETRY_PAUSE
                except (ApiError, Unreachable) as error:
                    self.last_error = error
                    if self._is_refusal(error):
                        self._give_up(error)
                        return
                    is_behind = bool(self.trouble) or _status(error) == 410 or (self.is_custom and _status(error) > 0)
                    if _status(error) != 410 or self.trouble:
                        with contextlib.suppress(TimeoutError):
                            await asyncio.wait_for(self._asked.wait(), pause)
                        pause = min(2 * pause, _LONGEST_PAUSE if self.trouble else 4 * RETRY_PAUSE)
        finally:
            self.ended = True
            self._answer(len(self._askers))
            self._progress.set()

    async def renew(self) -> None:
        """Chooses the version anew and reads up to the present, or else leaves the reason in `trouble`."""
        if not self.ended:
            self._askers.append(answer := asyncio.get_running_loop().create_future())
            self._asked.set()
            await answer

    async def await_watch(self) -> None:
        """A new CRD's watch cache takes a moment to fill, and if the CRD goes, only a watch tells of its objects."""
        with contextlib.suppress(TimeoutError):  # it cannot fill while conversion is down; lists serve meanwhile
            async with asyncio.timeout_at(self._watch_is_due):
                while self.is_custom and not (self._is_watching or self.trouble or self.ended):
                    await self._next_progress()

    async def drain(self) -> int | None:
        """Waits until all that has happened so far is recorded, and returns the cluster's revision."""

        def gives_up() -> bool:
            return self.ended or bool(self.trouble) or (self.is_custom and not self._is_watching)

        if self.announced and not gives_up():
            with contextlib.suppress(ApiError):  # renewing meets it again, and judges it
                listing = await self._list(self.resource, brief=True)
                if await self._await(listing, gives_up):
                    return revision_of(listing)
        await self.renew()
        if self.trouble and not self.ended and not (self.is_custom and _status(self.trouble)):
            raise HarnessError(f"Cannot record {self.name} on {self._cluster}: {self.trouble}")
        return None if self.trouble or self.ended else self.revision

    def declare_gap(self) -> None:
        """Once for each time that it cannot be read."""
        if self.announced and self.trouble and not (self.is_gone or self.ended or self._has_declared_gap):
            self._has_declared_gap = True
            self._announce(f"it cannot be read ({str(self.trouble).rstrip('.')})", is_readable=not self.echo)

    def update_names(self) -> None:
        version = next((each for each in self._versions() if each.version == self.resource.version), None)
        if version and self.announced and not self.trouble and version != self.resource:
            self.resource = version
            self._announce()

    def skip_to(self, revision: int) -> None:
        """Its CRD was made at this revision, so nothing was written since the last one's objects went."""
        if not self.latest and self.revision >= self.promised:
            self.drained_at = max(self.drained_at, revision)

    def _versions(self) -> list[Resource]:
        served = self._discovery.versions(self.resource.name) if self.is_custom else [self.resource]
        self._may_convert = len(served) > 1
        return [each for each in served if not self.echo or each.version == self.resource.version]

    def _is_refusal(self, error: Exception) -> bool:
        passing = (404, 410, 429) if self.is_custom else (410, 429)
        return 300 <= _status(error) < 500 and _status(error) not in passing and not self._is_down()

    def _give_up(self, error: ApiError | Unreachable) -> None:
        self.trouble = error
        if self.announced:
            self._announce(is_readable=False)
        if self.is_needed:
            raise self.refusal()

    def refusal(self) -> HarnessError:
        return HarnessError(
            f"Cannot record {self.name} on {self._cluster}: {str(self.trouble).rstrip('.')}. "
            "The kubeconfig's user must be allowed to list and watch it in all namespaces."
        )

    def _answer(self, count: int) -> None:
        for answer in self._askers[:count]:
            if not answer.done():
                answer.set_result(None)
        del self._askers[:count]
        if not self._askers:
            self._asked.clear()

    async def _catch_up(self) -> None:
        askers = len(self._askers)
        if self.trouble or not self.announced:
            self._watch_is_due = asyncio.get_running_loop().time() + _WATCH_CACHE_TIMEOUT
        try:
            await self._read_what_is_served()
            self.trouble, self._has_declared_gap = None, False
        except (ApiError, Unreachable) as error:
            self.trouble = error
            if self.echo and self.announced and _status(error) and not self.is_gone:
                self._announce(is_readable=False)  # so that no new check starts from what may be stale
            raise
        finally:
            self._answer(askers)
            self._progress.set()

    async def _read_what_is_served(self) -> None:
        for _ in range(_TRIES_WHILE_DISCOVERY_LAGS):
            try:
                return await self._read_best_version()
            except ApiError as error:
                if error.status != 404 or not self.is_custom:
                    raise
                await asyncio.to_thread(self._discovery.refresh)
                if not self._versions():
                    raise
                await asyncio.sleep(RETRY_PAUSE)
        return await self._read_best_version()

    async def _read_best_version(self) -> None:
        """Only the stored version reads while conversion is down."""
        versions, before = self._versions(), self._instead_of
        errors: list[ApiError] = []
        for version in versions:
            self.resource, self._instead_of = version, versions[0].version if errors else ""
            try:
                await self._read()
            except ApiError as error:
                if error.status < 500:
                    raise
                errors.append(error)
                continue
            if errors and not before:
                text = f"record {self.name} on {self._cluster} as {version.version}, not {self._instead_of}"
                self._journal.add(Step(text=f"{text}: {errors[0]}"))
            return
        raise errors[0] if errors else ApiError(404, f"The cluster no longer serves {self.name}.")

    async def _try_one_object(self, version: Resource) -> None:
        """A get fails at once if conversion is down, whereas a list first waits for the watch cache."""
        if self._may_convert and (key := next(reversed(self.latest or self._origin.latest), None)):
            try:
                async with self._conversion_deadline(version):
                    await self._client.request("GET", version.path(*key))
            except ApiError as error:
                if error.status >= 500:  # the list that follows judges any other answer
                    raise

    async def _read(self) -> None:
        await self._try_one_object(self.resource)
        if self.revision:
            # What was last read in the preferred version is still true of the objects that have not changed.
            await self._replay_missed(restate=self.is_custom and not self._instead_of)
            self._announce()
        else:
            await self._relist(gap="it could not be read when a check of it began" if self.is_overdue else "")

    async def _watch_until_asked(self) -> None:
        watching = asyncio.create_task(self._watch())
        tasks = [watching, asyncio.create_task(self._until_asked())]
        if self._instead_of:
            tasks.append(asyncio.create_task(self._ask_once_converted()))
        elif self._may_convert:
            others = [v for v in self._discovery.versions(self.resource.name) if v.version != self.resource.version]
            tasks += [asyncio.create_task(self._witness(version)) for version in others]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _witness(self, version: Resource) -> None:
        """A watch whose events cannot be converted stays open and silent, so another version must tell of them."""
        while True:
            unseen = 0
            try:
                async for action, obj in self._client.watch(version.path(), self.revision):
                    if action != "BOOKMARK" and not await self._is_seen_soon(revision_of(obj)):
                        unseen = revision_of(obj)
                        break
            except (ApiError, Unreachable) as error:  # it may be the one that needs converting
                if _status(error) == 410:  # it can begin only from a later revision
                    raise
            if unseen:
                self.drained_at = max(self.drained_at, unseen - 1)
                raise ApiError(504, f"The watch of {self.resource.path()} did not bring revision {unseen}.")
            await asyncio.sleep(4 * RETRY_PAUSE)

    async def _is_seen_soon(self, revision: int) -> bool:
        self.promised = max(self.promised, revision)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_LAG):
                while self.revision < revision:
                    await self._next_progress()
        return self.revision >= revision

    async def _until_asked(self) -> None:
        """Then it lets the watch bring in what it has: nothing else can tell of a deleted CRD's last objects."""
        await self._asked.wait()
        with contextlib.suppress(TimeoutError):  # catching up reads the rest, or says why it cannot
            async with asyncio.timeout(_LAST_EVENTS_TIMEOUT):
                for version in self._versions() if self._is_watching else []:
                    try:
                        await self._await(await self._list(version, brief=True), lambda: False)
                        return
                    except ApiError as error:
                        if error.status != 404:
                            return
                is_retired = not self._versions() and self.resource.name in self._discovery.preferred
                while self._is_watching and not is_retired and (self.latest or self.revision < self.promised):
                    await self._next_progress()

    async def _ask_once_converted(self) -> None:
        while True:
            await asyncio.sleep(_LONGEST_PAUSE)
            with contextlib.suppress(ApiError):  # conversion is still down
                for preferred in self._versions()[:1]:
                    await self._try_one_object(preferred)
                    await self._list(preferred, {"limit": 1}, brief=True)
                    await self.renew()

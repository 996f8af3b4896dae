"""A control plane while one run uses it: its recorder, and the test's own client.

It is made ready only on its first use, so that several can boot at once, and an install can find its CRDs in place.
"""

import asyncio
import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from unkind.checks.requests import shows
from unkind.clusters.plane import ClusterSpec, ControlPlane
from unkind.kube.client import Client
from unkind.kube.discovery import Resource, UnknownResource
from unkind.model.calls import Call, Match
from unkind.model.errors import ApiError, HarnessError, UsageError
from unkind.model.events import Change, ClusterEvent
from unkind.model.objects import Object, revision_of
from unkind.model.verdict import Verdict
from unkind.recorder.recorder import COMMON, Recorder
from unkind.run import definitions
from unkind.run.approaches import Approaches
from unkind.run.context import RunContext
from unkind.tools import catalog


@dataclass(frozen=True)
class _Ready:
    plane: ControlPlane
    recorder: Recorder
    client: Client
    refusal: ApiError | UsageError | None  # of a CRD, which leaves the cluster fit for use


class RecordedCluster:
    def __init__(self, run: RunContext, name: str, spec: ClusterSpec, earlier: Sequence["RecordedCluster"]) -> None:
        self._run, self.name, self._earlier = run, name, earlier
        self._is_announced = False
        self.struck: list[str] = []  # its parts that are killed or frozen
        self.approaches = Approaches()
        self.taken_over: dict[str, str] = {}  # the controller's name for each component that runs behind the proxy
        self.listeners: list[Callable[[Change, Object], None]] = []  # called on the background loop
        self.before_first_use: Callable[[], None] = lambda: None  # unless that is an install
        self.on_ready: Callable[[], None] = lambda: None
        self._ready: _Ready | None = None
        self._failure: Exception | None = None
        self._pool = run.shared.pool
        self._booking = self._pool.book(spec)
        run.last_cleanup.callback(self.cancel)
        self.backend, self.is_ours = spec.backend, self._booking.plane.is_ours

    @property
    def version(self) -> str:
        """It waits for the boot, but does not count as a use."""
        if not self._ready:
            self.await_boot()
        return self._booking.plane.version

    @property
    def kubectl(self) -> Path:
        is_as_asked = self.is_ours and self.version == self._booking.spec.kubernetes
        return catalog.locate("kubectl", self.version if is_as_asked else catalog.nearest_kubernetes(self.version))

    @property
    def may_reuse_definitions(self) -> bool:
        return not self._ready and self._pool.may_reuse_definitions(self._booking)

    @property
    def plane(self) -> ControlPlane:
        return self._in_use().plane

    @property
    def recorder(self) -> Recorder:
        return self._in_use().recorder

    def await_boot(self) -> None:
        self.raise_known_failure()
        self._pool.await_boot(self._booking)

    def raise_known_failure(self) -> None:
        if failure := None if self._ready else self._failure or self._pool.boot_failure(self._booking):
            raise failure

    def announce(self) -> None:
        if not self._is_announced:
            nodes = "real" if self._booking.plane.has_real_nodes else "simulated"
            event = ClusterEvent(cluster=self.name, backend=self.backend, kubernetes=self.version, nodes=nodes)
            self._run.journal.add(event)
            self._is_announced = True

    def make_ready(self) -> None:
        self._prepare([])

    def cancel(self) -> None:
        """Gives it up, if it never became ready."""
        self._failure = self._failure or UsageError(f"Cluster {self.name} has ended with its test.")
        self._pool.cancel(self._booking)

    @property
    def client(self) -> Client:
        self.await_apiserver()
        return self._in_use().client

    def is_down(self) -> bool:
        return bool(self.recorder.outages)

    def await_apiserver(self) -> None:
        while self.recorder.outages and self._run.settling.counting_down:  # a timed outage ends by itself
            self._run.judge.wait(lambda: not self.recorder.outages, 0.05, thorough=False)
        if self.recorder.outages:
            raise UsageError(f"A fault has taken the apiserver of {self.name} down, for the test too. Heal it first.")

    def install_definitions(self, crds: list[Object]) -> None:
        """Returns once they are all served and recorded. As the first use, it may reuse an earlier test's."""
        with self._run.preparing:
            if not self._ready:
                if refusal := self._prepare(crds).refusal:
                    raise refusal
                return
        self._follow(self.recorder, self._install(self.client, self.plane, crds))

    def record(self, resource: Resource) -> None:
        self._run.background.run(self.recorder.record(resource))

    def try_to_record(self, spelling: str) -> UnknownResource | None:
        """Records what `get` means by the name. If that must wait, it returns why, and begins once it can."""
        discovery, background = self.plane.discovery, self._run.background
        try:
            resource = discovery.named(spelling) if self.recorder.outages else discovery.current(spelling)
        except UnknownResource as error:
            background.run(self.recorder.expect(spelling.lower()))
            return error
        if "watch" not in resource.verbs:
            raise UsageError(f"{resource.name} cannot be watched, so no check can follow it. Use get or list.")
        if trouble := background.run(self.recorder.record_for_check(spelling.lower(), resource)):
            return UnknownResource(
                f"{spelling} cannot be read, so no check can follow it. Start its conversion webhook or its "
                f"API server, or name the version that is stored. {trouble}"
            )
        return None

    def drain(self, resources: list[str] | None = None) -> int | None:
        return self._run.background.run(self.recorder.drain(resources))

    def service_address(self) -> str:
        """Where pods find the apiserver."""
        return str(self.client.get("service/kubernetes", "default")["spec"]["clusterIP"])

    def revision(self) -> int:
        return revision_of(self.plane.connection.request("GET", "/api/v1/namespaces", query={"limit": 1}))

    def fresh_revision(self) -> int:
        """One that no client has seen yet. A write makes it, of a kind that hardly anyone watches."""
        path = "/apis/node.k8s.io/v1/runtimeclasses"
        marker = self.plane.connection.request(
            "POST", path, {"metadata": {"generateName": "unkind-"}, "handler": "none"}
        )
        self.plane.connection.request("DELETE", f"{path}/{marker['metadata']['name']}")
        return revision_of(marker)

    def watch_filter(self, match: Match) -> Callable[[Call], bool]:
        self.drain()
        return functools.partial(shows, self._run.history, self.name, match)

    def _in_use(self) -> _Ready:
        if not self._ready:
            self.before_first_use()
        return self._ready or self._prepare([])

    def _prepare(self, crds: list[Object]) -> _Ready:
        with self._run.preparing:
            if not self._ready:
                self.raise_known_failure()
                try:
                    self._ready = self._begin(crds)
                except BaseException as error:
                    interrupted = HarnessError(f"The start of cluster {self.name} was interrupted.")
                    self._failure = error if isinstance(error, Exception) else interrupted
                    raise
                self.on_ready()
            return self._ready

    def _begin(self, crds: list[Object]) -> _Ready:
        run = self._run
        plane = self._pool.take(self._booking, run.step, crds)
        run.last_cleanup.callback(self._release, plane)
        run.judge.watchdogs.append(plane.check)
        plane.begin_run(self._booking.spec, run.journal.fail)
        for cluster in self._earlier:  # a saved run takes the first in its history for the default
            cluster.announce()
        self.announce()
        client = Client(plane.connection, plane.discovery)
        client.on_created = plane.adopt
        installed, refusal = [], None
        try:  # before the recorder starts, so that it records the same whether they are new or not
            installed = self._install(client, plane, crds)
        except (ApiError, UsageError) as error:
            refusal = error
        recorder = Recorder(plane.connection, plane.discovery, run.journal, self.name, is_ours=plane.is_ours)
        self.listeners.insert(0, plane.observe)
        recorder.on_change, recorder.on_created = self._tell_listeners, plane.adopt
        run.last_cleanup.callback(lambda: run.background.run(recorder.close()))
        run.background.run(recorder.start(COMMON if plane.is_ours else ()))
        self._follow(recorder, installed)
        run.before_verdict.callback(self.drain)
        client.before_write = self.record
        return _Ready(plane, recorder, client, refusal)

    def _install(self, client: Client, plane: ControlPlane, crds: list[Object]) -> list[Object]:
        for crd in crds:
            name = crd["metadata"]["name"]
            verb = "reuse" if name in plane.definitions.spared else "apply"
            self._run.step(f"{verb} customresourcedefinition/{name} on {self.name}")
        return definitions.install(client, plane.definitions, crds) if crds else []

    def _follow(self, recorder: Recorder, crds: list[Object]) -> None:
        async def follow() -> None:
            await asyncio.gather(*map(recorder.follow_definition, crds))

        self._run.background.run(follow())

    def _tell_listeners(self, change: Change, obj: Object) -> None:
        for listener in tuple(self.listeners):
            listener(change, obj)

    def _release(self, plane: ControlPlane) -> None:
        run = self._run
        has_passed = run.outcome is not None and run.outcome.verdict == Verdict.PASS
        if not has_passed:
            with contextlib.suppress(OSError, HarnessError):  # the verdict matters more than its extras
                plane.save_logs(run.directory.logs / self.name)
        self._pool.release(plane, is_sound=not self.struck, has_passed=has_passed)

"""A control plane while one run uses it: its recorder, and the test's own client."""

import contextlib
import functools
from collections.abc import Callable

from unkind.checks.requests import shows
from unkind.clusters.plane import ClusterSpec
from unkind.kube.client import Client
from unkind.kube.discovery import Resource, UnknownResource
from unkind.model.calls import Call, Match
from unkind.model.errors import HarnessError, UsageError
from unkind.model.events import Change, ClusterEvent
from unkind.model.objects import Object, revision_of
from unkind.model.verdict import Verdict
from unkind.recorder.recorder import COMMON, Recorder
from unkind.run.context import RunContext


class RecordedCluster:
    def __init__(self, run: RunContext, name: str, spec: ClusterSpec) -> None:
        self._run, self.name = run, name
        self.struck: list[str] = []  # its parts that are killed or frozen
        self.taken_over: dict[str, str] = {}  # the controller's name for each component that runs behind the proxy
        self.plane = plane = run.shared.pool.acquire(spec, run.step)
        run.last_cleanup.callback(self._release)
        run.judge.watchdogs.append(plane.check)
        plane.begin_run(spec, run.journal.fail)
        nodes = "real" if plane.has_real_nodes else "simulated"
        run.journal.add(ClusterEvent(cluster=name, backend=plane.backend, kubernetes=plane.version, nodes=nodes))
        self.recorder = Recorder(plane.connection, plane.discovery, run.journal, name, is_ours=plane.is_ours)
        self.listeners: list[Callable[[Change, Object], None]] = [plane.observe]  # called on the background loop
        self.recorder.on_change, self.recorder.on_created = self._tell_listeners, plane.adopt
        run.last_cleanup.callback(lambda: run.background.run(self.recorder.close()))
        run.background.run(self.recorder.start(COMMON if plane.is_ours else ()))
        run.before_verdict.callback(self.drain)
        self._client = Client(plane.connection, plane.discovery)
        self._client.before_write = self.record
        self._client.on_created = plane.adopt

    @property
    def client(self) -> Client:
        while self.recorder.outages and self._run.settling.counting_down:  # a timed outage ends by itself
            self._run.judge.wait(lambda: not self.recorder.outages, 0.05, thorough=False)
        if self.recorder.outages:
            raise UsageError(f"A fault has taken the apiserver of {self.name} down, for the test too. Heal it first.")
        return self._client

    def install_definitions(self, crds: list[Object]) -> None:
        """Returns once they are all served."""
        for crd in crds:
            self._run.step(f"apply customresourcedefinition/{crd['metadata']['name']} on {self.name}")
            self.client.apply(crd, None)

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

    def _tell_listeners(self, change: Change, obj: Object) -> None:
        for listener in tuple(self.listeners):
            listener(change, obj)

    def _release(self) -> None:
        run, pool = self._run, self._run.shared.pool
        has_passed = run.outcome is not None and run.outcome.verdict == Verdict.PASS
        if not has_passed:
            with contextlib.suppress(OSError, HarnessError):  # the verdict matters more than its extras
                self.plane.save_logs(run.directory.logs / self.name)
        pool.release(self.plane, is_sound=not self.struck, has_passed=has_passed)

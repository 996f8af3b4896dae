"""An operator in a cluster: applying its objects in an order that works, and waiting until it is ready."""

import itertools
import time
from collections.abc import Callable
from pathlib import Path

from unkind.checks.quiet import first_contacts
from unkind.clusters.plane import CONTROLLER_MANAGER
from unkind.clusters.simulated.fleet import HOST_NODE, PROGRAM
from unkind.faults.target import Sort, Target
from unkind.kube.discovery import UnknownResource
from unkind.model.errors import ApiError, Inconclusive, UsageError
from unkind.model.objects import Object
from unkind.model.units import format_seconds
from unkind.run.cluster import RecordedCluster
from unkind.run.context import RunContext
from unkind.run.controller import Entrance, ManagedController, Way
from unkind.run.install.manifests import CRD, GATEKEEPERS, Manifests, Release
from unkind.run.install.node import host_node
from unkind.run.install.renewal import reissue
from unkind.run.install.replicas import Replicas
from unkind.run.install.workloads import WORKLOADS, Workload, rollout_obstacle
from unkind.run.requests import RequestLog
from unkind.run.services import Endpoint, ServiceLinks
from unkind.runners import image_pod
from unkind.runners.host import HostRunner
from unkind.runners.host_pod import HostPod
from unkind.runners.sandbox.namespaces import require_namespaces
from unkind.system.certificates import Authority
from unkind.system.ports import LOOPBACK
from unkind.system.process import log_tail

_POLL = 0.05
_DEFAULT_CERTIFICATES = "tmp/k8s-webhook-server"  # controller-runtime's, which need not be a volume


class Installation:
    def __init__(
        self,
        run: RunContext,
        cluster: RecordedCluster,
        name: str,
        release: Release,
        controllers: dict[str, ManagedController],
        *,
        on_exit: str,
        env: dict[str, str],
        cwd: Path,
        timeout: float,
        is_starting: bool,
    ) -> None:
        """Checks all that can be checked. `is_starting` says that `start` follows at once."""
        if not cluster.is_ours:
            raise UsageError("unkind cannot install an operator in an existing cluster. Use local or kind.")
        self._run, self.cluster, self.name, self.release = run, cluster, name, release
        self.env, self._cwd, self._timeout = env, cwd, timeout
        self._authority = Authority()  # in cert-manager's place
        self._manifests = self._checked(release)
        self._defined: Manifests | None = None
        self.is_installed = False
        if is_starting:
            self._define(self._manifests)  # first, as the cluster may have kept these very CRDs
        self._is_on_host = all(workload.command for workload in self._manifests.workloads)
        entrance = Entrance.for_pods(run, cluster, cluster.plane.webhook_host)
        self.replicas = Replicas(run, cluster, name, controllers, entrance, on_exit, env, cwd)
        self.requests = RequestLog(run, cluster, name, self.replicas.names)
        self.services = ServiceLinks(run, cluster, name, self.replicas.target, self._endpoints)
        self._ways: dict[str, Way] = {}
        run.expected_to_work[name] = self.replicas.names

    def start(self) -> None:
        self.is_installed = True
        self._run.step(f"install {self.name} on {self.cluster.name}")
        self._apply(self._manifests, self._timeout)

    def upgrade(self, release: Release, timeout: float) -> None:
        if not self.is_installed:
            raise UsageError(f"'{self.name}' is not installed yet, so there is nothing to upgrade. Start it first.")
        old, new = self._manifests, self._checked(release)
        self.release, self._manifests = release, new
        self._run.step(f"upgrade {self.name} on {self.cluster.name}")
        kept = {new.key_of(obj) for obj in new.objects}
        for obj in reversed(old.objects):  # as Helm does, but a namespace would take the test's objects with it
            if old.key_of(obj) not in kept and obj["kind"] not in (CRD, "Namespace"):
                resource = self.cluster.client.discovery.of_kind(obj["apiVersion"], obj["kind"])
                if self.cluster.client.find(path := resource.path(old.namespace_of(obj), obj["metadata"]["name"])):
                    self.cluster.client.connection.request("DELETE", path, {"propagationPolicy": "Background"})
        self._apply(new, timeout)

    def renew_certificate(self, keep_ca: bool) -> None:
        if not self.is_installed:
            raise UsageError(f"'{self.name}' is not installed yet, so it has no certificate to renew. Start it first.")
        issuer, ports = self._manifests.issuer, self.services.webhook_ports()
        if not any(issuer.covers(f"{name}.{namespace}.svc") for (namespace, name), _ in ports):
            raise UsageError(
                f"unkind did not issue the certificate of '{self.name}': it stands in for no cert-manager Certificate "
                "that names the Service of a webhook. Turn on cert-manager in the values or the kustomization; or, "
                "if the operator makes its own certificate, delete or change that Secret."
            )
        if not keep_ca:
            self._authority = Authority()
        reissue(self.cluster.client, issuer, self._authority, self.replicas.workers)

    def way_to(self, cluster: RecordedCluster) -> Way:
        """One way for all replicas."""
        if cluster.name not in self._ways:
            host = LOOPBACK if self._is_on_host else self.cluster.plane.webhook_host
            target = Target(f"{self.name}/{cluster.name}", Sort.LINK, cluster, process=self.replicas)
            way = Way(self._run, cluster, self.name, Entrance.for_pods(self._run, cluster, host), target)
            self.replicas.reach(way.port.number)
            self._ways[cluster.name] = way
        return self._ways[cluster.name]

    def await_ready(self, timeout: float) -> None:
        self._await(self._obstacle, timeout)
        self.services.await_use(self._manifests.objects)

    def _checked(self, release: Release) -> Manifests:
        manifests = Manifests(release, self.name, self.cluster.version, self._authority)
        for given in (release.source, release.values):
            parts = given if isinstance(given, list | tuple) else [given]
            self._run.ingredients.update(Path(each).absolute() for each in parts if isinstance(each, str | Path))
        for workload in manifests.workloads:
            if workload.command is not None:
                host = HostRunner(workload.command, self.env, self._cwd)
                host.verify()
                self._run.ingredients.update(host.files())
                require_namespaces()
            elif self.cluster.backend == "local":
                raise UsageError(
                    f"The local back end cannot run the image of {workload.name}: its nodes are simulated. Give a "
                    "program for it in 'command', leave it out with 'edit', or use the kind back end."
                )
        return manifests

    def _define(self, manifests: Manifests) -> None:
        if self._defined is not manifests:
            self.cluster.install_definitions(manifests.of_kind(CRD))
            self._defined = manifests

    def _apply(self, manifests: Manifests, timeout: float) -> None:
        self._define(manifests)
        self.services.shipped = manifests.objects
        self._make_namespaces(manifests)
        stored = [self._write(obj) for obj in manifests.ordinary()]
        self.services.lead([obj for obj in stored if (obj["apiVersion"], obj["kind"]) == ("v1", "Service")])
        for workload in manifests.workloads:
            self._write(self._prepared(workload))
        # Its own webhooks, with nothing behind them yet, could keep its first pods from being made.
        self._await(self._missing_pod, timeout)
        for obj in manifests.of_kind(*GATEKEEPERS):
            self._write(obj)
        self.replicas.may_start.set()
        custom = [obj for obj in manifests.objects if manifests.is_custom(obj)]
        waiting = [obj for obj in custom if not self._write_unless_early(obj)]  # it may need them in order to start
        self.await_ready(timeout)
        for obj in waiting:
            self._write(obj)

    def _make_namespaces(self, manifests: Manifests) -> None:
        client = self.cluster.client
        for obj in manifests.of_kind("Namespace"):
            self._write(obj)
        for name in sorted(
            {manifests.namespace_of(workload.obj) for workload in manifests.workloads} | {manifests.namespace}
        ):
            if not client.find(f"/api/v1/namespaces/{name}"):
                self._write({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
            if CONTROLLER_MANAGER not in self.cluster.taken_over:
                client.await_service_account(name)

    def _prepared(self, workload: Workload) -> Object:
        plane = self.cluster.plane
        if workload.command is None:
            obj = image_pod.prepare(workload.obj, workload.container, plane, self.env)
        else:
            obj = workload.on_host(HOST_NODE)
            self.replicas.node = host_node(self._run, self.cluster)
            if left_out := workload.left_out():
                self._run.step(f"leave {', '.join(left_out)} out of {workload.name}, as no program stands for them")
        identity = workload.identity(self.name)
        self.replicas.programs[identity] = workload
        metadata = obj["spec"]["template"].setdefault("metadata", {})
        metadata["annotations"] = {**(metadata.get("annotations") or {}), PROGRAM: identity}
        return obj

    def _write(self, obj: Object) -> Object:
        what = f"{obj['kind']} {obj['metadata'].get('name')} of {self.name}"
        try:
            return self.cluster.client.apply(obj, self._manifests.namespace_of(obj))
        except UnknownResource as error:
            raise UsageError(f"Cannot apply the {what}. {error} Or leave it out with 'edit'.") from None
        except ApiError as error:
            raise ApiError(error.status, f"Cannot apply the {what}: {error}") from None

    def _write_unless_early(self, obj: Object) -> bool:
        try:
            return bool(self._write(obj))
        except ApiError as error:
            if "webhook" not in str(error):
                raise
            return False

    def _await(self, obstacle: Callable[[], str | None], timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while not self._run.judge.wait(lambda: obstacle() is None, _POLL, thorough=False):
            if time.monotonic() > deadline and (why := obstacle()):
                logs = (each.controller.supervisor.log for each in self.replicas.current())
                ends = "".join(f"\nThe end of logs/{log.name}:\n{log_tail(log)}" for log in logs)
                raise Inconclusive(
                    f"The operator '{self.name}' was not ready within {format_seconds(timeout)}: {why}.{ends}"
                )

    def _missing_pod(self) -> str | None:
        having_pods = {worker.workload.name for worker in self.replicas.workers}
        lacking = (each for each in self._manifests.workloads if each.name not in having_pods)
        return next(filter(None, map(self._rollout_obstacle, lacking)), None)

    def _obstacle(self) -> str | None:
        workers = self.replicas.workers
        complaints = itertools.chain(
            (worker.complaint() for worker in workers), map(self._rollout_obstacle, self._manifests.workloads)
        )
        if complaint := next(filter(None, complaints), None) or self.services.obstacle(self._manifests.objects):
            return complaint
        for worker in workers:  # they hear of a deletion later than the rollout's status, read just now, tells of it
            pod = self.cluster.client.find(worker.path)
            if not pod or "deletionTimestamp" in pod["metadata"]:
                return f"pod {worker.name} is being deleted"
        is_shown = any(worker.readiness.can_be_run for worker in workers) or self._manifests.of_kind(*GATEKEEPERS)
        running = {self.name: [each.name for each in self.replicas.current() if each.controller.supervisor.is_running]}
        if not is_shown and first_contacts(self._run.history, running)[self.name] is None:
            return "it has no readiness probe that can be run, and has asked for no object"
        return None

    def _rollout_obstacle(self, workload: Workload) -> str | None:
        resource = self.cluster.plane.discovery.named(WORKLOADS[workload.obj["kind"]])
        path = resource.path(self._manifests.namespace_of(workload.obj), workload.name)
        stored = self.cluster.client.find(path)
        return rollout_obstacle(stored) if stored else f"{workload.name} has been deleted"

    def _endpoints(self) -> list[Endpoint]:
        endpoints = []
        for replica in tuple(self.replicas.all):
            if (worker := replica.worker) and not worker.is_over and (runner := worker.runner):
                supervisor, folders = replica.controller.supervisor, list[Path]()
                if isinstance(runner, HostPod):
                    folders = [runner.volume_folder, Path(f"/proc/{supervisor.pid}/root", _DEFAULT_CERTIFICATES)]
                endpoints.append(Endpoint(worker.pod, worker.is_ready, runner.dial, supervisor.restart, tuple(folders)))
        return endpoints

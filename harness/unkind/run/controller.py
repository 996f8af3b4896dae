"""A controller's machinery: its process, and its faultable ways to clusters."""

import functools
import ssl
import tempfile
from dataclasses import dataclass
from pathlib import Path

from unkind.faults.target import Sort, Target
from unkind.kube.connection import write_kubeconfig
from unkind.model.errors import UsageError
from unkind.proxy.exchange import serve
from unkind.proxy.route import Route
from unkind.proxy.tunnel import Traffic
from unkind.run.cluster import RecordedCluster
from unkind.run.context import RunContext
from unkind.run.credentials import Credentials
from unkind.run.requests import RequestLog
from unkind.run.supervisor import Supervisor
from unkind.run.webhook import ServedWebhook
from unkind.runners.container.tokens import Account
from unkind.runners.in_cluster import InClusterRunner
from unkind.runners.runner import Access, Instance, Runner
from unkind.system.ports import LOOPBACK


@dataclass(frozen=True)
class Entrance:
    """Where a way begins, and how it proves to the controller that it is the apiserver."""

    host: str
    authority: bytes
    tls: ssl.SSLContext

    @classmethod
    def on_loopback(cls, run: RunContext) -> "Entrance":
        return cls(LOOPBACK, run.shared.authority.certificate, run.shared.tls)

    @classmethod
    def for_pods(cls, run: RunContext, cluster: RecordedCluster, host: str) -> "Entrance":
        """Under the names that a pod knows, and signed by the authority that a pod trusts."""
        plane = cluster.plane
        authority = plane.authority if plane.is_ours else run.shared.authority
        names = ["kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"]
        pair = authority.server(LOOPBACK, "localhost", host, cluster.service_address(), *names)
        return cls(host, authority.certificate, pair.server_context(Path(tempfile.mkdtemp(dir=run.private))))


class Way:
    """From one controller to one cluster: Toxiproxy, then the API proxy."""

    def __init__(
        self, run: RunContext, cluster: RecordedCluster, controller: str, entrance: Entrance, target: Target
    ) -> None:
        """It gives `target` its link and its route."""
        plane, traffic = cluster.plane, Traffic(run.settling.delays)
        route = Route(controller, cluster.name, plane.connection, cluster.recorder, run.journal, traffic, plane.version)
        address = run.background.run(route.start(entrance.tls, functools.partial(serve, route)))
        run.settling.writes_in_flight.append(lambda: route.writes_in_flight)
        tcp = run.tcp_link(address, entrance.host, traffic)
        cluster.approaches.add(tcp)
        run.cleanup.callback(cluster.approaches.remove, tcp)
        # The route closes first: the other way round, requests that a toxic has kept would be let through.
        run.cleanup.callback(lambda: run.background.run(route.close()))
        path = Path(tempfile.mkdtemp(prefix=f"{controller}-", dir=run.private), "config")
        self.kubeconfig = write_kubeconfig(
            path, f"https://{tcp.port.address}", entrance.authority, route.keyring.newest
        )
        self.credentials = Credentials(run, cluster, controller, route.keyring, self.kubeconfig)
        self.route, self.port, self.requests = route, tcp.port, RequestLog(run, cluster, controller, [controller])
        target.tcp, target.route = tcp, route
        self.target = run.targets.add(target, f"{controller}/{cluster.name}")


class ManagedController:
    def __init__(
        self,
        run: RunContext,
        cluster: RecordedCluster,
        name: str,
        runner: Runner,
        on_exit: str = "fail",
        service_account: str | None = None,
        entrance: Entrance | None = None,
    ) -> None:
        self._run, self._cluster = run, cluster
        self._account = Account.named(service_account) if service_account else None
        self.name, self.runner = name, runner
        self.supervisor = Supervisor(run, name, cluster.name, self._spawn, on_exit)
        run.first_cleanup.callback(runner.close)
        run.first_cleanup.callback(self.supervisor.close)
        self._entrance = entrance or Entrance.on_loopback(run)
        target = Target(name, Sort.CONTROLLER, cluster, process=self.supervisor, on_start=self.supervisor.on_start)
        self.way = Way(run, cluster, name, self._entrance, target)
        self._ways = {cluster.name: self.way}
        self.served_webhook: ServedWebhook | None = None
        if self._account:
            self.way.credentials.act_as(self._account)
        if isinstance(runner, InClusterRunner):
            self.way.credentials.on_change = lambda: runner.write_credentials(self._access())

    def way_to(self, cluster: RecordedCluster) -> Way:
        if cluster.name not in self._ways:
            target = Target(f"{self.name}/{cluster.name}", Sort.LINK, cluster, process=self.supervisor)
            self._ways[cluster.name] = Way(self._run, cluster, self.name, self._entrance, target)
            self.runner.reach(self._ways[cluster.name].port.number)
        return self._ways[cluster.name]

    def webhook(self, port: int | None, cert_dir: Path | None) -> ServedWebhook:
        if self.served_webhook is None:
            if self.supervisor.is_running:
                raise UsageError("A webhook must be prepared before its controller starts. Pass start=False.")
            folder = cert_dir and self.runner.cwd / cert_dir
            hook = self.served_webhook = ServedWebhook(
                self._run, self._cluster, self.way.target, self.runner, port, folder
            )
            self.runner.env |= {"UNKIND_WEBHOOK_PORT": str(hook.port), "UNKIND_WEBHOOK_CERT_DIR": str(hook.cert_dir)}
        return self.served_webhook

    def _spawn(self, output: int) -> Instance:
        self.way.credentials.prepare_start()
        return self.runner.start(self._access(), output)

    def _access(self) -> Access:
        way, namespace = self.way, self._account.namespace if self._account else "default"
        return Access(way.kubeconfig, way.port.address, self._entrance.authority, way.credentials.token, namespace)

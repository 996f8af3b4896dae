"""Keeps a connection to each WorkerCluster, and reports it in the Active condition."""

from collections.abc import Callable

from ..runtime.client import Client, KubeconfigError, ignoring
from ..runtime.informer import Event, Informer
from ..runtime.objects import SECRETS, Key, Object, key_of
from ..runtime.workqueue import WorkQueue, start_workers
from .api import WORKER_CLUSTERS, with_condition, with_status
from .connection import Connection
from .kubeconfigs import kubeconfig_in
from .mirror import ownership_labels
from .placement import Placement
from .remotes import Remote, Remotes
from .settings import Settings


class Clusters:
    def __init__(self, client: Client, remotes: Remotes, placement: Placement, settings: Settings) -> None:
        self._client = client
        self._remotes = remotes
        self._placement = placement
        self._settings = settings
        self._queue: WorkQueue[str] = WorkQueue()
        self._clusters = Informer(client, WORKER_CLUSTERS)
        self._clusters.add_handler(lambda event: self._queue.add(key_of(event.object).name))
        self._secrets = Informer(client, SECRETS, settings.namespace)
        self._secrets.add_handler(self._secret_changed)

    def start(self) -> None:
        self._clusters.start()
        self._secrets.start()
        self._secrets.wait_for_store()
        start_workers("cluster", self._queue, self._reconcile, self._settings.cluster_workers)

    def _secret_changed(self, event: Event) -> None:
        for cluster in self._clusters.list():
            if self._secret_of(cluster) == key_of(event.object):
                self._queue.add(key_of(cluster).name)

    def _secret_of(self, cluster: Object) -> Key:
        return Key(self._settings.namespace, cluster["spec"]["secretName"])

    def _reconcile(self, name: str) -> float | None:
        remote = self._remotes.find_or_insert(name)
        cluster = self._clusters.get(Key("", name))
        if cluster is None:
            self._change(remote, lambda: remote.refresh(None))
            return None
        try:
            self._keep_connected(remote, cluster)
        except KubeconfigError as error:
            self._change(remote, lambda: remote.refresh(None))
            self._report(cluster, remote, "BadKubeconfig", str(error))
            return None
        return None if remote.connection else remote.backoff_left()

    def _keep_connected(self, remote: Remote, cluster: Object) -> None:
        secret = self._secret_of(cluster)
        kubeconfig = kubeconfig_in(self._secrets.get(secret), secret)
        self._change(remote, lambda: remote.refresh(kubeconfig))
        if not remote.connection and not remote.backoff_left():
            connection = self._new_connection(key_of(cluster).name, kubeconfig)
            # Before the attempt, which may hang.
            cluster = self._report_connection(cluster, remote)
            self._change(remote, lambda: remote.connect(connection))
        self._report_connection(cluster, remote)

    def _change(self, remote: Remote, change: Callable[[], None]) -> None:
        before = remote.connection
        with self._remotes.connect_lock(remote):
            change()
        if remote.connection is not before:
            self._placement.review_all()

    def _new_connection(self, name: str, kubeconfig: bytes) -> Connection:
        def on_loss() -> None:
            self._queue.add(name)
            self._placement.review_all()

        return Connection(
            Client.from_content(kubeconfig, self._settings.worker_timeout),
            ownership_labels(self._settings.origin, name),
            self._placement.workloads,
            self._placement.review,
            on_loss,
        )

    def _report_connection(self, cluster: Object, remote: Remote) -> Object:
        if remote.connection:
            return self._report(cluster, remote, "Connected")
        if remote.error:
            return self._report(cluster, remote, "ClientConnectionFailed", str(remote.error))
        return self._report(cluster, remote, "Connecting")

    def _report(self, cluster: Object, remote: Remote, reason: str, message: str = "") -> Object:
        reported = with_condition(cluster, "Active", reason == "Connected", reason, message)
        reported = with_status(reported, failedConnects=remote.failed_connects)
        if reported != cluster:
            with ignoring(404):
                self._client.patch(WORKER_CLUSTERS, key_of(cluster), {"status": reported["status"]}, "status")
        return reported

"""Decides where each workload runs, and copies its outcome back. Never talks to a worker itself."""

from ..runtime.client import Client, ignoring
from ..runtime.informer import Informer
from ..runtime.objects import Key, Object, key_of
from ..runtime.workqueue import WorkQueue, start_workers
from .api import WORKLOADS, placed_on, true_condition, with_condition, with_status
from .connection import Connection
from .remotes import Remotes


class Placement:
    def __init__(self, client: Client, remotes: Remotes, lost_grace: float) -> None:
        self._client = client
        self._remotes = remotes
        self._lost_grace = lost_grace
        self._queue: WorkQueue[Key] = WorkQueue()
        self.workloads = Informer(client, WORKLOADS)
        self.workloads.add_handler(lambda event: self.review(key_of(event.object)))

    def start(self) -> None:
        """Return once all workloads are known. Until then, every copy would look like an orphan."""
        self.workloads.start()
        self.workloads.wait_for_store()
        start_workers("placement", self._queue, self._reconcile, count=2)

    def review(self, key: Key) -> None:
        self._queue.add(key)

    def review_all(self) -> None:
        for workload in self.workloads.list():
            self.review(key_of(workload))

    def _reconcile(self, key: Key) -> float | None:
        connections = self._remotes.connections()
        for connection in connections.values():
            connection.request_sync(key)
        workload = self.workloads.get(key)
        if workload is None or true_condition(workload, "Finished"):
            return None
        cluster = placed_on(workload)
        if cluster is None:
            self._choose(workload, connections)
        elif cluster in connections:
            self._copy_outcome(workload, connections[cluster])
        elif (grace := self._lost_grace - self._remotes.find_or_insert(cluster).lost_for()) > 0:
            return grace
        else:
            lost = with_condition(workload, "Admitted", False, "WorkerLost", f"no contact with {cluster}")
            self._record(with_status(lost, clusterName=None))
        return None

    def _choose(self, workload: Object, connections: dict[str, Connection]) -> None:
        """The name is recorded before any Job is made, so neither a crash nor a tie can start two."""
        offers = [
            (admitted["lastTransitionTime"], name)
            for name, connection in connections.items()
            if (copy := connection.copy_of(workload)) and (admitted := true_condition(copy, "Admitted"))
        ]
        if offers:
            _, first = min(offers)
            self._record(with_status(with_condition(workload, "Admitted", True, "Dispatched"), clusterName=first))

    def _copy_outcome(self, workload: Object, connection: Connection) -> None:
        if (copy := connection.copy_of(workload)) and (outcome := true_condition(copy, "Finished")):
            self._record(with_condition(workload, "Finished", True, outcome["reason"], outcome["message"]))

    def _record(self, workload: Object) -> None:
        with ignoring(404):
            self._client.update(WORKLOADS, workload, "status")

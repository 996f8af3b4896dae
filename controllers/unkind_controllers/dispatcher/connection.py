"""One period of contact with a worker: its watches, and the thread that writes to it."""

import threading
from collections.abc import Callable

from ..runtime.client import Client, ClientError, TransportError
from ..runtime.informer import Event, Informer
from ..runtime.objects import JOBS, Key, Object, key_of
from ..runtime.workqueue import WorkQueue, start_workers
from .api import CLUSTER_LABEL, WORKLOADS
from .mirror import Mirror, made_for


class Connection:
    """Each has its own queue, so a worker that stops answering delays nothing but its own writes."""

    def __init__(
        self,
        client: Client,
        labels: dict[str, str],
        workloads: Informer,
        on_workload: Callable[[Key], None],
        on_loss: Callable[[], None],
    ) -> None:
        self.error: ClientError | None = None
        self._name = labels[CLUSTER_LABEL]
        self._client = client
        self._workloads = workloads
        self._on_workload = on_workload
        self._on_loss = on_loss
        self._closing = threading.Lock()
        self._queue: WorkQueue[Key] = WorkQueue()
        selector = ",".join(f"{name}={value}" for name, value in labels.items())
        self._copies = Informer(client, WORKLOADS, labels=selector, on_error=self._lose)
        self._jobs = Informer(client, JOBS, labels=selector, on_error=self._lose)
        self._informers = (self._copies, self._jobs)
        self._mirror = Mirror(client, labels, self._copies, self._jobs)

    def open(self) -> None:
        """Block until both watches are open, or raise ClientError."""
        try:
            for informer in self._informers:
                informer.connect()
        except ClientError:
            self.close()
            raise
        for informer in self._informers:
            informer.add_handler(self._observe)
            informer.start()
        start_workers(f"worker-{self._name}", self._queue, self._sync)

    def close(self) -> bool:
        """True for the first call. Only that one waits, or two informers could wait for each other."""
        if not self._closing.acquire(blocking=False):
            return False
        self._queue.close()
        self._client.close()
        for informer in self._informers:
            informer.stop()
        return True

    def request_sync(self, key: Key) -> None:
        self._queue.add(key)

    def copy_of(self, workload: Object) -> Object | None:
        copy = self._copies.get(key_of(workload))
        return copy if copy and made_for(workload, copy) else None

    def _observe(self, event: Event) -> None:
        self._on_workload(key_of(event.object))
        self.request_sync(key_of(event.object))

    def _sync(self, key: Key) -> None:
        try:
            self._mirror.sync(key, self._workloads.get(key))
        except TransportError as error:
            self._lose(error)

    def _lose(self, error: ClientError) -> None:
        self.error = self.error or error
        if self.close():
            self._on_loss()

"""A local copy of one resource, kept current by list and watch."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from .backoff import Backoff
from .client import ApiError, Client, ClientError, Watch
from .objects import Key, Object, Resource, key_of, uid_of

log = logging.getLogger(__name__)

_RETRY = Backoff(first=0.1, limit=5.0)


@dataclass(frozen=True)
class Event:
    action: Literal["ADDED", "MODIFIED", "DELETED"]
    object: Object
    old: Object | None = None  # set for MODIFIED
    tombstone: bool = False  # the deletion itself was missed, so `object` is only the last state seen


Handler = Callable[[Event], object]


class Informer:
    """One thread fills the store; another calls the handlers, in order, and may lag behind it.

    Objects are shared with the store: copy one before changing it. A handler must not raise.
    """

    def __init__(
        self,
        client: Client,
        resource: Resource,
        namespace: str = "",
        *,
        labels: str = "",
        fields: str = "",
        allow_stale_list: bool = False,
        on_error: Callable[[ClientError], object] | None = None,
    ) -> None:
        """`allow_stale_list` makes the first list with resourceVersion=0, which may be arbitrarily old.

        `on_error` hears of each failed list or broken watch, before it is retried.
        """
        self._client = client.clone()
        self._resource = resource
        self._namespace = namespace
        self._selectors = {"labels": labels, "fields": fields}
        self._allow_stale_list = allow_stale_list
        self._on_error = on_error
        self._handlers: list[Handler] = []
        self._lock = threading.Lock()
        self._store: dict[Key, Object] = {}
        self._version = ""
        self._watch: Watch | None = None
        self._deliveries: queue.SimpleQueue[Event | Literal["synced", "stop"]] = queue.SimpleQueue()
        self._store_synced = threading.Event()
        self._handlers_synced = threading.Event()
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []

    def add_handler(self, handler: Handler) -> None:
        if self._threads:
            raise RuntimeError(f"add handlers before starting the {self._resource.plural} informer")
        self._handlers.append(handler)

    def connect(self) -> None:
        """List and open the watch in the calling thread, or raise ClientError. Optional, before `start`."""
        if not self._version:
            self._relist()
        self._watch = self._client.watch(
            self._resource, self._namespace, resource_version=self._version, **self._selectors
        )

    def start(self) -> None:
        for job, target in (("watch", self._follow), ("handlers", self._deliver)):
            thread = threading.Thread(target=target, name=f"{self._resource.plural}-{job}", daemon=True)
            thread.start()
            self._threads.append(thread)

    def stop(self) -> None:
        """Abort any request and wait for both threads. Undelivered events are dropped."""
        self._stopping.set()
        self._client.close()
        self._deliveries.put("stop")
        for thread in self._threads:
            if thread is not threading.current_thread():
                thread.join()

    def wait_for_store(self, timeout: float | None = None) -> bool:
        """Whether the store came to hold the first list in time."""
        return self._wait(self._store_synced, timeout)

    def wait_for_handlers(self, timeout: float | None = None) -> bool:
        """Whether the handlers came to have finished with all of the first list in time."""
        return self._wait(self._handlers_synced, timeout)

    def get(self, key: Key) -> Object | None:
        with self._lock:
            return self._store.get(key)

    def list(self) -> list[Object]:
        with self._lock:
            return list(self._store.values())

    def _wait(self, synced: threading.Event, timeout: float | None) -> bool:
        if not self._threads:
            raise RuntimeError(f"the {self._resource.plural} informer cannot sync: start it first")
        return synced.wait(timeout)

    def _follow(self) -> None:
        failures = 0
        while not self._stopping.is_set():
            began = time.monotonic()
            try:
                if self._watch is None:
                    self.connect()
                self._consume()
            except ClientError as error:
                self._recover(error)
            # Even a clean end counts when it comes at once, or a server that only hangs up would spin us.
            failures = failures + 1 if time.monotonic() - began < 1 else 1
            self._stopping.wait(_RETRY.delay(failures))

    def _recover(self, error: ClientError) -> None:
        status = error.status if isinstance(error, ApiError) else None
        # 504 is the answer to a version from the future, as after a restore from backup.
        if status in (410, 504):
            self._version = ""
        if status != 410 and not self._stopping.is_set():
            log.warning("%s", error)
            if self._on_error:
                self._on_error(error)

    def _consume(self) -> None:
        watch, self._watch = self._watch, None
        for action, obj in watch or ():
            with self._lock:
                if action == "DELETED":
                    self._store.pop(key_of(obj), None)
                    self._deliveries.put(Event("DELETED", obj))
                elif action != "BOOKMARK":
                    self._put(obj)
            self._version = obj["metadata"]["resourceVersion"]

    def _relist(self) -> None:
        first = not self._store_synced.is_set()
        version = "0" if first and self._allow_stale_list else ""
        listing = self._client.list(self._resource, self._namespace, resource_version=version, **self._selectors)
        present = set(map(key_of, listing["items"]))
        with self._lock:
            for key in [key for key in self._store if key not in present]:
                self._deliveries.put(Event("DELETED", self._store.pop(key), tombstone=True))
            for obj in listing["items"]:
                self._put(obj)
        self._version = listing["metadata"]["resourceVersion"]
        if first:
            self._store_synced.set()
            self._deliveries.put("synced")

    def _put(self, obj: Object) -> None:
        old = self._store.get(key_of(obj))
        self._store[key_of(obj)] = obj
        if old and uid_of(old) != uid_of(obj):
            self._deliveries.put(Event("DELETED", old, tombstone=True))
            old = None
        if old is None:
            self._deliveries.put(Event("ADDED", obj))
        elif old["metadata"]["resourceVersion"] != obj["metadata"]["resourceVersion"]:
            self._deliveries.put(Event("MODIFIED", obj, old))

    def _deliver(self) -> None:
        while not self._stopping.is_set():
            delivery = self._deliveries.get()
            if isinstance(delivery, Event):
                for handler in self._handlers:
                    handler(delivery)
            elif delivery == "synced":
                self._handlers_synced.set()

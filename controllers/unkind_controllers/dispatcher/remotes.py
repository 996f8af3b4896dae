"""The worker clusters that the manager knows, and the locks around them."""

import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from ..runtime.backoff import Backoff
from ..runtime.client import ClientError
from .connection import Connection

RECONNECT = Backoff(first=0.25, limit=30.0)


class Remote:
    """What outlasts the connections to one worker. Change it under its connect lock; read it freely."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.lock = threading.Lock()
        self.failed_connects = 0
        self._clock = clock
        self._error: ClientError | None = None
        self._kubeconfig: bytes | None = None
        self._connection: Connection | None = None
        self._changed_at = clock()
        self._attempts = 0
        self._next_attempt = clock()

    @property
    def connection(self) -> Connection | None:
        connection = self._connection
        return connection if connection and not connection.error else None

    @property
    def error(self) -> ClientError | None:
        connection = self._connection
        return connection.error if connection else self._error

    def lost_for(self) -> float:
        return 0.0 if self._connection else self._clock() - self._changed_at

    def backoff_left(self) -> float:
        return max(0.0, self._next_attempt - self._clock())

    def refresh(self, kubeconfig: bytes | None) -> None:
        """Let go of a connection that broke or is out of date. Only a new kubeconfig ends the back-off."""
        if self._connection and self._connection.error:
            # A worker that accepts every connection and then drops it must be backed off from too.
            if self._clock() - self._changed_at >= RECONNECT.limit:
                self._attempts = 0
            self._disconnect()
        if kubeconfig != self._kubeconfig:
            self._disconnect()
            self._kubeconfig = kubeconfig
            self._error = None
            self.failed_connects = self._attempts = 0
            self._next_attempt = self._clock()

    def connect(self, connection: Connection) -> None:
        """Block until the worker answers or the attempt times out."""
        self._disconnect()
        try:
            connection.open()
        except ClientError as error:
            self._error = error
            self.failed_connects += 1
        else:
            self._connection = connection
            self._changed_at = self._clock()
            self.failed_connects = 0
        self._attempts += 1
        self._next_attempt = self._clock() + RECONNECT.delay(self._attempts)

    def _disconnect(self) -> None:
        if self._connection:
            self._error = self._connection.error
            self._connection.close()
            self._changed_at = self._clock()
            self._connection = None


class Remotes:
    """The shared lock guards only the map. Never take it while holding a connect lock."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._remotes: dict[str, Remote] = {}

    def find_or_insert(self, name: str) -> Remote:
        with self._lock:
            return self._remotes.setdefault(name, Remote())

    def connections(self) -> dict[str, Connection]:
        with self._lock:
            return {name: live for name, remote in self._remotes.items() if (live := remote.connection)}

    def connect_lock(self, remote: Remote) -> AbstractContextManager[object]:
        """Held for as long as connecting takes, so nothing that serves another cluster may need it."""
        return remote.lock

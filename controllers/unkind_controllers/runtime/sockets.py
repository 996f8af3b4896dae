"""Lets one thread abort the requests that other threads are blocked in."""

import socket
import threading
from contextlib import suppress
from typing import Any


class Sockets:
    """The open sockets of one urllib3 pool manager."""

    def __init__(self, manager: Any) -> None:
        self._lock = threading.Lock()
        self._open: dict[object, socket.socket] = {}
        self._aborted = False
        manager.pool_classes_by_scheme = {
            scheme: self._tracked(pool) for scheme, pool in manager.pool_classes_by_scheme.items()
        }

    def abort(self) -> None:
        """Wake every blocked reader, and refuse new connections."""
        with self._lock:
            self._aborted = True
            for sock in self._open.values():
                with sock, suppress(OSError):
                    sock.shutdown(socket.SHUT_RDWR)
            self._open.clear()

    def _tracked(self, pool: Any) -> type:
        sockets = self

        class Connection(pool.ConnectionCls):  # type: ignore[misc]
            def _new_conn(self) -> socket.socket:
                return sockets._remember(self, super()._new_conn())

            def close(self) -> None:
                sockets._forget(self)
                super().close()

        return type(pool.__name__, (pool,), {"ConnectionCls": Connection})

    def _remember(self, connection: object, sock: socket.socket) -> socket.socket:
        with self._lock:
            if self._aborted:
                sock.close()
                raise ConnectionAbortedError("the client is closed")
            # A duplicate, because TLS detaches the original before a handshake that may hang.
            self._open[connection] = sock.dup()
        return sock

    def _forget(self, connection: object) -> None:
        with self._lock:
            if sock := self._open.pop(connection, None):
                sock.close()

"""The controllers' links to one apiserver, which fare as it does. Otherwise the proxy would answer for it."""

import threading

from unkind.proxy.toxiproxy import TcpLink

_DEAD = "the apiserver is dead"


class Approaches:
    def __init__(self) -> None:
        self._toxics: dict[TcpLink, list[str]] = {}
        self._is_dead = self._is_frozen = False
        self._lock = threading.Lock()

    def add(self, link: TcpLink) -> None:
        with self._lock:
            self._toxics[link] = _stall(link) if self._is_frozen else []
            if self._is_dead:
                link.refuse(_DEAD, True)

    def remove(self, link: TcpLink) -> None:
        with self._lock:
            del self._toxics[link]

    def set_dead(self, on: bool) -> None:
        with self._lock:
            self._is_dead = on
            for link in self._toxics:
                link.refuse(_DEAD, on)

    def set_frozen(self, on: bool) -> None:
        """No handshake ends and no ping is answered, which is how a client finds out."""
        with self._lock:
            self._is_frozen = on
            for link, toxics in self._toxics.items():
                link.repair(toxics)
                toxics[:] = _stall(link) if on else []


def _stall(link: TcpLink) -> list[str]:
    return link.impair("bandwidth", ("upstream", "downstream"), {"rate": 0})

"""Keeps a Topology current from real clusters, with one informer for each type and cluster."""

import logging
import threading
import time
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Self

from ..runtime.client import Client
from ..runtime.informer import Event, Informer
from ..runtime.objects import Resource, key_of
from .model import Key
from .topology import Topology

log = logging.getLogger(__name__)


class Feed:
    """A key's type is its resource's kind. Watching begins at once, so add the handlers first."""

    def __init__(
        self,
        topology: Topology,
        clusters: Mapping[str, str | Path | Client],
        resources: Iterable[Resource],
        namespace: str = "",
    ) -> None:
        self._topology = topology
        self._versions: dict[Key, int] = {}
        self._applied = threading.Condition()
        self._informers: list[Informer] = []
        clients = {name: way if isinstance(way, Client) else Client.from_path(way) for name, way in clusters.items()}
        for resource in resources:
            for cluster, client in clients.items():
                informer = Informer(client, resource, namespace)
                informer.add_handler(partial(self._apply, resource.kind, cluster))
                informer.start()
                self._informers.append(informer)

    def wait_for(self, versions: Mapping[Key, int | None] | None = None, timeout: float = 30) -> bool:
        """Whether, in time, the graph took in every first list and these resourceVersions or later ones.

        None stands for an object that is gone.
        """
        deadline = time.monotonic() + timeout
        if not all(informer.wait_for_handlers(deadline - time.monotonic()) for informer in self._informers):
            return False
        with self._applied:
            return self._applied.wait_for(lambda: self._has(versions or {}), deadline - time.monotonic())

    def close(self) -> None:
        for informer in self._informers:
            informer.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _has(self, versions: Mapping[Key, int | None]) -> bool:
        return all(
            key not in self._versions if version is None else self._versions.get(key, -1) >= version
            for key, version in versions.items()
        )

    def _apply(self, kind: str, cluster: str, event: Event) -> None:
        key = Key(kind, cluster, *key_of(event.object))
        if event.action == "DELETED":
            self._topology.remove(key)
        else:
            try:
                self._topology.put(key, event.object)
            except Exception:
                # One odd object must not end the informer that all others of its type depend on.
                log.exception("the relations of %s cannot be resolved, so this change is left out", key)
        with self._applied:
            if event.action == "DELETED":
                del self._versions[key]
            else:
                self._versions[key] = int(event.object["metadata"]["resourceVersion"])
            self._applied.notify_all()

"""Syncs the node's pods one at a time: admit, allocate, report, and then act."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

from ..resources import Resources, is_finished, largest, shortages, total
from ..runtime.client import Client, ignoring
from ..runtime.informer import Event, Informer
from ..runtime.objects import PODS, Key, Object, key_of, uid_of
from ..runtime.workqueue import WorkQueue, start_workers
from . import status
from .release import Release
from .sizes import Change, Size, demand, obstacle, wanted_size
from .tenant import Tenant

log = logging.getLogger(__name__)


def after_any_change(applied: list[Change]) -> bool:
    """The status was written before the changes were applied, so any of them leaves it out of date."""
    return bool(applied)


def actual_size(pod: Object, tenant: Tenant) -> Size:
    return tenant.actual


@dataclass(frozen=True)
class Decisions:
    syncs_again: Callable[[list[Change]], bool] = after_any_change
    size_to_report: Callable[[Object, Tenant], Size] = actual_size


class PodId(NamedTuple):
    key: Key
    uid: str

    @classmethod
    def of(cls, pod: Object) -> Self:
        return cls(key_of(pod), uid_of(pod))

    def __str__(self) -> str:
        return str(self.key)


class Agent:
    def __init__(
        self, client: Client, node: str, allocatable: Resources, release: Release, resync: float, decisions: Decisions
    ) -> None:
        self._client = client
        self._allocatable = allocatable
        self._release = release
        self._resync = resync
        self._decisions = decisions
        self._tenants: dict[PodId, Tenant] = {}
        self._queue: WorkQueue[PodId] = WorkQueue()
        self._pods = Informer(client, PODS, fields=f"spec.nodeName={node}")
        self._pods.add_handler(self._on_pod)

    def start(self) -> None:
        self._pods.start()
        self._pods.wait_for_handlers()
        # The pods that were running before a restart keep their room, whichever pod is synced first.
        self._tenants = {
            PodId.of(pod): Tenant.of(pod) for pod in self._pods.list() if pod["status"]["phase"] == "Running"
        }
        # A single worker, so that no room is given away twice.
        start_workers("sync", self._queue, self._sync)

    def _on_pod(self, event: Event) -> None:
        if not event.old or _orders(event.old) != _orders(event.object):
            self._queue.add(PodId.of(event.object))

    def _sync(self, pod_id: PodId) -> float | None:
        for gone in self._tenants.keys() - set(map(PodId.of, self._pods.list())):
            self._vacate(gone)
        pod = None
        # Not from the cache, which may not have the status that the last sync wrote.
        with ignoring(404):
            pod = self._client.get(PODS, pod_id.key)
        if not pod or uid_of(pod) != pod_id.uid:
            return None
        if is_finished(pod) or "deletionTimestamp" in pod["metadata"]:
            self._stop(pod)
            return None
        tenant = self._tenants.get(pod_id) or self._admit(pod)
        if not tenant:
            return None
        self._allocate(pod, tenant)
        self._report(pod, tenant)
        applied = tenant.actuate(pod, self._release)
        if applied:
            log.info("resized %s to %s", pod_id, tenant.actual)
        return 0 if self._decisions.syncs_again(applied) else self._resync

    def _admit(self, pod: Object) -> Tenant | None:
        tenant = Tenant.of(pod)
        if lacking := shortages(tenant.held, self._held_by_others(tenant), self._allocatable):
            self._write(pod, status.rejected(pod, lacking[0]))
            return None
        self._tenants[PodId.of(pod)] = tenant
        return tenant

    def _allocate(self, pod: Object, tenant: Tenant) -> None:
        size = wanted_size(pod)
        wanted = demand(pod, size)
        tenant.obstacle = obstacle(wanted, tenant.held, self._held_by_others(tenant), self._allocatable)
        if not tenant.obstacle:
            tenant.allocated = size
            tenant.held = largest([tenant.held, wanted])

    def _report(self, pod: Object, tenant: Tenant) -> None:
        self._write(pod, status.running(pod, tenant, self._decisions.size_to_report(pod, tenant), self._release))
        # Room is given up only once the status says so, or the statuses could add up to more than the node.
        held = largest([demand(pod, tenant.allocated), demand(pod, tenant.actual)])
        if held != tenant.held:
            tenant.held = held
            self._retry_deferred()

    def _stop(self, pod: Object) -> None:
        if not is_finished(pod):
            self._write(pod, status.stopped(pod))
        self._vacate(PodId.of(pod))
        if pod["metadata"].get("deletionGracePeriodSeconds"):
            with ignoring(404):
                self._client.delete(PODS, key_of(pod), uid=uid_of(pod), grace_period=0)

    def _vacate(self, pod_id: PodId) -> None:
        if self._tenants.pop(pod_id, None):
            self._retry_deferred()

    def _retry_deferred(self) -> None:
        for pod_id, tenant in self._tenants.items():
            if tenant.obstacle and tenant.obstacle.reason == "Deferred":
                self._queue.add(pod_id)

    def _held_by_others(self, tenant: Tenant) -> Resources:
        return total(other.held for other in self._tenants.values() if other is not tenant)

    def _write(self, pod: Object, new_status: Object) -> None:
        # The pod's version goes along, so that a status for an older spec cannot clear a newer resize's marker.
        if new_status != pod["status"]:
            self._client.update(PODS, pod | {"status": new_status}, "status")


def _orders(pod: Object) -> object:
    """What calls for a sync. As with the kubelet, the echo of its own status does not."""
    metadata = pod["metadata"]
    return pod["spec"], is_finished(pod), *map(metadata.get, ("labels", "annotations", "deletionTimestamp"))

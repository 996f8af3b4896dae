"""Opens a workload's gate once its references exist, and keeps their hash on its template."""

import logging
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from ..runtime.client import Client, ignoring
from ..runtime.informer import Event, Informer
from ..runtime.objects import CONFIG_MAPS, PODS, SECRETS, STATEFUL_SETS, Key, Object, Resource, key_of, uid_of
from ..runtime.workqueue import WorkQueue, start_workers
from .references import live_lookup, resolve
from .stranded import controller_of, stranded_pods
from .workloads import NO_SCHEDULER, WORKLOADS, awaited, opened

log = logging.getLogger(__name__)

FindStranded = Callable[[Object, Iterable[Object]], list[Object]]


class Workload(NamedTuple):
    resource: Resource
    key: Key

    def __str__(self) -> str:
        return f"{self.resource.kind} {self.key}"


class Gate:
    def __init__(
        self, client: Client, find_stranded: FindStranded = stranded_pods, *, delete_pods: bool = True
    ) -> None:
        self._client = client
        self._find_stranded = find_stranded
        self._free = self._delete if delete_pods else _ask_for_deletion
        self._queue: WorkQueue[Workload] = WorkQueue()
        self._workloads = {resource: Informer(client, resource) for resource in WORKLOADS}
        self._sources = {resource: Informer(client, resource) for resource in (CONFIG_MAPS, SECRETS)}
        self._closed_pods = Informer(client, PODS, fields=f"spec.schedulerName={NO_SCHEDULER}")
        for resource, informer in self._workloads.items():
            informer.add_handler(partial(self._on_workload, resource))
        for resource, informer in self._sources.items():
            informer.add_handler(partial(self._on_source, resource))
        self._closed_pods.add_handler(self._on_closed_pod)

    def start(self) -> None:
        # No wait for the caches: nothing is concluded from an absence in them, and each arrival is queued.
        for informer in (*self._workloads.values(), *self._sources.values(), self._closed_pods):
            informer.start()
        start_workers("reconcile", self._queue, self._reconcile, count=2)

    def _on_workload(self, resource: Resource, event: Event) -> None:
        self._queue.add(Workload(resource, key_of(event.object)))

    def _on_source(self, source: Resource, event: Event) -> None:
        namespace, name = key_of(event.object)
        for resource, informer in self._workloads.items():
            for workload in informer.list():
                key = key_of(workload)
                if key.namespace == namespace and any(
                    (reference.resource, reference.name) == (source, name) for reference in awaited(workload)
                ):
                    self._queue.add(Workload(resource, key))

    def _on_closed_pod(self, event: Event) -> None:
        owner = controller_of(event.object)
        if owner and owner["kind"] == STATEFUL_SETS.kind:
            self._queue.add(Workload(STATEFUL_SETS, Key(key_of(event.object).namespace, owner["name"])))

    def _reconcile(self, item: Workload) -> None:
        workload = self._workloads[item.resource].get(item.key)
        if not workload or "deletionTimestamp" in workload["metadata"]:
            return
        configuration = resolve(awaited(workload), live_lookup(self._client, item.key.namespace))
        if configuration.missing:
            log.info("%s lacks %s", item, ", ".join(configuration.missing))
            return
        wanted = opened(workload, configuration.digest)
        if wanted != workload:
            with ignoring(404):
                self._client.update(item.resource, wanted)
                log.info("updated the template of %s", item)
            return
        for pod in self._find_stranded(workload, self._closed_pods.list()):
            self._free(pod)

    def _delete(self, pod: Object) -> None:
        # The UID spares the replacement, which has the same name; the version spares a pod bound since.
        version = pod["metadata"]["resourceVersion"]
        with ignoring(404):
            self._client.delete(PODS, key_of(pod), uid=uid_of(pod), resource_version=version)
            log.info("deleted the stranded pod %s", key_of(pod))


def _ask_for_deletion(pod: Object) -> None:
    log.warning("pod %s blocks its StatefulSet, and deletion is turned off: delete it by hand", key_of(pod))

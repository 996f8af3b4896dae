"""Follows nodes, pending pods and assigned pods on three streams, and binds one pod at a time."""

import logging
import time
from collections.abc import Callable
from typing import NamedTuple

from ..resources import is_finished
from ..runtime.client import ApiError, Client, ignoring
from ..runtime.informer import Event, Informer
from ..runtime.objects import NODES, PODS, Key, Object, key_of, uid_of
from ..runtime.workqueue import WorkQueue, start_workers
from .ledger import Ledger
from .placement import Unschedulable, allocatable, choose_node, demand
from .reporting import report_scheduled, report_unschedulable

log = logging.getLogger(__name__)

_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
# Seconds after which a binding that has not been echoed is looked into.
_ECHO_PATIENCE = 5.0

WaitForSync = Callable[[Informer, float], bool]


def wait_for_handlers(informer: Informer, timeout: float) -> bool:
    """Handlers fill the ledger, so a full store is not enough."""
    return informer.wait_for_handlers(timeout)


class Candidate(NamedTuple):
    key: Key
    uid: str

    def __str__(self) -> str:
        return str(self.key)


class Scheduler:
    def __init__(self, client: Client, name: str, wait_for_sync: WaitForSync = wait_for_handlers) -> None:
        self._client = client
        self._name = name
        self._wait_for_sync = wait_for_sync
        self._ledger = Ledger()
        self._queue: WorkQueue[Candidate] = WorkQueue()
        self._nodes = Informer(client, NODES)
        self._pending = Informer(client, PODS, fields=f"spec.nodeName=,spec.schedulerName={name},{_UNFINISHED}")
        # Whoever placed a pod, it takes room.
        self._assigned = Informer(client, PODS, fields=f"spec.nodeName!=,{_UNFINISHED}")
        self._nodes.add_handler(self._on_node)
        self._pending.add_handler(self._on_pending_pod)
        self._assigned.add_handler(self._on_assigned_pod)

    def start(self, sync_timeout: float) -> None:
        informers = {"nodes": self._nodes, "pending pods": self._pending, "assigned pods": self._assigned}
        for informer in informers.values():
            informer.start()
        deadline = time.monotonic() + sync_timeout
        for subject, informer in informers.items():
            if not self._wait_for_sync(informer, max(0.0, deadline - time.monotonic())):
                raise TimeoutError(
                    f"the {subject} did not load in {sync_timeout:g} s, and full nodes could look empty: "
                    "check the apiserver and the permission to list them, or raise --sync-timeout"
                )
        log.info("scheduling the pods that name %s", self._name)
        # A single worker, so that nothing else takes the room between choosing a node and reserving it.
        start_workers("schedule", self._queue, self._schedule)

    def _on_node(self, event: Event) -> None:
        if event.action != "DELETED" and (not event.old or _terms(event.old) != _terms(event.object)):
            self._reconsider_pending()

    def _on_pending_pod(self, event: Event) -> None:
        if event.action != "DELETED" and (not event.old or event.old["spec"] != event.object["spec"]):
            self._enqueue(event.object)

    def _on_assigned_pod(self, event: Event) -> None:
        pod = event.object
        if event.action == "DELETED":
            freed = self._ledger.release(uid_of(pod))
        else:
            freed = self._ledger.confirm(uid_of(pod), pod["spec"]["nodeName"], demand(pod))
        if freed:
            self._reconsider_pending()
        # Reported from the echo, so that a crash right after binding does not lose the event.
        if event.action == "ADDED" and pod["spec"]["schedulerName"] == self._name:
            report_scheduled(self._client, pod)

    def _reconsider_pending(self) -> None:
        for pod in sorted(self._pending.list(), key=lambda pod: pod["metadata"]["creationTimestamp"]):
            self._enqueue(pod)

    def _enqueue(self, pod: Object) -> None:
        self._queue.add(Candidate(key_of(pod), uid_of(pod)))

    def _schedule(self, candidate: Candidate) -> float | None:
        if charge := self._ledger.charge_of(candidate.uid):
            return None if charge.confirmed else self._follow_up(candidate, charge.node)
        pod = self._pending.get(candidate.key)
        if not pod or uid_of(pod) != candidate.uid or not _wants_a_node(pod):
            return None
        try:
            node = choose_node(pod, self._nodes.list(), self._ledger.used)
        except Unschedulable as reason:
            report_unschedulable(self._client, pod, str(reason))
            return None
        self._ledger.reserve(candidate.uid, node, demand(pod))
        try:
            self._bind(candidate, node)
        except ApiError as error:
            # Only a refusal proves that nothing happened. After any other failure the pod may be bound.
            if error.status < 500:
                self._ledger.refund(candidate.uid)
            raise
        return _ECHO_PATIENCE

    def _follow_up(self, candidate: Candidate, node: str) -> float | None:
        """Settle a reservation that has no echo: the binding failed, is late, or its pod is gone."""
        pod = None
        with ignoring(404):
            pod = self._client.get(PODS, candidate.key)
        if not pod or uid_of(pod) != candidate.uid or is_finished(pod) or not self._nodes.get(Key("", node)):
            if self._ledger.refund(candidate.uid):
                self._reconsider_pending()
            return None
        if _wants_a_node(pod):
            # To the same node, because the earlier request may yet be carried out.
            self._bind(candidate, node)
        return _ECHO_PATIENCE

    def _bind(self, candidate: Candidate, node: str) -> None:
        binding = {
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"uid": candidate.uid, **candidate.key._asdict()},
            "target": {"kind": "Node", "name": node},
        }
        self._client.create(PODS, binding, "binding")
        log.info("bound %s to %s", candidate, node)


def _wants_a_node(pod: Object) -> bool:
    spec = pod["spec"]
    return not (spec.get("nodeName") or spec.get("schedulingGates") or "deletionTimestamp" in pod["metadata"])


def _terms(node: Object) -> object:
    """What placement reads from a node. Heartbeats leave it unchanged."""
    return node.get("spec"), node["metadata"].get("labels"), allocatable(node)

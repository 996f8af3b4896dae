"""The worker's side: admit workloads against their quota."""

from collections import defaultdict
from decimal import Decimal

from ..runtime.client import Client, parse_quantity
from ..runtime.informer import Informer
from ..runtime.objects import Key, Object, key_of
from ..runtime.workqueue import WorkQueue, start_workers
from .api import QUOTAS, WORKLOADS, true_condition, with_condition


def admissible(quota: Object, workloads: list[Object]) -> list[Object]:
    """The waiting workloads that fit, oldest first. One that does not fit holds up no other."""
    free = defaultdict(Decimal, _amounts(quota["spec"]["limits"]))
    charged = [
        workload
        for workload in workloads
        if workload["spec"]["quota"] == quota["metadata"]["name"] and not true_condition(workload, "Finished")
    ]
    charged.sort(key=lambda w: (not true_condition(w, "Admitted"), w["metadata"]["creationTimestamp"], key_of(w)))
    chosen = []
    for workload in charged:
        requests = _amounts(workload["spec"]["requests"])
        if not true_condition(workload, "Admitted"):
            if any(amount and amount > free[name] for name, amount in requests.items()):
                continue
            chosen.append(workload)
        for name, amount in requests.items():
            free[name] -= amount
    return chosen


class Admission:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._queue: WorkQueue[Key] = WorkQueue()
        self._quotas = Informer(client, QUOTAS)
        self._quotas.add_handler(lambda event: self._queue.add(key_of(event.object)))
        self._workloads = Informer(client, WORKLOADS)
        self._workloads.add_handler(lambda event: self._queue.add(_quota_of(event.object)))

    def start(self) -> None:
        self._quotas.start()
        self._workloads.start()
        start_workers("admission", self._queue, self._reconcile)

    def _reconcile(self, key: Key) -> None:
        if quota := self._quotas.get(key):
            # Not from the cache, which may lack the last admission and so offer its room twice.
            workloads = self._client.list(WORKLOADS, key.namespace)["items"]
            for workload in admissible(quota, workloads):
                admitted = with_condition(workload, "Admitted", True, "QuotaReserved")
                self._client.update(WORKLOADS, admitted, "status")


def _quota_of(workload: Object) -> Key:
    return Key(workload["metadata"]["namespace"], workload["spec"]["quota"])


def _amounts(quantities: Object) -> dict[str, Decimal]:
    return {name: parse_quantity(quantity) for name, quantity in quantities.items()}

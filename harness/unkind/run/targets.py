"""A run's targets for faults, by the names that scenarios, the explorer and the history use."""

from collections.abc import Callable

from unkind.clusters.plane import APISERVER, ETCD, NODE
from unkind.faults.target import Sort, Target

WEBHOOK = "webhook"


def sort_of(name: str) -> Sort:
    """What a scenario's target is, as far as its name tells."""
    if name in (APISERVER, ETCD, "node") or name.startswith(NODE):
        return Sort.PART
    if "/" not in name:
        return Sort.CONTROLLER
    return Sort.WEBHOOK if name.endswith(f"/{WEBHOOK}") else Sort.LINK


class Targets:
    """A controller is CONTROLLER, and its other ways are CONTROLLER/CLUSTER and CONTROLLER/webhook.

    A cluster's parts are CLUSTER/etcd and so on. Those of the first cluster also go by their own names.
    """

    def __init__(self) -> None:
        self._known: dict[str, Target] = {}
        self._awaited: list[tuple[str, Callable[[Target], None]]] = []
        self.add_the_rest: Callable[[], None] = lambda: None  # a cluster has no parts until it is ready

    def __getitem__(self, name: str) -> Target:
        if name not in self._known:
            self.add_the_rest()
        return self._known[name]

    def add(self, target: Target, *aliases: str) -> Target:
        for name in (target.name, *aliases):
            self._known.setdefault(name, target)
        due = [awaited for awaited in self._awaited if awaited[0] in self._known]
        self._awaited = [awaited for awaited in self._awaited if awaited not in due]
        for name, action in due:
            action(self._known[name])
        return target

    def when_made(self, name: str, action: Callable[[Target], None]) -> None:
        """Calls it with the target as soon as there is one of that name."""
        if name in self._known:
            action(self._known[name])
        else:
            self._awaited.append((name, action))

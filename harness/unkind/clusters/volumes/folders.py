"""The folders that hold volumes on real nodes."""

import asyncio
import itertools
from collections.abc import Callable, Mapping

from unkind.clusters.volumes.claims import SELECTED_NODE, annotation
from unkind.model.objects import Object, labels_of

ROOT = "/var/lib/unkind/volumes"
_HOSTNAME = "kubernetes.io/hostname"


class Folders:
    def __init__(self, nodes: Mapping[str, Callable[..., object]]) -> None:
        """`nodes` has, for each, a function that runs a command there."""
        self._nodes = nodes
        self._placed: dict[str, str] = {}  # the node of each volume
        self._turns = itertools.count()

    def choose(self, claim: Object, storage_class: Object, nodes: list[Object]) -> str | None:
        """The scheduler's choice, or else each node in turn that the class allows and that takes pods."""
        if (selected := annotation(claim, SELECTED_NODE)) in self._nodes:
            return selected
        allowed = [node for node in nodes if node["metadata"]["name"] in self._nodes and _allows(storage_class, node)]
        fit = [node for node in allowed if not node["spec"].get("taints")] or allowed
        return fit[next(self._turns) % len(fit)]["metadata"]["name"] if fit else None

    async def make(self, volume: str, node: str) -> Object:
        """Returns the volume's node affinity."""
        if volume not in self._placed:
            self._placed[volume] = node
            # Open to all, because the kubelet applies no fsGroup to a hostPath.
            await asyncio.to_thread(self._nodes[node], "install", "--directory", "--mode=0777", f"{ROOT}/{volume}")
        here = {"key": _HOSTNAME, "operator": "In", "values": [self._placed[volume]]}
        return {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}}

    async def remove(self, volume: str) -> None:
        if node := self._placed.get(volume):
            await asyncio.to_thread(self._nodes[node], "rm", "-rf", f"{ROOT}/{volume}")
            self._placed.pop(volume, None)

    def clear(self) -> None:
        """For when no pod is left."""
        for node in set(self._placed.values()):
            self._nodes[node]("rm", "-rf", ROOT)
        self._placed.clear()


def _allows(storage_class: Object, node: Object) -> bool:
    return any(
        all(labels_of(node).get(each["key"]) in each["values"] for each in term.get("matchLabelExpressions", []))
        for term in storage_class.get("allowedTopologies") or [{}]
    )

"""Which node a pod should go to."""

from collections import Counter
from collections.abc import Callable, Iterable
from fractions import Fraction

from ..resources import Resources, is_finished, pod_requests, quantities, shortages
from ..runtime.objects import Object


class Unschedulable(Exception):
    """No node can take the pod now. The message says why."""


def demand(pod: Object) -> Resources:
    """The pod's requests, and the one place that it takes among the node's pods."""
    return {} if is_finished(pod) else pod_requests(pod) | {"pods": Fraction(1)}


def choose_node(pod: Object, nodes: Iterable[Object], used: Callable[[str], Resources]) -> str:
    """Of the nodes that accept the pod and have room, the one with the most CPU to spare."""
    wanted = demand(pod)
    spare_cpu: dict[str, Fraction] = {}
    refusals: Counter[str] = Counter()
    for node in nodes:
        name = node["metadata"]["name"]
        room, taken = allocatable(node), used(name)
        if reasons := _objections(node, pod) or [f"too little {r}" for r in shortages(wanted, taken, room)]:
            refusals.update(reasons)
        else:
            spare_cpu[name] = room.get("cpu", Fraction()) - taken.get("cpu", 0)
    if not spare_cpu:
        summary = ", ".join(f"{count} with {reason}" for reason, count in sorted(refusals.items()))
        raise Unschedulable(f"no node fits: {summary or 'the cluster has none'}")
    return max(sorted(spare_cpu), key=spare_cpu.__getitem__)


def allocatable(node: Object) -> Resources:
    return quantities(node.get("status", {}).get("allocatable"))


def _objections(node: Object, pod: Object) -> list[str]:
    spec = node.get("spec", {})
    if not pod["spec"].get("nodeSelector", {}).items() <= node["metadata"].get("labels", {}).items():
        return ["labels that the node selector rejects"]
    # The taint that stands for a cordon is added some time after the field is set.
    cordon = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
    taints = [*spec.get("taints", []), *([cordon] if spec.get("unschedulable") else [])]
    tolerations = pod["spec"].get("tolerations", [])
    return sorted(
        {
            f"the taint {taint['key']}"
            for taint in taints
            if taint["effect"] != "PreferNoSchedule" and not any(_tolerates(t, taint) for t in tolerations)
        }
    )


def _tolerates(toleration: Object, taint: Object) -> bool:
    return (
        toleration.get("effect", "") in ("", taint["effect"])
        and toleration.get("key", "") in ("", taint["key"])
        and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))
    )

"""The kubelet's last word on whether a pod fits its node."""

import math
from collections.abc import Iterable
from fractions import Fraction

from unkind.model.objects import Object, labels_of, pod_requests
from unkind.model.units import quantity

_CHECKED_FIRST = ("pods", "cpu", "memory", "ephemeral-storage")


def rejection(pod: Object, node: Object, admitted: Iterable[Object]) -> tuple[str, str] | None:
    """The reason and the message with which a kubelet would refuse the pod."""
    allocatable = node["status"]["allocatable"]
    wanted, *others = ({**pod_requests(each), "pods": Fraction(1)} for each in (pod, *admitted))
    # Like the kubelet, this ignores an extended resource that the node does not have at all.
    for resource in dict.fromkeys([*_CHECKED_FIRST, *wanted]):
        if wanted.get(resource) and resource in allocatable:
            scale = 1000 if resource == "cpu" else 1
            requested = math.ceil(wanted[resource] * scale)
            used = sum(math.ceil(other.get(resource, 0) * scale) for other in others)
            capacity = math.ceil(quantity(allocatable[resource]) * scale)
            if requested + used > capacity:
                return f"OutOf{resource}", (
                    f"Node didn't have enough resource: {resource}, "
                    f"requested: {requested}, used: {used}, capacity: {capacity}"
                )
    if not pod["spec"].get("nodeSelector", {}).items() <= labels_of(node).items():
        return (
            "NodeAffinity",
            "Predicate NodeAffinity failed: node(s) didn't match Pod's node affinity/selector",
        )
    return None

"""Resource quantities, and what a pod takes from its node."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any

from .runtime.client import parse_quantity

Resources = dict[str, Fraction]


def quantity(text: str | int) -> Fraction:
    """The exact value of a quantity such as "100m", "1.5Gi" or "12e6"."""
    return Fraction(parse_quantity(text))


def quantities(amounts: Mapping[str, str | int] | None) -> Resources:
    return {name: quantity(amount) for name, amount in (amounts or {}).items()}


def total(parts: Iterable[Resources]) -> Resources:
    result: Resources = {}
    for part in parts:
        for name, amount in part.items():
            result[name] = result.get(name, 0) + amount
    return result


def largest(parts: Iterable[Resources]) -> Resources:
    result: Resources = {}
    for part in parts:
        for name, amount in part.items():
            result[name] = max(result.get(name, amount), amount)
    return result


def shortages(wanted: Resources, used: Resources, allocatable: Resources) -> list[str]:
    """The resources that lack room. Asking for none of a resource fits even where it is overcommitted."""
    return sorted(
        name for name, amount in wanted.items() if amount > 0 and amount + used.get(name, 0) > allocatable.get(name, 0)
    )


def is_finished(pod: Mapping[str, Any]) -> bool:
    return pod.get("status", {}).get("phase") in ("Succeeded", "Failed")


def pod_requests(pod: Mapping[str, Any]) -> Resources:
    """The most that the pod needs at any point of its life; nothing once it has finished."""
    if is_finished(pod):
        return {}
    spec = pod["spec"]
    sidecars: Resources = {}
    init_steps = []
    for container in spec.get("initContainers", []):
        if container.get("restartPolicy") == "Always":
            sidecars = total([sidecars, _resizable_requests(container, pod)])
        else:
            init_steps.append(total([sidecars, _requests(container)]))
    running = total([sidecars, *(_resizable_requests(container, pod) for container in spec["containers"])])
    return total([largest([running, *init_steps]) | _requests(spec), quantities(spec.get("overhead"))])


def _requests(holder: Mapping[str, Any]) -> Resources:
    return quantities(holder.get("resources", {}).get("requests"))


def _resizable_requests(container: Mapping[str, Any], pod: Mapping[str, Any]) -> Resources:
    """During a resize the node must have room for the old size as well as the new one."""
    status = pod.get("status", {})
    for reported in (*status.get("containerStatuses", []), *status.get("initContainerStatuses", [])):
        if reported["name"] == container["name"] and {"resources", "allocatedResources"} & reported.keys():
            held = [_requests(reported), quantities(reported.get("allocatedResources"))]
            return largest(held if _resize_is_infeasible(status) else [*held, _requests(container)])
    return _requests(container)


def _resize_is_infeasible(status: Mapping[str, Any]) -> bool:
    # Kubernetes 1.33 moved this from a field to a condition.
    return status.get("resize") == "Infeasible" or any(
        condition["type"] == "PodResizePending" and condition.get("reason") == "Infeasible"
        for condition in status.get("conditions", [])
    )

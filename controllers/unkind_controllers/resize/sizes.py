"""A pod's size, whether a new one fits the node, and whom it restarts."""

from typing import Literal, NamedTuple

from ..resources import Resources, pod_requests, quantities, shortages
from ..runtime.objects import Object
from .release import Release

# Each container's `resources`, by its name.
Size = dict[str, Object]


class Change(NamedTuple):
    container: str
    bound: str  # requests or limits
    resource: str

    @property
    def reaches_the_runtime(self) -> bool:
        """A memory request is only bookkeeping: no cgroup holds it."""
        return (self.bound, self.resource) != ("requests", "memory")


class Obstacle(NamedTuple):
    reason: Literal["Deferred", "Infeasible"]
    message: str


def containers(pod: Object) -> list[Object]:
    return [*pod["spec"].get("initContainers", []), *pod["spec"]["containers"]]


def wanted_size(pod: Object) -> Size:
    return {container["name"]: container.get("resources", {}) for container in containers(pod)}


def demand(pod: Object, size: Size) -> Resources:
    """What the pod would take from the node at this size."""
    resized = {
        field: [container | {"resources": size[container["name"]]} for container in pod["spec"].get(field, [])]
        for field in ("initContainers", "containers")
    }
    return pod_requests({"spec": pod["spec"] | resized}) | quantities({"pods": 1})


def changes(old: Size, new: Size) -> list[Change]:
    """By value, so that 1Gi and 1024Mi do not differ."""
    found = []
    for name in new:
        for bound in ("requests", "limits"):
            before, after = quantities(old[name].get(bound)), quantities(new[name].get(bound))
            found += [Change(name, bound, key) for key in before | after if before.get(key) != after.get(key)]
    return found


def obstacle(wanted: Resources, held: Resources, others: Resources, allocatable: Resources) -> Obstacle | None:
    """Only what grows needs room, so a pod may always shrink."""
    growing = {name: amount for name, amount in wanted.items() if amount > held.get(name, 0)}
    if lacking := shortages(growing, {}, allocatable):
        return Obstacle("Infeasible", f"The pod asks for more {' and '.join(lacking)} than the node has.")
    if lacking := shortages(growing, others, allocatable):
        return Obstacle("Deferred", f"Other pods hold the {' and '.join(lacking)} that the pod asks for.")
    return None


def restarted_by(applied: list[Change], pod: Object, release: Release) -> set[str]:
    """The containers whose resize policy demands a restart for one of these changes."""
    sensitive = {
        (container["name"], policy["resourceName"])
        for container in containers(pod)
        for policy in container.get("resizePolicy", [])
        if policy["restartPolicy"] == "RestartContainer"
    }
    return {
        change.container
        for change in applied
        if (change.container, change.resource) in sensitive
        and (change.reaches_the_runtime or release.restarts_for_memory_request)
    }

"""The ConfigMaps and Secrets without which a pod cannot start, and a kubelet's words for their lack. Free of I/O."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from unkind.model.objects import Object
from unkind.model.references import Name, mounted_volumes, name_in, objects_in, parts_of

Found = Mapping[Name, Object]
# Nearly every pod mounts it, so a fault in kube-controller-manager would hold back all those of a new namespace.
_TAKEN_FOR_GRANTED = ("ConfigMap", "kube-root-ca.crt")


@dataclass(frozen=True)
class _Need:
    name: Name
    keys: Collection[str]
    volume: str | None = None  # None for a variable

    def lack(self, found: Found, namespace: str) -> str | None:
        kind, name = self.name
        if (obj := found.get(self.name)) is None:
            return f'{kind.lower()} "{name}" not found'
        present = {*(obj.get("data") or {}), *((self.volume and obj.get("binaryData")) or {})}
        if (key := next((key for key in self.keys if key not in present), None)) is None:
            return None
        if self.volume is None:
            return f"couldn't find key {key} in {kind} {namespace}/{name}"
        if kind == "Secret":
            return f"references non-existent secret key: {key}"
        return f"configmap references non-existent config key: {key}"


def needed_by(pod: Object) -> set[Name]:
    needs = [*_of_volumes(pod), *(need for container in _containers(pod) for need in _of_variables(container))]
    return {need.name for need in needs}


def mount_failure(pod: Object, found: Found) -> str | None:
    for need in _of_volumes(pod):
        if lack := need.lack(found, pod["metadata"]["namespace"]):
            return f'MountVolume.SetUp failed for volume "{need.volume}" : {lack}'
    return None


def config_error(pod: Object, container: Object, found: Found) -> str | None:
    lacks = (need.lack(found, pod["metadata"]["namespace"]) for need in _of_variables(container))
    return next(filter(None, lacks), None)


def _containers(pod: Object) -> list[Object]:
    return [*pod["spec"].get("initContainers", []), *pod["spec"]["containers"]]


def _of_volumes(pod: Object) -> Iterator[_Need]:
    """A kubelet ignores a volume that no container mounts."""
    for volume in (volume for container in _containers(pod) for volume in mounted_volumes(pod, container)):
        for kind, reference in (each for part in parts_of(volume) for each in objects_in(part)):
            name = (kind, name_in(reference))
            if not reference.get("optional") and name != _TAKEN_FOR_GRANTED:
                yield _Need(name, [item["key"] for item in reference.get("items", [])], volume["name"])


def _of_variables(container: Object) -> Iterator[_Need]:
    whole = (each for entry in container.get("envFrom", []) for each in objects_in(entry, "Ref"))
    single = (each for entry in container.get("env", []) for each in objects_in(entry.get("valueFrom", {}), "KeyRef"))
    for kind, reference in (*whole, *single):
        if not reference.get("optional"):
            yield _Need((kind, name_in(reference)), [reference["key"]] if "key" in reference else [])

"""Where a pod names ConfigMaps and Secrets."""

from collections.abc import Iterator

from unkind.model.objects import Object

Name = tuple[str, str]  # a kind and a name
_KINDS = {"configMap": "ConfigMap", "secret": "Secret"}


def objects_in(holder: Object, suffix: str = "") -> Iterator[tuple[str, Object]]:
    """The kind and the reference in a field such as `secret`, `secretRef` or `secretKeyRef`."""
    for key, kind in _KINDS.items():
        if key + suffix in holder:
            yield kind, holder[key + suffix]


def parts_of(volume: Object) -> list[Object]:
    """Any volume as the sources of a projected one."""
    if "projected" in volume:
        return list(volume["projected"].get("sources") or [])
    return [{key: volume[key]} for key in (*_KINDS, "downwardAPI") if key in volume]


def mounted_volumes(pod: Object, container: Object) -> list[Object]:
    names = {mount["name"] for mount in container.get("volumeMounts", [])}
    return [volume for volume in pod["spec"].get("volumes", []) if volume["name"] in names]


def referred_to(pod: Object, container: Object) -> set[Name]:
    holders = [
        *((entry.get("valueFrom", {}), "KeyRef") for entry in container.get("env", [])),
        *((entry, "Ref") for entry in container.get("envFrom", [])),
        *((part, "") for volume in mounted_volumes(pod, container) for part in parts_of(volume)),
    ]
    return {(kind, name_in(reference)) for holder in holders for kind, reference in objects_in(*holder)}


def name_in(reference: Object) -> str:
    return str(reference.get("name") or reference.get("secretName", ""))

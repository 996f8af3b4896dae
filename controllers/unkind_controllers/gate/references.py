"""The ConfigMaps and Secrets that a pod template uses, and what they hold."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

from ..runtime.client import Client, ignoring
from ..runtime.objects import CONFIG_MAPS, SECRETS, Key, Object, Resource

Lookup = Callable[[Resource, str], Object | None]


@dataclass(frozen=True)
class Reference:
    resource: Resource
    name: str
    key: str | None  # None stands for every key
    required: bool

    def __str__(self) -> str:
        source = f"{self.resource.kind} {self.name}"
        return source if self.key is None else f"key {self.key} of {source}"


@dataclass(frozen=True)
class Configuration:
    missing: tuple[str, ...]  # required references only
    digest: str  # of the referenced keys and their values


def references(pod_spec: Object) -> set[Reference]:
    # The webhook sees objects before validation, which is left to reject a reference with no name.
    return {reference for reference in _references(pod_spec) if reference.name}


def resolve(wanted: set[Reference], lookup: Lookup) -> Configuration:
    lookup = cache(lookup)
    missing = set()
    values = set()
    for reference in wanted:
        source = lookup(reference.resource, reference.name)
        data = {**source.get("data", {}), **source.get("binaryData", {})} if source else {}
        if reference.required and (not source or reference.key not in (None, *data)):
            missing.add(str(reference))
        values |= {
            (reference.resource.kind, reference.name, key, value)
            for key, value in data.items()
            if reference.key in (None, key)
        }
    digest = hashlib.sha256(json.dumps(sorted(values)).encode()).hexdigest()
    return Configuration(tuple(sorted(missing)), digest)


def live_lookup(client: Client, namespace: str) -> Lookup:
    """Asks the apiserver, because a cache may still hold what has been deleted."""

    def lookup(resource: Resource, name: str) -> Object | None:
        with ignoring(404):
            return client.get(resource, Key(namespace, name))
        return None

    return lookup


def _references(pod_spec: Object) -> Iterator[Reference]:
    for volume in pod_spec.get("volumes") or []:
        yield from _selected(CONFIG_MAPS, volume.get("configMap"))
        yield from _selected(SECRETS, volume.get("secret"), name_field="secretName")
        for source in volume.get("projected", {}).get("sources") or []:
            yield from _selected(CONFIG_MAPS, source.get("configMap"))
            yield from _selected(SECRETS, source.get("secret"))
    for container in (*(pod_spec.get("initContainers") or []), *(pod_spec.get("containers") or [])):
        for source in container.get("envFrom", []):
            yield from _selected(CONFIG_MAPS, source.get("configMapRef"))
            yield from _selected(SECRETS, source.get("secretRef"))
        for variable in container.get("env", []):
            yield from _selected(CONFIG_MAPS, variable.get("valueFrom", {}).get("configMapKeyRef"))
            yield from _selected(SECRETS, variable.get("valueFrom", {}).get("secretKeyRef"))


def _selected(resource: Resource, selector: Object | None, name_field: str = "name") -> Iterator[Reference]:
    if selector:
        for item in selector.get("items") or [selector]:
            yield Reference(resource, selector.get(name_field, ""), item.get("key"), not selector.get("optional"))

"""The values that a container can refer to: its pod's fields and resources, ConfigMaps and Secrets."""

import base64
import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from unkind.model.errors import UsageError, suggest
from unkind.model.objects import Object
from unkind.model.references import Name, name_in
from unkind.model.units import quantity


class MissingError(Exception):
    """The container has to wait. The text follows "pod NAME "."""


@dataclass
class Sources:
    pod: Object
    objects: dict[Name, Object] = field(default_factory=dict)
    allocatable: Mapping[str, int] = field(default_factory=dict)  # which stands in for a limit that is not set

    def container(self, name: str) -> Object:
        spec = self.pod["spec"]
        containers: dict[str, Object] = {
            each["name"]: each for each in spec.get("initContainers", []) + spec["containers"]
        }
        if name not in containers:
            raise UsageError(
                f"Pod {self.pod['metadata']['name']} has no container '{name}'. {suggest(name, containers)}"
            )
        return containers[name]

    def data(self, kind: str, reference: Object, *, binary: bool = True) -> dict[str, bytes]:
        name = name_in(reference)
        if (obj := self.objects.get((kind, name))) is None:
            if reference.get("optional"):
                return {}
            raise MissingError(f"waits for the {kind} {name}, which does not exist")
        plain, encoded = obj.get("data"), obj.get("binaryData") if binary else None
        if kind == "Secret":
            plain, encoded = None, plain
        decoded = {key: base64.b64decode(value or "") for key, value in (encoded or {}).items()}
        return {key: value.encode() for key, value in (plain or {}).items()} | decoded

    def value(self, kind: str, reference: Object, key: str, *, binary: bool = True) -> bytes | None:
        """None if it is optional and absent."""
        value = self.data(kind, reference, binary=binary).get(key)
        if value is None and not reference.get("optional"):
            raise MissingError(f"waits for the key {key} of the {kind} {name_in(reference)}, which has no such key")
        return value

    def downward(self, reference: Object, container: str = "") -> str:
        if selector := reference.get("resourceFieldRef"):
            return self._resource(selector, container)
        path = reference["fieldRef"]["fieldPath"]
        if found := re.fullmatch(r"metadata\.(labels|annotations)(?:\['(.*)'\])?", path):
            entries = self.pod["metadata"].get(found[1]) or {}
            if found[2]:
                return str(entries.get(found[2], ""))
            return "\n".join(f"{key}={json.dumps(entries[key], ensure_ascii=False)}" for key in sorted(entries))
        part, _, name = path.partition(".")
        fields = self.pod.get(part, {})
        if name in ("podIPs", "hostIPs"):
            return ",".join(each["ip"] for each in fields.get(name, [])) or str(fields.get(name[:-1], ""))
        return str(fields.get(name, ""))

    def _resource(self, selector: Object, container: str) -> str:
        bound, _, resource = selector["resource"].partition(".")
        resources = self.container(selector.get("containerName") or container).get("resources", {})
        amount = quantity(resources.get(bound, {}).get(resource, 0))
        if bound == "limits" and not amount:
            of_pod = self.pod["spec"].get("resources", {}).get("limits", {})
            amount = quantity(of_pod.get(resource) or self.allocatable.get(resource, 0))
        return str(math.ceil(amount / (quantity(selector.get("divisor", 1)) or 1)))

"""A container's variables."""

import os
import re
from collections.abc import Mapping

from unkind.model.objects import Object
from unkind.model.references import objects_in
from unkind.runners.container.sources import Sources

_REFERENCE = re.compile(r"\$(?:\$|\(([^)]*)\))")


def expand(text: str, variables: Mapping[str, str]) -> str:
    """As a kubelet does: $$ is one $, and an unknown $(NAME) stays as it is."""
    return _REFERENCE.sub(lambda found: "$" if found[1] is None else variables.get(found[1], found[0]), text)


def variables(container: Object, sources: Sources, services: Mapping[str, str]) -> dict[str, str]:
    found = dict(services)
    for entry in container.get("envFrom", []):
        for kind, reference in objects_in(entry, "Ref"):
            data = sources.data(kind, reference, binary=False)
            found |= {entry.get("prefix", "") + key: os.fsdecode(value) for key, value in data.items()}
    for entry in container.get("env", []):
        origin = entry.get("valueFrom")
        if not origin:
            found[entry["name"]] = expand(entry.get("value", ""), found)
        elif "fieldRef" in origin or "resourceFieldRef" in origin:
            found[entry["name"]] = sources.downward(origin, container["name"])
        for kind, reference in objects_in(origin or {}, "KeyRef"):
            if (value := sources.value(kind, reference, reference["key"], binary=False)) is not None:
                found[entry["name"]] = os.fsdecode(value)
    return found

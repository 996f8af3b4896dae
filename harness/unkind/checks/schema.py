"""Whether a JSONPath can lead anywhere in the objects that an OpenAPI schema allows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from unkind.model.errors import suggest
from unkind.model.jsonpath import JsonPath
from unkind.model.objects import Object

_ANYTHING: Object = {"x-kubernetes-preserve-unknown-fields": True}
_SCALAR: Object = {"type": "string"}


def _record(scalars: str, **others: Object) -> Object:
    return {"type": "object", "properties": dict.fromkeys(scalars.split(), _SCALAR) | others}


_TEXTS = {"type": "object", "additionalProperties": _SCALAR}
# What every object has. A CRD's schema leaves it out.
ENVELOPE = _record(
    "apiVersion kind",
    metadata=_record(
        "name generateName namespace selfLink uid resourceVersion generation creationTimestamp deletionTimestamp "
        "deletionGracePeriodSeconds",
        labels=_TEXTS,
        annotations=_TEXTS,
        finalizers={"type": "array", "items": _SCALAR},
        ownerReferences={"type": "array", "items": _record("apiVersion kind name uid controller blockOwnerDeletion")},
        managedFields={"type": "array", "items": _ANYTHING},
    ),
)


@dataclass(frozen=True)
class Schema:
    root: Object
    definitions: Mapping[str, Object] = field(default_factory=dict)  # a CRD's has none

    def lack(self, path: JsonPath) -> str | None:
        """What the path asks for and the schema lacks, with a cure; None if some object could have it."""
        return self._lack(path, [{**self.root, "x-kubernetes-embedded-resource": True}])

    def _lack(self, path: JsonPath, nodes: list[Object]) -> str | None:
        map_key = None
        for kind, argument in path.parts:
            before = nodes
            if kind == "descent":
                nodes = self._descendants(before)
            else:
                nodes = [self._resolved(child) for node in before for child in self._step(node, kind, argument)]
            if not nodes:
                return self._explain(before, kind, argument, map_key)
            if isinstance(argument, JsonPath) and (lack := self._lack(argument, nodes)):
                return lack
            map_key = argument if any(node.get("additionalProperties") for node in before) else None
        return None

    def _step(self, node: Object, kind: str, argument: object) -> Iterator[Object]:
        fields = _fields(node)
        if kind == "field" and argument in fields:
            yield fields[str(argument)]
            return
        if kind == "wildcard":
            yield from fields.values()
        if kind != "field" and "items" in node:
            yield node["items"]
        if kind in ("field", "wildcard") and (values := node.get("additionalProperties")):
            yield _ANYTHING if values is True else values
        # A built-in type with no stated shape, such as RawExtension, holds anything. In a CRD it would be pruned.
        is_shapeless = node.get("type", "object") == "object" and not (
            node.keys() & {"properties", "additionalProperties", "oneOf", "x-kubernetes-int-or-string"}
        )
        if node.get("x-kubernetes-preserve-unknown-fields") or (is_shapeless and self.definitions):
            yield _ANYTHING

    def _resolved(self, node: Object) -> Object:
        reference = node.get("$ref") or (node.get("allOf") or [{}])[0].get("$ref")
        return self.definitions.get(reference.rpartition("/")[2], _ANYTHING) if reference else node

    def _descendants(self, nodes: list[Object]) -> list[Object]:
        found = {id(node): node for node in nodes}
        waiting = list(nodes)
        for node in waiting:
            for child in map(self._resolved, self._step(node, "wildcard", None)):
                if id(child) not in found:
                    found[id(child)] = child
                    waiting.append(child)
        return waiting

    def _explain(self, nodes: list[Object], kind: str, argument: object, map_key: object) -> str:
        if kind != "field":
            return "it takes items from something that is no list. Remove the brackets."
        if all("items" in node for node in nodes):
            return f"it asks a list for '{argument}'. Put [*] or [0] before that."
        if names := [name for node in nodes for name in _fields(node)]:
            return f"there is no field '{argument}'. {suggest(argument, names)}"
        if map_key:
            return f"there is nothing below the key '{map_key}'. Escape a key's own dots, as in {map_key}\\.{argument}."
        return f"there is no field '{argument}', nor any other at that depth. Shorten the path."


def _fields(node: Object) -> dict[str, Object]:
    fields: dict[str, Object] = node.get("properties", {})
    return fields | ENVELOPE["properties"] if node.get("x-kubernetes-embedded-resource") else fields

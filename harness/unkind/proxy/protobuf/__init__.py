"""Turns a Kubernetes object in protobuf into the JSON that the same Go client would have sent."""

import re
from typing import Any

from unkind.model.objects import Object
from unkind.proxy.protobuf import schemas
from unkind.proxy.protobuf.fields import Fields, Raw, as_bytes, split, unpacked
from unkind.proxy.protobuf.schemas import Field
from unkind.proxy.protobuf.values import OWN_JSON, SCALARS, text, unknown

MAGIC = b"k8s\0"
_META = "meta.k8s.io/v1"
_ANY_OBJECT = f"{_META}.PartialObjectMetadata"


def decode(body: bytes, kubernetes: str) -> Object:
    """Raises ValueError if the body is damaged. A field of no known version is kept under its number, as "#7"."""
    envelope = split(body.removeprefix(MAGIC))
    type_meta = split(_joined(envelope.get(1, [])))
    api_version, kind = (text(type_meta.get(number, [b""])[-1]) for number in (1, 2))
    if not kind or 2 not in envelope:
        raise ValueError("the envelope lacks its kind or its object")
    # DeleteOptions and its like go by the group of the resource that they are for.
    message = next(filter(schemas.has, (f"{api_version}.{kind}", f"{_META}.{kind}")), _ANY_OBJECT)
    version = re.match(r"v?1\.(\d+)", kubernetes)
    reader = _Reader(int(version[1]) if version else 999)
    return {"kind": kind, "apiVersion": api_version} | reader.message(message, split(as_bytes(envelope[2][-1])))


def _joined(values: list[Raw]) -> bytes:
    """A message that comes in several parts is their sum."""
    return b"".join(map(as_bytes, values))


class _Reader:
    def __init__(self, minor: int) -> None:
        self._minor = minor

    def message(self, name: str, found: Fields) -> Object:
        fields = schemas.fields_of(name, self._minor)
        result: Object = {}
        for number, field in fields.items():
            values = found.get(number)
            may_omit = field.omit_empty or field.omit_zero
            if values is None and (field.shape or field.type == "bytes"):  # nil, in Go
                if not may_omit and field.name != "-":
                    result[field.name] = None
                continue
            value = self._field(field, values or [])
            if field.name == "-":
                result.update(value)
            elif not (may_omit and self._is_omitted(field, value)):
                result[field.name] = value
        for number in found:
            if number not in fields:
                result[f"#{number}"] = unknown(found[number])
        return result

    def _is_omitted(self, field: Field, value: Any) -> bool:
        if field.shape == "*":
            return False
        if field.shape or field.type in SCALARS:
            return not value
        return field.omit_zero and bool(value == self._one(field.type, []))  # omitempty keeps a struct

    def _field(self, field: Field, values: list[Raw]) -> Any:
        if field.shape in ("", "*"):
            return self._one(field.type, values)
        if field.shape == "[]":
            return self._list(field.type, values)
        if field.shape == "wrapped":
            return self._wrapped(field.type, values)
        entries: Object = {}
        for entry in map(split, map(as_bytes, values)):
            key, value = self._one("string", entry.get(1, [])), entry.get(2, [])
            if field.shape == "{[]}":
                entries[key] = self._wrapped(field.type, value)
            else:
                entries[key] = self._one(field.type, value) if value or field.type != "bytes" else None
        return entries

    def _wrapped(self, type_: str, values: list[Raw]) -> list[Any]:
        return self._list(type_, split(_joined(values)).get(1, []))

    def _list(self, type_: str, values: list[Raw]) -> list[Any]:
        return [self._one(type_, [value]) for value in (unpacked(values) if type_ in ("int", "bool") else values)]

    def _one(self, type_: str, values: list[Raw]) -> Any:
        if type_ in SCALARS:
            read, zero = SCALARS[type_]
            return read(values[-1] if values else zero)
        found = split(_joined(values))
        value = self.message(type_, found) if "." in type_ else found
        own_json = OWN_JSON.get(type_.rpartition(".")[2])
        return own_json(value) if own_json else value

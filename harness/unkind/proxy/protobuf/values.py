"""Scalars, and the Go types that write their own JSON. Each reader raises ValueError for what is not of its type."""

import math
import struct
from base64 import b64encode
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

import orjson

from unkind.proxy.protobuf.fields import Fields, Raw, as_bytes, as_int


def text(value: Raw) -> str:
    return as_bytes(value).decode(errors="replace")


def unknown(values: list[Raw]) -> list[int | str]:
    """What can be told without a schema. Text stays text, so that a pattern still finds it."""
    return [value if isinstance(value, int) else value.decode(errors="replace") for value in values]


def _double(value: Raw) -> float:
    if not isinstance(value, bytearray) or len(value) != 8:
        raise ValueError("not a double")
    number: float = struct.unpack("<d", value)[0]
    if not math.isfinite(number):
        raise ValueError(f"JSON has no number {number}")
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


def _int(fields: Fields, number: int) -> int:
    return as_int(fields.get(number, [0])[-1])


def _time(fields: Fields, precision: str) -> str | None:
    if not fields:
        return None
    micros = _int(fields, 2) // 1000 if precision == "microseconds" else 0
    try:
        moment = datetime(1970, 1, 1) + timedelta(seconds=_int(fields, 1), microseconds=micros)
    except OverflowError as error:
        raise ValueError(error) from None
    return f"{moment.isoformat(timespec=precision)}Z"


def _embedded_json(fields: Fields) -> Any:
    raw = as_bytes(fields.get(1, [b""])[-1])
    try:
        return orjson.loads(raw or b"null")
    except ValueError:
        return {"#1": unknown([raw])}


# With the raw value that an absent field stands for.
SCALARS: dict[str, tuple[Callable[[Raw], Any], Raw]] = {
    "string": (text, b""),
    "bytes": (lambda value: b64encode(as_bytes(value)).decode(), b""),
    "int": (as_int, 0),
    "bool": (lambda value: bool(as_int(value)), 0),
    "double": (_double, bytearray(8)),
}

# Those that the table describes are given their fields by name, the others by number.
OWN_JSON: dict[str, Callable[[Any], Any]] = {
    "Time": lambda fields: _time(fields, "seconds"),
    "MicroTime": lambda fields: _time(fields, "microseconds"),
    "Quantity": lambda fields: text(fields.get(1, [b"0"])[-1]),
    "IntOrString": lambda fields: text(fields.get(3, [b""])[-1]) if _int(fields, 1) else _int(fields, 2),
    "RawExtension": _embedded_json,
    "FieldsV1": _embedded_json,
    "JSON": _embedded_json,
    "JSONSchemaPropsOrBool": lambda either: either["Allows"] if either["Schema"] is None else either["Schema"],
    "JSONSchemaPropsOrArray": lambda either: either["JSONSchemas"] or either["Schema"],
    "JSONSchemaPropsOrStringArray": lambda either: either["Property"] or either["Schema"],
}

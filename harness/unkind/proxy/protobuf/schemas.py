"""The fields of Kubernetes' messages in each version, from the table beside this file."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

TABLE = Path(__file__).with_name("schemas.txt")
_FIELD = re.compile(r"(\d+) (\S+) (?:(\*|[\[{]\S+|wrapped) )?(\S+)(?: ([?0]+))?(?: @(\d*)-(\d*))?")


class Field(NamedTuple):
    number: int
    name: str  # "-" if its fields are inlined
    shape: str  # "" a value, "*" a pointer, "[]" a list, "wrapped" a list in a message, "{}" a map, "{[]}" of those
    type: str
    omit_empty: bool
    omit_zero: bool


def has(message: str) -> bool:
    return message in _messages()


@cache
def fields_of(message: str, minor: int) -> dict[int, Field]:
    """By number, in the order of the JSON.

    A client may be older or newer than its cluster, so a field that this version lacks is read as the nearest
    version reads it, and left out if empty.
    """
    lines = []
    for line in _messages()[message].splitlines():
        found = _FIELD.fullmatch(line)
        assert found, line
        number, name, shape, type_, flags, first, last = found.groups("")
        distance = max(int(first or minor) - minor, minor - int(last or minor), 0)
        type_ = message.rpartition(".")[0] + type_ if type_.startswith(".") else type_
        omissions = (True, True) if distance else ("?" in flags, "0" in flags)
        lines.append((distance, Field(int(number), name, shape, type_, *omissions)))
    nearest = {field.number: field for _, field in sorted(lines, reverse=True)}
    return {field.number: field for _, field in lines if nearest[field.number] is field}


@cache
def _messages() -> dict[str, str]:
    blocks = (block.partition("\n") for block in TABLE.read_text().split("\n\n")[1:])
    return {name: fields for name, _, fields in blocks}

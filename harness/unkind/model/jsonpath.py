"""One expression in kubectl's JSONPath dialect.

The JSONPath libraries follow other dialects: none reads `.metadata.labels.app\\.kubernetes\\.io/name`.
"""

import json
import operator
import re
from collections.abc import Callable, Iterator
from typing import Any

from unkind.model.errors import UsageError

Step = Callable[[Any], Iterator[Any]]

_FIELD = re.compile(r"\.((?:\\.|[^.\[\]\\\s{}()=!<>@,'\"*])+)")
_QUOTED = re.compile(r"""\.?\[\s*(?:'([^']*)'|"([^"]*)")\s*\]""")
_INDEX = re.compile(r"\[(-?[0-9]+)\]")
_SLICE = re.compile(r"\[(-?[0-9]*):(-?[0-9]*)(?::([1-9][0-9]*))?\]")
_WILDCARD = re.compile(r"\.\*|\[\*\]")
_DESCENT = re.compile(r"\.(?=\.[^.])")
_FILTER = re.compile(r"""\[\?\(\s*@([^\s=!<>()]*)\s*(?:(==|!=|<=|>=|<|>)\s*("[^"]*"|'[^']*'|[^\s)]+)\s*)?\)\]""")
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class JsonPath:
    def __init__(self, text: str) -> None:
        self.text = text
        body = text.strip()
        body = (body[1:-1] if body[:1] + body[-1:] == "{}" else body).strip().removeprefix("$")
        self._steps: list[Step] = []
        self.parts: list[tuple[str, str | JsonPath | None]] = []  # the kind of each step, and its key or its filter
        position = 1 if body == "." else 0
        while position < len(body):
            found, step = self._step(body, position)
            self._steps.append(step)
            position = found.end()

    def find(self, document: Any) -> list[Any]:
        values = [document]
        for step in self._steps:
            values = [found for value in values for found in step(value)]
        return values

    def _step(self, body: str, position: int) -> tuple[re.Match[str], Step]:
        if found := _DESCENT.match(body, position):
            self.parts.append(("descent", None))
            return found, descendants
        if found := _WILDCARD.match(body, position):
            self.parts.append(("wildcard", None))
            return found, _children
        if found := _FIELD.match(body, position) or _QUOTED.match(body, position):
            key = re.sub(r"\\(.)", r"\1", found[found.lastindex or 1])
            self.parts.append(("field", key))
            return found, lambda value: iter([value[key]] if isinstance(value, dict) and key in value else [])
        if found := _INDEX.match(body, position):
            self.parts.append(("items", None))
            return found, _sliced(slice(int(found[1]), int(found[1]) + 1 or None))
        if found := _SLICE.match(body, position):
            self.parts.append(("items", None))
            return found, _sliced(slice(*(int(bound) if bound else None for bound in found.groups())))
        if found := _FILTER.match(body, position):
            field = JsonPath(found[1])
            self.parts.append(("items", field))
            return found, self._filtered(field, found[2], found[3])
        raise self._unreadable(body[position:])

    def _filtered(self, field: "JsonPath", comparison: str | None, literal: str | None) -> Step:
        try:
            wanted = literal and (literal[1:-1] if literal[0] in "'\"" else json.loads(literal))
        except ValueError:
            raise self._unreadable(str(literal)) from None

        def holds(value: Any) -> bool:
            try:
                return comparison is None or bool(_COMPARISONS[comparison](value, wanted))
            except TypeError:
                return False

        def step(value: Any) -> Iterator[Any]:
            items = value if isinstance(value, list) else []
            return (item for item in items if any(map(holds, field.find(item))))

        return step

    def _unreadable(self, rest: str) -> UsageError:
        return UsageError(
            f"Cannot read the JSONPath {self.text!r} at {rest!r}. "
            """Write it as in .status.phase or .status.conditions[?(@.type=="Ready")].status"""
        )


def _sliced(bounds: slice) -> Step:
    return lambda value: iter(value[bounds] if isinstance(value, list) else [])


def _children(value: Any) -> Iterator[Any]:
    return iter(value.values() if isinstance(value, dict) else value if isinstance(value, list) else [])


def descendants(value: Any) -> Iterator[Any]:
    yield value
    for child in _children(value):
        yield from descendants(child)

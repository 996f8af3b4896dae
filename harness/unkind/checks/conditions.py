"""What a check asks of a state, and how it says that the state falls short."""

import dis
import functools
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import CodeType
from typing import Any, TypedDict

from unkind.checks.replay import Query
from unkind.model.errors import UsageError, suggest
from unkind.model.jsonpath import JsonPath
from unkind.model.objects import Object
from unkind.model.text import show

Test = str | Callable[..., object]
State = list[list[Object]]


class Expectations(TypedDict, total=False):
    equals: Any
    exists: bool
    count: int | Mapping[str, int]
    allow_empty: bool


@dataclass(frozen=True)
class Condition:
    description: str
    complain: Callable[[State], str | None]
    needs_an_object: bool  # it says something about each object, and so nothing where there is none
    demands_absence: bool
    allow_empty: bool


def condition(query: Query, test: Test | None, expected: Expectations) -> Condition:
    for key in expected:
        if key not in Expectations.__annotations__:
            raise UsageError(f"A check has no '{key}'. {suggest(key, Expectations.__annotations__)}")
    exists, allow_empty = expected.get("exists"), bool(expected.get("allow_empty"))
    if not isinstance(exists, bool | None):
        raise UsageError(f"'exists' is true or false, not {exists!r}.")
    if "equals" in expected and (not isinstance(test, str) or exists is not None):
        raise UsageError("'equals' needs a path such as .status.phase, and no 'exists'.")
    if len(query.resources) > 1 and not callable(test):
        raise UsageError("A check of several resources needs a function that takes one list for each.")
    if test is not None and ("count" in expected or (callable(test) and exists is not None)):
        raise UsageError("A check takes a path, a function or a count, but only one of them. Make it two checks.")
    if isinstance(test, str):
        description, complain = _on_path(JsonPath(test), expected, _hide if _is_secret(query, test) else show)
        return Condition(description, complain, True, False, allow_empty)
    if callable(test):
        return Condition(f"{_name_of(test)} holds", _on_function(test, query), bool(query.name), False, allow_empty)
    if test is not None:
        raise UsageError(f"A check tests a JSONPath or a function, not {test!r}. For a value, use equals=.")
    if "count" in expected and exists is not None:
        raise UsageError("A check takes 'count' or 'exists', but not both.")
    low, high = _bounds(expected.get("count", 0 if exists is False else {"min": 1}))
    return Condition(_describe_count(low, high, query), _on_count(low, high), False, high == 0, allow_empty)


def _is_secret(query: Query, path: str) -> bool:
    is_harmless = path.lstrip("{$ ").startswith((".type", ".metadata.name", ".metadata.labels"))
    return query.resources[0].partition(".")[0] in ("secret", "secrets") and not is_harmless


def _hide(value: Any) -> str:
    return "(a secret value)"


def _bounds(count: object) -> tuple[int, int | None]:
    bounds: Mapping[str, Any] = count if isinstance(count, Mapping) else {"min": count, "max": count}
    for key in bounds:
        if key not in ("min", "max"):
            raise UsageError(f"'count' has no '{key}'. {suggest(key, ['min', 'max'])}")
    if not bounds or any(type(bound) is not int or bound < 0 for bound in bounds.values()):
        raise UsageError(f"'count' is a whole number, or a min and a max as in {{max: 1}}, not {count!r}.")
    low, high = bounds.get("min", 0), bounds.get("max")
    if high is not None and low > high:
        raise UsageError(f"No count is at least {low} and at most {high}. Swap min and max.")
    return low, high


def _describe_count(low: int, high: int | None, query: Query) -> str:
    if query.name and (low, high) in ((0, 0), (1, None)):
        return "it exists" if low else "it does not exist"
    if high is None:
        return f"at least {low}"
    return f"exactly {low}" if low == high else f"from {low} to {high}" if low else f"at most {high}"


def _on_count(low: int, high: int | None) -> Callable[[State], str | None]:
    def complain(state: State) -> str | None:
        count = len(state[0])
        return None if low <= count <= (count if high is None else high) else _census(state[0])

    return complain


def _census(objects: list[Object]) -> str:
    names = ", ".join(obj["metadata"]["name"] for obj in objects[:8]) + (", ..." if len(objects) > 8 else "")
    return f"found {len(objects)} ({names})" if objects else "found none"


def _on_path(
    path: JsonPath, expected: Expectations, show: Callable[[Any], str]
) -> tuple[str, Callable[[State], str | None]]:
    def holds(values: list[Any]) -> bool:
        if "equals" not in expected:
            return any(value is not None for value in values) == expected.get("exists", True)
        wanted = expected["equals"]
        if isinstance(wanted, list) and values == wanted:
            return True
        return all(_same(value, wanted) for value in values) if values else wanted is None

    def complain(state: State) -> str | None:
        for obj in state[0]:
            if not holds(values := path.find(obj)):
                seen = show(values[0] if len(values) == 1 else values) if values else "absent"
                return f"{path.text} of {obj['metadata']['name']} is {seen}"
        return None

    presence = "is set" if expected.get("exists", True) else "is absent"
    return (
        f"{path.text} {'equals ' + show(expected['equals']) if 'equals' in expected else presence}",
        complain,
    )


def _same(value: Any, wanted: Any) -> bool:
    """kubectl prints 3 and "3" alike, and YAML reads the status "True" as a boolean."""
    if isinstance(value, bool) or isinstance(wanted, bool):
        return str(value).lower() == str(wanted).lower()
    if {type(value), type(wanted)} in ({str, int}, {str, float}):
        return str(value) == str(wanted)
    return bool(value == wanted)


def _on_function(function: Callable[..., object], query: Query) -> Callable[[State], str | None]:
    only_asserts = _returns_nothing(function)

    def complain(state: State) -> str | None:
        try:
            result = function(state[0][0]) if query.name else function(*state)
        except AssertionError as error:
            return str(error) or "an assertion failed"
        return None if only_asserts or result else f"the function returned {result!r}; {_census(state[0])}"

    return complain


def _code_of(function: Callable[..., object]) -> CodeType | None:
    while isinstance(function, functools.partial):
        function = function.func
    return getattr(function, "__code__", None)


def _name_of(function: Callable[..., object]) -> str:
    if (code := _code_of(function)) is None:
        return getattr(function, "__name__", "the function")
    if code.co_name == "<lambda>":
        return f"the lambda at {code.co_filename.rpartition('/')[2]}:{code.co_firstlineno}"
    return code.co_name


def _returns_nothing(function: Callable[..., object]) -> bool:
    """Tells a function made of assertions from one such as `lambda pod: pod.get("x")`, whose None means no."""
    code = _code_of(function)
    return code is not None and all(
        this.argval is None if this.opname == "RETURN_CONST" else (before.opname, before.argval) == ("LOAD_CONST", None)
        for before, this in itertools.pairwise(dis.get_instructions(code))
        if this.opname in ("RETURN_VALUE", "RETURN_CONST")
    )

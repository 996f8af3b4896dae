"""What a check asks of a state, and how it says that the state falls short."""

import functools
import itertools
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

from unkind.checks.functions import Function, always_true, can_raise, name_of, returns_nothing
from unkind.checks.replay import ALL_NAMESPACES, Query, Replay
from unkind.model.errors import UsageError, suggest
from unkind.model.jsonpath import JsonPath
from unkind.model.objects import Object
from unkind.model.text import show

Test = str | Function


class CannotFail(UsageError):
    """What a check's function gave is no answer."""


class Expectations(TypedDict, total=False):
    equals: Any
    exists: bool
    count: int | Mapping[str, int]
    allow_empty: bool


@dataclass(frozen=True)
class Condition:
    """It is about the objects together, or about each one alone, and then says nothing where there is none."""

    description: str
    allow_empty: bool
    of_all: Callable[[Replay], str | None] | None = None
    of_each: Callable[[Object], str | None] | None = None
    demands_absence: bool = False
    path: JsonPath | None = None
    accepts_no_value: bool = False  # it holds where the path leads nowhere


def condition(query: Query, test: Test | None, expected: Expectations) -> Condition:
    for key in expected:
        if key not in Expectations.__annotations__:
            raise UsageError(f"A check has no '{key}'. {suggest(key, Expectations.__annotations__)}")
    exists, allow_empty = expected.get("exists"), bool(expected.get("allow_empty"))
    if not isinstance(exists, bool | None):
        raise UsageError(f"'exists' is true or false, not {exists!r}.")
    if "exists" in expected and exists is None and isinstance(test, str):
        raise UsageError("'exists' is true or false, not None.")
    if "equals" in expected and (not isinstance(test, str) or exists is not None):
        raise UsageError("'equals' needs a path such as .status.phase, and no 'exists'.")
    if len(query.resources) > 1 and not callable(test):
        raise UsageError("A check of several resources needs a function that takes one list for each.")
    if test is not None and ("count" in expected or (callable(test) and exists is not None)):
        raise UsageError("A check takes a path, a function or a count, but only one of them. Make it two checks.")
    if isinstance(test, str):
        return _on_path(JsonPath(test), expected, _hide if _is_secret(query, test) else show)
    if callable(test):
        return _on_function(test, query, allow_empty)
    if test is not None:
        raise UsageError(f"A check tests a JSONPath or a function, not {test!r}. For a value, use equals=.")
    if "count" in expected and exists is not None:
        raise UsageError("A check takes 'count' or 'exists', but not both.")
    low, high = _bounds(expected.get("count", 0 if exists is False else {"min": 1}))
    is_single = query.name and query.namespace != ALL_NAMESPACES
    if is_single and low > 1:
        raise UsageError(f"{query.describe()} is one object, so there are never {low}. Count a resource instead.")
    description = _describe_count(low, high, query)
    if low == 0 and (high is None or (is_single and high > 0)) and not allow_empty:
        raise UsageError(
            f"There always are {description} of {query.describe()}, so this check cannot fail. "
            "Narrow the count, or set allow_empty."
        )
    return Condition(description, allow_empty, of_all=_on_count(low, high), demands_absence=high == 0)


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


def _on_count(low: int, high: int | None) -> Callable[[Replay], str | None]:
    def complain(replay: Replay) -> str | None:
        count = len(replay.objects)
        return None if low <= count <= (count if high is None else high) else _census(replay.objects.values())

    return complain


def _census(objects: Collection[Object]) -> str:
    names = ", ".join(obj["metadata"]["name"] for obj in itertools.islice(objects, 8))
    return f"found {len(objects)} ({names}{', ...' * (len(objects) > 8)})" if objects else "found none"


def _on_path(path: JsonPath, expected: Expectations, show: Callable[[Any], str]) -> Condition:
    def holds(values: list[Any]) -> bool:
        if "equals" not in expected:
            return any(value is not None for value in values) == expected.get("exists", True)
        wanted = expected["equals"]
        if isinstance(wanted, list) and values == wanted:
            return True
        return all(_same(value, wanted) for value in values) if values else wanted is None

    def complain(obj: Object) -> str | None:
        if holds(values := path.find(obj)):
            return None
        seen = show(values[0] if len(values) == 1 else values) if values else "absent"
        return f"{path.text} of {obj['metadata']['name']} is {seen}"

    presence = "is set" if expected.get("exists", True) else "is absent"
    description = f"{path.text} {'equals ' + show(expected['equals']) if 'equals' in expected else presence}"
    allow_empty = bool(expected.get("allow_empty"))
    return Condition(description, allow_empty, of_each=complain, path=path, accepts_no_value=holds([]))


def _same(value: Any, wanted: Any) -> bool:
    """kubectl prints 3 and "3" alike, and YAML reads the status "True" as a boolean."""
    if isinstance(value, bool) or isinstance(wanted, bool):
        return str(value).lower() == str(wanted).lower()
    if {type(value), type(wanted)} in ({str, int}, {str, float}):
        return str(value) == str(wanted)
    return bool(value == wanted)


def _on_function(function: Function, query: Query, allow_empty: bool) -> Condition:
    name, only_asserts = name_of(function), returns_nothing(function)
    asserts = functools.cache(lambda: can_raise(function))

    def complain(arguments: list[Any], objects: Collection[Object]) -> str | None:
        try:
            result = function(*arguments)
        except BaseException as error:
            if isinstance(error, AssertionError) or type(error).__name__ == "Failed":  # that of pytest.fail
                return str(error) or "an assertion failed"
            raise
        if reason := always_true(result, arguments):
            raise CannotFail(f"{name} gave {reason}")
        if result is None and only_asserts:
            if not asserts():
                raise CannotFail(f"{name} neither returns nor asserts anything. Add 'return' or 'assert'.")
            return None
        if isinstance(result, list | tuple) and any(item is None for item in result) and not asserts():
            raise CannotFail(f"{name} gave a list with None in it, which is true all the same. Put it in all().")
        return None if result else f"the function returned {result!r}; {_census(objects)}"

    if query.name:
        return Condition(f"{name} holds", allow_empty, of_each=lambda obj: complain([obj], [obj]))
    return Condition(f"{name} holds", allow_empty, of_all=lambda now: complain(now.state, now.objects.values()))

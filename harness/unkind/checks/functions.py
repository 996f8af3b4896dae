"""What a check's function can say: which results are a yes or a no, and whether it can fail at all."""

import dis
import functools
import inspect
import itertools
import sys
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, ValuesView
from types import CodeType, FunctionType, MethodType
from typing import Any

from unkind.model.jsonpath import descendants

Function = Callable[..., object]
_GROUPS = (list, tuple, set, frozenset, ValuesView)
_DROPPED_ANSWERS = {(test, "POP_TOP") for test in ("COMPARE_OP", "CONTAINS_OP", "IS_OP", "UNARY_NOT")}


def always_true(result: object, source: object = None) -> str | None:
    """Why Python would take a result for a yes whatever it says. A field of `source` says only that it is set."""
    if inspect.isawaitable(result) or isinstance(result, AsyncIterator):
        if inspect.iscoroutine(result):
            result.close()  # or Python warns that it was never awaited
        return "a coroutine, which is always true. Use a plain function, without async."
    if isinstance(result, Iterator):
        return "a generator or an iterator, which is always true. Put it in all() or any()."
    if callable(result):
        return "a function, which is always true. Call it."
    if _is_negative_text(result):
        return f'the text "{result}", and any text is true. Compare it, as in status == "True".'
    if isinstance(result, Mapping):
        holds_answers = all(isinstance(item, bool) for item in result.values()) and not all(result.values())
    else:
        holds_answers = isinstance(result, _GROUPS) and _has_answers(result)
    if holds_answers and not any(part is result for part in descendants(source)):
        kind = type(result).__name__
        return f"a {kind} of truth values, which is true whatever they are. Give one, as all() or any() does."
    return None


def _is_negative_text(value: object) -> bool:
    return isinstance(value, str) and value.strip().lower() in ("false", "unknown")


def _has_answers(group: Any) -> bool:
    return any(
        isinstance(item, bool) or _is_negative_text(item) or (isinstance(item, _GROUPS) and _has_answers(item))
        for item in group
    )


def name_of(function: Function) -> str:
    if (plain := _plain(function)) is None:
        return getattr(function, "__name__", "the function")
    code = plain.__code__
    if code.co_name == "<lambda>":
        return f"the lambda at {code.co_filename.rpartition('/')[2]}:{code.co_firstlineno}"
    return type(function).__name__ if code.co_name == "__call__" else code.co_name


def returns_nothing(function: Function, callers: tuple[FunctionType, ...] = ()) -> bool:
    """Tells a function made of assertions from one such as `lambda pod: pod.get("x")`, whose None means no."""
    if (plain := _plain(function)) is None or plain in callers:
        return False
    callers = (*callers, plain)
    if (wrapped := getattr(plain, "__wrapped__", None)) and returns_nothing(wrapped, callers):
        return True
    instructions = list(dis.get_instructions(plain))
    results = [
        source
        for before, this in itertools.pairwise(instructions)
        if this.opname in ("RETURN_VALUE", "RETURN_CONST")
        for source in [this if this.opname == "RETURN_CONST" else before]
        if not (source.opname.endswith("_CONST") and source.argval is None) or _is_joined(this)
    ]
    if not results:
        return True
    # It may only hand on what one other function gives, as `lambda pod: assert_ready(pod, 3)` does.
    calls = [each for each in instructions if each.opname in ("CALL", "CALL_KW", "CALL_FUNCTION_EX")]
    if len(calls) > 1 or results != calls or any("JUMP" in each.opname for each in instructions):
        return False
    callees = [value for value in _mentioned(function, plain) if _plain(value)]
    return bool(callees) and all(returns_nothing(callee, callers) for callee in callees)


def _is_joined(instruction: dis.Instruction) -> bool:
    """In `x if y else None`, two branches may share one return, and only the last stands before it."""
    return instruction.opname == "RETURN_VALUE" and instruction.is_jump_target


def can_raise(function: Function) -> bool:
    """Whether it asserts or raises, itself or through a function that it names, called so far or not."""
    waiting, visited = [function], set[tuple[FunctionType | None, int]]()
    for each in waiting:
        plain = _plain(each)
        key = (plain, id(each.__self__ if inspect.ismethod(each) else each))
        if plain is None or key in visited:
            continue
        visited.add(key)
        package = str(plain.__globals__.get("__name__")).partition(".")[0]
        if package in sys.stdlib_module_names or package == "unkind":
            # These raise over bad arguments, which judges nothing. A decorator of theirs may hide what does.
            if plain.__name__.startswith(("assert", "fail")) or plain.__qualname__ == "Lab.check":
                return True
            waiting += filter(None, [getattr(plain, "__wrapped__", None)])
            continue
        steps = [step.opname for code in _codes(plain.__code__) for step in dis.get_instructions(code)]
        if "RAISE_VARARGS" in steps:
            return True
        if each is function and any(pair in _DROPPED_ANSWERS for pair in itertools.pairwise(steps)):
            return False  # whatever its helpers may raise, this was meant to be the answer
        waiting += _mentioned(each, plain)
    return False


def _plain(function: Any) -> FunctionType | None:
    """The Python function that runs when this is called."""
    if isinstance(function, functools.partial):
        return _plain(function.func)
    if isinstance(function, MethodType | staticmethod | classmethod):
        return _plain(function.__func__)
    if isinstance(function, FunctionType):
        return function
    call = function.__init__ if inspect.isclass(function) else inspect.getattr_static(type(function), "__call__", None)
    return call if isinstance(call, FunctionType) else None


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _mentioned(function: Any, plain: FunctionType) -> list[Any]:
    """The values within reach of the names in its code."""
    names = {name for code in _codes(plain.__code__) for name in code.co_names}
    found: list[Any] = [scope[name] for scope in (plain.__globals__, sys.modules) for name in names if name in scope]
    found += [*(plain.__defaults__ or ()), *(plain.__kwdefaults__ or {}).values()]
    for cell in plain.__closure__ or ():
        try:
            found.append(cell.cell_contents)
        except ValueError:  # not assigned yet
            continue
    while isinstance(function, functools.partial):
        found += [*function.args, *function.keywords.values()]
        function = function.func
    owners = [] if function is plain else [function.__self__ if inspect.ismethod(function) else function]
    values = {id(value): value for value in [*owners, *found]}
    waiting = list(values.values())
    for value in waiting:
        parts = [inspect.getattr_static(value, name, None) for name in names]
        parts = [MethodType(part, value) if _is_method(part, value) else part for part in parts]
        if isinstance(value, dict | list | tuple):
            parts += filter(callable, value.values() if isinstance(value, dict) else value)
        for part in parts:
            key = id(part.__func__ if inspect.ismethod(part) else part)
            if part is not None and key not in values:
                values[key] = part
                waiting.append(part)
    return waiting[len(owners) :]


def _is_method(attribute: object, owner: object) -> bool:
    kinds = (owner if inspect.isclass(owner) else type(owner)).__mro__
    return isinstance(attribute, FunctionType) and any(
        attribute is member for kind in kinds for member in vars(kind).values()
    )

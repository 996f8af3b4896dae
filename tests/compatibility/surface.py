"""What programs can rely on, as lines of text. A later version keeps every line, and may add some."""

import argparse
import ast
import dataclasses
import inspect
import re
import subprocess
import sys
import tempfile
import textwrap
import typing

import unkind
from unkind import cli, faults

# They lie on the returned objects, but only the harness has a use for them.
INTERNAL = {"Change.load", "Request.load"}


def surface():
    return sorted({*_python(), *_pytest(), *_command("unkind", cli.parser())})


def _python():
    waiting, seen = [], set()
    for prefix, module in (("unkind", unkind), ("faults", faults)):
        for name in module.__all__:
            yield f"{prefix}.{name}"
            if inspect.isclass(value := getattr(module, name)):
                waiting.append(value)
            elif callable(value):
                yield from _parameters(f"{prefix}.{name}", value)
    while waiting:
        if (cls := waiting.pop()) in seen:
            continue
        seen.add(cls)
        if issubclass(cls, Exception):
            yield from (f"{cls.__name__} is a {base.__name__}" for base in cls.__mro__[1:-2])
        if issubclass(cls, Exception | unkind.SavedRun) and inspect.isfunction(cls.__init__):
            yield from _parameters(cls.__name__, cls.__init__)
        for name in _members(cls):
            if (path := f"{cls.__name__}.{name}") in INTERNAL:
                continue
            if inspect.isfunction(method := getattr(cls, name, None)):
                yield from _parameters(path, method)
                waiting += _own_classes(method.__annotations__.get("return"))
            else:
                yield path


def _members(cls):
    names = {field.name for field in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else set()
    for base in filter(_is_own, cls.__mro__):
        names |= vars(base).keys()
        for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(base)))):
            if (
                isinstance(node, ast.Attribute)
                and isinstance(node.ctx, ast.Store)
                and ast.unparse(node.value) == "self"
            ):
                names.add(node.attr)
    return [name for name in names if not name.startswith("_") or name in ("__enter__", "__exit__")]


def _is_own(cls):
    return inspect.isclass(cls) and cls.__module__.startswith("unkind.")


def _own_classes(annotation):
    if inner := typing.get_args(annotation):
        return [cls for each in inner for cls in _own_classes(each)]
    return [annotation] if _is_own(annotation) else []


def _parameters(path, function):
    """A line for each way to pass a parameter. The line of those that are required holds that none is added."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    if path.endswith("__"):
        parameters = []
    required = []
    for position, each in enumerate(parameters):
        default = "" if each.default is each.empty else f"={each.default!r}"
        if each.kind is each.VAR_KEYWORD:
            [keywords] = typing.get_args(each.annotation)
            yield from (f"{path}() takes {name}" for name in keywords.__annotations__)
        elif each.kind is each.VAR_POSITIONAL:
            yield f"{path}() takes any number from position {position}"
        else:
            required += [] if default else [each.name]
            if each.kind is not each.KEYWORD_ONLY:
                yield f"{path}() takes {each.name} at position {position}"
            if each.kind is not each.POSITIONAL_ONLY:
                yield f"{path}() takes {each.name}"
            if default:
                yield f"{path}() defaults to {each.name}{default}"
    yield f"{path}() requires {', '.join(sorted(required)) or 'nothing'}"


def _pytest():
    def printed(flag, pattern):
        with tempfile.TemporaryDirectory() as folder:
            text = subprocess.check_output([sys.executable, "-m", "pytest", flag], cwd=folder, text=True)
        return re.findall(pattern, text, re.MULTILINE)

    for flag, value, key in printed("--help", r"^  (?:(--unkind-[-a-z]+)(=?)|(unkind_\w+))"):
        yield f"pytest {flag}{' VALUE' * bool(value)}" if flag else f"pytest ini {key}"
    yield from (f"pytest marker {name}" for name in printed("--markers", r"^@pytest.mark.(\w+).*unkind"))
    yield from (f"pytest fixture {name}" for name in printed("--fixtures", r"^(\w+.*) -- .*unkind/plugin"))


def _command(path, parser):
    required = []
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, command in action.choices.items():
                yield from _command(f"{path} {name}", command)
            continue
        for flag in action.option_strings:
            yield f"{path} {flag}" + (" VALUE" if action.nargs != 0 else "")
            if isinstance(action, argparse._AppendAction):
                yield f"{path} {flag} repeats"
        if not action.option_strings:
            yield f"{path} takes {action.nargs or 1} arguments"
        if action.required:
            required.append(action.option_strings[0] if action.option_strings else "an argument")
    yield f"{path} requires {', '.join(required) or 'nothing'}"


if __name__ == "__main__":
    print("\n".join(surface()))

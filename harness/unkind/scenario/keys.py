"""The kinds of value that a scenario's keys take, and the lines on which they stand."""

import shlex
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field, WithJsonSchema, field_validator

from unkind.model.errors import UsageError
from unkind.model.spec import Mistake, Spec, read_by
from unkind.model.text import show

T = TypeVar("T")
EMPTY = "'{}' is empty. Fill it in, or leave it out."


def as_text(value: object) -> str:
    if not isinstance(value, str | int | float):
        raise UsageError(f"This takes text, a number, true or false, not {show(value, 60)}.")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _source(source: Any) -> Any:
    if not isinstance(source, str | dict):
        raise UsageError(f"This takes a file, a folder or an object, not {show(source, 60)}.")
    return source


def _words(command: Any) -> list[str]:
    if not isinstance(command, str | list):
        raise UsageError(f"'command' takes a list or text, not {show(command, 60)}.")
    try:
        return shlex.split(command) if isinstance(command, str) else [as_text(word) for word in command]
    except ValueError as error:
        raise UsageError(f"Cannot split the command: {error}. Write it as a list.") from None


def _commands(given: Any) -> Any:
    if isinstance(given, dict):
        return {key: None if command is None else at(key, _words, command) for key, command in given.items()}
    return _words(given)


Text = Annotated[str, Field(min_length=1)]
Scalar = Annotated[str, read_by(as_text), WithJsonSchema({"type": ["string", "number", "boolean"]})]
_INTEGRAL = read_by(lambda n: int(n) if isinstance(n, float) and n.is_integer() else n)
Whole = Annotated[int, Field(ge=0), _INTEGRAL]
Positive = Annotated[int, Field(ge=1), _INTEGRAL]
Sources = Annotated[
    list[Annotated[Any, read_by(_source)]],
    read_by(lambda given: given if isinstance(given, list) else [given]),
    WithJsonSchema({"type": ["string", "array", "object"], "items": {"type": ["string", "object"]}}),
]
_Words = Text | Annotated[list[Scalar], Field(min_length=1)]
Command = Annotated[list[str] | dict[str, list[str] | None], read_by(_commands, _Words | dict[str, _Words | None])]


class Keys(Spec):
    """A mapping in a scenario. None stands for a key that is left out, and cannot be written."""

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_nothing(cls, value: Any, about: Any) -> Any:
        field = cls.model_fields[about.field_name]
        if value is None and field.annotation is not object:
            raise Mistake(EMPTY.format(field.alias))
        return value


def located(sources: list[Any], folder: Path) -> list[Any]:
    return [folder / source if isinstance(source, str) else source for source in sources]


def at(key: str, read: Callable[..., T], *arguments: Any) -> T:
    """Blames the key for whatever the call refuses."""
    try:
        return read(*arguments)
    except UsageError as error:
        raise Mistake(str(error), key) from None


def line_of(document: Any, place: Iterable[str | int]) -> int:
    """The line of the value at that place, or of the nearest thing around it that has one."""
    line: int = getattr(document, "line", 1)
    for step in place:
        if not hasattr(document, "line_of") or step not in (
            document if isinstance(document, dict) else range(len(document))
        ):
            break
        line, document = document.line_of(step), document[step]
    return line

"""Settings as frozen pydantic models, each of which is also its own YAML form and JSON Schema."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, WithJsonSchema, model_validator
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails, PydanticUndefined

from unkind.model.errors import UsageError, suggest
from unkind.model.text import show
from unkind.model.units import seconds

Place = tuple[str | int, ...]
_QUOTED = "'([^']*)'"
_ADD_IT = "Add it."
_TYPES = {
    "bool_type": "true or false",
    "dict_type": "a mapping",
    "model_type": "a mapping",
    "int_type": "a whole number",
    "list_type": "a list",
    "string_type": "text",
}


class Mistake(UsageError, ValueError):
    """A usage error at a place inside the value being read. As a ValueError, pydantic collects it."""

    def __init__(self, message: str, *place: str | int, others: Sequence["Mistake"] = ()) -> None:
        super().__init__(message)
        self.place: Place = place
        self.others = others  # that were found in the same value

    def each(self, *outer: str | int) -> list["Mistake"]:
        """This one and the others, as seen from further out."""
        return [Mistake(str(mistake), *outer, *mistake.place) for mistake in (self, *self.others)]


def _together(first: Mistake, *others: Mistake) -> Mistake:
    return Mistake(str(first), *first.place, others=others)


def read_by(read: Callable[[Any], Any], written_as: Any = PydanticUndefined) -> BeforeValidator:
    """For a field that one of our own parsers reads. `written_as` is its type in the JSON Schema."""

    def validate(value: Any) -> Any:
        try:
            return read(value)
        except Mistake:
            raise
        except UsageError as error:
            raise Mistake(str(error)) from None

    return BeforeValidator(validate, json_schema_input_type=written_as)


Seconds = Annotated[
    float,
    read_by(seconds),
    WithJsonSchema({"type": ["string", "number"], "minimum": 0, "pattern": r"^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$"}),
]


class Spec(BaseModel):
    """A field `max_created` is the key `maxCreated`, and `for_` the key `for`."""

    model_config = ConfigDict(
        frozen=True,
        strict=True,
        extra="forbid",
        defer_build=True,
        alias_generator=lambda name: to_camel(name.rstrip("_")),
    )

    @classmethod
    def of(cls, given: Any) -> Self:
        """Raises the first mistake, which carries the others."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise _together(*mistakes(error)) from None

    @classmethod
    def unknown_key(cls, key: str, known: list[str]) -> str:
        return f"There is no key '{key}' here. {suggest(key, known)}"

    @classmethod
    def known_keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="wrap")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        known = cls.known_keys() if isinstance(given, Mapping) else None
        if known is None or all(key in known for key in given):
            return validate(given)
        found = [Mistake(cls.unknown_key(key, known), key) for key in given if key not in known]
        try:
            validate({key: value for key, value in given.items() if key in known})
        except ValidationError as error:
            # A misspelt key also leaves a required one missing, which is not worth a second message.
            found += [each for each in mistakes(error) if len(each.place) > 1 or not str(each).endswith(_ADD_IT)]
        raise _together(*found)


def mistakes(error: ValidationError) -> Iterator[Mistake]:
    for detail in error.errors():
        if isinstance(own := detail.get("ctx", {}).get("error"), Mistake):
            yield from own.each(*detail["loc"])
        else:
            yield Mistake(_explained(detail), *detail["loc"])


def _explained(detail: ErrorDetails) -> str:
    key = next((step for step in reversed(detail["loc"]) if isinstance(step, str)), "this")
    kind, value = detail["type"], detail["input"]
    if kind == "missing":
        return f"'{key}' is missing. {_ADD_IT}"
    if kind in _TYPES:
        cure = " Put it in quotes." if kind == "string_type" and isinstance(value, int | float) else ""
        return f"'{key}' takes {_TYPES[kind]}, not {show(value, 60)}.{cure}"
    if kind == "literal_error":
        return f"{show(value)} is not a known {key}. {suggest(value, re.findall(_QUOTED, detail['ctx']['expected']))}"
    if kind == "greater_than_equal":
        return f"'{key}' is a whole number from {detail['ctx']['ge']} up, not {value}."
    if kind in ("too_short", "string_too_short"):
        return f"'{key}' is empty. Fill it in, or leave it out."
    return f"'{key}' cannot be {show(value, 60)}. {detail['msg']}."

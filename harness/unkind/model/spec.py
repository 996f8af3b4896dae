"""Settings as frozen pydantic models, each of which is also its own YAML form and JSON Schema."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, WithJsonSchema, model_validator
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from unkind.model.errors import UsageError, suggest
from unkind.model.text import show
from unkind.model.units import seconds

Place = tuple[str | int, ...]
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

    def __init__(self, message: str, *place: str | int) -> None:
        super().__init__(message)
        self.place: Place = place


def read_by(read: Callable[[Any], Any]) -> BeforeValidator:
    """For a field that one of our own parsers reads."""

    def validate(value: Any) -> Any:
        try:
            return read(value)
        except UsageError as error:
            raise Mistake(str(error), *getattr(error, "place", ())) from None

    return BeforeValidator(validate)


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
        """Raises the first mistake."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise next(mistakes(error)) from None

    @classmethod
    def unknown_key(cls, key: str, known: list[str]) -> str:
        return f"There is no key '{key}' here. {suggest(key, known)}"

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given if isinstance(given, dict) else ():
            if key not in known:
                raise Mistake(cls.unknown_key(key, known), key)
        return given


def mistakes(error: ValidationError) -> Iterator[Mistake]:
    for detail in error.errors():
        if isinstance(own := detail.get("ctx", {}).get("error"), Mistake):
            yield Mistake(str(own), *detail["loc"], *own.place)
        else:
            yield Mistake(_explained(detail), *detail["loc"])


def _explained(detail: ErrorDetails) -> str:
    key = next((step for step in reversed(detail["loc"]) if isinstance(step, str)), "this")
    kind, value = detail["type"], detail["input"]
    if kind == "missing":
        return f"'{key}' is missing. Add it."
    if kind in _TYPES:
        cure = " Put it in quotes." if kind == "string_type" and isinstance(value, int | float) else ""
        return f"'{key}' takes {_TYPES[kind]}, not {show(value, 60)}.{cure}"
    if kind == "greater_than_equal":
        return f"'{key}' is a whole number from {detail['ctx']['ge']} up, not {value}."
    if kind in ("too_short", "string_too_short"):
        return f"'{key}' is empty. Fill it in, or leave it out."
    return f"'{key}' cannot be {show(value, 60)}. {detail['msg']}."

"""Checks a scenario against its JSON Schema, and says what is wrong in the user's terms."""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator, ValidationError

from unkind.model.errors import UsageError, suggest
from unkind.model.text import show
from unkind.model.units import seconds

SCHEMA = Path(__file__).with_name("schema.json")
Place = tuple[str | int, ...]
_WORDS = {
    "object": "a mapping",
    "array": "a list",
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "null": "nothing",
}


@cache
def _validator() -> Draft202012Validator:
    return Draft202012Validator(json.loads(SCHEMA.read_text()))


def line_of(document: Any, place: Iterable[str | int]) -> int:
    """The line of the value at that place, or of the nearest thing around it that has one."""
    line: int = getattr(document, "line", 1)
    for step in place:
        if not hasattr(document, "line_of") or (isinstance(document, dict) and step not in document):
            break
        line, document = document.line_of(step), document[step]
    return line


def problems(document: Any) -> list[tuple[Place, str]]:
    errors = list(_validator().iter_errors(document))
    # A misspelt key also leaves a required one missing, which is not worth a second message.
    misspelt = {tuple(error.absolute_path) for error in errors if error.validator == "additionalProperties"}
    echoes = ("required", "maxProperties")
    telling = (e for e in errors if e.validator not in echoes or tuple(e.absolute_path) not in misspelt)
    return list(dict.fromkeys(problem for error in telling for problem in _explained(error)))


def _explained(error: ValidationError) -> Iterator[tuple[Place, str]]:
    place: Place = tuple(error.absolute_path)
    schema: Any = error.schema
    rule: Any = error.validator_value
    value: Any = error.instance
    key = next((step for step in reversed(place) if isinstance(step, str)), "the scenario")
    is_step = len(place) == 2 and place[0] == "steps"
    if error.validator == "additionalProperties":
        for unknown in (name for name in value if name not in schema["properties"]):
            what = f"There is no step '{unknown}'." if is_step else f"There is no key '{unknown}' in {key}."
            yield (*place, unknown), f"{what} {suggest(unknown, schema['properties'])}"
    elif error.validator == "required":
        yield from ((place, f"'{name}' is missing from {key}. Add it.") for name in rule if name not in value)
    elif error.validator == "enum":
        yield place, f"{show(value)} is not a known {key}. {suggest(value, rule)}"
    elif is_step:
        yield place, "A step is one key and its value, as in '- settle: {}'. Begin each with its own '-'."
    elif error.validator == "type":
        wanted = [rule] if isinstance(rule, str) else rule
        cure = " Put it in quotes." if "string" in wanted and isinstance(value, int | float) else ""
        yield place, f"'{key}' takes {' or '.join(_WORDS[name] for name in wanted)}, not {show(value, 60)}.{cure}"
    elif "propertyNames" in error.absolute_schema_path:
        yield (*place, value), f"'{value}' cannot be a name. Use letters, digits, '-', '_' and '.'."
    elif error.validator == "pattern":
        try:
            seconds(value)
        except UsageError as refusal:
            yield place, str(refusal)
    elif error.validator == "minimum":
        yield place, f"'{key}' is {rule} or more, not {value}."
    else:
        yield place, f"'{key}' is empty. Fill it in, or leave it out."

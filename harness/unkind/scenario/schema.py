"""The JSON Schema of a scenario, for editors. `python -m unkind.scenario.schema` renews schema.json."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from unkind.faults.fault import KINDS
from unkind.model.objects import Object
from unkind.model.spec import Spec
from unkind.scenario import SCHEMA
from unkind.scenario.document import Document
from unkind.scenario.step import STEPS, Step
from unkind.scenario.steps.checks import Always
from unkind.scenario.steps.injections import Inject
from unkind.scenario.steps.objects import Apply


class _Plain(GenerateJsonSchema):
    """Without titles, and without the nulls and defaults that stand for a key that is left out."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> Object:
        written = self.generate_inner(schema["schema"])
        choices = [choice for choice in written.pop("anyOf", []) if choice != {"type": "null"}]
        return ({"anyOf": choices} if len(choices) > 1 else dict(*choices)) | written

    def model_schema(self, schema: Any) -> Object:
        return {key: value for key, value in super().model_schema(schema).items() if key != "title"}


def generate() -> str:
    models: list[type[Spec]] = [Document, Always, *STEPS.values(), *KINDS.values()]
    named = models_json_schema([(model, "validation") for model in models], schema_generator=_Plain)[1]["$defs"]
    inject = named[Inject.__name__]["properties"]
    for kind in KINDS.values():
        inject |= named.pop(kind.__name__)["properties"]
    inject["fault"] = {"enum": sorted(KINDS)}
    steps = {verb: _as_written(step, named.pop(step.__name__)) for verb, step in sorted(STEPS.items())}
    document = named.pop(Document.__name__)
    document["properties"]["always"]["items"] = named.pop(Always.__name__)
    one_key = {"additionalProperties": False, "minProperties": 1, "maxProperties": 1}
    document["properties"]["steps"]["items"] = {"type": "object", "properties": steps, **one_key}
    return _text({"$schema": _Plain.schema_dialect, "title": "unkind scenario", **document, "$defs": named}) + "\n"


def _as_written(step: type[Step], mapping: Object) -> Object:
    if not step.short:
        return mapping | ({"type": ["object", "null"]} if step.may_be_bare else {})
    short: Object = mapping["properties"][step.short] | {"description": mapping.pop("description")}
    if step is Apply:  # an object written in place is a mapping too
        return short | {"if": {"type": "object", "required": [step.short]}, "then": mapping}
    return short if step.is_only_short else short | mapping | {"type": [short["type"], "object"]}


def _text(value: Any, indent: str = "") -> str:
    """On one line, whatever fits there."""
    if len(line := json.dumps(value)) + len(indent) <= 120 or not isinstance(value, dict):
        return line
    inner = indent + "  "
    return "{\n" + ",\n".join(f'{inner}"{key}": {_text(each, inner)}' for key, each in value.items()) + f"\n{indent}}}"


if __name__ == "__main__":
    SCHEMA.write_text(generate())

"""A JSON Schema of `signoff.yaml` as people write it, for their editors."""

import json
from datetime import timedelta
from typing import Any

from pydantic.json_schema import JsonSchemaValue
from pydantic_core import core_schema

from agents.config.schema.file import File
from agents.config.schema.rules.guarded import PreviewEntry
from agents.config_types.section import Section
from agents.config_types.values import format_duration
from agents.field_docs import WithFieldDocs
from agents.tools.kinds.command.kind import Command

FILE_NAME = "signoff.schema.json"

_VARIABLE = r"\$\{[A-Za-z_][A-Za-z0-9_]*\}"
_SHORTHANDS: dict[type, str] = {Command: "run", PreviewEntry: "tool"}
"""The sections that may be written as the value of one of their keys."""


def schema_text() -> str:
    head = {"$schema": _AsWritten.schema_dialect, "title": "signoff.yaml"}
    return json.dumps(head | File.model_json_schema(schema_generator=_AsWritten), indent=2) + "\n"


class _AsWritten(WithFieldDocs):
    """A schema of the file as an editor sees it, before variables are filled in and shorthands expanded."""

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        full = super().model_schema(schema)
        del full["title"]
        key = _SHORTHANDS.get(schema["cls"])
        return {"anyOf": [full["properties"][key], full]} if key else full

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        mapping = super().dict_schema(schema)
        return mapping | {"additionalProperties": False} if "patternProperties" in mapping else mapping

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        text = super().str_schema(schema)
        return text | {"pattern": f"{text['pattern']}|{_VARIABLE}"} if "pattern" in text else text

    def literal_schema(self, schema: core_schema.LiteralSchema) -> JsonSchemaValue:
        return _or_a_variable(super().literal_schema(schema))

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        return _or_a_variable(super().int_schema(schema), strict=schema.get("strict"))

    def float_schema(self, schema: core_schema.FloatSchema) -> JsonSchemaValue:
        return _or_a_variable(super().float_schema(schema), strict=schema.get("strict"))

    def bool_schema(self, schema: core_schema.BoolSchema) -> JsonSchemaValue:
        return _or_a_variable(super().bool_schema(schema), strict=schema.get("strict"))

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """Editors insert a default when they complete its key, so give only those that would load."""
        default: Any = schema.get("default")
        inner = self.generate_inner(schema["schema"])
        if isinstance(default, timedelta):
            return inner | {"default": format_duration(default)}
        return (
            inner if isinstance(default, Section) or default in (None, "", (), [], {}) else inner | {"default": default}
        )

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def _or_a_variable(schema: JsonSchemaValue, *, strict: bool | None = False) -> JsonSchemaValue:
    """Lets a field also be `${NAME}`, unless it is strict: a variable's value is text, which a strict field refuses."""
    return schema if strict else {"anyOf": [schema, {"type": "string", "pattern": _VARIABLE}]}

"""Checks the `args` that an operator wrote, and makes one object schema of them."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from agents.config_types.errors import did_you_mean
from agents.tools.base import Declaration, DeclarationError
from agents.tools.templates import KeyPath
from approvals.arguments import problems
from approvals.arguments.validation import schema_error
from approvals.types import Schema

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")
_CEL_KEYWORDS = ("in", "true", "false", "null")
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_FORMATS = (
    *("date", "time", "date-time", "duration", "email", "idn-email", "hostname", "idn-hostname", "ipv4", "ipv6"),
    *("uri", "uri-reference", "iri", "iri-reference", "uri-template", "uuid", "regex"),
    *("json-pointer", "relative-json-pointer"),
)

_OURS = ("editable", "multiline", "for_approver")
_HOLD_A_SCHEMA = ("items", "contains", "additionalProperties", "propertyNames", "not", "if", "then", "else")
_HOLD_A_LIST = ("allOf", "anyOf", "oneOf", "prefixItems")
_HOLD_A_MAPPING = ("properties", "patternProperties", "dependentSchemas")
_FOR_TYPES = {
    ("number", "integer"): ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    ("string",): ("minLength", "maxLength", "pattern"),
    ("array",): ("minItems", "maxItems", "uniqueItems", "minContains", "maxContains"),
    ("object",): ("required", "minProperties", "maxProperties", "dependentRequired"),
}
_KEYWORDS = (
    *("type", "enum", "const", "format", "default", "title", "description", "examples", "deprecated", "$comment"),
    *(*_HOLD_A_SCHEMA, *_HOLD_A_LIST, *_HOLD_A_MAPPING),
    *(keyword for keywords in _FOR_TYPES.values() for keyword in keywords),
)


def object_schema(args: Mapping[str, Schema]) -> Schema:
    """One object schema of the `args`. An argument without a default is required. Raises DeclarationError."""
    for name, schema in args.items():
        check_name(name, ("args", name))
        check_argument(name, schema)
    return object_of(args, [name for name, schema in args.items() if "default" not in schema])


def object_of(args: Mapping[str, Schema], required: Iterable[str]) -> Schema:
    return {
        "type": "object",
        "properties": json.loads(json.dumps(args)),  # plain data: it is stored with every approval
        "required": list(required),
        "additionalProperties": False,
    }


def built_in_schema(args: Mapping[str, Schema], tool: Declaration) -> Schema:
    """The schema for a kind that defines its own arguments. Raises DeclarationError if the operator wrote some too."""
    if tool.args:
        raise DeclarationError(("args",), f"remove this: the tool brings its own arguments ({', '.join(args)})")
    return object_schema(args)


def is_allowed_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name)) and name not in _CEL_KEYWORDS


def check_name(name: str, path: KeyPath) -> None:
    """Checks an argument's name, which becomes a block id in the Edit form and `args.NAME` in conditions."""
    if not _NAME.fullmatch(name):
        raise DeclarationError(path, "an argument's name is up to 64 letters, digits and _, and starts with no digit")
    if name in _CEL_KEYWORDS:
        raise DeclarationError(path, f"`{name}` is a keyword in conditions; give the argument another name")


def check_argument(name: str, schema: Schema) -> None:
    path = ("args", name)
    for keyword in _OURS:
        if not isinstance(schema.get(keyword, False), bool):
            raise DeclarationError((*path, keyword), "must be true or false")
    if isinstance(schema.get("required"), bool):
        raise DeclarationError((*path, "required"), "remove this: an argument is required unless it has a `default`")
    for inner, subschema in _schemas(schema, path):
        _check_keywords(subschema, inner, (*_KEYWORDS, *_OURS) if inner == path else _KEYWORDS)
    if error := schema_error(schema):
        raise DeclarationError((*path, *error.absolute_path), f"is not valid JSON Schema: {error.message}")
    if "default" in schema and (found := problems({name: schema["default"]}, {"properties": {name: schema}})):
        hint = ' To allow null, write the type like [string, "null"].' if schema["default"] is None else ""
        raise DeclarationError((*path, "default"), f"does not fit the argument: {' '.join(found.values())}{hint}")


def _check_keywords(schema: Schema, path: KeyPath, known: tuple[str, ...]) -> None:
    """Refuses unknown keywords. JSON Schema ignores them, which would turn a typo into a missing limit."""
    for keyword in schema:
        if keyword in _OURS and keyword not in known:
            raise DeclarationError((*path, keyword), "works only on a whole argument, not on a part of one")
        if keyword not in known:
            raise DeclarationError((*path, keyword), f"is not a keyword for an argument.{did_you_mean(keyword, known)}")
    if "format" in schema and schema["format"] not in _FORMATS:
        hint = did_you_mean(str(schema["format"]), _FORMATS)
        raise DeclarationError((*path, "format"), f"is not one of JSON Schema's formats.{hint}")
    if "type" in schema:
        _check_type(schema, path)


def _check_type(schema: Schema, path: KeyPath) -> None:
    types = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    for name in types:
        if name not in _TYPES:
            hint = ' Put "null" in quotes.' if name is None else did_you_mean(str(name), _TYPES)
            raise DeclarationError((*path, "type"), f"must be one of {', '.join(_TYPES)}.{hint}")
    for fitting, keywords in _FOR_TYPES.items():
        if set(fitting).isdisjoint(types) and (idle := next((word for word in keywords if word in schema), None)):
            raise DeclarationError((*path, idle), f"has no effect unless the type is {' or '.join(fitting)}")


def _schemas(schema: Any, path: KeyPath) -> Iterator[tuple[KeyPath, Schema]]:
    """A schema and all those inside it."""
    if not isinstance(schema, dict):
        return
    yield path, schema
    for keyword, value in schema.items():
        if keyword in _HOLD_A_SCHEMA:
            yield from _schemas(value, (*path, keyword))
        elif keyword in _HOLD_A_LIST and isinstance(value, list):
            for index, item in enumerate(value):
                yield from _schemas(item, (*path, keyword, index))
        elif keyword in _HOLD_A_MAPPING and isinstance(value, dict):
            for name, item in value.items():
                yield from _schemas(item, (*path, keyword, name))

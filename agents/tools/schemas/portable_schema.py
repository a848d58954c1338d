"""Rewrites a tool's JSON Schema into the small part of the language that every model provider accepts.

A provider refuses the whole request over one keyword that it dislikes, and each dislikes others. The copy has no
references, one type for each alternative, `items` on every array and only strings in an `enum`. Limits that it can't
state as keywords are put into words. It may accept more than the original, against which calls are checked.
"""

import json
import re
from contextlib import suppress
from typing import Any

from approvals.arguments.schema_types import Shape, choices_of, types_of
from approvals.types import Schema

MAX_DESCRIPTION = 8_000
MAX_CHARACTERS = 60_000

_DEPTHS = (10, 5, 3, 2, 1)
_MAX_SCHEMAS = 2_000
_MAX_LIMIT_TEXT = 1_000
_KEYWORDS = {"integer": ("minimum", "maximum"), "number": ("minimum", "maximum")}
# As keywords, a pattern or a large bound breaks llama.cpp's grammar, and Gemini refuses most of the others.
_LIMITS_IN_WORDS = (
    *("format", "pattern", "minLength", "maxLength", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minItems", "maxItems", "uniqueItems", "examples"),
)
_UNICODE_CLASS = re.compile(r"\\[pP]")


class TooLarge(Exception):
    """The schema is too large to show to a model, even without what is nested in its arguments."""


def portable(schema: Schema) -> Schema:
    """An object schema with no alternatives at its top. Nesting is cut until it fits. Raises TooLarge."""
    for depth in _DEPTHS:
        with suppress(TooLarge):
            copy = _Rewriter(schema, depth).top()
            if len(json.dumps(copy, ensure_ascii=False)) <= MAX_CHARACTERS:
                return copy
    raise TooLarge


def shortened(description: str) -> str:
    return description if len(description) <= MAX_DESCRIPTION else f"{description[:MAX_DESCRIPTION]}… (cut)"


class _Rewriter:
    def __init__(self, root: Schema, depth: int) -> None:
        self._root = root
        self._depth = depth
        self._count = 0

    def top(self) -> Schema:
        variants = Shape.of(self._root, self._root).of_type("object")
        fields: dict[str, list[object]] = {}
        for variant in variants:
            for name, field in variant.get("properties", {}).items():
                if field not in fields.setdefault(name, []):
                    fields[name].append(field)
        properties = {name: copy for name, each in fields.items() if (copy := self._any_of(each, ())) is not None}
        needs = [variant.get("required", []) for variant in variants]
        for name in (name for names in needs for name in names if name not in fields):
            properties[name] = {}
        top: Schema = {"type": "object", "properties": properties}
        if required := [name for name in properties if all(name in names for names in needs)]:
            top["required"] = required
        if any(each.get("additionalProperties") or each.get("patternProperties") for each in variants):
            top["additionalProperties"] = True
        sets = dict.fromkeys(", ".join(name for name in names if name not in required) for names in needs)
        if len(sets) > 1 and all(sets):
            top["description"] = shortened(f"Give one of these sets of arguments: {'; or '.join(sets)}.")
        return top

    def _any_of(self, schemas: list[Any], path: tuple[int, ...]) -> Schema | None:
        """The copy of a value that fits any of `schemas`, or None if none can. `path` identifies those around it."""
        shape = Shape.of_any(schemas, self._root)
        self._count += len(shape.variants)
        if self._count > _MAX_SCHEMAS:
            raise TooLarge
        if not shape.variants:
            return None
        identity = hash(tuple(map(id, schemas)))
        inner = None if identity in path or len(path) + 1 >= self._depth else (*path, identity)
        options: list[Schema] = []
        for variant in shape.variants:
            for kind in _stated_types(variant):
                _add(options, self._of_type(kind, variant, inner))
        copy: Schema = {} if {} in options or not options else options[0] if len(options) == 1 else {"anyOf": options}
        if description := _description(shape):
            copy["description"] = description
        if any("default" in variant for variant in shape.variants) and _is_flat(shape.get("default")):
            copy["default"] = shape.get("default")
        return copy

    def _of_type(self, kind: str | None, variant: Schema, path: tuple[int, ...] | None) -> Schema:
        """The copy of a schema for one type. Without a `path`, nested properties and items are not described."""
        if kind is None:
            return {}
        copy: Schema = {"type": kind} | {key: variant[key] for key in _KEYWORDS.get(kind, ()) if key in variant}
        if kind == "string" and (texts := _enum(variant)):
            copy["enum"] = texts
        if kind == "array":
            copy["items"] = self._items(variant, path) if path else {}
        if kind == "object" and path:
            copy |= self._fields(variant, path)
        return copy

    def _items(self, array: Schema, path: tuple[int, ...]) -> Schema:
        items = array.get("items", [])
        schemas = [*array.get("prefixItems", ()), *(items if isinstance(items, list) else [items])]
        copy = self._any_of(schemas, path) or {}
        # For Gemini, an array among these alternatives would lose its `items` on the way.
        if any(option["type"] == "array" for option in copy.get("anyOf", ())):
            del copy["anyOf"]
        return copy

    def _fields(self, variant: Schema, path: tuple[int, ...]) -> Schema:
        properties = {
            name: field
            for name, schema in variant.get("properties", {}).items()
            if name != "$ref" and (field := self._any_of([schema], path)) is not None  # LangChain would follow a `$ref`
        }
        copy: Schema = {"properties": properties} if properties else {}
        if required := [name for name in variant.get("required", ()) if name in properties]:
            copy["required"] = required
        if others := variant.get("additionalProperties"):
            copy["additionalProperties"] = self._any_of([others], path) or True
        return copy


def _stated_types(variant: Schema) -> list[str | None]:
    """The types that a schema allows. None stands for any type."""
    if variant.keys() & {"type", "enum", "const"}:
        return list(dict.fromkeys(types_of(variant)))
    return ["object" if "properties" in variant else "array" if "items" in variant else None]


def _add(options: list[Schema], option: Schema) -> None:
    listed = next((each for each in options if "enum" in each), None)
    if listed and "enum" in option:
        listed["enum"] = list(dict.fromkeys([*listed["enum"], *option["enum"]]))
    elif option not in options:
        options.append(option)


def _enum(variant: Schema) -> list[str]:
    """The strings that a schema lists, if an `enum` can hold them: Gemini refuses an empty one."""
    texts = [choice for choice in choices_of(variant) or () if isinstance(choice, str)]
    return list(dict.fromkeys(texts)) if all(texts) else []


def _description(shape: Shape) -> str:
    limits = [
        f"{keyword}: {variant[keyword] if isinstance(variant[keyword], str) else _json(variant[keyword])}"
        for variant in shape.variants
        for keyword in _LIMITS_IN_WORDS
        if keyword in variant
    ]
    listed = [each for each in shape.variants if each.keys() & {"enum", "const"}]
    if any(choice not in (None, *_enum(each)) for each in listed for choice in choices_of(each) or ()):
        limits.append(f"values: {_json([choice for each in listed for choice in choices_of(each) or ()])}")
    said = [text for text in dict.fromkeys(limits) if len(text) <= _MAX_LIMIT_TEXT and not _UNICODE_CLASS.search(text)]
    prose = shortened(str(shape.get("description") or ""))
    return f"{prose} ({'; '.join(said)})".strip() if said else prose


def _is_flat(value: object) -> bool:
    return not any(isinstance(part, dict | list) for part in (value if isinstance(value, list) else [value]))


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)

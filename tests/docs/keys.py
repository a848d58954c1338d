"""The keys of `signoff.yaml` as Markdown tables, from the models that load it."""

import json
import re
from datetime import timedelta
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, ByteSize, RootModel

from agents.config.schema.file import File
from agents.config.schema.rules.guarded import Guarded
from agents.config.schema.team import RoleEntry, StageEntry
from agents.config.schema.tools.tool import Size
from agents.config_types.values import format_duration
from agents.field_docs import field_doc

WORDS = {str: "text", int: "integer", float: "number", bool: "boolean", timedelta: "duration", ByteSize: "size"}
REFUSED = {(StageEntry, "when"), (Guarded, "read_only"), (Guarded, "idempotent")}
"""Fields that are an error to write. `Guarded` itself stands only under `built_in`."""


def table(heading, rows):
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join("| " + " | ".join(" ".join(c.split()).replace("|", "\\|") for c in line) + " |" for line in lines)


def anchor(heading):
    """As GitHub makes them."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def sections(model=File, path="", found=None):
    """Each model that the file can hold, with the first place where it can stand."""
    found = {} if found is None else found
    found[model] = path
    for name, field in model.model_fields.items():
        for inner, suffix in _models_in(field.annotation):
            if inner not in found:
                sections(inner, f"{path}.{field.alias or name}{suffix}".lstrip("."), found)
    return found


def key_tables():
    places = sections()
    for model, path in places.items():
        yield f"### `{path}`" if path else "### Top level"
        rows = [
            [f"`{field.alias or name}`", _type(field, places), _default(model, field), field_doc(model, name)]
            for name, field in model.model_fields.items()
            if (model, name) not in REFUSED
        ]
        yield table(["Key", "Type", "Default", "Meaning"], rows)


def _is_section(kind):
    return isinstance(kind, type) and issubclass(kind, BaseModel) and not issubclass(kind, RootModel)


def _models_in(kind, suffix=""):
    if _is_section(kind):
        yield kind, suffix
    step = {dict: ".NAME", list: "[]", tuple: "[]"}.get(get_origin(kind), "")
    for inner in get_args(kind):
        yield from _models_in(inner, suffix + step)


def _type(field, places):
    return "size" if get_args(Size)[1] in field.metadata else _in_words(field.annotation, places)


def _in_words(kind, places):
    origin, inner = get_origin(kind), get_args(kind)
    if _is_section(kind):
        return f"[section](#{anchor(places[kind])})"
    if origin is Annotated:
        return _in_words(inner[0], places)
    if origin in (Union, UnionType):
        return " or ".join(dict.fromkeys(_in_words(each, places) for each in inner if each is not NoneType))
    if origin is Literal:
        return ", ".join(f"`{each}`" for each in inner)
    if origin in (list, tuple):
        return f"list of {_in_words(inner[0], places)}"
    if origin is dict:
        return "map" if inner[1] is Any else f"map of {_in_words(inner[1], places)}"
    if isinstance(kind, type) and issubclass(kind, RootModel):
        return _in_words(kind.model_fields["root"].annotation, places)
    return WORDS.get(kind, "any")


def _default(model, field):
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if model is RoleEntry:
        return "the role's"
    if isinstance(value, BaseModel) or value in (None, "", (), [], {}):
        return ""
    if isinstance(value, timedelta):
        return f"`{format_duration(value)}`"
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"

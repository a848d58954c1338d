"""Puts a pydantic validation error into an operator's words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import UnionType
from typing import Annotated, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from agents.config.yaml.tree import Node
from agents.config_types.errors import did_you_mean

KeyPath = tuple[str | int, ...]

_KINDS = {
    "string_type": "text",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    **dict.fromkeys(["list_type", "tuple_type", "set_type", "frozen_set_type"], "a list, like [a, b]"),
    **dict.fromkeys(["dict_type", "mapping_type", "model_type", "model_attributes_type"], '"key: value" pairs'),
}
_WORDING = {
    "greater_than": "must be more than {gt}.",
    "greater_than_equal": "must be at least {ge}.",
    "less_than": "must be less than {lt}.",
    "less_than_equal": "must be at most {le}.",
    "too_short": "has too few entries. Give at least {min_length}.",
    "too_long": "has too many entries. Give at most {max_length}.",
    "string_too_short": "is too short. Write at least {min_length} character(s).",
    "string_too_long": "is too long. Write at most {max_length} characters.",
    "string_pattern_mismatch": "must match the pattern {pattern}.",
    "value_error": "{error}",
    "assertion_error": "{error}",
}


@dataclass(frozen=True)
class Problem:
    path: KeyPath
    message: str


def first_problem(error: ValidationError, model: type[BaseModel], root: Node) -> Problem:
    """The one problem to fix first, among those that `model` found in the tree `root`."""
    found = [(_path_in(root, detail), detail) for detail in error.errors(include_url=False)]

    # A misspelt key also makes the right one missing, so unknown keys come first.
    for path, detail in found:
        if detail["type"] == "extra_forbidden" and path[-1] not in (keys := _keys_at(model, path[:-1])):
            return Problem(path, _unknown_key(str(path[-1]), keys))

    # Every member of a union reports its own failure. The one that got furthest is the one that was meant.
    path, detail = max(
        (each for each in found if each[0][: len(found[0][0])] == found[0][0]),
        key=lambda each: (len(each[0]), each[1]["type"] not in _KINDS),
    )
    if detail["type"] in _KINDS:
        kinds = dict.fromkeys(_KINDS[other["type"]] for at, other in found if at == path)
        return Problem(path, _wrong_kind(" or ".join(kinds), detail["input"]))
    return Problem(path, _reword(detail))


def _unknown_key(key: str, keys: list[str]) -> str:
    advice = did_you_mean(key, keys) or (f" The keys here are: {', '.join(keys)}." if keys else " Remove it.")
    return f"unknown key.{advice}"


def _wrong_kind(expected: str, value: object) -> str:
    if value is None:
        return f"has no value. Remove it, or give it {expected}."
    return f"expected {expected}." + (" Put it in quotes." if expected == "text" else "")


def _reword(detail: ErrorDetails) -> str:
    context = detail.get("ctx", {})
    if detail["type"] == "missing":
        return f'the key "{detail["loc"][-1]}" is missing. Add it.'
    if detail["type"] in ("literal_error", "enum"):
        return "must be {}.".format(context["expected"].replace("'", '"'))
    if wording := _WORDING.get(detail["type"]):
        return wording.format_map(context)
    return detail["msg"].replace("Input should", "must").removesuffix(".") + "."


def _path_in(root: Node, detail: ErrorDetails) -> KeyPath:
    """The error's place in the file, without the labels that pydantic adds for unions and validators."""
    location = detail["loc"][:-1] if detail["type"] == "missing" else detail["loc"]
    return max(_paths(root, location), key=lambda path: (len(path), path[-1:] == location[-1:]))


def _paths(node: Node, location: KeyPath) -> Iterator[KeyPath]:
    yield ()
    for index, step in enumerate(location):
        if child := node.child(step):
            yield from ((step, *rest) for rest in _paths(child, location[index + 1 :]))


def _keys_at(annotation: object, path: KeyPath) -> list[str]:
    """The keys that a value of type `annotation` allows at `path`."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _keys_at(arguments[0], path)
    if origin in (Union, UnionType):
        return list(dict.fromkeys(key for member in arguments for key in _keys_at(member, path)))
    if isinstance(origin, type) and arguments and path:
        if issubclass(origin, Mapping):
            return _keys_at(arguments[-1], path[1:])
        return _keys_at(arguments[0], path[1:]) if issubclass(origin, Sequence) else []
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = {field.alias or name: field.annotation for name, field in annotation.model_fields.items()}
        return _keys_at(fields.get(str(path[0])), path[1:]) if path else list(fields)
    return []

"""A JSON template: a string that is exactly `{name}` becomes that argument, with its type."""

import math
from collections.abc import Iterator
from typing import Any

from agents.tools.base import Declaration, DeclarationError
from agents.tools.templates import KeyPath, Template
from approvals.types import Arguments


class Body:
    def __init__(self, written: Any, tool: Declaration) -> None:
        """Parses the template. Raises DeclarationError."""
        self._shape = _parse(written, tool, ("http", "body"))
        self.names = _names(self._shape)

    def is_given(self, args: Arguments) -> bool:
        return not _is_left_out(self._shape, args)

    def filled(self, args: Arguments) -> Any:
        return _fill(self._shape, args)


def named_strings(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Each string in a JSON value, with the key that it is under."""
    match value:
        case str():
            yield key, value
        case dict():
            for name, item in value.items():
                yield from named_strings(item, str(name))
        case list():
            for item in value:
                yield from named_strings(item, key)


def _parse(value: Any, tool: Declaration, path: KeyPath) -> Any:
    match value:
        case str():
            return Template.parse(value, tool, path)
        case dict() if any(value == {name: None} for name in tool.args):
            raise DeclarationError(path, f'YAML reads this as a mapping; put it in quotes: "{{{next(iter(value))}}}"')
        case dict():
            return {str(key): _parse(item, tool, (*path, str(key))) for key, item in value.items()}
        case list():
            return [_parse(item, tool, (*path, index)) for index, item in enumerate(value)]
        case None | int():
            return value
        case float() if math.isfinite(value):
            return value
    raise DeclarationError(path, "JSON has no such value; put it in quotes")


def _names(shape: Any) -> set[str]:
    match shape:
        case Template():
            return shape.names
        case dict():
            return _names(list(shape.values()))
        case list():
            return {name for item in shape for name in _names(item)}
    return set()


def _is_left_out(shape: Any, args: Arguments) -> bool:
    """Whether this is the slot of an optional argument that the call does not have. A null is sent."""
    return isinstance(shape, Template) and len(shape.pieces) == 1 and not shape.names <= args.keys()


def _fill(shape: Any, args: Arguments) -> Any:
    match shape:
        case Template():
            return shape.value(args)
        case dict():
            return {key: _fill(item, args) for key, item in shape.items() if not _is_left_out(item, args)}
        case list():
            return [_fill(item, args) for item in shape]
    return shape

"""Names an operation's arguments, and fits their schemas into what one tool may cost a model."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

from agents.config.openapi.examples import accepting
from agents.config.openapi.inputs import Input
from agents.config.openapi.schemas import Detail, Rewriter, TooDetailed
from agents.config.openapi.spec import Refused, Spec
from agents.tools.schemas.parameters import is_allowed_name
from agents.tools.schemas.portable_schema import TooLarge, portable
from approvals.types import Schema

MAX_TOOL_BYTES = 16_000
"""The most that a tool's definition takes in a request to a model."""

_MAX_INPUTS = 500
_FOR_THE_NAME = 200
_DETAILS = (
    *(Detail(8, 500, 300), Detail(8, 300, 100), Detail(8, 200, 50), Detail(8, 200, 0)),
    *(Detail(depth, 200, 0) for depth in (4, 3, 2, 1)),
    *(Detail(0, 100, 0, choices=100), Detail(0, 40, 0, choices=20), Detail(0, 0, 0, choices=5)),
)
_REQUIRED_SHARE = 5
"""A required argument may be this many times as long as an optional one before it is the one to be shortened."""


def named(inputs: Sequence[Input]) -> dict[str, Input]:
    """The inputs by argument name: their own, if that is allowed and no earlier input has it. Raises Refused."""
    if len(inputs) > _MAX_INPUTS:
        raise Refused(f"it has {len(inputs):,} arguments, and a tool can have {_MAX_INPUTS}")
    own = {each.name: each for each in reversed(inputs) if is_allowed_name(each.name)}
    arguments: dict[str, Input] = {}
    for each in inputs:
        taken = own | arguments
        free = (name for name in _other_names(each) if is_allowed_name(name) and name not in taken)
        arguments[each.name if own.get(each.name) is each else next(free)] = each
    return arguments


def _other_names(source: Input) -> Iterator[str]:
    plain = re.sub(r"\W+", "_", source.name, flags=re.ASCII).strip("_")[:50] or "value"
    placed = f"{'body' if source.place == 'field' else source.place}_{plain}"
    yield from (plain, placed)
    yield from (f"{placed}_{number}" for number in range(2, 10_000))


def fitted(spec: Spec, arguments: Mapping[str, Input], description: str) -> dict[str, Schema]:
    """Each argument's schema. The longest is shortened, again and again, until the tool fits. Raises Refused."""
    room = MAX_TOOL_BYTES - _FOR_THE_NAME - _size(description)
    shorter = {name: _ever_shorter(spec, each) for name, each in arguments.items()}
    copies = {name: next(versions) for name, versions in shorter.items()}
    sizes = {name: _size_shown(name, copy, arguments[name].required) for name, copy in copies.items()}
    while sum(sizes.values()) > room:
        if not shorter:
            raise Refused(f"its {len(arguments)} arguments need more than the {MAX_TOOL_BYTES:,} bytes of a tool")
        name = max(shorter, key=lambda each: sizes[each] / (_REQUIRED_SHARE if arguments[each].required else 1))
        if (copy := next(shorter[name], None)) is None:
            del shorter[name]
        else:
            copies[name], sizes[name] = copy, _size_shown(name, copy, arguments[name].required)
    return copies


def _ever_shorter(spec: Spec, source: Input) -> Iterator[Schema]:
    for detail in _DETAILS:
        try:
            yield reduce(accepting, source.examples, Rewriter(spec).copy(source.schema, detail))
        except TooDetailed:
            if detail is _DETAILS[-1]:
                raise


def _size_shown(name: str, schema: Schema, required: bool) -> int:
    """The bytes that an argument adds to the definition that a model gets."""
    if (size := _size(schema)) > MAX_TOOL_BYTES:
        return size
    try:
        shown = portable({"type": "object", "properties": {name: schema}})["properties"]
    except TooLarge:
        return MAX_TOOL_BYTES
    return _size(shown) + (_size([name]) if required else 0)


def _size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))

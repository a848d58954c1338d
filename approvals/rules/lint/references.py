"""Finds what a condition names in vain, and the comparisons that would be false without anyone noticing.

A fault that stops the evaluation, such as `args.reason > 5`, is left to run time, where it refuses the call.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import get_args

from approvals.rules.facts import WEEKDAYS
from approvals.rules.lint import shapes
from approvals.rules.lint.mistake import Mistake
from approvals.rules.lint.syntax import Apply, Constant, Invoke, Node, Select, Variable, path
from approvals.rules.tool_policy import ToolPolicy
from approvals.types import Origin, Schema

Scope = Mapping[str, Schema]
"""The shape of each variable."""

FUNCTIONS = (
    *("has", "size", "int", "uint", "double", "string", "bytes", "type", "dyn", "duration", "timestamp"),
    "path_under",
)
MACROS = {"all": (1,), "exists": (1,), "exists_one": (1,), "existsOne": (1,), "filter": (1,), "map": (1, 2)}
"""How many expressions each takes after its variable."""
METHODS = (
    *("size", "contains", "startsWith", "endsWith", "matches"),
    *("getFullYear", "getMonth", "getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear"),
    *("getHours", "getMinutes", "getSeconds", "getMilliseconds"),
)
TYPES = ("bool", "int", "uint", "double", "string", "bytes", "list", "map", "null_type", "type")

_LACKS: dict[tuple[str, ...], str] = {
    ("args",): "the tool has no argument",
    ("origin",): "the tool has no argument",
    ("totals",): "the tool has no total",
}
_IDS: dict[tuple[str, ...], tuple[str, str]] = {
    ("user", "id"): (
        r"[UW][A-Z0-9]+|(api|cli|trigger|schedule|escalation):.+",
        'a user id such as "U0123ABCD"; for a group, write `"NAME" in user.groups`',
    ),
    ("channel", "id"): (
        r"[CGD][A-Z0-9]+|(api|cli):.+",
        'a channel id such as "C0123ABCD"; for direct messages, use `channel.dm`',
    ),
}
_DATE = r"[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])"
_NOUNS = {"array": "a list", "object": "an object", "boolean": "true or false", "null": "null", "bytes": "bytes"}


def scope_of(tool: ToolPolicy, parameters: Schema, groups: Iterable[str], agents: Iterable[str]) -> Scope:
    text, flag, origin = {"type": "string"}, {"type": "boolean"}, _one_of(get_args(Origin), "origin")
    in_groups = {"type": "array", "items": _one_of(groups, "group")}
    arguments = shapes.fields(parameters)
    return {
        "args": parameters,
        "totals": _object({name: {"type": "number"} for name in tool.totals}),
        "agent": _one_of(agents, "agent"),
        "user": _object({"id": text, "groups": in_groups, "guest": flag, "external": flag}),
        "channel": _object({"id": text, "dm": flag, "shared": flag}),
        "origin": _map_of(origin) if arguments is None else _object(dict.fromkeys(arguments, origin)),
        "links": {"type": "array", "items": _object({"value": text, "host": text, "origin": origin})},
        "conversation": _object({"untrusted": flag, "private": flag}),
        "alert": _object({"title": text, "labels": _map_of(text)}),
        "reason": text,
        "now": _object(
            {
                "hour": {"type": "integer", "enum": range(24)},
                "minute": {"type": "integer", "enum": range(60)},
                "weekday": _one_of(WEEKDAYS, "weekday"),
                "date": text,
            }
        ),
    } | ({"preview": shapes.ANY} if tool.preview else {})


def _map_of(values: Schema) -> Schema:
    return {"type": "object", "additionalProperties": values}


def _object(properties: Schema) -> Schema:
    return {"type": "object", "properties": properties}


def _one_of(names: Iterable[str], noun: str) -> Schema:
    return {"type": "string", "enum": list(names), "x-names": noun}


def mistakes(node: Node, scope: Scope) -> Iterator[Mistake]:
    match node:
        case Variable(name):
            yield from _variable(name, scope)
        case Select(of, name):
            yield from mistakes(of, scope)
            yield from _field(of, name, scope)
        case Invoke(macro, (over, Variable(bound), *body), method=True) if len(body) in MACROS.get(macro, ()):
            yield from mistakes(over, scope)
            for part in body:
                yield from mistakes(part, {**scope, bound: shapes.item(_shape(over, scope))})
        case Invoke(name, operands, method):
            yield from _function(name, method)
            if name == "path_under" and not method:
                yield from _path_under(operands, scope)
            for operand in operands:
                yield from mistakes(operand, scope)
        case Apply(operator, operands):
            for operand in operands:
                yield from mistakes(operand, scope)
            yield from _comparison(operator, operands, scope)


def _variable(name: str, scope: Scope) -> Iterator[Mistake]:
    if name in scope or name in TYPES:
        return
    owners = [owner for owner in ("args", "totals") if name in scope[owner].get("properties", {})]
    if owners:
        yield Mistake(f"there is no variable `{name}`; write `{owners[0]}.{name}`")
    elif name == "preview":
        yield Mistake("the tool has no `preview` for this rule to read; add one to its entry")
    else:
        yield Mistake.unknown(f"there is no variable `{name}` (text needs quotes)", name, scope)


def _field(of: Node, name: str, scope: Scope) -> Iterator[Mistake]:
    shape = _shape(of, scope)
    known, kinds = shapes.fields(shape), shapes.kinds(shape)
    if kinds and "object" not in kinds:
        yield Mistake(f"{_quoted(of)} is {_nouns(kinds)}, so it has no field `{name}`")
    elif known is not None and name not in known:
        lack = _LACKS.get(path(of), f"{_quoted(of)} has no field")
        yield Mistake.unknown(f"{lack} `{name}`", name, known)


def _function(name: str, method: bool) -> Iterator[Mistake]:
    if name in (METHODS if method else FUNCTIONS):
        return
    if name in MACROS:
        yield Mistake(f"`{name}` is written `list.{name}(item, expression)`")
    elif name in (*FUNCTIONS, *METHODS):
        yield Mistake(f"`{name}` is written `{f'{name}(value)' if method else f'value.{name}(…)'}`")
    else:
        yield Mistake.unknown(f"there is no function `{name}`", name, (*METHODS, *MACROS) if method else FUNCTIONS)


def _path_under(operands: tuple[Node, ...], scope: Scope) -> Iterator[Mistake]:
    if len(operands) != 2 or any(
        "string" not in (shapes.kinds(_shape(each, scope)) or {"string"}) for each in operands
    ):
        yield Mistake('`path_under` takes a path and a folder, both as text: `path_under(args.path, "/srv/data")`')


def _dates(operands: tuple[Node, ...]) -> Iterator[Mistake]:
    """Dates are compared as text, so one that is written in another way would be taken for earlier or later."""
    if ("now", "date") in map(path, operands):
        for each in operands:
            if isinstance(each, Constant) and not re.fullmatch(_DATE, str(each.value)):
                yield Mistake(f'{_quoted(each)} is not a date such as "2027-01-31"')


def _comparison(operator: str, operands: tuple[Node, ...], scope: Scope) -> Iterator[Mistake]:
    if operator in ("==", "!=", "<", "<=", ">", ">="):
        yield from _dates(operands)
    match operator, operands:
        case (("==" | "!="), (left, right)):
            yield from _equality(left, right, scope)
            yield from _equality(right, left, scope)
        case "in", (left, Apply("list", items)):
            for item in items:
                yield from _comparison("==", (left, item), scope)
        case "in", (Constant(str(name)), right) if shapes.kinds(_shape(right, scope)) == {"object"}:
            yield from _field(right, name, scope)
        case "in", (left, right):
            item_shape = shapes.item(_shape(right, scope))
            yield from _whole_object(left, scope)
            yield from _fit(f"each item of {_quoted(right)}", item_shape, left, scope)


def _equality(subject: Node, other: Node, scope: Scope) -> Iterator[Mistake]:
    if not path(subject):
        return
    yield from _whole_object(subject, scope)
    yield from _fit(_quoted(subject), _shape(subject, scope), other, scope)
    if path(subject) in _IDS and _shape(subject, scope) and isinstance(other, Constant):
        pattern, expected = _IDS[path(subject)]
        if not re.fullmatch(pattern, str(other.value)):
            yield Mistake(f"{_quoted(other)} is not {expected}")


def _whole_object(node: Node, scope: Scope) -> Iterator[Mistake]:
    match node:
        case Variable(name) if name in ("user", "channel") and {"external", "shared"} & {
            *(shapes.fields(scope[name]) or ())
        }:
            yield Mistake(f"`{name}` is an object, so it equals no id; write `{name}.id`")


def _fit(subject: str, shape: Schema, other: Node, scope: Scope) -> Iterator[Mistake]:
    """Whether something of this shape could ever equal `other`."""
    ours, theirs, allowed = shapes.kinds(shape), shapes.kinds(_shape(other, scope)), shapes.values(shape)
    if ours and theirs and not ours & theirs:
        advice = "; to ask whether it was given, use `has(…)`" if theirs == {"null"} else ""
        yield Mistake(f"{subject} is {_nouns(ours)}, so it never equals {_quoted(other)}, {_nouns(theirs)}{advice}")
    elif isinstance(other, Constant) and allowed is not None and other.value not in allowed:
        noun = shape.get("x-names")
        message = f"there is no {noun} `{other.value}`" if noun else f"{subject} is never {_quoted(other)}"
        yield Mistake.unknown(message, str(other.value), map(str, allowed))


def _shape(node: Node, scope: Scope) -> Schema:
    match node:
        case Constant(value):
            return shapes.of_constant(value)
        case Variable(name):
            return scope.get(name, shapes.ANY)
        case Select(of, name):
            return shapes.field(_shape(of, scope), name)
        case Apply("index", (of, _)):
            return shapes.item(_shape(of, scope))
        case Apply("list", _):
            return {"type": "array"}
    return shapes.ANY


def _quoted(node: Node) -> str:
    if isinstance(node, Constant):
        return f"`{json.dumps(node.value, ensure_ascii=False, default=repr)}`"
    return f"`{'.'.join(path(node))}`" if path(node) else "that value"


def _nouns(kinds: set[str]) -> str:
    return " or ".join(_NOUNS.get(kind, f"a {kind}") for kind in sorted(kinds))

"""Says in plain words why a value does not fit its JSON Schema."""

import json
from collections.abc import Sequence
from typing import Any

from jsonschema import ValidationError

from approvals.phrases import counted

_MAX_QUOTED = 100
_MAX_CHOICES = 20
_TYPES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
    "null": "null",
}
_FORMATS = {
    "email": "an email address, such as ann@example.com",
    "idn-email": "an email address, such as ann@example.com",
    "date": "a date, such as 2027-01-31",
    "date-time": "a date and time with its zone, such as 2027-01-31T09:30:00Z",
    "time": "a time with its zone, such as 09:30:00Z",
    "duration": "a duration, such as PT15M",
    "uri": "a full address, such as https://example.com/page",
    "hostname": "a host name, such as db.example.com",
    "ipv4": "an IPv4 address, such as 192.0.2.1",
    "ipv6": "an IPv6 address, such as 2001:db8::1",
    "uuid": "a UUID",
    "regex": "a regular expression",
}
_BOUNDS = {
    "exclusiveMinimum": "more than",
    "minimum": "at least",
    "exclusiveMaximum": "less than",
    "maximum": "at most",
    "multipleOf": "a multiple of",
}
_COUNTED = {"Length": "character", "Items": "item", "Properties": "field"}


def explained(error: ValidationError, *, skip: int = 0) -> str:
    """One sentence, such as "This must be more than 0." `skip` is how much of the error's path the reader knows."""
    error = _most_telling(error)
    return f"{_subject(list(error.absolute_path)[skip:], error.instance)} {_demand(error)}."


def _most_telling(error: ValidationError) -> ValidationError:
    """The error of the only alternative that has the value's type (as in "a number or null"), or else this one."""
    branches: dict[object, list[ValidationError]] = {}
    for each in error.context or ():
        branches.setdefault(each.relative_schema_path[0] if each.relative_schema_path else None, []).append(each)
    fitting = [errors for errors in branches.values() if not any(map(_is_of_another_type, errors))]
    return _most_telling(fitting[0][0]) if len(fitting) == 1 else error


def _is_of_another_type(error: ValidationError) -> bool:
    return error.validator == "type" and not error.relative_path


def _subject(path: Sequence[str | int], value: object) -> str:
    if not path:
        return "This"
    steps = [f"item {step + 1}" if isinstance(step, int) else _quoted(step) for step in reversed(path)]
    which = f" ({_quoted(value)})" if isinstance(path[-1], int) and not isinstance(value, dict | list) else ""
    subject = " of ".join(steps)
    return f"{subject[0].upper()}{subject[1:]}{which}"


def _demand(error: ValidationError) -> str:
    keyword, wanted = str(error.validator), error.validator_value
    schema = error.schema if isinstance(error.schema, dict) else {}
    if keyword in _BOUNDS:
        exclusive = f"exclusive{keyword.capitalize()}"  # a switch beside the bound, in draft 4
        return f"must be {_BOUNDS[exclusive if schema.get(exclusive) is True else keyword]} {wanted}"
    if keyword[:3] in ("min", "max") and keyword[3:] in _COUNTED:
        return _count(keyword, wanted, error.instance)
    return _of_form(keyword, wanted, error) or _of_parts(keyword, wanted, error.instance, schema) or "is not allowed"


def _count(keyword: str, wanted: Any, value: Any) -> str:
    if keyword.startswith("min") and wanted == 1:
        return "can't be empty"
    things = counted(wanted, _COUNTED[keyword[3:]])
    return f"must have at {'least' if keyword.startswith('min') else 'most'} {things}, and has {len(value):,}"


def _of_form(keyword: str, wanted: Any, error: ValidationError) -> str:
    match keyword:
        case "type":
            return f"must be {_types([wanted])}"
        case "enum" | "const":
            choices = wanted if keyword == "enum" else [wanted]
            more = f", or one of {len(choices) - _MAX_CHOICES} others" if len(choices) > _MAX_CHOICES else ""
            listed = ", ".join(map(_quoted, choices[:_MAX_CHOICES]))
            return f"must be {'one of ' if len(choices) > 1 else ''}{listed}{more}" if choices else ""
        case "format":
            return f"must be {_FORMATS.get(wanted, f'in the format {wanted}')}"
        case "pattern":
            return f"must match the pattern {wanted[: 2 * _MAX_QUOTED]}"
        case "anyOf" | "oneOf" if error.context and all(map(_is_of_another_type, error.context)):
            return f"must be {_types([each.validator_value for each in error.context])}"
        case "anyOf" | "oneOf":
            return f"must fit {'one' if error.context else 'only one'} of the forms that the tool takes"
    return ""


def _of_parts(keyword: str, wanted: Any, value: Any, schema: dict[str, Any]) -> str:
    match keyword:
        case "uniqueItems":
            return "can't have the same item twice"
        case "required" if isinstance(wanted, list):
            return f"needs {', '.join(_quoted(name) for name in wanted if name not in value)}"
        case "dependentRequired":
            missing = [
                (name, other) for name in wanted if name in value for other in wanted[name] if other not in value
            ]
            return f"needs {_quoted(missing[0][1])} when it has {_quoted(missing[0][0])}"
        case "additionalProperties":
            unknown = [name for name in value if name not in schema.get("properties", {})]
            return f"can't have {', '.join(map(_quoted, unknown[:_MAX_CHOICES]))}"
        case "contains" | "minContains":
            return "lacks an item of the kind that the tool needs"
        case "items" | "additionalItems" | "maxContains":
            return "has too many items"
    return ""


def _types(wanted: Sequence[Any]) -> str:
    names = [name for each in wanted for name in (each if isinstance(each, list) else [each])]
    return " or ".join(dict.fromkeys(_TYPES.get(str(name), str(name)) for name in names))


def _quoted(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= _MAX_QUOTED else f"{text[:_MAX_QUOTED]}…"

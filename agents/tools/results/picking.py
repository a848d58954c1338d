"""Keeps only the named fields of a JSON reply."""

import json
from collections.abc import Sequence
from typing import Any

from agents.json_values import Digits


def parsed(text: str) -> Any:
    """Parses JSON for `picked` and `as_json`, keeping numbers as written. Raises ValueError or RecursionError."""
    return json.loads(text, parse_float=Digits)


def picked(value: Any, paths: Sequence[str]) -> Any:
    """`value` with only the fields that the dotted paths lead to. A path passes through lists."""
    if "" in paths:
        return value
    if isinstance(value, list):
        return [picked(item, paths) for item in value]
    if not isinstance(value, dict):
        return None
    below: dict[str, list[str]] = {}
    for path in paths:
        key, _, rest = path.partition(".")
        below.setdefault(key, []).append(rest)
    return {key: picked(value[key], rests) for key, rests in below.items() if key in value}


def matches(value: Any, path: str) -> bool:
    """Whether the path leads to anything. An empty list on the way counts: it has no item that lacks the field."""
    if not path or value == []:
        return True
    if isinstance(value, list):
        return any(matches(item, path) for item in value)
    key, _, rest = path.partition(".")
    return isinstance(value, dict) and key in value and matches(value[key], rest)

"""Reads a spec's file, as JSON or YAML."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from agents.config.yaml.text import read_text
from agents.config_types.errors import ConfigError

MAX_MEGABYTES = 32

_MAX_DEPTH = 200
_MAX_MERGED = 20
_MAX_ITEMS = 10_000_000
"""In all lists and mappings together. Merge keys copy them, so a small file could fill the memory."""
_WORDS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
_NULLS = ("", "~", "null", "Null", "NULL")
_USUAL_CAUSES = {"\t": "a tab", "\xa0": "a no-break space", "```": "a Markdown fence", "// ": "a comment with //"}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def read_spec_file(path: Path) -> Any:
    """The file's content. Raises ConfigError."""
    text = read_text(path, MAX_MEGABYTES)
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        as_json = f"{path}:{error.lineno}: this is not valid JSON: {error.msg}."
    except (RecursionError, ValueError):
        raise ConfigError(f"{path}: this is nested too deeply, or has a number of thousands of digits.") from None
    try:
        return _from_yaml(text)
    except yaml.YAMLError as error:
        if text.lstrip().startswith("{"):
            raise ConfigError(as_json) from None
        line = f":{mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        near = "\n".join(text.split("\n")[max(mark.line - 1, 0) : mark.line + 1]) if mark else ""
        hint = next((f" Look for {name} there." for sign, name in _USUAL_CAUSES.items() if sign in near), "")
        raise ConfigError(f"{path}{line}: this is neither JSON nor YAML: {problem}.{hint}") from None


def _from_yaml(text: str) -> Any:
    """The first document, built from the parser's events.

    `yaml.load` takes four times as long, and follows YAML 1.1, in which the country `NO` is false and a date no text.
    """
    anchors: dict[str | None, Any] = {}
    unfinished: list[tuple[str | None, list[Any]]] = [(None, [])]
    size = 0
    for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        if len(unfinished) > _MAX_DEPTH:
            raise yaml.YAMLError("it is nested too deeply")
        if isinstance(event, yaml.CollectionStartEvent):
            unfinished.append((event.anchor, []))
        elif isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = _plain(event.value) if event.implicit[0] else event.value
            unfinished[-1][1].append(anchors[event.anchor])
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, items = unfinished.pop()
            anchors[anchor] = _mapping(items) if isinstance(event, yaml.MappingEndEvent) else items
            if (size := size + len(anchors[anchor])) > _MAX_ITEMS:
                raise yaml.YAMLError(f"it expands to more than {_MAX_ITEMS:,} items")
            unfinished[-1][1].append(anchors[anchor])
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise yaml.YAMLError(f"*{event.anchor} is used before its anchor is complete")
            unfinished[-1][1].append(anchors[event.anchor])
    return next(iter(unfinished[0][1]), None)


def _plain(text: str) -> Any:
    if text in _NULLS:
        return None
    return json.loads(text) if _NUMBER.fullmatch(text) else _WORDS.get(text, text)


def _mapping(items: list[Any]) -> dict[str, Any]:
    if any(isinstance(key, dict | list) for key in items[::2]):
        raise yaml.YAMLError("a key is a list or a mapping")
    keys = (key if isinstance(key, str) else json.dumps(key) for key in items[::2])
    mapping = dict(zip(keys, items[1::2], strict=True))
    merged = mapping.pop("<<", [])
    if isinstance(merged, list) and len(merged) > _MAX_MERGED:
        raise yaml.YAMLError(f"a `<<` merges more than {_MAX_MERGED} mappings")
    for other in merged if isinstance(merged, list) else [merged]:
        mapping = other | mapping if isinstance(other, dict) else mapping
    return mapping

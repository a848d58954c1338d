"""Parses YAML 1.2 into a tree that knows its line numbers.

The tree is built from the parser's events rather than by a loader, so it holds only what JSON could,
keys are always text, and an alias can be weighed before anything copies it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from agents.config.yaml.syntax import composed, dropped_channel, explain_syntax, misleading, misreading
from agents.config_types.errors import ConfigError

MAX_DEPTH = 50
TOO_DEEP = f"this is nested more than {MAX_DEPTH} levels deep. Flatten it."
_NO_CHARACTER = "a backslash escape here stands for no character. Write the backslash twice, or use single quotes."
_MAX_ALIASED_SIZE = 2_000_000
_NODE_SIZE = 10
_TEXT_TAG = "tag:yaml.org,2002:str"
_COLON = re.compile(r" *:")

Scalar = str | int | float | bool | None


@dataclass(frozen=True)
class Node:
    """A value and its line. In a mapping, the line is that of the value's key."""

    value: "Scalar | list[Node] | dict[str, Node]"
    line: int
    size: int
    """Roughly how many characters the value would take with every alias written out."""
    written: str | None = None
    """A scalar's text, before it was read as a number or the like."""
    text_line: int = 0
    """The line on which a scalar's text starts."""
    unquoted: bool = False

    def child(self, step: str | int) -> "Node | None":
        if isinstance(self.value, dict) and isinstance(step, str):
            return self.value.get(step)
        if isinstance(self.value, list) and isinstance(step, int) and 0 <= step < len(self.value):
            return self.value[step]
        return None


def parse_tree(path: Path, text: str) -> Node:
    """The one mapping that `text` holds. Anything else raises a ConfigError that names `path` and the line."""
    if dropped := dropped_channel(text):
        raise ConfigError(f"{path}:{dropped[0]}: {dropped[1]}")
    try:
        documents = _Builder(path, text).documents()
    except YAMLError as error:
        line, advice = explain_syntax(error, text)
        raise ConfigError(f"{path}:{line}: {advice}") from None
    if not documents:
        raise ConfigError(f'{path}: the file is empty. It should hold "key: value" lines.')
    root, *others = documents
    if others:
        raise ConfigError(f'{path}:{others[0].line}: a second YAML document starts here. Remove the "---" before it.')
    if not isinstance(root.value, dict):
        found = "a list" if isinstance(root.value, list) else "a single value"
        raise ConfigError(f'{path}:{root.line}: the file should hold "key: value" lines, but it holds {found}.')
    return root


class _Builder:
    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._text = text
        self._events = self._parse()
        self._anchors: dict[str, Node] = {}
        self._aliased_size = 0
        self._sibling_end = 0
        self._key = ""

    def documents(self) -> list[Node]:
        """Every document that is not empty."""
        nodes = [self._node(event, 0) for event in self._events if isinstance(event, events.NodeEvent)]
        return [node for node in nodes if node.value is not None]

    def _parse(self) -> Iterator[events.Event]:
        """The parser's events. For two mistakes it raises Python's errors in place of its own."""
        line = 1
        try:
            for event in YAML(typ="safe", pure=True).parse(self._text):
                line = event.end_mark.line + 1
                yield event
        except AssertionError:
            raise self._error(line, 'this YAML version is not supported. Remove the "%YAML" line.') from None
        except (ValueError, OverflowError):
            raise self._error(line, _NO_CHARACTER) from None

    def _node(self, event: events.NodeEvent, depth: int) -> Node:
        line = event.start_mark.line + 1
        if depth > MAX_DEPTH:
            raise self._error(line, TOO_DEEP)
        if isinstance(event, events.AliasEvent):
            return self._alias(event.anchor, line)
        if getattr(event, "tag", None) not in (None, _TEXT_TAG):
            raise self._error(line, 'YAML tags are not supported. If the "!" is part of the value, put it in quotes.')
        if isinstance(event, events.ScalarEvent):
            node = self._scalar(event, line)
        elif isinstance(event, events.SequenceStartEvent):
            items = list(self._children(depth))
            node = Node(items, line, _NODE_SIZE + sum(item.size for item in items))
        else:
            entries = self._entries(self._children(depth))
            node = Node(entries, line, _NODE_SIZE + sum(len(key) + entry.size for key, entry in entries.items()))
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _children(self, depth: int) -> Iterator[Node]:
        self._sibling_end = 0
        while isinstance(event := next(self._events), events.NodeEvent):
            node = self._node(event, depth + 1)
            self._sibling_end = event.end_mark.index
            yield node

    def _alias(self, name: str, line: int) -> Node:
        if name not in self._anchors:
            raise self._error(line, f'no anchor "&{name}" ends before this line. If "*" is meant as text, use quotes.')
        self._aliased_size += self._anchors[name].size
        if self._aliased_size > _MAX_ALIASED_SIZE:
            raise self._error(line, "the aliases up to here expand to too much data. Use fewer aliases of aliases.")
        return replace(self._anchors[name], line=line)

    def _scalar(self, event: events.ScalarEvent, line: int) -> Node:
        try:
            # Programs that write JSON escape an emoji as two halves, which the parser leaves apart.
            written = composed(self._key, event.value.encode("utf-16", "surrogatepass").decode("utf-16"))
        except UnicodeDecodeError:
            raise self._error(line, _NO_CHARACTER) from None
        source = self._text[event.start_mark.index : event.end_mark.index]
        if advice := misleading(self._key, source, quoted=event.style in ("'", '"')):
            raise self._error(line, f"{self._key}: {advice}")
        value: Scalar = written
        if not event.style and not event.tag:
            end = event.end_mark.index
            # The parser places a mapping's empty value at whatever comes next, so look from the end of its key.
            if not event.value and self._sibling_end and (colon := _COLON.match(self._text, self._sibling_end)):
                end = colon.end()
            if advice := misreading(event.value, self._text, end):
                raise self._error(self._text.count("\n", 0, end) + 1, advice)
            value = _unquoted(written)
        text_line = line + 1 if event.style in ("|", ">") else line
        return Node(value, line, _NODE_SIZE + len(written), written, text_line, unquoted=not (event.style or event.tag))

    def _entries(self, children: Iterator[Node]) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        for key in children:
            if not key.written:
                raise self._error(key.line, 'expected a name before ":". Put a value that starts with "{" in quotes.')
            if first := entries.get(key.written):
                raise self._error(
                    key.line, f'duplicate key "{key.written}", first used on line {first.line}. Keep one.'
                )
            outer, self._key = self._key, key.written
            entries[key.written] = replace(next(children), line=key.line)
            self._key = outer
        if merge := entries.pop("<<", None):
            return self._merged(merge) | entries
        return entries

    def _merged(self, merge: Node) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        for source in merge.value if isinstance(merge.value, list) else [merge]:
            if not isinstance(source.value, dict):
                raise self._error(merge.line, '"<<" takes the alias of a mapping, or a list of them: "<<: *name".')
            entries = source.value | entries
        return entries

    def _error(self, line: int, message: str) -> ConfigError:
        return ConfigError(f"{self._path}:{line}: {message}")


def _unquoted(text: str) -> Scalar:
    """Reads an unquoted scalar as YAML 1.2's core schema does: `no`, `12:30` and dates are text."""
    if text in ("", "~", "null", "Null", "NULL"):
        return None
    if text in ("true", "True", "TRUE", "false", "False", "FALSE"):
        return text.lower() == "true"
    if re.fullmatch(r"[-+]?[0-9]{1,300}", text):
        return int(text)
    if re.fullmatch(r"0o[0-7]{1,300}|0x[0-9a-fA-F]{1,200}", text):
        return int(text, 0)
    if re.fullmatch(r"[-+]?(\.[0-9]+|[0-9]{1,300}(\.[0-9]*)?)([eE][-+]?[0-9]{1,2})?", text):
        return float(text)
    return text

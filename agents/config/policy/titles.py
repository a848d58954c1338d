"""A card's title, such as "Restart {service} ({preview.replicas} replicas)": its parts, and its mistakes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from agents.config.names import suggest
from agents.config.yaml.problems import KeyPath, Problem
from approvals.rules.lint import shapes
from approvals.types import Schema

PREVIEW = "preview"
_PART = re.compile(r"\{\{|\}\}|\{([^{}\s]+)\}|[^{}]+|.", re.DOTALL)


@dataclass(frozen=True)
class Placeholder:
    name: str

    @property
    def path(self) -> tuple[str, ...]:
        return tuple(self.name.split("."))


def parse_title(title: str) -> list[str | Placeholder]:
    """`{{` and `}}` stand for braces."""
    return [Placeholder(part[1]) if part[1] else _unescaped(part[0]) for part in _PART.finditer(title)]


def _unescaped(text: str) -> str:
    return text[0] if text in ("{{", "}}") else text


def title_problems(at: KeyPath, title: str, parameters: Schema, *, has_preview: bool) -> Iterator[Problem]:
    """The mistakes in a card's title. If `parameters` is empty (an unknown schema), any argument passes."""
    if any(part[0] in "{}" for part in _PART.finditer(title)):
        yield Problem(at, "a brace is not part of a {name}. Write {argument} with no spaces, and {{ or }} for a brace.")
    for part in parse_title(title):
        if isinstance(part, Placeholder) and (mistake := _mistake(part, parameters, has_preview)):
            yield Problem(at, f"{{{part.name}}}: {mistake}")


def _mistake(placeholder: Placeholder, parameters: Schema, has_preview: bool) -> str:
    path, arguments = placeholder.path, list(parameters.get("properties", ()))
    if placeholder.name in arguments:
        return ""
    if "" in path:
        return "a name is missing beside a dot."
    if path[0] == PREVIEW and PREVIEW not in arguments:
        if not has_preview:
            return "the tool has no `preview`. Add one, or remove this."
        return "" if path[1:] else "name a field of the preview's result, as in {preview.replicas}."
    if parameters and path[0] not in arguments:
        return f'the tool has no argument "{path[0]}".{suggest(path[-1], arguments)}'
    schema = shapes.field(parameters, path[0])
    for parent, step in pairwise(path):
        kinds, known = shapes.kinds(schema), shapes.fields(schema)
        if kinds and "object" not in kinds:
            return f'"{parent}" is not an object, so it has no fields.'
        if known is not None and step not in known:
            return f'"{parent}" has no field "{step}".{suggest(step, list(known))}'
        schema = shapes.field(schema, step)
    return ""

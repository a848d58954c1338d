"""Text from signoff.yaml in which `{name}` stands for an argument.

Only a name in braces is a slot, so `up{job="api"}` needs no escaping. `{{name}}` is the text `{name}`.
`{requester.id}` and the other names in `agents.tools.identity` are slots too.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator

from agents.config_types.errors import did_you_mean
from agents.config_types.values import Text, parts_of
from agents.tools.base import Declaration, DeclarationError
from agents.tools.identity import SLOTS
from approvals.types import Arguments

KeyPath = tuple[str | int, ...]

Word = Annotated[
    Text,
    BeforeValidator(
        lambda value: as_text(value) if isinstance(value, int) else value, json_schema_input_type=str | int | bool
    ),
]
"""Text, where a bare `5` or `true` is taken as written. A decimal needs quotes: YAML reads 1.10 as 1.1."""

_NAME = r"(?:requester\.|approval\.)?[A-Za-z_]\w*"
_BRACES = re.compile(rf"\{{(\{{{_NAME}\}})\}}|\{{({_NAME})\}}", re.ASCII)


@dataclass(frozen=True)
class Slot:
    name: str


@dataclass(frozen=True)
class Template:
    pieces: tuple[str | Slot, ...]
    """The texts and slots, in order. No text is empty, and no two texts are neighbours."""

    @classmethod
    def parse(cls, text: str, tool: Declaration, path: KeyPath) -> Self:
        """Parses a template. Raises DeclarationError at `path` for a slot that names no argument."""
        pieces: list[str | Slot] = []
        for is_text, run in groupby(filter(None, _pieces(text)), key=lambda piece: isinstance(piece, str)):
            neighbours = list(run)
            pieces += ["".join(map(str, neighbours))] if is_text else neighbours
        template = cls(tuple(pieces))
        if unknown := min(template.names - tool.args.keys() - SLOTS.keys(), default=None):
            if "." in unknown:
                raise DeclarationError(path, f"there is no {{{unknown}}}. Choose from: {', '.join(SLOTS)}.")
            hint = did_you_mean(unknown, tool.args) or f" For the braces themselves, write {{{{{unknown}}}}}."
            raise DeclarationError(path, f"{{{unknown}}} is not one of the tool's `args`.{hint}")
        return template

    @classmethod
    def without_arguments(cls, text: str) -> Self:
        """Parses text that belongs to no one tool. Unless it names who asked or approved, its braces are only text."""
        if not any(isinstance(piece, Slot) and "." in piece.name for piece in _pieces(text)):
            return cls((str(text),) if text else ())
        return cls.parse(text, Declaration("", {}, False, 0, Path()), ())

    @property
    def names(self) -> set[str]:
        return {piece.name for piece in self.pieces if isinstance(piece, Slot)}

    def text(self, args: Arguments) -> str:
        return "".join(as_text(args.get(piece.name)) if isinstance(piece, Slot) else piece for piece in self.pieces)

    def value(self, args: Arguments) -> Any:
        """The argument itself, with its type, if the template is one slot and nothing else. Otherwise the text."""
        match self.pieces:
            case (Slot(name),):
                return args.get(name)
        return self.text(args)

    def split(self, separator: str) -> list["Template"]:
        """Splits at separators that the operator wrote. One in an argument's value never counts."""
        groups: list[list[str | Slot]] = [[]]
        for piece in self.pieces:
            if isinstance(piece, Slot):
                groups[-1].append(piece)
            else:
                first, *others = piece.split(separator)
                groups[-1].append(first)
                groups += [[other] for other in others]
        return [Template(tuple(filter(None, group))) for group in groups]


def as_text(value: object) -> str:
    """A string as it is, null as nothing, a number without an exponent, and anything else as JSON."""
    if value is None:
        return ""
    if isinstance(value, float):
        return format(Decimal(repr(value)), "f")  # few programs or URLs read 1e-05 as a number
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def from_environment(text: str) -> list[str]:
    """The parts of a string from signoff.yaml that `${NAME}` supplied."""
    return [part.text for part in parts_of(text) if part.variable]


def _pieces(text: str) -> Iterator[str | Slot]:
    for part in parts_of(text):
        done = 0
        for match in () if part.variable else _BRACES.finditer(part.text):
            yield part.text[done : match.start()]
            yield match[1] or Slot(match[2])
            done = match.end()
        yield part.text[done:]

"""Fills in a card's title. The team's words and the call's values stay apart, so that no value can pass for words."""

import json
import re
from dataclasses import dataclass
from typing import Any

from agents.config.policy.titles import PREVIEW, Placeholder, parse_title
from approvals.types import Approval
from bot.display.preview import preview_fields
from bot.display.rows import shape_at
from bot.display.values import Value, clip, shown

MAX_VALUE_LENGTH = 60
_MISSING = "?"
_ONE_WORD = re.compile(r"[\w.,:/@+=#%?-]+")


@dataclass(frozen=True)
class Piece:
    text: str
    is_value: bool = False


def title_pieces(approval: Approval) -> list[Piece]:
    """The pieces of the card's title, with the call's values filled in. Empty if the tool has no title."""
    return [
        Piece(part) if isinstance(part, str) else Piece(_on_one_line(_value(approval, part)), is_value=True)
        for part in parse_title(approval.title)
    ]


def title(approval: Approval) -> str:
    """The title as plain text, in which a value that is more than a word is quoted. Empty if the tool has none."""
    return "".join(
        json.dumps(piece.text, ensure_ascii=False)
        if piece.is_value and not _ONE_WORD.fullmatch(piece.text)
        else piece.text
        for piece in title_pieces(approval)
    )


def _value(approval: Approval, placeholder: Placeholder) -> Value | None:
    args, preview, root = approval.call.args, approval.preview, approval.parameters
    if placeholder.name in args:
        return shown(args[placeholder.name], shape_at([placeholder.name], root), root)
    if placeholder.path[0] == PREVIEW and PREVIEW not in args:
        fields = preview_fields(preview) if preview and preview.is_for(args) else {}
        return next((value for path, value in fields.items() if tuple(map(str, path)) == placeholder.path[1:]), None)
    value: Any = args
    for step in placeholder.path:
        if not (isinstance(value, dict) and step in value):
            return None
        value = value[step]
    return shown(value, shape_at(placeholder.path, root), root)


def _on_one_line(value: Value | None) -> str:
    if value is None:
        return _MISSING
    start = value.text[: 10 * MAX_VALUE_LENGTH]
    lines = ", ".join(start.split("\n")) if value.note.startswith("list") else start
    return clip(" ".join(lines.split()), MAX_VALUE_LENGTH) or (value.note if not value.text else "blank")

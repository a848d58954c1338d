"""A change to a message that an agent has already read. What it took out is no longer its author's word."""

from collections.abc import Sequence
from dataclasses import dataclass

from approvals.evidence.passages import MAX_CHARS

_OVERHEAD = 200


@dataclass(frozen=True)
class MessageEdit:
    """It is stored as JSON with the conversation, so a new field needs a default."""

    author: str
    at: float
    """By the clock of `Passage.sent_at`."""
    before: str | None
    """None if it stands for edits that are no longer kept, which may have taken out anyone's words."""
    after: str = ""
    """Empty if the message was deleted."""


def latest_edits(edits: Sequence[MessageEdit]) -> list[MessageEdit]:
    """The latest edits that fit in `MAX_CHARS`, oldest first, and one that stands for the rest."""
    kept = sorted(set(edits), key=lambda each: each.at)
    size, lost = sum(map(_size, kept)), list[MessageEdit]()
    while size > MAX_CHARS:
        oldest = kept.pop(0)
        size, lost = size - _size(oldest), [MessageEdit("", oldest.at, None)]
    return [*lost, *kept]


def _size(edit: MessageEdit) -> int:
    return len(edit.before or "") + len(edit.after) + _OVERHEAD

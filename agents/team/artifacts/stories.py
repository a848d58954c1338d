"""User stories, and the plain text in which people read and edit them on a card."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from agents.config.schema.team_cards import CRITERIA, NEW_STORY, STORY_FORMAT, STORY_LABELS
from approvals.arguments import Problems
from approvals.types import Arguments, Record

MAX_STORIES = 20
MAX_STORY_LENGTH = 3_000
"""The most characters in a story, which is what one input of a form holds."""

_FIELDS = {label.casefold(): name for name, label in STORY_LABELS.items()}
_ADVICE = {"priority": "must be critical, high, medium or low", "points": "must be a whole number from 1 to 100"}
_BULLET = re.compile(r"[-*•]\s*(.*)")


def _one_line(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return " ".join(text.split())


Line = Annotated[str, AfterValidator(_one_line)]


class Draft(Record):
    title: Line
    as_a: Line
    i_want: Line
    so_that: Line
    priority: Literal["critical", "high", "medium", "low"]
    priority_reason: Line
    points: int = Field(ge=1, le=100)
    acceptance_criteria: list[Line] = Field(min_length=1)

    def text(self) -> str:
        lines = [f"{label}: {getattr(self, name)}" for name, label in STORY_LABELS.items() if label != CRITERIA]
        return "\n".join([*lines, f"{CRITERIA}:", *(f"- {each}" for each in self.acceptance_criteria)])

    @model_validator(mode="after")
    def _fits_a_form(self) -> Self:
        if len(self.text()) > MAX_STORY_LENGTH:
            raise ValueError(f"is longer than {MAX_STORY_LENGTH:,} characters. Split it")
        return self


class Story(Draft):
    id: str
    status: Literal["proposed", "approved", "done"] = "proposed"


def numbered(drafts: Sequence[Draft]) -> list[Story]:
    return [Story(id=f"US-{number}", **draft.model_dump()) for number, draft in enumerate(drafts, start=1)]


def parse(text: str) -> Draft:
    """The reverse of `Draft.text`. Raises ValueError, in words for whoever typed it."""
    try:
        return Draft.model_validate(_values(text))
    except ValidationError as error:
        first = error.errors()[0]
    name = str(first["loc"][0]) if first["loc"] else ""
    if not name:
        raise ValueError(f"The story {first['ctx']['error']}.")
    if name == "acceptance_criteria":
        raise ValueError(f'Write "{CRITERIA}:", and under it at least one line that begins with "- ".')
    if first["type"] == "missing":
        raise ValueError(f'The line "{STORY_LABELS[name]}: …" is missing.')
    raise ValueError(f'"{STORY_LABELS[name]}:" {_ADVICE.get(name, "must not be blank")}.')


def _values(text: str) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        label, _, value = map(str.strip, line.partition(":"))
        name, bullet = _FIELDS.get(label.casefold()), _BULLET.fullmatch(line)
        if bullet and "acceptance_criteria" in values:
            values["acceptance_criteria"] += filter(None, [bullet[1]])
        elif name in values:
            raise ValueError(f'"{label}:" appears twice. One field holds one story.')
        elif name == "acceptance_criteria":
            values[name] = [value] if value else []
        elif name:
            values[name] = value.casefold() if name == "priority" else value
        elif line:
            raise ValueError(f"Line {number} is not understood. {STORY_FORMAT}")
    return values


def to_card(stories: Sequence[Story], version: int) -> Arguments:
    return {"version": version} | {story.id: story.text() for story in stories}


def card_problems(args: Arguments) -> Problems:
    found: Problems = {}
    for name, text in _texts(args).items():
        try:
            parse(text)
        except ValueError as error:
            found[name] = str(error)
    return found if _texts(args) else {NEW_STORY: "Keep at least one story, or reject the list."}


def from_card(args: Arguments, shown: int) -> list[Story]:
    """The approved stories. One that was added gets the number after the `shown`."""
    return [
        Story(id=f"US-{shown + 1}" if name == NEW_STORY else name, status="approved", **parse(text).model_dump())
        for name, text in _texts(args).items()
    ]


def _texts(args: Arguments) -> dict[str, str]:
    return {name: text for name, text in args.items() if isinstance(text, str) and text.strip()}

"""The contents of the team's two approval cards: for the stories, and for the deployment."""

from collections.abc import Sequence

from agents.config.schema.team import Stage
from approvals.types import Schema

NEW_STORY = "new_story"
CRITERIA = "Acceptance criteria"
STORY_LABELS = {
    "title": "Title",
    "as_a": "As a",
    "i_want": "I want",
    "so_that": "So that",
    "priority": "Priority",
    "priority_reason": "Because",
    "points": "Points",
    "acceptance_criteria": CRITERIA,
}
STORY_FORMAT = (
    f'Lines that begin {", ".join(f"{label}:" for label in STORY_LABELS.values())} and then one "- " line each.'
)

_FIXED = {"type": "string", "editable": False}
_STEPS = {"type": "string", "multiline": True, "pattern": r"\S"}
_DEPLOYMENT: Schema = {
    "project": _FIXED,
    "version": {"type": "integer", "editable": False},
    "gates": _FIXED,
    "files": _FIXED,
    "deployment": _STEPS,
    "rollback": _STEPS,
    "once_approved": _FIXED,
}


def stories_schema(ids: Sequence[str] = ()) -> Schema:
    """The stories card's schema: a field for each story, and one to add another. Without `ids`, the generic one."""
    field = {"type": "string", "multiline": True, "minLength": 1}
    fields = {id: field | {"description": "Empty this field to drop the story."} for id in ids}
    return {
        "type": "object",
        "properties": {
            "version": {"type": "integer", "editable": False},
            **fields,
            NEW_STORY: field | {"description": STORY_FORMAT},
        },
        "patternProperties": {"^US-[0-9]+$": field},
        "required": ["version"],
        "additionalProperties": not ids,
    }


DEFINITIONS: dict[Stage, tuple[str, Schema]] = {
    "stories": (
        "The stories that the team will build. Approve them, edit them, or reject them with a reason for the analyst.",
        stories_schema(),
    ),
    "deployment": (
        "The deployment. Rejected with a reason, it is reworked. Rejected without one, you get the project undeployed.",
        {"type": "object", "properties": _DEPLOYMENT, "required": [*_DEPLOYMENT], "additionalProperties": False},
    ),
}

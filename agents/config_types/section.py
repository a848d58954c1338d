"""The base of every part of `signoff.yaml`."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints, field_validator

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,63}$")]
"""What model providers accept as a tool's name; agents, groups and the rest follow suit."""


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def require_value(value: object) -> object:
    # Leaving a key out often means "anyone" or "always". A half-written one must not mean the same.
    if value is None or (isinstance(value, str) and not value.strip()):
        raise ValueError("has no value. Give it one, or remove the key.")
    return value


class FilledSection(Section):
    """A section in which a key that is written must have a value."""

    _no_blanks = field_validator("*", mode="before")(require_value)


def sections(value: object, path: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple[str | int, ...], Section]]:
    """Every section that the file gives in or under `value`, with the keys that lead to it."""
    if isinstance(value, Section):
        yield path, value
        value = {key: inner for key, inner in value if key in value.model_fields_set}
    if isinstance(value, dict | tuple):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from sections(inner, (*path, step))

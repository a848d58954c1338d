"""An entry of `tools` in `signoff.yaml`, and what can be known of the tool without running it."""

import re
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Self

from pydantic import PlainValidator, StrictBool, model_validator

from agents.config.schema.rules.guarded import Guarded
from agents.config_types.section import Name
from agents.config_types.values import Duration, Text
from agents.tools.base import Declaration, DeclarationError, Kind, Signature
from agents.tools.kinds.approval_only.kind import ApprovalOnly
from agents.tools.kinds.command.kind import Command
from agents.tools.kinds.email.kind import SendEmail
from agents.tools.kinds.http.kind import Http
from agents.tools.kinds.python.kind import Python
from agents.tools.kinds.search.kind import SearchWeb
from agents.tools.kinds.sql.kind import Sql
from agents.tools.kinds.weather.kind import GetWeather
from agents.tools.results.masking import Mask
from agents.tools.schemas.parameters import object_schema
from agents.tools.templates import from_environment
from approvals.types import Schema

KINDS = ("http", "command", "sql", "python", "send_email", "get_weather", "search_web")
"""The fields of ToolEntry that say how a tool runs."""

_UNITS = {"B": 1, "KB": 1_000, "MB": 1_000_000}


def _size(value: object) -> int:
    match = re.fullmatch(r"([0-9]{1,12}) ?([KM]?B)?", str(value).strip().upper())
    if not match or not int(match[1]):
        raise ValueError("expected a size above zero, like 500KB or 10MB, or a number of bytes.")
    return int(match[1]) * _UNITS[match[2] or "B"]


Size = Annotated[int, PlainValidator(_size, json_schema_input_type=int | str)]


class ToolEntry(Guarded):
    description: Text = ""
    """What the model and the approvers are told. Needed unless the kind brings its own."""
    args: dict[str, Schema] = {}
    """A JSON Schema for each argument, which is required unless it has a default."""
    timeout: Duration = timedelta(seconds=30)
    """For the whole call, retries included."""
    max_bytes: Size = 10_000_000
    """The most that one call reads."""
    permission: Name | None = None
    """What an agent must have among its `permissions` to list this tool."""

    approval_only: StrictBool = False
    """In place of a kind: Signoff runs nothing, and its caller acts on the approved arguments."""
    http: Http | None = None
    """A request to a fixed host."""
    command: Command | None = None
    """A program, without a shell. The list `run` alone can stand for this section."""
    sql: Sql | None = None
    """One SQL statement."""
    python: Python | None = None
    """`module:name` of a function or a LangChain tool."""
    send_email: SendEmail | None = None
    """An email, over SMTP."""
    get_weather: GetWeather | None = None
    """A forecast from Open-Meteo."""
    search_web: SearchWeb | None = None
    """A search with SearXNG or Brave."""

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        given = [key for key in KINDS if getattr(self, key) is not None] + ["approval_only"] * self.approval_only
        if not given:
            raise ValueError(f"does not say how the tool runs. Add one of: {', '.join(KINDS)}.")
        if len(given) > 1:
            raise ValueError(f"has {' and '.join(given)}, but a tool runs in one way. Keep one.")
        if self.dry_run and self.preview:
            raise ValueError("has `preview` and `sql.dry_run`, but a card shows one preview. Keep one.")
        if self.mask and (self.approval_only or self.send_email):
            raise ValueError("has `mask`, but its result has no fields to hide. Remove the key.")
        return self

    @property
    def dry_run(self) -> bool:
        return self.sql is not None and self.sql.dry_run

    @property
    def kind(self) -> Kind:
        sections: list[Kind | None] = [getattr(self, key) for key in KINDS]
        return next((section for section in sections if section is not None), ApprovalOnly())

    def parameters(self) -> Schema:
        """One object schema of the `args`. Raises DeclarationError."""
        return object_schema(self.args)

    def declaration(self, name: str, folder: Path) -> Declaration:
        return Declaration(
            name, self.args, self.read_only, self.timeout.total_seconds(), folder.absolute(), Mask(self.mask)
        )


@dataclass(frozen=True)
class Declared:
    name: str
    description: str
    parameters: Schema
    read_only: bool
    credentials: tuple[str, ...] = field(repr=False)
    """The strings to mask."""


def declare(name: str, entry: ToolEntry, folder: Path) -> Declared:
    """Checks an entry, offline. `folder` is where the file is. Raises DeclarationError."""
    written = Signature(entry.parameters(), description="")
    signature = entry.kind.signature(entry.declaration(name, folder)) or written
    description = entry.description.strip() or signature.description
    if not description:
        raise DeclarationError(("description",), "is needed: it tells the model and the approvers what the tool does")
    declaration = entry.declaration(name, folder)
    _check_all_are_sent(declaration, entry.kind.unsent(declaration))
    if declaration.for_approver:
        description += f" (For the record only, with no effect on what runs: {', '.join(declaration.for_approver)}.)"
    return Declared(
        name=name,
        description=description,
        parameters=signature.parameters,
        read_only=entry.read_only if "read_only" in entry.model_fields_set else signature.read_only,
        credentials=tuple(
            dict.fromkeys(secret for text in entry.kind.credentials() for secret in from_environment(text) or [text])
        ),
    )


def _check_all_are_sent(tool: Declaration, unsent: list[str]) -> None:
    """Checks that each argument is either sent or marked as only for the approver.

    An approver who sees `dry_run: true` must not be left to think that it has an effect, nor the other way round.
    """
    for name in tool.args:
        if name in unsent and name not in tool.for_approver:
            advice = f"Use it as {{{name}}}, remove it, or mark it `for_approver: true`"
            raise DeclarationError(("args", name), f"would be shown on the card, but is never sent. {advice}")
        if name in tool.for_approver and name not in unsent:
            raise DeclarationError(("args", name, "for_approver"), "remove this: the tool does use the argument")

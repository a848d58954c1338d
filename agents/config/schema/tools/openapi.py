"""An entry of `openapi` in `signoff.yaml`."""

from datetime import timedelta
from typing import Literal

from pydantic import Field, field_validator

from agents.config.schema.rules.guarded import Guarded
from agents.config.schema.tools.tool import Size, ToolEntry
from agents.config_types.section import Name, Section
from agents.config_types.values import Duration, Text, WebAddress
from agents.tools.kinds.http.kind import FieldPath
from agents.tools.schemas.parameters import object_of
from agents.tools.templates import Word
from approvals.types import Schema


class OperationSettings(Guarded):
    description: Text = ""
    """Takes the place of the spec's."""
    args: dict[str, Schema | Literal[False]] = {}
    """By argument: keywords that go over the spec's, such as `maximum` or `default`. `false` removes the argument."""
    pick: tuple[FieldPath, ...] = ()
    """The fields of a JSON reply to keep, as dotted paths."""
    success: Text | None = None
    """Without it: the service's."""
    timeout: Duration | None = None
    """Without it: the service's."""


class ServiceEntry(Section):
    spec: Text
    """A Swagger 2.0 or OpenAPI 3 file, as JSON or YAML. A relative path starts at this file's folder."""
    url: WebAddress
    """What comes before each operation's path, such as https://git.example.com/api/v1. The spec's own is not used."""
    headers: dict[str, Word] = {}
    """Sent with each request. They replace the spec's parameters of the same names."""
    query: dict[str, Word] = {}
    """Likewise, for the query."""
    connection: Name | None = None
    """The entry of `connections` whose token is sent as `Authorization`."""
    success: Text | None = None
    """A CEL condition over `response.status` and `response.body` that says whether a call succeeded."""
    timeout: Duration = timedelta(seconds=30)
    """For one call."""
    max_bytes: Size = 10_000_000
    """The most that one call reads."""
    permission: Name | None = None
    """What an agent must have among its `permissions` to list any of the service's tools."""
    tools: dict[str, OperationSettings] = Field(min_length=1)
    """The operations to offer, each by its id or as "METHOD /path". `*` stands for any text."""

    @field_validator("spec")
    @classmethod
    def _is_a_file(cls, spec: str) -> str:
        if "://" in spec or "\0" in spec:
            raise ValueError("must be a file, so that the tools change only when you say so. Download it first.")
        return spec

    @field_validator("url")
    @classmethod
    def _can_be_continued(cls, url: str) -> str:
        if "?" in url:
            raise ValueError("the operations' paths follow it, so it can't have a query. Use the key `query`.")
        return url


class OperationEntry(ToolEntry):
    """The tool that the loader makes of an operation. It is never written in the file."""

    service: str
    route: str
    required: tuple[str, ...]
    left_out: dict[str, str]
    """The optional inputs that are not offered, each with the reason."""

    def parameters(self) -> Schema:
        return object_of(self.args, self.required)

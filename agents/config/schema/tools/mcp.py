"""An entry of `mcp` in `signoff.yaml`, and the names that its tools go by."""

import hashlib
import re
from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated, Self

from pydantic import AfterValidator, StringConstraints, field_validator, model_validator

from agents.config.schema.rules.guarded import Guarded
from agents.config.schema.rules.restrictions import restricted
from agents.config.schema.tools.tool import Size
from agents.config_types.section import Name, Section
from agents.config_types.values import Duration, WebAddress
from agents.secrets import in_url
from agents.tools.base import DeclarationError
from agents.tools.credentials import credentials_in_headers, logins_in
from agents.tools.kinds.command.kind import Command, Variable, Words
from agents.tools.templates import Template, Word, from_environment
from approvals.rules.patterns import is_pattern, wider_than

ServerName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,31}$")]

_MAX_NAME_LENGTH = 64


def tool_name(server: str, own: str) -> str:
    """`<server>_<tool>`, in the form that model providers accept. Two of a server's tools can come out the same."""
    name = f"{server}_{re.sub(r'[^A-Za-z0-9_-]', '_', own)}"
    if len(name) <= _MAX_NAME_LENGTH:
        return name
    digest = hashlib.sha256(own.encode(errors="replace")).hexdigest()[:8]
    return f"{name[: _MAX_NAME_LENGTH - len(digest) - 1]}_{digest}"


def entry_name(server: str, key: str) -> str:
    """What a key under a server's `tools` goes by: its tool's name, or a pattern for such names."""
    return f"{server}_{re.sub(r'[^A-Za-z0-9_*-]', '_', key)}" if is_pattern(key) else tool_name(server, key)


def _header_value(text: str) -> str:
    if not (text.isascii() and text.isprintable()) or text != text.strip():
        raise ValueError("a header holds only printable ASCII, with no line break and no space at either end.")
    try:
        Template.without_arguments(text)
    except DeclarationError as error:
        raise ValueError(str(error)) from None
    return text


HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+$")]
HeaderValue = Annotated[Word, AfterValidator(_header_value)]


class ServerTool(Guarded):
    timeout: Duration | None = None
    """Without it: the server's."""


class ServerEntry(Section):
    command: Words | None = None
    """The program and its arguments, for a server on stdio. It starts in the file's folder."""
    env: dict[Variable, Word] = {}
    """The program's whole environment, beside PATH, HOME and a few like them."""
    url: WebAddress | None = None
    """For a server on streamable HTTP."""
    headers: dict[HeaderName, HeaderValue] = {}
    """Sent with each request to `url`. One with `{requester.id}` or its like goes only with calls."""
    connection: Name | None = None
    """The entry of `connections` to log in with. A server that announces its own login needs none."""
    timeout: Duration = timedelta(seconds=30)
    """For one call."""
    max_bytes: Size = 10_000_000
    """Where a result is cut."""
    permission: Name | None = None
    """What an agent must have among its `permissions` to list any of the server's tools."""
    tools: dict[str, ServerTool] = {}
    """By the server's own names, in which `*` stands for any text. A tool that is not listed asks its requester."""

    @field_validator("tools")
    @classmethod
    def _totals_are_of_one_tool(cls, tools: dict[str, ServerTool]) -> dict[str, ServerTool]:
        if key := next((key for key, tool in tools.items() if tool.totals and is_pattern(key)), None):
            raise ValueError(f'"{key}" is a pattern, but `totals` count the calls of one tool. Name that tool.')
        return tools

    @field_validator("tools")
    @classmethod
    def _keep_wider_restrictions(cls, tools: dict[str, ServerTool]) -> dict[str, ServerTool]:
        return {key: restricted(tool, (tools[each] for each in wider_than(key, tools))) for key, tool in tools.items()}

    @field_validator("command")
    @classmethod
    def _names_a_program(cls, command: list[str] | None) -> list[str] | None:
        if command and (not command[0] or "\0" in "".join(command)):
            raise ValueError("must start with a program, and can't contain a NUL character.")
        return command

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("needs either `command` or `url`, to say how the server is reached.")
        if self.url and self.env:
            raise ValueError("`env` goes only with `command`. For a server at a `url`, use `headers`.")
        if self.command and self.headers:
            raise ValueError("`headers` goes only with `url`. For a `command`, use `env`.")
        if self.command and self.connection:
            raise ValueError("`connection` goes only with `url`. For a `command`, use `env`.")
        if self.connection and (logins := logins_in(self.url or "", self.headers)):
            raise ValueError(f"has `connection` and {logins[0]}. Keep one.")
        return self

    @property
    def may_announce_login(self) -> bool:
        """Whether `signoff login` takes the server's own name, because the file gives it no other way to log in."""
        return bool(self.url and not self.connection and not logins_in(self.url, self.headers))

    def credentials(self) -> Iterator[str]:
        """The strings to mask."""
        texts = [*in_url(self.url or ""), *credentials_in_headers(self.headers)]
        texts += Command(run=self.command, env=self.env).credentials() if self.command else ()
        return (secret for text in texts for secret in from_environment(text) or [text])

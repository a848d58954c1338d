"""The `api` part of `signoff.yaml`: who may call the HTTP API."""

import re

from pydantic import Field, StrictBool, field_validator

from agents.config_types.section import Name, Section
from agents.config_types.values import Text

SHORTEST_TOKEN = 32
SLACK_USER = r"[UW][A-Z0-9]{1,40}"
STATUS_TOOL = "signoff_status"
"""The tool that `/mcp` adds to each caller's own."""


class CallerEntry(Section):
    token: Text = Field(repr=False)
    """Sent as `Authorization: Bearer TOKEN`."""
    agents: tuple[Name, ...] = Field((), min_length=1)
    """Those that it may talk to, its default first. Without it: `default_agent` alone, or none if it has `tools`."""
    tools: tuple[Name, ...] = Field((), min_length=1)
    """Those that it may call without a model. An MCP server's name stands for all of its tools."""
    on_behalf_of: Text | None = None
    """The Slack user id of the person whose program it is. They are the requester of its direct calls."""
    trusted_args: StrictBool = False
    """Whether its direct calls' arguments count as the requester's own. Never set it for an agent's token."""

    @field_validator("on_behalf_of")
    @classmethod
    def _is_a_person(cls, user: str | None) -> str | None:
        if user is not None and not re.fullmatch(SLACK_USER, user):
            raise ValueError("expected a Slack user id such as U0123ABCD (the person's profile, then Copy member ID).")
        return user

    @field_validator("token")
    @classmethod
    def _is_hard_to_guess(cls, token: str) -> str:
        if not re.fullmatch(rf"[!-~]{{{SHORTEST_TOKEN},}}", token):
            raise ValueError(
                f"must be at least {SHORTEST_TOKEN} ASCII characters, with no spaces. "
                "Make one with `openssl rand -hex 32`."
            )
        return token


class ApiSection(Section):
    callers: dict[Name, CallerEntry] = {}
    """The API is off without one. Elsewhere in the file, each is written `api:NAME`."""
    origins: tuple[Text, ...] = ()
    """The `Origin` headers that `/mcp` accepts, besides those of localhost. Most clients send none, and need none."""

    @field_validator("origins")
    @classmethod
    def _are_origins(cls, origins: tuple[str, ...]) -> tuple[str, ...]:
        if not all(re.fullmatch(r"[A-Za-z][\w+.-]*://[\w.:\[\]-]+", origin) for origin in origins):
            raise ValueError("expected a scheme and a host, with no path or wildcard, such as https://ide.example.com.")
        return origins

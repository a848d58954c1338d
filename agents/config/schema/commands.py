"""The `commands` part of `signoff.yaml`: the tools that people can call from Slack without a model."""

import re
from typing import Annotated

from pydantic import AfterValidator

from agents.config_types.section import Name, Section
from agents.config_types.values import Text

COMMAND_AGENT = "(command)"
"""Takes an agent's place in the call that a command makes."""
DEFAULT_SLASH_COMMAND = "/signoff"
HELP = "help"
"""The word that lists the commands."""


def slash_name(name: str) -> str:
    """Raises ValueError unless Slack would take this as the name of a slash command."""
    if not re.fullmatch(r"/[a-z0-9][a-z0-9_-]{0,30}", name):
        raise ValueError("expected a slash and up to 31 small letters, digits, - or _, such as /ops.")
    return name


SlashName = Annotated[str, AfterValidator(slash_name)]


class CommandEntry(Section):
    tool: Name
    """The tool that it calls, under that tool's rules. It may be one of an MCP server's."""
    args: tuple[Text, ...] = ()
    """The arguments that bare words fill, in order. Any argument can be given as `name=value`."""
    description: Text | None = None
    """Shown in the list of commands. Without it: the first line of the tool's."""

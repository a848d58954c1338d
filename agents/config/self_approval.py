"""Finds the state-changing tools whose calls their own requester can approve, with nobody else involved."""

from collections.abc import Iterable

from agents.config.loader import Config
from agents.config.schema.team import ROLES

ADVICE = "To need a second person, name `approvers` in the tool's rules or in `defaults.rules`."


def approved_alone(config: Config, tools: Iterable[str]) -> list[str]:
    return [name for name in tools if config.policy.of(name).requester_may_approve_alone]


def finding(tools: Iterable[str]) -> str:
    return f"A requester can approve these alone: {', '.join(tools)}."


def known_offline(config: Config) -> list[str]:
    """The tools that have an entry, and those of MCP servers that are in use without one, as `server_*` for all."""
    file = config.file
    lists = [agent.tools for agent in file.agents.values()] + [caller.tools for caller in file.api.callers.values()]
    lists += [team.role(role).tools for team in file.teams.values() for role in ROLES]
    used = [*(name for tools in lists for name in tools), *(command.tool for command in file.commands.values())]
    unlisted = (f"{name}_*" if name in file.mcp else name for name in used if file.server_of(name))
    return list(dict.fromkeys([*file.guarded(), *unlisted]))

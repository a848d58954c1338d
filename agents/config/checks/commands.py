"""Checks that each of Slack's commands names a tool, and arguments that the tool has."""

from collections.abc import Iterator, Mapping

from agents.config.names import refers
from agents.config.schema.commands import HELP
from agents.config.schema.file import File
from agents.config.yaml.problems import Problem
from approvals.types import Schema


def command_problems(file: File, schemas: Mapping[str, Schema]) -> Iterator[Problem]:
    """A command's `args` are checked only if its tool is among the `schemas`. An MCP server's come once it is up."""
    spellings: dict[str, str] = {}
    for name, command in file.commands.items():
        at = ("commands", name)
        if name.casefold() == HELP:
            yield Problem(at, "this word lists the commands. Choose another name.")
        if (other := spellings.setdefault(name.casefold(), name)) != name:
            yield Problem(at, f'capitals don\'t count when a command is typed, so this is also "{other}". Rename one.')
        if command.tool in file.mcp:
            yield Problem((*at, "tool"), f"this is a whole server. Name one of its tools, as {command.tool}_TOOL.")
        elif not file.server_of(command.tool):
            yield from refers((*at, "tool"), command.tool, "tool", file.tools)
        if command.tool in file.tools and file.tools[command.tool].approval_only:
            advice = "List it under an API caller's `tools` instead."
            yield Problem((*at, "tool"), f"{command.tool} is `approval_only`, and a command can't act on it. {advice}")
        for index, argument in enumerate(command.args):
            if argument in command.args[:index]:
                yield Problem((*at, "args", index), f'"{argument}" is listed twice. Remove one.')
            if command.tool in schemas:
                known = schemas[command.tool].get("properties", {})
                yield from refers((*at, "args", index), argument, "argument", known)

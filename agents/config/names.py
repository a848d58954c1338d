"""The problem with a name in signoff.yaml that refers to nothing, and what to write instead."""

from collections.abc import Collection, Iterator, Sequence

from agents.config.schema.file import File
from agents.config.yaml.problems import KeyPath, Problem
from agents.config_types.errors import did_you_mean
from approvals.callers import API


def suggest(name: str, known: Collection[str]) -> str:
    """What to write in place of `name`, ready to append to a sentence."""
    listed = f" Choose from: {', '.join(known)}." if known else " The file defines none."
    return did_you_mean(name, known) or listed


def refers(path: KeyPath, name: str | None, noun: str, known: Collection[str]) -> Iterator[Problem]:
    """A problem if `name` is given but is not among the `known`."""
    if name is not None and name not in known:
        yield Problem(path, f'there is no {noun} "{name}".{suggest(name, known)}')


def caller_problems(path: KeyPath, who: str, file: File) -> Iterator[Problem]:
    if who.startswith(API):
        yield from refers(path, who, "API caller", [f"{API}{name}" for name in file.api.callers])


def tool_list_problems(at: KeyPath, tools: Sequence[str], file: File) -> Iterator[Problem]:
    """The names in a list of `tools` that are listed twice, or are neither a tool nor an MCP server nor of one."""
    for index, tool in enumerate(tools):
        if not file.server_of(tool):
            yield from refers((*at, index), tool, "tool", [*file.tools, *file.mcp])
        if tool in tools[:index]:
            yield Problem((*at, index), f'"{tool}" is listed twice. Remove one.')

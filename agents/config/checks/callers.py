"""Checks the tools that API callers may call without a model, and those whose caller acts on the approval."""

from collections.abc import Iterator

from agents.config.names import tool_list_problems
from agents.config.schema.api import STATUS_TOOL
from agents.config.schema.file import File
from agents.config.schema.rules.guarded import Guarded
from agents.config.yaml.problems import Problem


def direct_call_problems(file: File) -> Iterator[Problem]:
    for name, caller in file.api.callers.items():
        at = ("api", "callers", name)
        yield from tool_list_problems((*at, "tools"), caller.tools, file)
        if STATUS_TOOL in caller.tools:
            path = (*at, "tools", caller.tools.index(STATUS_TOOL))
            yield Problem(path, "/mcp has a tool of its own by this name. Rename yours.")
        if not (caller.tools or file.agents):
            yield Problem(at, "there are no agents, so this caller could do nothing. Give it `tools`.")
    yield from _approval_only_problems(file)


def _approval_only_problems(file: File) -> Iterator[Problem]:
    for name, entry in file.tools.items():
        if not entry.approval_only:
            continue
        if entry.read_only:
            yield Problem(("tools", name, "read_only"), "an `approval_only` tool stands for a change. Remove this key.")
        if entry.lock is not None:
            yield Problem(("tools", name, "lock"), "Signoff can't tell when the caller has finished. Remove this key.")
        for agent in file.holders(name):
            advice = "List it under an API caller's `tools` instead."
            yield Problem(("agents", agent), f"{name} is `approval_only`, and an agent can't act on it. {advice}")
        if pagers := [tool for tool, (_, other) in file.ruled().items() if name in _pagers(other)]:
            yield Problem(("tools", name), f"{pagers[0]} pages with this tool, which runs nothing. Give it a kind.")


def _pagers(entry: Guarded) -> set[str | None]:
    return {step.tool for rule in entry.rules for step in rule.escalate}

"""Checks each tool's rules, lock and preview against the arguments that it has."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from agents.config.checks.rules import lock_problems, rule_problems
from agents.config.policy.build import tool_policy
from agents.config.policy.previews import never_allowed, preview_problems
from agents.config.schema.file import File
from agents.config.schema.tools.tool import Declared
from agents.config.yaml.problems import Problem


def entry_problems(file: File, tools: Mapping[str, Declared]) -> Iterator[tuple[str, Problem]]:
    """Each mistake, with the name of the tool whose entry has it."""
    guarded = file.guarded()
    guarded |= {
        name: guarded[file.entry_of(name)] for name in tools if name not in guarded and file.entry_of(name) in guarded
    }
    for name, (at, entry) in guarded.items():
        found = list(rule_problems(at, entry, tools[name].parameters, file))
        found += lock_problems(at, entry, tools[name])
        if entry.mask and at[0] == "built_in":
            found.append(Problem((*at, "mask"), "a built-in tool's result has no fields to hide. Remove the key."))
        if entry.preview:
            found += preview_problems((*at, "preview"), entry.preview, tools[name], tools)
        if entry.preview and (previewing := guarded.get(entry.preview.tool)):
            policies = (tool_policy(each, file.groups, read_only=False) for each in (entry, previewing[1]))
            found += never_allowed((*at, "preview"), entry.preview.tool, *policies)
        if at[0] == "agents" and "team" in at[2:]:  # a stage has one rule, whose terms stand directly under it
            found = [replace(problem, path=(*at, *problem.path[len(at) + 2 :])) for problem in found]
        elif at[0] == "agents":  # there, the rules stand under `review`
            found = [replace(problem, path=(*at, "review", *problem.path[3:])) for problem in found]
        yield from ((name, problem) for problem in found)

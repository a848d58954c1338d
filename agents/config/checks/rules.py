"""Finds the mistakes in a tool's rules, in its lock, and in the lists of people that they name."""

from collections.abc import Iterable, Iterator

from agents.config.names import caller_problems, refers, suggest
from agents.config.policy.build import flatten, tool_policy
from agents.config.policy.titles import title_problems
from agents.config.schema.commands import COMMAND_AGENT
from agents.config.schema.file import File
from agents.config.schema.people import is_member
from agents.config.schema.rules.guarded import Guarded
from agents.config.schema.rules.rule import RuleEntry
from agents.config.schema.tools.tool import Declared
from agents.config.yaml.problems import KeyPath, Problem
from approvals.callers import API, is_automatic, is_caller
from approvals.rules.lint import lint
from approvals.types import (
    Schema,
)


def rule_problems(at: KeyPath, entry: Guarded, parameters: Schema, file: File) -> Iterator[Problem]:
    """The mistakes in who may request and approve the tool whose entry is `at`."""
    yield from people_problems((*at, "requesters"), entry.requesters or (), file)
    names = [rule.name for rule in entry.rules]
    defaults = [rule.name for rule in file.defaults.rules if rule.name and at != ("defaults",)]
    for index, rule in enumerate(entry.rules):
        if rule.name and rule.name in names[:index]:
            taken = f'rule {names.index(rule.name) + 1} is also named "{rule.name}"'
            yield Problem((*at, "rules", index, "name"), f"{taken}. Give each of a tool's rules its own name.")
        if rule.name in defaults:
            yield Problem((*at, "rules", index, "name"), "one of `defaults.rules` has this name too. Rename one.")
        yield from people_problems((*at, "rules", index, "approvers"), rule.approvers, file)
        yield from people_problems((*at, "rules", index, "one_from_each"), rule.one_from_each, file)
        yield from _on_call_problems((*at, "rules", index), rule, file)
    for index, example in enumerate(entry.examples):
        path = (*at, "examples", index)
        yield from people_problems((*path, "approvers"), example.approvers or (), file)
        yield from refers((*path, "agent"), example.agent, "agent", file.agents)
        yield from refers((*path, "caller"), example.caller, "API caller", file.api.callers)
        if example.caller and (example.agent or example.channel or example.user):
            yield Problem((*path, "caller"), "takes the place of `agent`, `channel` and `user`. Remove those.")
        yield from refers((*path, "command"), example.command, "command", file.commands)
        if example.command and (example.agent or example.caller):
            yield Problem((*path, "command"), "takes the place of `agent` and `caller`. Remove those.")
        if example.claimed_for and not example.caller:
            yield Problem((*path, "for"), "only an API caller can say this. Add `caller`.")
        yield from refers((*path, "rule"), example.rule, "rule named", [*filter(None, names), *defaults])
        for total in example.totals:
            yield from refers((*path, "totals", total), total, "total", entry.totals)
        for name in example.origin if parameters else ():
            yield from refers((*path, "origin", name), name, "argument", parameters.get("properties", {}))
    if entry.card:
        has_preview = bool(entry.preview) or entry.dry_run
        yield from title_problems((*at, "card", "title"), entry.card.title, parameters, has_preview=has_preview)
    policy = tool_policy(entry, file.groups, read_only=entry.read_only)
    callers = [API + name for name, caller in file.api.callers.items() if caller.tools]
    callers += [COMMAND_AGENT] if file.commands else []
    for mistake in lint(policy, parameters, groups=file.groups, agents=[*file.agents, *callers]):
        advice = "" if mistake.name is None else suggest(mistake.name, mistake.known)
        yield Problem((*at, *mistake.path), f"{mistake.message}.{advice}")


def _on_call_problems(at: KeyPath, rule: RuleEntry, file: File) -> Iterator[Problem]:
    for index, step in enumerate(rule.escalate):
        yield from people_problems((*at, "escalate", index, "approvers"), step.approvers, file)
    if rule.break_glass:
        yield from people_problems((*at, "break_glass", "who"), rule.break_glass.who, file)
        if all(map(is_caller, flatten(rule.break_glass.who, file.groups))):
            yield Problem((*at, "break_glass", "who"), "only a person in Slack can break the glass. Name one.")


def lock_problems(at: KeyPath, entry: Guarded, tool: Declared) -> Iterator[Problem]:
    if entry.lock is not None and tool.read_only:
        yield Problem((*at, "lock"), f"{tool.name} changes nothing, so its calls need not take turns. Remove the key.")
    for index, name in enumerate(entry.lock or () if tool.parameters else ()):
        yield from refers((*at, "lock", index), name, "argument", tool.parameters.get("properties", {}))


def people_problems(at: KeyPath, people: Iterable[str], file: File) -> Iterator[Problem]:
    groups = file.groups
    for index, who in enumerate(people):
        if is_automatic(who):
            if at[-1] == "requesters":
                yield from refers((*at, index), who, "trigger or schedule", file.automations())
            else:
                yield Problem((*at, index), f"{who} is not a person, and can never decide. Name people or a group.")
            continue
        yield from caller_problems((*at, index), who, file)
        # WEB could be a user id, but next to a group named "web" it is a typo.
        if not is_member(who) or who.casefold() in map(str.casefold, groups):
            yield from refers((*at, index), who, "group", groups)

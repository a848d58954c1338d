"""Which read-only tool is shown on a tool's card, and where its arguments come from."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from agents.config.names import refers
from agents.config.schema.rules.guarded import PreviewEntry
from agents.config.schema.tools.tool import Declared
from agents.config.yaml.problems import KeyPath, Problem
from agents.config_types.values import parts_of
from approvals.arguments import completed, problems
from approvals.rules.lint.shapes import field, kinds
from approvals.rules.policy import DM
from approvals.rules.rule import Allow, Deny
from approvals.rules.tool_policy import ToolPolicy
from approvals.types import DRY_RUN, Arguments, Schema

_PLACEHOLDER = re.compile(r"\{([^{}\s\"]+)\}")


@dataclass(frozen=True)
class PreviewPlan:
    tool: str
    recheck: bool
    parameters: Schema
    """The schema of the preview tool's arguments."""
    taken: Mapping[str, str]
    """For an argument of the preview, the call's argument that supplies it."""
    constants: Arguments
    entry: PreviewEntry

    @classmethod
    def of(cls, entry: PreviewEntry, ours: Schema, theirs: Schema, *, recheck: bool) -> "PreviewPlan":
        if entry.args is None:
            shared = {name: name for name in _names(theirs) if name in _names(ours)}
            return cls(entry.tool, recheck, theirs, shared, {}, entry)
        taken = {name: source for name, value in entry.args.items() if (source := _source(value))}
        constants = {name: value for name, value in entry.args.items() if name not in taken}
        return cls(entry.tool, recheck, theirs, taken, constants, entry)

    @classmethod
    def of_dry_run(cls, tool: Declared) -> "PreviewPlan":
        return cls.of(
            PreviewEntry.model_construct(tool=tool.name + DRY_RUN), tool.parameters, tool.parameters, recheck=True
        )

    def fitted(self, ours: Schema, theirs: Schema) -> "PreviewPlan":
        """The plan for the tools' arguments as they are now. An MCP server's are unknown when the file is loaded."""
        return self.of(self.entry, ours, theirs, recheck=self.recheck)

    def arguments(self, args: Arguments) -> Arguments:
        """The preview's arguments, defaults included, for a call with `args`."""
        given = {name: args[source] for name, source in self.taken.items() if source in args}
        return completed(self.constants | given, self.parameters)


def preview_problems(
    at: KeyPath, entry: PreviewEntry, tool: Declared, tools: Mapping[str, Declared]
) -> Iterator[Problem]:
    if entry.tool not in tools:
        yield from refers(at, entry.tool, "tool", tools)
    elif entry.tool == tool.name:
        yield Problem(at, "a tool can't be its own preview: it would run before anyone had agreed. Name another.")
    elif not tools[entry.tool].read_only:
        yield Problem(at, f"a preview runs before anyone has agreed, so {entry.tool} must be `read_only: true`.")
    elif tool.parameters and tools[entry.tool].parameters:
        plan = PreviewPlan.of(entry, tool.parameters, tools[entry.tool].parameters, recheck=False)
        for name in entry.args or ():
            yield from refers((*at, "args", name), name, f"argument of {plan.tool} named", _names(plan.parameters))
        yield from _unfit_sources((*at, "args"), plan, tool)
        yield from _unfit_constants((*at, "args"), plan, tool)
        yield from _unsupplied(at, plan, tool)


def never_allowed(at: KeyPath, name: str, tool: ToolPolicy, preview: ToolPolicy) -> Iterator[Problem]:
    """Finds a preview that could never run. It runs unasked, for the same requester and place, under its own rules."""
    if preview.reads("preview"):
        yield Problem(
            at, f"the rules of {name} read a preview of their own, and previews don't nest. Name another tool."
        )
    for rule in preview.rules:
        if isinstance(rule.then, Allow):
            break
        if rule.when is None:
            verdict = "denies" if isinstance(rule.then, Deny) else "asks about"
            advice = "Add a rule with `then: allow` before it, or name another tool."
            yield Problem(at, f"{rule.then.rule} of {name} {verdict} every call left, so this can never run. {advice}")
            break
    for key in ("requesters", "channels"):
        if _nothing_shared(getattr(tool, key), getattr(preview, key)):
            yield Problem(at, f"{name} has none of this tool's `{key}`, so this can never run. Add them to it.")


def _nothing_shared(ours: tuple[str, ...] | None, theirs: tuple[str, ...] | None) -> bool:
    """Whether two lists certainly have nothing in common. Only Slack knows a group's members and a channel's id."""
    if ours is None or theirs is None or {*ours} & {*theirs}:
        return False
    both = {*ours, *theirs} - {DM}
    has_groups = any(each[0] in "@S" for each in both)
    return not has_groups and len({each.startswith("#") for each in both}) <= 1


def _unfit_sources(at: KeyPath, plan: PreviewPlan, tool: Declared) -> Iterator[Problem]:
    for name, source in plan.taken.items():
        yield from refers((*at, name), source, f"argument of {tool.name} named", _names(tool.parameters))
        given, wanted = kinds(field(tool.parameters, source)), kinds(field(plan.parameters, name))
        if given and wanted and not given & wanted:
            yield Problem(
                (*at, name), f'"{source}" here and "{name}" of {plan.tool} differ in type. Give them one type.'
            )


def _unfit_constants(at: KeyPath, plan: PreviewPlan, tool: Declared) -> Iterator[Problem]:
    found = problems(plan.constants, plan.parameters)
    for name, value in plan.constants.items():
        if isinstance(value, dict) and list(value.values()) == [None]:
            yield Problem((*at, name), f'YAML reads this as a mapping. Put it in quotes: "{{{next(iter(value))}}}".')
        elif set(_PLACEHOLDER.findall(_typed(value))) & set(_names(tool.parameters)):
            yield Problem((*at, name), 'write either a constant or "{argument}" alone, with no text around it.')
        elif name in found:
            yield Problem((*at, name), found[name])


def _unsupplied(at: KeyPath, plan: PreviewPlan, tool: Declared) -> Iterator[Problem]:
    always = {*tool.parameters.get("required", ()), *completed({}, tool.parameters)}
    for name in plan.parameters.get("required", ()):
        if name in plan.arguments(dict.fromkeys(always)):
            continue
        if name in plan.taken:
            advice = f'but a call may leave out "{plan.taken[name]}". Make that required, or give it a default.'
        else:
            advice = (
                f'which nothing supplies. Write `preview: {{tool: {plan.tool}, args: {{{name}: "{{ARGUMENT}}"}}}}`.'
            )
        yield Problem(at, f'{plan.tool} needs "{name}", {advice}')


def _source(value: object) -> str | None:
    placeholder = _PLACEHOLDER.fullmatch(_typed(value))
    return placeholder[1] if placeholder and placeholder[0] == value else None


def _typed(value: object) -> str:
    """The text as typed in the file: what comes from the environment is never a placeholder."""
    return "".join(part.text for part in parts_of(value) if not part.variable) if isinstance(value, str) else ""


def _names(schema: Schema) -> list[str]:
    return list(schema.get("properties", {}))

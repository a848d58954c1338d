"""Finds the escalation steps whose page could never go out."""

from collections.abc import Iterator, Mapping

from agents.config.names import refers
from agents.config.schema.file import File
from agents.config.schema.rules.rule import EscalationEntry
from agents.config.schema.tools.tool import Declared
from agents.config.yaml.problems import KeyPath, Problem
from agents.config_types.section import sections
from agents.gate.direct import page_call
from approvals import arguments
from approvals.arguments.conversion import converted
from approvals.callers import ESCALATION
from approvals.people import Membership
from approvals.rules.facts import Facts
from approvals.rules.policy import Policy
from approvals.rules.rule import Deny, FactMissing


def page_problems(file: File, tools: Mapping[str, Declared], policy: Policy) -> Iterator[Problem]:
    places = {id(section): path for path, section in sections(file)}
    for name, (at, entry) in file.ruled().items():
        for step in (step for rule in entry.rules for step in rule.escalate if step.tool):
            yield from _problems(places.get(id(step), at), step, ESCALATION + name, file, tools, policy)


def _problems(
    at: KeyPath, step: EscalationEntry, requester: str, file: File, tools: Mapping[str, Declared], policy: Policy
) -> Iterator[Problem]:
    pager, usable = step.tool or "", [name for name in file.guarded() if name not in file.brought()]
    if pager not in usable:
        if server := file.server_of(pager):
            yield Problem((*at, "tool"), f"list {pager} under mcp.{server}.tools, by the server's own name for it.")
        yield from refers((*at, "tool"), pager, "tool", usable)
        return
    if policy.of(pager).lock is not None:
        yield Problem((*at, "tool"), f"a page can't wait for other calls, so {pager} must have no `lock`.")
    schema, has_conditions = (
        tools[pager].parameters,
        any(rule.when and not rule.is_default for rule in policy.of(pager).rules),
    )
    if has_conditions and not schema and file.server_of(pager):
        return  # its conditions may read defaults that only its server knows
    args = arguments.completed(converted(step.args, schema), schema)
    if unfit := arguments.problems(args, schema):
        yield Problem((*at, "args"), f"these are not valid arguments of {pager}. {arguments.describe(unfit)}")
        return
    totals = {name: total.of(args, ()) for name, total in policy.of(pager).totals.items()}
    call = page_call("check", tool=pager, args=args, requester=requester)
    verdict = policy.judge(Facts(call=call, requester=Membership(requester), totals=totals))
    if isinstance(verdict, Deny) and not isinstance(verdict, FactMissing):  # such as the time, which is not known yet
        rule = f"""{{when: 'user.id == "{requester}"', then: allow}}"""
        yield Problem(
            (*at, "tool"),
            f"this page could never go out, because of {verdict.rule} of {pager}. {verdict.message} "
            f"Put `{rule}` first among the rules of {pager}.",
        )

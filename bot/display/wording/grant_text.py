"""What is said about a grant, in the same words in Slack, the terminal and the API."""

import json
from collections.abc import Callable

from agents.config_types.values import format_duration
from approvals.grants.coverage import values_of
from approvals.types import Approval, Arguments, GrantTerms
from bot.display.rows import title_at
from bot.display.values import literal, one_line

Markup = Callable[[str], str]


def allow_label(terms: GrantTerms) -> str:
    return f"Allow for {format_duration(terms.duration)}"


def offer(approval: Approval, code: Markup = str, person: Markup = one_line) -> str:
    """What choosing Allow would do. Empty if it is not on offer. `code` and `person` mark up values and user ids."""
    if (terms := approval.grant_on_offer) is None:
        return ""
    together, calls = approval.decided_together, "1 more" if terms.calls == 1 else f"up to {terms.calls} more"
    alike = len({json.dumps(values_of(terms, each.call.args)) for each in together}) == 1
    if not alike:
        calls += f" for each {' and '.join(map(code, terms.same))} among them"
    these = "this call" if len(together) == 1 else f"these {len(together)} calls"
    covered = scope(approval, terms, approval.call.args if alike else None, code, person)
    words = f"“{allow_label(terms)}” approves {these}, and lets {calls} run in that time without asking: {covered}."
    if any(not vote.grants for vote in approval.votes):
        return f"{words} It needs a whole quorum to choose it, and someone has approved only this call."
    return f"{words} Each approver must choose it." if approval.terms.quorum > 1 else words


def scope(
    approval: Approval, terms: GrantTerms, args: Arguments | None, code: Markup = str, person: Markup = one_line
) -> str:
    """The calls that a grant covers, such as: restart by Ana under the same rule, where service is api.

    `args` is None for several grants with different values.
    """
    call = approval.call

    def value(name: str) -> str:
        return "the same" if args is None else code(literal(args[name])) if name in args else "not set"

    def title(name: str) -> str:
        return code(title_at([name], approval.parameters))

    same = [f"{title(name)} is {value(name)}" for name in terms.same]
    names = approval.parameters.get("properties") or call.args
    free = [title(name) for name in names if name not in terms.same]
    bounds = [f"where {' and '.join(same)}"] if same else []
    if free:
        bounds.append(f"with any {', '.join(free)}" if len(free) <= 4 else "with any other arguments")
    return ", ".join([f"{code(call.tool)} by {person(call.requester.id)} under this rule", *bounds])

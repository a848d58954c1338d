"""What is said about an approval besides its values, in the same words in Slack and in the terminal."""

from collections.abc import Callable

from approvals.people import shortfall
from approvals.phrases import listed
from approvals.rules.totals import describe
from approvals.types import Approval, Group, ReasonRule, is_rule_name
from bot.display.rows import title_at
from bot.display.values import one_line
from bot.display.wording.origin_text import other_values
from bot.display.wording.reach_text import reach_remarks

NOT_AN_APPROVAL = "This is a question, not an approval: your answer approves nothing."
REFUSED = "The service refused the edited call, so nothing was changed. You can edit it again."

_CALLER_ACTS = "Signoff runs nothing. It gives the decision to the caller, and does not see what the caller then does."


def remarks(approval: Approval) -> dict[str, str]:
    """What is said about the call, by its label."""
    texts = {
        "Description": approval.description,
        "The caller acts": _CALLER_ACTS if approval.approval_only else "",
        "Rule": _rule(approval),
        **reach_remarks(approval),
        **_totals(approval),
        "Where values came from": other_values(approval),
        "Requester's reason": approval.call.reason,
        "Asked again": approval.asked_again,
        "Why the glass was broken": approval.glass.reason if approval.glass else "",
        "Reason": approval.reason,
    }
    return {name: one_line(text) for name, text in texts.items() if text.strip()}


def _rule(approval: Approval) -> str:
    """The rule's name and, while the call waits, its note to the approvers."""
    terms = approval.terms
    parts = [terms.rule if is_rule_name(terms.rule) else "", terms.message if approval.status.waiting else ""]
    return " · ".join(part for part in parts if part.strip())


def _totals(approval: Approval) -> dict[str, str]:
    """The running totals that made the rules ask, while the call waits."""
    return {
        f"Running total if this runs ({total.name}, when asked)": describe(
            total, lambda name: title_at([name], approval.parameters)
        )
        for total in (approval.totals if approval.status.waiting else ())
    }


def missing_groups(approval: Approval, name: Callable[[Group], str] = lambda group: group.name) -> str:
    """Says which groups of `one_from_each` have yet to give an approver. Empty if none has."""
    missing = shortfall(approval.votes, approval.terms, approval.call.requester.id)
    names = [*map(name, missing.groups)]
    if missing.unfilled < len(names):
        more = "one more person" if missing.unfilled == 1 else f"{missing.unfilled} more people"
        return f"Still needed: {more} from {' or '.join(names)}. Someone in several groups counts for only one."
    if len(names) > 1:
        return f"Still needed: a different person from each of {listed(names)}."
    return f"Still needed: someone from {names[0]}." if names else ""


def reason_wanted(rule: ReasonRule, code: Callable[[str], str] = one_line) -> str:
    """What the card of a call that lacks its reason says, after "needs"."""
    form = f" that contains something of the form {code(rule.pattern)}" if rule.pattern else ""
    return f"a reason{form}. Until then it can't be approved, and does not run."

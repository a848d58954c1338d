"""What a person's edit would lead to, as far as that can be known before they have typed it."""

from dataclasses import dataclass

from approvals.rules.rule import Allow
from approvals.rules.tool_policy import ToolPolicy
from approvals.types import Approval, Terms


@dataclass(frozen=True)
class EditOutlook:
    quorum: int
    """The approvals that new values need under the card's rule. The editor's is the first."""
    completes_unchanged: bool
    """Whether the person's approval is the last one that the present values need."""
    may_need_others: bool
    """Whether another rule of the tool asks other people, or more of them."""
    may_need_fewer: bool
    rechecked: bool
    """Whether people are asked again if the new values have another preview."""
    frozen: bool

    @classmethod
    def of(cls, approval: Approval, user: str, policy: ToolPolicy, *, frozen: bool) -> "EditOutlook":
        terms, verdicts = approval.rule_terms, policy.verdicts
        asking = [each for each in verdicts if isinstance(each, Terms)]
        voters = {vote.user for vote in approval.votes}
        return cls(
            quorum=terms.quorum,
            completes_unchanged=user not in voters and len(voters) + 1 >= terms.quorum,
            may_need_others=any(not _is_as_lenient(each, terms) for each in asking),
            may_need_fewer=any(isinstance(each, Allow) for each in verdicts)
            or any(each.quorum == 1 for each in asking),
            rechecked=policy.recheck,
            frozen=frozen,
        )


def _is_as_lenient(other: Terms, terms: Terms) -> bool:
    same_people = set(other.approvers) == set(terms.approvers) and other.self_approval >= terms.self_approval
    return same_people and other.quorum <= terms.quorum

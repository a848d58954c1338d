"""What a caller can do about a waiting approval: the buttons of a card, for front ends that have none."""

from typing import Literal

from approvals.people import Membership, may_vote
from approvals.types import Approval, Status

Option = Literal["approve", "allow", "reason", "edit", "reject", "happened", "not_happened", "answer", "withdraw"]


def options(approval: Approval, caller: str) -> list[Option]:
    """What the caller is offered to do with their own request. Each decision is still checked when it is made."""
    if approval.status is not Status.PENDING or not may_vote(Membership(caller), approval.terms, caller):
        return ["withdraw"]
    if approval.question:
        return ["answer", "withdraw"]
    own: list[Option] = ["happened", "not_happened", "approve"] if approval.uncertain else [*approval.terms.choices]
    if approval.terms.needs_reason:
        own = [*(option for option in own if option != "approve"), "reason"]
    elif any(vote.user == caller for vote in approval.votes):
        own = [option for option in own if option != "approve"]
    elif approval.grant_on_offer:
        own.append("allow")
    return [*own, "withdraw"]

"""Whether a person may make a decision now. Nothing here changes an approval."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from approvals import break_glass
from approvals.decisions.refusals import DecisionRefused, Unchecked, not_yours, outdated, too_late
from approvals.people import Membership, identify, may_vote
from approvals.transaction import ApprovalDeps
from approvals.types import (
    Approval,
    BreakGlass,
    Decision,
    GiveReason,
    KeptClick,
    Person,
    Revise,
    Seen,
    Status,
    Terms,
)

_MAY_STOP = ("reject", "edit", "attest", "choose")
"""The kept clicks that may end or change a call. "choose" approves some of a batch, and rejects the rest."""


@dataclass(frozen=True)
class VoterInfo:
    """What the directory said at the moment of a click."""

    person: Person
    membership: Membership
    requester_membership: Membership
    kept: KeptClick | None = None


async def refusal_unless_among(
    deps: ApprovalDeps, user: str, people: Collection[str], to_others: str, *, fresh: bool = False
) -> str:
    """Why the user may not do something that only `people` may, or "" if they may. Raises LookupFailed.

    `to_others` is the refusal for someone who is not among them.
    """
    if barred := deps.policy.bars(await identify(deps.directory, user, fresh=fresh)):
        return barred
    membership = await Membership.look_up(deps.directory, user, people, fresh=fresh)
    return "" if membership.among(people) else to_others


def permit_decision(deps: ApprovalDeps, approval: Approval, seen: Seen, choice: str, voter: VoterInfo) -> None:
    if barred := deps.policy.bars(voter.person):
        raise DecisionRefused(barred)
    if not voter.person.active:
        raise DecisionRefused("Your account has been deactivated.")
    requester = approval.call.requester
    if not (approval.status.waiting if choice == "withdraw" else approval.status is Status.PENDING):
        raise DecisionRefused(too_late(approval))
    if choice == "withdraw":
        if not approval.may_withdraw(voter.person.id):
            raise DecisionRefused(f"Only {requester.name}, who made this request, can withdraw it.")
    elif choice == "refresh":
        if not (voter.person.id == requester.id or has_a_vote(voter, approval.terms, approval)):
            raise DecisionRefused("Only the requester and the approvers can refresh the preview.")
        if not approval.may_refresh:
            raise DecisionRefused("This request has no preview to refresh.")
    elif voter.person.id in approval.terms.barred:
        raise DecisionRefused("This call was made for you, so you can't decide it.")
    elif choice != "break_glass" and not has_a_vote(voter, approval.terms, approval):
        raise DecisionRefused(not_yours(approval, voter.person))
    elif not seen.matches(approval):
        raise outdated(seen, approval)
    else:
        _permit_choice(approval, choice)


def _permit_choice(approval: Approval, choice: str) -> None:
    if approval.question:
        if choice != "answer":
            raise DecisionRefused("This is a question, not an approval. Choose one of its options.")
    elif approval.terms.needs_reason:
        if choice not in (("reason", "attest") if approval.uncertain else ("reason",)):
            raise DecisionRefused("This request needs its requester's reason first.")
    elif choice not in ("break_glass", *(("approve", "attest") if approval.uncertain else approval.terms.choices)):
        raise DecisionRefused(f"The rule for this request does not offer {choice}.")


def permit_glass(approval: Approval, voter: VoterInfo, now: datetime) -> None:
    if refusal := break_glass.refusal(approval, voter.membership, now):
        raise DecisionRefused(refusal)


def choice_of(decision: Decision) -> str:
    if isinstance(decision, BreakGlass):
        return "break_glass"
    if isinstance(decision, GiveReason):
        return "reason"
    return "edit" if isinstance(decision, Revise) else type(decision).__name__.lower()


def has_a_vote(voter: VoterInfo, terms: Terms, approval: Approval) -> bool:
    return may_vote(voter.membership, terms, approval.call.requester.id)


def in_turn(approval: Approval, choice: str, voter: VoterInfo) -> Approval:
    """The approval without the voter's kept click, which this decision is or replaces.

    Raises Unchecked for one that could run the call ahead of someone's earlier click that may stop or change it.
    """
    if choice == "refresh":
        return approval
    if voter.kept and voter.kept not in approval.kept:
        raise DecisionRefused("A later click of yours has taken its place.")
    earlier = approval.kept[: approval.kept.index(voter.kept)] if voter.kept else approval.kept_without(voter.person.id)
    if choice not in ("reject", "withdraw") and any(click.choice in _MAY_STOP for click in earlier):
        raise Unchecked("Someone else's earlier click is still being checked, and comes first.")
    return approval.changed(kept=approval.kept_without(voter.person.id))

"""Break glass: after a wait, a person whom the rule names runs a call without its approvers, and says why."""

import hashlib
import math
from datetime import datetime, timedelta

from approvals import batches, transitions
from approvals.callers import is_caller
from approvals.people import Membership
from approvals.phrases import counted
from approvals.rules.rule import Allow, Deny, Verdict
from approvals.transaction import ApprovalDeps, ApprovalTransaction
from approvals.types import Approval, BrokenGlass, ByBreakGlass, GlassTerms, Vote
from storage.calls import approvals as rows
from storage.calls import glass_reviews
from storage.outbox.entries import Item, NewEntry, Ordering, Priority
from storage.outbox.queuing import channel_of

MAX_REASON_LENGTH = 1000


class GlassAnnouncement(Item):
    """Tells people that the glass was broken. One stands for all the calls that one form covered."""

    kind = "glass_announcement"
    ordering = Ordering.ANY_TIME

    approval: str
    glass: BrokenGlass
    channel: str | None
    reviewers: list[str]


def refusal(approval: Approval, user: Membership, now: datetime) -> str:
    """Why the card's own terms don't let this person break the glass now. Empty if they do. Raises LookupFailed."""
    if (opens_at := approval.glass_opens_at) is None:
        return "This request does not offer break glass."
    if not _is_named(user, approval.terms.break_glass):
        return "Only the people whom the rule names for it can break the glass."
    if now < opens_at:
        edited = " The wait began again at the last edit." if approval.edits else ""
        return f"It is too early: the approvers have another {_rounded_up(opens_at - now)} to decide.{edited}"
    return ""


def refusal_by_rules(verdict: Verdict, user: Membership, waited: timedelta) -> str:
    """Why today's verdict on the call can't be met by this person's breaking the glass. Raises LookupFailed."""
    if isinstance(verdict, Deny):
        return f"The rules deny this call, and break glass never overrides that. {verdict.message}".strip()
    if isinstance(verdict, Allow):
        return ""
    if not (verdict.break_glass and _is_named(user, verdict.break_glass)):
        return "The rules have changed since this card was posted, and no longer let you break the glass."
    if (left := verdict.break_glass.after - waited) > timedelta(0):
        return f"The rules have changed since this card was posted: the wait lasts another {_rounded_up(left)}."
    return ""


def reason_problem(reason: str) -> str:
    if not any(character.isalnum() for character in reason):
        return "Say why this can't wait for its approvers."
    return f"Use at most {MAX_REASON_LENGTH:,} characters." if len(reason) > MAX_REASON_LENGTH else ""


def waited(approval: Approval, now: datetime) -> timedelta:
    """How long the approvers have had these very arguments before them."""
    return now - approval.unchanged_since


async def use(transaction: ApprovalTransaction, approval: Approval, by: Vote, reason: str) -> Approval:
    """Clears the call to run, and stores its announcement and its review with that."""
    call, now, terms = approval.call, transaction.now, approval.terms.break_glass
    assert terms is not None
    id = hashlib.sha256(f"{call.conversation} {by.user} {now.isoformat()}".encode()).hexdigest()[:24]
    glass = BrokenGlass(id=id, user=by.user, reason=reason, at=now)
    basis = ByBreakGlass(by=by, waited=waited(approval, now))
    cleared = await transitions.break_glass(transaction, approval, basis, glass)
    review = glass_reviews.Review(
        glass=id,
        approval=approval.id,
        conversation=call.conversation,
        call=call.key,
        requester=call.requester.id,
        tool=call.tool,
        rule=approval.terms.rule,
        used_by=by.user,
        used_at=now.timestamp(),
        reviewers=_reviewers(approval, terms, by.user),
        ending=cleared.ending,
        details={"args": call.args, "reason": reason},
    )
    await glass_reviews.add(transaction.tx, review)
    announcement = GlassAnnouncement(
        approval=approval.id, glass=glass, channel=terms.announce, reviewers=review.reviewers
    )
    channel = terms.announce or channel_of(call.conversation)
    await transaction.queue(NewEntry(call.conversation, f"glass:{id}", announcement, channel, by.user, Priority.CARD))
    return cleared


async def covered_by(deps: ApprovalDeps, announcement: GlassAnnouncement) -> list[Approval]:
    """The calls that the announcement is about, in order. Empty if their conversation has been erased."""
    async with deps.database.statements() as tx:
        if (document := await rows.get(tx, announcement.approval)) is None:
            return []
        first = Approval.model_validate(document)
        turn = await batches.in_turn_of(tx, first.call)
    return [each for each in turn if each.glass and each.glass.id == announcement.glass.id] or [first]


async def note_unannounced(deps: ApprovalDeps, glass: str, why: str) -> None:
    """Puts it on the card, in the review and in the audit log that Slack refused the announcement. Safe to repeat."""
    async with deps.transaction() as transaction:
        for id in await glass_reviews.note_unannounced(transaction.tx, glass, why):
            if approval := await transaction.get(id):
                transaction.record("break_glass_unannounced", approval, reason=why)
                if approval.glass and approval.glass.id == glass:
                    noted = approval.glass.model_copy(update={"unannounced": why})
                    await transitions.note_glass(transaction, approval, noted)


def _is_named(user: Membership, terms: GlassTerms | None) -> bool:
    return terms is not None and not is_caller(user.user) and user.among(terms.who)


def _reviewers(approval: Approval, glass: GlassTerms, user: str) -> list[str]:
    """The approvers of every step. If the glass's user is the only one, the others who may break it too."""
    terms = approval.terms
    approvers = [*(terms.approvers or [approval.call.requester.id]), *terms.later_approvers]
    if all(who == user or is_caller(who) for who in approvers):
        approvers += glass.who
    return list(dict.fromkeys(approvers))


def _rounded_up(left: timedelta) -> str:
    seconds = math.ceil(left.total_seconds())
    return counted(seconds, "second") if seconds < 120 else counted(math.ceil(seconds / 60), "minute")

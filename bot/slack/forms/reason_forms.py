"""The forms that ask only for a reason: to reject a call, to break the glass, and the requester's own."""

from approvals.break_glass import MAX_REASON_LENGTH
from approvals.rules.reasons import MAX_LENGTH
from approvals.types import Approval, BreakGlass, GiveReason, Reject
from bot.slack.blocks import View, context, modal, mrkdwn, plain_text, reason_input, section
from bot.slack.cards.card_message import summary
from bot.slack.cards.refs import Ref
from bot.slack.forms.forms import typed_reason

REJECTION_HINT = "The agent reads this, and the card shows it."


def reject_form(approval: Approval) -> View:
    blocks = [section(mrkdwn(summary(approval))), reason_input("Reason", REJECTION_HINT, optional=True)]
    return modal("Reject request", blocks, submit="Reject", private_metadata=str(Ref.to(approval)))


def break_glass_form(approval: Approval, ref: Ref) -> View:
    """`ref` is that of the button which opened it."""
    channel = approval.terms.break_glass and approval.terms.break_glass.announce
    where = f"in <#{channel}>" if channel else "to its approvers"
    meaning = f"*This runs without approval.* Your name and reason are announced {where}, and someone else reviews it."
    hint = "The announcement, the card and the audit log show this."
    reason = reason_input("Why can't this wait?", hint, MAX_REASON_LENGTH)
    blocks = [section(mrkdwn(summary(approval))), section(mrkdwn(meaning)), reason]
    return modal("Break glass", blocks, submit="Break glass", private_metadata=str(ref))


def reason_form(approval: Approval, ref: Ref) -> View:
    pattern = approval.terms.needs_reason.pattern if approval.terms.needs_reason else ""
    wanted = f"It must contain something of the form “{pattern}”. " if pattern else ""
    reason = reason_input("Why is this needed?", f"{wanted}The card and the audit log show your words.", MAX_LENGTH)
    meaning = context(plain_text("Once you submit this, the call runs, or goes to its approvers if it needs any."))
    blocks = [section(mrkdwn(summary(approval))), reason, meaning]
    return modal("Give a reason", blocks, submit="Submit", private_metadata=str(ref))


def read_reason(kind: type[Reject | BreakGlass | GiveReason], ref: Ref, view: View) -> Reject | BreakGlass | GiveReason:
    """The decision that one of these forms stands for, with the reason that was typed."""
    return kind(**ref.model_dump(), reason=typed_reason(view))

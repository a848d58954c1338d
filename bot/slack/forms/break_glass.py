"""The modal in which someone who breaks the glass says why."""

from approvals.break_glass import MAX_REASON_LENGTH
from approvals.types import Approval
from bot.slack.blocks import View, modal, mrkdwn, reason_input, section
from bot.slack.cards.card_message import summary
from bot.slack.cards.refs import Ref


def break_glass_form(approval: Approval, ref: Ref) -> View:
    """`ref` is that of the button which opened it."""
    channel = approval.terms.break_glass and approval.terms.break_glass.announce
    where = f"in <#{channel}>" if channel else "to its approvers"
    meaning = f"*This runs without approval.* Your name and reason are announced {where}, and someone else reviews it."
    hint = "The announcement, the card and the audit log show this."
    reason = reason_input("Why can't this wait?", hint, MAX_REASON_LENGTH)
    blocks = [section(mrkdwn(summary(approval))), section(mrkdwn(meaning)), reason]
    return modal("Break glass", blocks, submit="Break glass", callback_id="break_glass", private_metadata=str(ref))

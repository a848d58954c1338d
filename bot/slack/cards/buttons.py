"""Which buttons a card has. `bot/slack/listeners/buttons.py` says what each does."""

from approvals.types import Approval, Status
from bot.slack.blocks import Block, actions, button
from bot.slack.cards.grant_parts import allow_button, revoke_button
from bot.slack.cards.question_card import question_buttons
from bot.slack.cards.refs import Ref
from bot.slack.inputs.arguments import can_be_edited


def buttons(approval: Approval, *, live: bool, at_home: bool, cut: bool) -> list[Block]:
    """The card's row of buttons, if it has any. `cut` says that the card could not show everything."""
    if approval.question:
        return question_buttons(approval, approval.question, at_home=at_home)
    if not approval.status.waiting:
        row = [*([button("Read all", "read", Ref.to(approval))] if cut else []), *revoke_button(approval)]
        return [actions(*row)] if row else []
    ref, terms = Ref.to(approval), approval.terms
    choices = terms.choices if live and approval.status is Status.PENDING else ()
    give_reason = button("Give a reason", "reason", ref, "primary")
    if approval.uncertain and approval.status is Status.PENDING:
        findings = [button("It happened", "happened", ref), button("It didn't", "not_happened", ref)]
        reading = [button("Read all", "read", ref)] if cut else []
        again = give_reason if terms.needs_reason else button("Run it again", "approve", ref, "danger")
        row = [*findings, again, *reading] if live else reading
        return [actions(*row)] if row else []
    may_withdraw = not (at_home or approval.call.unattended)
    editable = "edit" in choices and can_be_edited(approval)
    # Refused values are sent again only through the form, which shows the refusal, until someone has asked for that.
    if editable and approval.just_refused and not approval.votes:
        choices = tuple(choice for choice in choices if choice != "approve")
    offered = [
        ("approve" in choices, button("Approve", "approve", ref, "primary")),
        *(("approve" in choices, allow) for allow in allow_button(approval, ref)),
        (live and bool(terms.needs_reason), give_reason),
        (editable, button("Edit", "edit", ref)),
        ("reject" in choices, button("Reject", "reject", ref, "danger")),
        (approval.glass_opens_at is not None, button("Break glass", "break_glass", ref)),  # red is for Reject
        (cut, button("Read all", "read", ref)),
        (may_withdraw and ("reject" not in choices or bool(terms.approvers)), button("Withdraw", "withdraw", ref)),
        (approval.may_refresh, button("Refresh preview", "refresh_preview", ref)),
    ]
    if may_withdraw and approval.status is Status.PENDING and (earlier := approval.earlier_request):
        offered.append((True, button("Withdraw earlier", "withdraw_earlier", Ref(approval=earlier, revision=1))))
    row = [drawn for wanted, drawn in offered if wanted] + revoke_button(approval)
    return [actions(*row)] if row else []

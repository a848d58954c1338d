"""The table of what each button on a card does, by its action id: it decides at once, or it opens a form."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from approvals.arguments import Problems
from approvals.decisions.outlook import EditOutlook
from approvals.types import (
    Answer,
    Approval,
    Approve,
    Attest,
    BreakGlass,
    Decision,
    GiveReason,
    Refresh,
    Reject,
    Revoke,
    Withdraw,
)
from bot.slack.blocks import View
from bot.slack.cards.question_card import ANSWER
from bot.slack.cards.refs import Ref
from bot.slack.forms.choose_form import choose_form, read_choice
from bot.slack.forms.edit_form import edit_form, read_edit
from bot.slack.forms.reason_forms import break_glass_form, read_reason, reason_form, reject_form


@dataclass(frozen=True)
class Pressed:
    """What a form is drawn from."""

    approval: Approval
    ref: Ref
    outlook: EditOutlook


@dataclass(frozen=True)
class Submitted:
    """A form that came back, with its approval as that is now."""

    approval: Approval
    ref: Ref
    view: View


@dataclass(frozen=True)
class Form:
    choice: str
    """What a person must be allowed to do, as `permit_decision` names it, for the form to open."""
    draw: Callable[[Pressed], View]
    read: Callable[[Submitted], Decision | list[Decision] | Problems]


Decide = Callable[..., Decision]
"""Makes a decision from the fields of a button's `Ref`."""

BUTTONS: dict[str, Decide | Form] = {
    "approve": Approve,
    "allow": partial(Approve, grant=True),
    "revoke": Revoke,
    "reject_all": Reject,
    "withdraw": Withdraw,
    "withdraw_earlier": partial(Withdraw, reason="A later request replaces it."),
    "refresh_preview": Refresh,
    "happened": partial(Attest, happened=True),
    "not_happened": partial(Attest, happened=False),
    "edit": Form(
        "edit",
        lambda pressed: edit_form(pressed.approval, pressed.outlook),
        lambda form: read_edit(form.approval, form.view),
    ),
    "choose": Form(
        "reject",
        lambda pressed: choose_form(pressed.approval),
        lambda form: read_choice(form.ref, form.view),
    ),
    "reject": Form(
        "reject",
        lambda pressed: reject_form(pressed.approval),
        lambda form: read_reason(Reject, form.ref, form.view),
    ),
    "break_glass": Form(
        "break_glass",
        lambda pressed: break_glass_form(pressed.approval, pressed.ref),
        lambda form: read_reason(BreakGlass, form.ref, form.view),
    ),
    "reason": Form(
        "reason",
        lambda pressed: reason_form(pressed.approval, pressed.ref),
        lambda form: read_reason(GiveReason, form.ref, form.view),
    ),
}


def effect_of(action: str) -> Decide | Form | None:
    """What the button with this action id does. That of a question's option ends in the option's position."""
    option = action.removeprefix(ANSWER)
    return partial(Answer, option=int(option)) if option != action and option.isdecimal() else BUTTONS.get(action)

"""The form behind a batch's Choose button: a tick for each call."""

from approvals.arguments import WHOLE, Problems
from approvals.types import Approval, Approve, Decision, Reject
from bot.display.values import clip
from bot.display.wording.batch_text import distinctions, number_of
from bot.slack.blocks import Block, View, input_block, modal, mrkdwn, plain_text, reason_input, section
from bot.slack.cards.refs import Ref
from bot.slack.cards.status_text import code
from bot.slack.forms.forms import typed_reason
from bot.slack.forms.reason_forms import REJECTION_HINT
from bot.slack.inputs.fields import Submission

_MAX_OPTIONS = 10  # in one element of checkboxes
_MAX_LABEL_LENGTH = 75
_TICKS = "calls:"


def choose_form(approval: Approval) -> View:
    calls, labels = approval.decided_together, distinctions(approval.decided_together)
    options = [
        {"text": plain_text(clip(f"{number_of(each, approval)}. {label}", _MAX_LABEL_LENGTH)), "value": each.id}
        for each, label in zip(calls, labels, strict=True)
    ]
    meaning = "Submitting *approves the ticked calls* and *rejects the others*. They are numbered as on the card."
    blocks = [
        section(mrkdwn(f"{code(approval.call.tool)} · {meaning}")),
        *(_ticks(at, options[at : at + _MAX_OPTIONS]) for at in range(0, len(options), _MAX_OPTIONS)),
        reason_input("Why the others are rejected", REJECTION_HINT, optional=True),
    ]
    return modal("Choose calls", blocks, submit="Submit", private_metadata=str(Ref.to(approval)))


def read_choice(ref: Ref, view: View) -> list[Decision] | Problems:
    """A decision for each call that the form was drawn for."""
    firsts = range(0, len(ref.each()), _MAX_OPTIONS)
    states = [Submission(view).state(f"{_TICKS}{at}") for at in firsts]
    if not all("selected_options" in state for state in states):  # which must not be taken for "nothing is ticked"
        return {WHOLE: "Slack did not send your ticks. Close this, and press Choose again."}
    ticked = {option.get("value") for state in states for option in state["selected_options"] or ()}
    reason = typed_reason(view)
    return [
        Approve(**seen.model_dump()) if seen.approval in ticked else Reject(**seen.model_dump(), reason=reason)
        for seen in ref.each()
    ]


def _ticks(first: int, options: list[Block]) -> Block:
    label = "Calls to approve, continued" if first else "Calls to approve"
    element = {"type": "checkboxes", "options": options, "initial_options": options}
    return input_block(f"{_TICKS}{first}", label, element, optional=True)

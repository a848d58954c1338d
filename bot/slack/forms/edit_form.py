"""The modal for editing a call, and what its submission means."""

from dataclasses import replace

from approvals import arguments
from approvals.arguments import REQUIRED, WHOLE, Problems
from approvals.decisions.outlook import EditOutlook
from approvals.types import Approval, Arguments, Revise
from bot.display.rows import shape_at, title_at
from bot.display.values import Row, clip, label, shown
from bot.slack.blocks import Block, View, context, modal, mrkdwn, plain_text, section
from bot.slack.cards.call_blocks import outcome_listing, preview_age, preview_listing
from bot.slack.cards.refs import Ref
from bot.slack.cards.status_text import code
from bot.slack.cards.value_list import Listing
from bot.slack.inputs.arguments import editable_arguments, submitted_arguments
from bot.slack.inputs.fields import Submission
from bot.slack.inputs.nesting import Part
from bot.slack.inputs.single_values import InputState

_MAX_KEPT_CHARS = 4000
_MAX_PREVIEW_CHARS = 2500
_MAX_REFUSAL_CHARS = 1000
_MAX_ERROR_LENGTH = 500


def edit_form(approval: Approval, outlook: EditOutlook) -> View:
    parts = editable_arguments(approval)
    meaning = _consequence(outlook) if parts else "Nothing in this call can be edited."
    blocks = [
        section(mrkdwn(f"{code(approval.call.tool)}\n{meaning}")),
        *_refusal(approval),
        *_preview(approval),
        *_kept(approval, parts),
    ]
    blocks += [field.block() for part in parts for field in part.fields]
    runs = outlook.quorum == 1 and not outlook.frozen
    submit = ("Approve and run" if runs else "Approve") if parts else ""
    return modal("Edit and approve", blocks, submit=submit, private_metadata=str(Ref.to(approval)))


def read_edit(approval: Approval, view: View) -> Revise | Problems:
    """The arguments that were changed, or what is wrong with the form's entries, by block id.

    A form drawn from another revision can't be compared with the approval. It gives a `Revise` of that revision,
    with no values, to be refused like any late click.
    """
    ref = Ref.parse(view.get("private_metadata"))
    if not ref or ref.approval != approval.id:
        return {WHOLE: "This form does not belong to this request. Close it and press Edit again."}
    form = Submission(view)
    values: Arguments = {}
    cleared: set[str] = set()
    for part in submitted_arguments(approval, form) if ref.matches(approval) else ():
        name, value = part.slot.id, part.read(form)
        if value is InputState.EMPTIED and part.slot.required:
            form.problems[name] = REQUIRED
        elif value is InputState.EMPTIED:
            cleared.add(name)
        elif value is not InputState.UNTOUCHED:
            values[name] = value
    if form.problems:  # the others too, so that all can be put right at once
        found = arguments.problems(values, approval.parameters)
        return {name: found[name] for name in values if name in found and form.state(name)} | form.problems
    return Revise(**ref.model_dump(), values=values, cleared=frozenset(cleared))


def field_errors(problems: Problems, view: View) -> dict[str, str]:
    """Problems by block id. Slack drops an error that is not at an input, so those go to the nearest one."""
    inputs = [block["block_id"] for block in view.get("blocks", ()) if block.get("type") == "input"]
    inputs = inputs or list(view.get("state", {}).get("values", {}))
    errors = {name: problem for name, problem in problems.items() if name in inputs}
    for name, text in problems.items():
        if inputs and name not in inputs:
            nearest = next((each for each in inputs if name and each.startswith(f"{name}.")), inputs[0])
            errors[nearest] = " ".join(filter(None, [errors.get(nearest), f"{label(name)}: {text}" if name else text]))
    return {name: clip(text, _MAX_ERROR_LENGTH) for name, text in errors.items()}


def _consequence(outlook: EditOutlook) -> str:
    """Says whether submitting will run the call."""
    if outlook.frozen:
        sentences = ["*Submitting will not run the call yet:* tools are frozen. It counts as your approval."]
    elif outlook.quorum == 1:
        sentences = ["*Submitting runs the call* with the values below."]
    else:
        sentences = ["*Submitting new values will not run the call yet.*"]
    if outlook.quorum > 1:
        sentences.append(f"New values need {outlook.quorum} approvals, and yours will be the first.")
        if outlook.completes_unchanged and not outlook.frozen:
            sentences.append("If you change nothing, yours is the last one needed, and it runs.")
        if outlook.may_need_fewer and not outlook.frozen:
            sentences.append("If the rules ask for less at the new values, your approval may be enough to run it.")
    elif outlook.may_need_others:
        sentences.append("If the rules want other approvers for the new values, it waits for them instead.")
    if outlook.rechecked:
        sentences.append("If the new values have another preview, a card shows that and asks again first.")
    return " ".join(sentences)


def _refusal(approval: Approval) -> list[Block]:
    if not approval.just_refused:
        return []
    return replace(outcome_listing(approval, _MAX_REFUSAL_CHARS), title="These values were refused").rich()


def _preview(approval: Approval) -> list[Block]:
    if not approval.preview:
        return []
    listing = preview_listing(approval, _MAX_PREVIEW_CHARS)
    rest = " Read all on the card has the whole of it." if listing.cut else ""
    remark = context(plain_text(f"The preview does not change as you type.{rest}"))
    return [*listing.rich(), *preview_age(approval), remark]


def _kept(approval: Approval, parts: list[Part]) -> list[Block]:
    """The values that have no input."""
    editable = {part.slot.id for part in parts}
    root, fixed = (
        approval.parameters,
        {name: value for name, value in approval.call.args.items() if name not in editable},
    )
    rows = [Row(title_at([name], root), shown(value, shape_at([name], root), root)) for name, value in fixed.items()]
    rows += [Row(slot.label, shown(slot.value)) for part in parts for slot in part.kept]
    kept = Listing.fitted(rows, _MAX_KEPT_CHARS, "Can't be changed here" if rows else "")
    remark = context(plain_text("What is cut here is kept whole. Read it on the card."))
    return [*kept.rich(), *([remark] if kept.cut else [])]

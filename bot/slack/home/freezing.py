"""The section of App Home from which named people freeze and unfreeze tools, and its two forms."""

from contextlib import suppress
from datetime import UTC, datetime

from approvals.decisions import DecisionRefused
from approvals.freeze import Freezers
from approvals.phrases import and_more
from bot.slack.blocks import Block, View, actions, button, input_block, modal, mrkdwn, plain_text, reason_input, section
from bot.slack.cards.status_text import addressed, code, date
from bot.slack.client.threads import is_person
from bot.slack.forms import forms
from bot.slack.home.sections import Entry, Kept, Section
from bot.slack.inputs.fields import Submission
from storage.freezes import ALL, Freeze, Freezes

FREEZE, UNFREEZE = "freeze", "unfreeze"
"""The action ids of the buttons, and the callback ids of their forms."""

_TOOL = "tool"
_MAX_OPTIONS = 100
_MAX_NAMED = 10


async def freeze_section(freezers: Freezers, user: str, kept: Kept) -> Section:
    """The section has the same two blocks whatever is frozen, so that the cards below it stay in place."""
    entries = []
    with suppress(DecisionRefused):
        freezes = await freezers.shown_to(user)
        buttons = [button("Freeze", FREEZE, FREEZE), *([button("Unfreeze", UNFREEZE, UNFREEZE)] if freezes else [])]
        entries = [Entry(FREEZE, [section(mrkdwn(_state(freezes))), actions(*buttons)])]
    return Section(FREEZE, "Freeze", entries, urgent=True)


async def form(freezers: Freezers, user: str, action: str) -> View:
    """Raises DecisionRefused."""
    freezes = await freezers.shown_to(user)
    if action == FREEZE:
        words = "Calls that are under way finish. Others go on hold until someone unfreezes them."
        reason = reason_input("Reason", "For the audit log.", optional=True)
        blocks = [section(plain_text(words)), _choice({scope: scope for scope in freezers.scopes}), reason]
        return modal("Freeze tools", blocks, submit="Freeze", callback_id=FREEZE)
    if not freezes:
        raise DecisionRefused("Nothing is frozen.")
    words = "Its calls that are on hold go through the rules again, and run at once."
    choice = _choice({f"{scope} {each.at}": scope for scope, each in freezes.items()})
    return modal("Unfreeze tools", [section(plain_text(words)), choice], submit="Unfreeze", callback_id=UNFREEZE)


async def submit(freezers: Freezers, user: str, view: View) -> dict[str, str]:
    """Returns errors by block id."""
    chosen = (Submission(view).state(_TOOL).get("selected_option") or {}).get("value")
    if not chosen:
        return {_TOOL: "Choose one."}
    scope, _, since = chosen.partition(" ")
    try:
        if view["callback_id"] == FREEZE:
            await freezers.freeze(user, scope, forms.typed_reason(view))
        else:
            await freezers.unfreeze(user, scope, float(since))
    except DecisionRefused as refusal:
        return {_TOOL: str(refusal)}
    return {}


def _state(freezes: Freezes) -> str:
    named = [f"{'all tools' if scope == ALL else code(scope)} ({_origin(freezes[scope])})" for scope in sorted(freezes)]
    shown = ", ".join([*named[:_MAX_NAMED], *and_more(len(named), _MAX_NAMED)])
    return f"🧊 *Frozen:* {shown}" if named else "Nothing is frozen."


def _origin(freeze: Freeze) -> str:
    who = addressed(freeze.by) if is_person(freeze.by) else code(freeze.by)
    return f"by {who}, {date(datetime.fromtimestamp(freeze.at, UTC))}"


def _choice(scopes: dict[str, str]) -> Block:
    """`scopes` is by the option's value. The first is chosen to begin with."""
    options = [
        {"text": plain_text("All state-changing tools" if scope == ALL else scope, 75), "value": value}
        for value, scope in list(scopes.items())[:_MAX_OPTIONS]
    ]
    element = {"type": "static_select", "options": options, "initial_option": options[0]}
    rest = "Slack lists only 100. For another, use the command line."
    return input_block(_TOOL, "Tool", element, hint=rest if len(scopes) > _MAX_OPTIONS else "")

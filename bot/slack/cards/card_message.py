"""Draws an approval as a Slack message."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

from approvals.batches import leading
from approvals.phrases import and_more
from approvals.types import Approval, Status
from bot.display.rows import argument_rows
from bot.display.titles import title
from bot.display.values import clip
from bot.display.wording.approval_text import remarks
from bot.display.wording.reach_text import TOO_FEW
from bot.slack.blocks import Block, context, length, mrkdwn, plain_text, quote, rich_text, section
from bot.slack.cards import batch_card, grant_parts
from bot.slack.cards.buttons import buttons
from bot.slack.cards.call_blocks import (
    outcome_listing,
    preview_age,
    preview_listing,
    title_blocks,
    warning_blocks,
    warning_lines,
)
from bot.slack.cards.plain_card import plain_section, unmarked
from bot.slack.cards.question_card import question_blocks
from bot.slack.cards.read_all import MAX_NOTE_LENGTH, long_notes
from bot.slack.cards.status_text import code, deciders, headline, origin, shown_code, status_text
from bot.slack.cards.value_list import Listing

_MAX_CHARS = 12_000  # Slack refuses a message with about 13,200 characters in its blocks
_MAX_PLAIN_CHARS = 2500  # marking the lines of a value can triple it
_MAX_RESULT_CHARS = 2000
_SUMMARISED = 4


@dataclass(frozen=True)
class Drawn:
    text: str  # for notifications
    blocks: list[Block]


def card(
    approval: Approval,
    *,
    live: bool = True,
    groups: Mapping[str, str] = MappingProxyType({}),
    plain: bool = False,
    by_dm: bool = False,
    at_home: bool = False,
    decided: bool = False,
) -> Drawn:
    """The card, within Slack's limits whatever the approval holds. If it was read with its batch, the batch's card.

    One that is not `live` is a copy of a card that is decided elsewhere. `groups` gives the ids of user groups by
    "@handle". A `plain` card is for when Slack has refused the usual one. One that is `at_home` is in the App Home
    of someone who may decide it. If it is `decided` there, it stays about as tall as it was, so that the cards below
    stay where they are: one line takes the place of its buttons.

    One that is sent `by_dm` goes to an approver who is not in the conversation. It leaves out the tool's result,
    unless that is what they are asked to decide on.
    """
    if question := approval.question:
        blocks = question_blocks(approval, question, plain=plain, at_home=at_home, decided=decided)
        return Drawn(f"{headline(approval)} for {deciders(approval, groups)}: {summary(approval)}", blocks)
    if batch := approval.together:
        blocks = batch_card.BatchCard(batch, live, groups, plain, by_dm, at_home, decided).blocks()
        addressees = _addressees(leading(batch), live, groups)
        return Drawn(f"{batch_card.batch_headline(batch)}: {batch_card.summary(batch)}{addressees}", blocks)
    heading = f"{headline(approval)} · {code(approval.call.tool)}"
    state, source = (
        status_text(approval, live=live, groups=groups),
        origin(approval, live=live, elsewhere=at_home or by_dm),
    )
    grant = grant_parts.text([approval], live=live)
    as_asked = approval.changed(status=Status.PENDING, outcome=None, reason="") if decided else approval
    said = {name: clip(text, MAX_NOTE_LENGTH) for name, text in remarks(as_asked).items()}
    description = said.get("Description", "")
    labelled = [f"{name}: {text}" for name, text in said.items() if name not in ("Description", TOO_FEW)]
    if plain:
        top = [plain_section(unmarked(heading, approval), description)]
        middle = [plain_section(unmarked(state, approval), unmarked(grant, approval), *labelled)]
        bottom = [plain_section(unmarked(source, approval))]
    else:
        top = [section(mrkdwn(heading)), *([context(plain_text(description))] if description else [])]
        middle = [*([rich_text(*map(quote, labelled))] if labelled else []), section(mrkdwn(state))]
        bottom = [context(mrkdwn(source))]
    top = [top[0], *title_blocks(approval, plain=plain), *top[1:]]
    middle = [*preview_age(as_asked, plain=plain), *middle]
    by_the_buttons = [
        *([context(mrkdwn(grant))] if grant and not plain else []),
        *warning_blocks(warning_lines(as_asked)),
    ]

    max_chars = _MAX_PLAIN_CHARS if plain else _MAX_CHARS - length([top, middle, by_the_buttons, bottom])
    arguments, preview, outcome = _listings(as_asked, max_chars)
    if by_dm and approval.status is not Status.PENDING:
        outcome = Listing([])
    draw = Listing.plain if plain else Listing.rich
    cut = arguments.cut or preview.cut or outcome.cut or bool(long_notes(as_asked))
    row = [_in_place_of_buttons(approval)] if decided else buttons(approval, live=live, at_home=at_home, cut=cut)
    blocks = [*top, *draw(arguments), *draw(preview), *middle, *draw(outcome), *by_the_buttons, *row, *bottom]

    return Drawn(f"{headline(approval)}: {summary(approval)}{_addressees(approval, live, groups)}", blocks)


def _addressees(approval: Approval, live: bool, groups: Mapping[str, str]) -> str:
    """The end of a notification, which mentions those who may decide."""
    return f" · for {deciders(approval, groups)}" if live and approval.status is Status.PENDING else ""


def has_buttons(approval: Approval) -> bool:
    return bool(buttons(approval, live=True, at_home=False, cut=False))


def summary(approval: Approval) -> str:
    """The call on one line of mrkdwn. Of a batch, all of the calls that are in its state, or all if they have ended."""
    if approval.question:
        return code(approval.question.text, 200)
    if len(batch := approval.together if approval.status.has_ended else approval.decided_together) > 1:
        return batch_card.summary(batch)
    if approval.title:
        return f"{shown_code(title(approval), 200)} {code(approval.call.tool)}"
    rows = argument_rows(approval)
    shown = [f"{clip(row.name, 24)}: {clip(row.value.text, 40) or f'({row.value.note})'}" for row in rows[:_SUMMARISED]]
    return " ".join([code(approval.call.tool), *map(shown_code, shown), *and_more(len(rows), _SUMMARISED)])


def _listings(approval: Approval, max_chars: int) -> tuple[Listing, Listing, Listing]:
    """Lays out a card's arguments, preview and outcome. The arguments get the characters that the other two leave."""
    result_chars = min(_MAX_RESULT_CHARS, max_chars // 4)
    preview, outcome = preview_listing(approval, result_chars), outcome_listing(approval, result_chars)
    rows = argument_rows(approval)
    max_chars -= length([preview.rich(), outcome.rich()])
    return Listing.fitted(rows, max_chars, "" if approval.call.args else "No arguments"), preview, outcome


def _in_place_of_buttons(approval: Approval) -> Block:
    if approval.status is Status.PENDING:
        asks_anew = (approval.uncertain or approval.just_refused) and not approval.votes
        return section(
            plain_text(
                "Press Refresh to decide what happens next." if asks_anew else "This needs nothing more from you."
            )
        )
    detail = (approval.outcome.text[:200] if approval.outcome else approval.reason).strip()
    return section(mrkdwn(" · ".join([headline(approval), *([code(detail, 60)] if detail else [])])))

"""The modal behind "Read all": every argument, the preview, the outcome, and whatever else the card had to cut."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from approvals.people import deciders
from approvals.types import Approval, Status
from bot.display.preview import preview_rows, preview_title
from bot.display.rows import argument_rows, result_rows
from bot.display.titles import title
from bot.display.values import Row, Value, clip, one_line, tool_name
from bot.display.wording.approval_text import remarks
from bot.display.wording.related_text import warnings
from bot.slack.blocks import View, actions, button, context, modal, plain_text
from bot.slack.cards.refs import PageRef, Ref
from bot.slack.cards.status_text import MAX_NAMED
from bot.slack.cards.value_list import MAX_NAME_LENGTH, Listing

MAX_NOTE_LENGTH = 500
WITH_OUTCOME = "read"
"""The callback id of a modal whose pages include what the tool reported."""
_MAX_PAGE_CHARS = 12_000
_MAX_PART_CHARS = 10_000
_MARKUP = 200  # what a row costs beyond its text, as a modal is capped in bytes


def reader(approval: Approval, page: int = 0, *, with_outcome: bool = True) -> View:
    """One page of the modal, counted from 0. A page that does not exist gives the nearest that does."""
    pages, ref = _pages(approval if with_outcome else _without_outcomes(approval)), Ref.to(approval)
    page = max(0, min(page, len(pages) - 1))
    position = f" · page {page + 1} of {len(pages)}" if len(pages) > 1 else ""
    blocks = [context(plain_text(f"{tool_name(approval.call.tool)}{position}"))]
    # The two buttons share an action id, so they can't share a block.
    if page > 0:
        blocks.append(actions(button("Previous page", "read_page", PageRef(ref, page - 1))))
    blocks += [block for listing in pages[page] for block in listing.rich()]
    if page < len(pages) - 1:
        blocks.append(actions(button("Next page", "read_page", PageRef(ref, page + 1))))
    return modal(
        "The whole request",
        blocks,
        callback_id=WITH_OUTCOME if with_outcome else "read_call",
        private_metadata=str(ref),
    )


def long_notes(approval: Approval) -> list[Row]:
    """What a card says about the call, where that is more than it has room for."""
    notes = {name: text for name, text in remarks(approval).items() if len(text) > MAX_NOTE_LENGTH}
    people = {
        "Approvers": deciders(approval.terms, approval.call.requester.id) if approval.status.waiting else [],
        "Approved by": [vote.user for vote in approval.votes],
    }
    notes |= {name: one_line(", ".join(ids)) for name, ids in people.items() if len(ids) > MAX_NAMED}
    return [Row(name, Value(text)) for name, text in notes.items()]


def _without_outcomes(approval: Approval) -> Approval:
    """As on a copy by DM, only a call that is still to be decided keeps its outcome."""
    outcome = approval.outcome if approval.status is Status.PENDING else None
    return approval.changed(outcome=outcome, together=tuple(map(_without_outcomes, approval.together)))


def _listings(approval: Approval) -> list[Listing]:
    wholes = [Listing(argument_rows(approval), "Arguments")]
    if approval.preview:
        wholes.append(Listing(preview_rows(approval), preview_title(approval)))
    if approval.outcome and (reported := result_rows(approval.outcome.text)):
        wholes.append(Listing(reported, "The tool reported"))
    if notes := long_notes(approval):
        wholes.append(Listing(notes, "About this request"))
    return wholes


def _of_batch(batch: Sequence[Approval]) -> Iterator[Listing]:
    """All that is said about each call of a batch, since the batch's card may have cut any of it."""
    for number, each in enumerate(batch, 1):
        short = {name: text for name, text in remarks(each).items() if len(text) <= MAX_NOTE_LENGTH}
        notes = [("Title", title(each)), *(("Warning", text) for text in warnings(each)), *short.items()]
        rows = [Row(name, Value(text)) for name, text in notes if text and name != "Description"]
        for listing in [*_listings(each), *([Listing(rows, "Notes")] if rows else [])]:
            yield replace(listing, title=f"Call {number} of {len(batch)} · {listing.title}")


def _pages(approval: Approval) -> list[list[Listing]]:
    wholes = [*_of_batch(approval.together)] or _listings(approval)
    pages: list[list[Listing]] = [[]]
    used = 0
    for whole in wholes:
        pages[-1].append(Listing([], whole.title))
        for row in chain.from_iterable(map(_split_for_pages, whole.rows)):
            cost = len(row.name) + len(row.value.text) + _MARKUP
            if used + cost > _MAX_PAGE_CHARS:
                pages.append([Listing([], f"{whole.title}, continued")])
                used = 0
            pages[-1][-1].rows.append(row)
            used += cost
    return pages


def _split_for_pages(row: Row) -> Iterator[Row]:
    name = clip(row.name, MAX_NAME_LENGTH)
    values = [("its full name", Value(row.name))] if name != row.name else []
    values += row.sides
    for what, value in values:
        starts = range(0, len(value.text) or 1, _MAX_PART_CHARS)
        for number, at in enumerate(starts, 1):
            part = f"part {number} of {len(starts)}" if len(starts) > 1 else ""
            note = "; ".join(filter(None, [what, value.note, part]))
            yield Row(name, replace(value, text=value.text[at : at + _MAX_PART_CHARS], note=note))

"""Which approvals share a card. Each keeps its own votes, ledger entry and outcome."""

from collections.abc import Sequence
from datetime import timedelta

from approvals.types import Approval, Call, Status
from storage.calls import approvals as rows
from storage.database import Transaction

MAX_ON_CARD = 20
"""A message has 50 blocks at most, and a button's value, which names every call, 2,000 characters."""
_MAX_GAP = timedelta(minutes=1)
"""How soon a call must follow to join a card, whose expiry it takes. A later one gets its own full wait."""
AT_ONCE = timedelta(seconds=10)
"""Cards whose times are this close share a reminder, and a notice of their expiry."""


async def members(tx: Transaction, approval: Approval) -> list[Approval]:
    """The approvals on its card, in the order in which their calls were proposed."""
    if approval.call.series is None:
        return [approval]
    return _in_order(await rows.on_card(tx, approval.call.conversation, approval.card))


async def in_turn_of(tx: Transaction, call: Call) -> list[Approval]:
    """Every approval of the turn that made this call."""
    return [*map(Approval.model_validate, await rows.of_turn(tx, call.conversation, call.turn))]


async def of_series(tx: Transaction, conversation: str, turn: str, series: str) -> list[Approval]:
    """Every round of each of its calls, in the order in which the calls were proposed."""
    found = _in_order(await rows.of_turn(tx, conversation, turn))
    return [each for each in found if each.call.series and each.call.series.id == series]


async def asked_together(tx: Transaction, approval: Approval) -> list[Approval]:
    """This approval, and the others of its turn whose cards went to the same people at once. Oldest first."""

    def is_alike(other: Approval) -> bool:
        close = abs(other.expires_at - approval.expires_at) <= AT_ONCE
        overlap = max(other.created_at, approval.created_at) < min(other.expires_at, approval.expires_at)
        single = not any(each.call.series or each.question or each.uncertain for each in (other, approval))
        return other.id == approval.id or (close and overlap and single and other.terms == approval.terms)

    turn = await in_turn_of(tx, approval.call)
    return sorted(filter(is_alike, turn), key=lambda each: (each.expires_at, each.id))


def leading(batch: Sequence[Approval]) -> Approval:
    """The approval that stands for a card, in what is done once for all of it: who is asked, reminded and told."""
    return min(batch, key=lambda each: (each.status is not Status.PENDING, each.status.has_ended))


async def read_together(tx: Transaction, approval: Approval) -> Approval:
    """The approval with the others on its card, if there are any, in `together`."""
    batch = await members(tx, approval)
    return approval.changed(together=tuple(batch)) if len(batch) > 1 else approval


def by_card(approvals: Sequence[Approval]) -> list[list[Approval]]:
    cards: dict[str, list[Approval]] = {}
    for each in approvals:
        cards.setdefault(each.card, []).append(each)
    return [sorted(batch, key=_number) for batch in cards.values()]


async def joined(tx: Transaction, new: Approval, status: Status) -> Approval:
    """Puts a new approval on the card of others like it, if there is one. `status` is the one that it will get."""
    call = new.call
    only_by_editing = "edit" in new.terms.choices and "approve" not in new.terms.choices
    if call.series is None or new.uncertain or only_by_editing or not status.waiting:
        return new
    for batch in by_card(await of_series(tx, call.conversation, call.turn, call.series.id)):
        has_room = len(batch) < MAX_ON_CARD and new.created_at - batch[-1].created_at <= _MAX_GAP
        if has_room and all(each.status is status and _alike(each, new) for each in batch):
            return new.changed(batch=batch[0].card, expires_at=batch[0].expires_at)
    return new


def strays(batch: Sequence[Approval]) -> list[list[Approval]]:
    """The pending approvals whose terms are no longer those of the card's first, as after an edit, by their terms."""
    first = next(each for each in batch if not each.batch)
    groups: dict[str, list[Approval]] = {}
    for each in batch:
        if each.status is Status.PENDING and not each.uncertain and each.rule_terms != first.rule_terms:
            groups.setdefault(each.rule_terms.model_dump_json(), []).append(each)
    return list(groups.values())


def _alike(earlier: Approval, new: Approval) -> bool:
    """Whether a new call may join an earlier one's card. It can't once anyone has acted on that card."""
    untouched = not (earlier.votes or earlier.edits or earlier.uncertain or new.edits)
    return untouched and (earlier.terms, earlier.round, earlier.basis) == (new.terms, new.round, new.basis)


def _in_order(documents: Sequence[rows.Document]) -> list[Approval]:
    return sorted(map(Approval.model_validate, documents), key=lambda each: (_number(each), each.round))


def _number(approval: Approval) -> int:
    return approval.call.series.number if approval.call.series else 0

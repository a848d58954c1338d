"""The moves that note something on an approval, and leave its status as it is."""

from typing import Unpack

from approvals.state_machine import Move
from approvals.transaction import ApprovalTransaction
from approvals.transitions.moves import make_move
from approvals.types import (
    Approval,
    BrokenGlass,
    Changes,
    KeptClick,
    PageProgress,
    Reach,
    Target,
)


async def note_page(transaction: ApprovalTransaction, approval: Approval, page: PageProgress) -> Approval:
    """Notes what has come of one of its escalation's pages."""
    assert approval.escalation is not None
    transaction.record("paged", approval, page=page.page.tool, status=page.status, reason=page.why)
    pages = tuple(page if each.id == page.id else each for each in approval.pages)
    escalation = approval.escalation.model_copy(update={"pages": pages})
    return await make_move(transaction, Move.NOTE_PAGE, approval, escalation=escalation)


async def note_glass(transaction: ApprovalTransaction, approval: Approval, glass: BrokenGlass) -> Approval:
    """Notes that its use of break glass was reviewed, or could not be announced."""
    return await make_move(transaction, Move.NOTE_GLASS, approval, glass=glass)


async def update_grant(transaction: ApprovalTransaction, approval: Approval, **changes: Unpack[Changes]) -> Approval:
    """Changes the `grant` that an approval holds, or what its `basis` says of one. Only `approvals.grants` calls it."""
    return await make_move(transaction, Move.UPDATE_GRANT, approval, **changes)


async def keep_click(transaction: ApprovalTransaction, approval: Approval, click: KeptClick, why: str) -> Approval:
    """Notes a click that can't be checked yet, in place of any earlier one of the same person."""
    transaction.record("click_kept", approval, click.user, choice=click.choice, reason=why)
    kept = (*approval.kept_without(click.user), click)
    return await make_move(transaction, Move.KEEP_CLICK, approval, kept=kept, pressed_at=click.at)


async def drop_click(transaction: ApprovalTransaction, approval: Approval, click: KeptClick) -> Approval:
    """Takes a kept click off the approval, once it has been refused or given up."""
    return await make_move(transaction, Move.DROP_CLICK, approval, kept=approval.kept_without(click.user))


async def note_reach(transaction: ApprovalTransaction, approval: Approval, reach: Reach) -> Approval:
    """Puts on the card what keeps it from reaching enough approvers, or that nothing does any longer."""
    transaction.record("reach_changed", approval, quorum=approval.terms.quorum, **reach.model_dump())
    return await make_move(transaction, Move.NOTE_REACH, approval, reach=reach)


async def change_card(transaction: ApprovalTransaction, approval: Approval, first: Approval) -> Approval:
    """Takes an approval off its batch's card, and puts it on that of `first`, which may be itself."""
    return await make_move(transaction, Move.CHANGE_CARD, approval, batch="" if first.id == approval.id else first.id)


async def bind_target(transaction: ApprovalTransaction, approval: Approval, target: Target) -> Approval:
    """Records the tool's target on an approval that was stored before approvals kept one."""
    return await make_move(transaction, Move.BIND_TARGET, approval, target=target)


async def close(transaction: ApprovalTransaction, approval: Approval) -> Approval:
    """Notes that the caller has been given the ending, so that its conversation no longer waits. Safe to repeat."""
    return await make_move(transaction, Move.CLOSE, approval, open=False) if approval.open else approval

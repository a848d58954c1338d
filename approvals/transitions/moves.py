"""What all transitions share: storing a move, and bringing other cards' warnings up to date after it."""

import secrets
from typing import Protocol, Unpack

from approvals import batches
from approvals.state_machine import NEW, Move, status_after
from approvals.transaction import ApprovalTransaction
from approvals.transitions.related import outdated_cards
from approvals.types import (
    Approval,
    Call,
    Changes,
    Related,
    Schema,
    Terms,
)


class Subject(Protocol):
    """What a move is made on: an `Approval`, or else a proposed call, for which the move creates one."""

    @property
    def call(self) -> Call: ...
    @property
    def description(self) -> str: ...
    @property
    def parameters(self) -> Schema: ...


def tell_other_cards(transaction: ApprovalTransaction, call: Call) -> None:
    """Has the cards that warn of this call, or now should, brought up to date.

    That is the transaction's last step: it gives other approvals new versions, which would outdate copies in hand.
    """
    if not transaction.policy.of(call.tool).read_only:
        transaction.moved.add(call.key)
        transaction.last_step = _update_related


async def _update_related(transaction: ApprovalTransaction) -> None:
    for approval, related in await outdated_cards(transaction):
        await note_related(transaction, approval, related)


async def note_related(transaction: ApprovalTransaction, approval: Approval, related: tuple[Related, ...]) -> Approval:
    """Changes the other calls that the card warns of."""
    transaction.record("related", approval, calls=[each.model_dump(mode="json") for each in related])
    if approval.earlier_request and not approval.changed(related=related).earlier_request:
        approval = approval.changed(pressed_at=transaction.now)  # its own button may have withdrawn that request
    return await make_move(transaction, Move.NOTE_RELATED, approval, related=related)


async def make_move(
    transaction: ApprovalTransaction, move: Move, subject: Subject, **changes: Unpack[Changes]
) -> Approval:
    tell_other_cards(transaction, subject.call)
    if isinstance(subject, Approval):
        return await transaction.store(move, subject, subject.changed(**changes))
    call, terms = changes.get("call", subject.call), changes.get("terms", Terms())
    new = Approval(
        id=secrets.token_hex(12),
        call=call,
        description=subject.description,
        parameters=subject.parameters,
        terms=terms,
        created_at=transaction.now,
        expires_at=transaction.now + terms.expires,
        target=transaction.tools.target(call),
        title=transaction.policy.of(call.tool).title,
        approval_only=transaction.policy.of(call.tool).approval_only,
    )
    new = await batches.joined(transaction.tx, new.changed(**changes), status_after(move, NEW))
    return await transaction.store(move, None, new)

"""Approval rows. The approval itself is a JSON document; the other columns are copies to search by."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Text, and_, bindparam, cast, exists, insert, or_, select, true, update

from storage.database import Transaction
from storage.tables import approvals, control, outbox

Document = dict[str, Any]
Panel = tuple[str, ...]
"""The people and groups who may vote. If it is empty, the requester does."""
_c = approvals.c


@dataclass(frozen=True)
class Row:
    id: str
    conversation: str
    turn: str
    call: str
    round: int
    batch: str | None
    requester: str
    status: str
    open: bool
    version: int
    created_at: float
    expires_at: float
    panel: Panel
    excluded: Collection[str]
    holds_grant: bool
    document: Document


_NOT_ENDED = ("pending", "approved", "held", "running")
_DOCUMENTS = select(_c.document).order_by(_c.created_at, _c.round)

UNFINISHED = or_(_c.open, _c.status.in_(_NOT_ENDED))
"""A turn waits for it, or it has not ended."""

_ADD = insert(approvals)
_CHANGE = update(approvals).where(_c.id == bindparam("approval"))
_REPLACE = _CHANGE.where(_c.version == bindparam("previous")).returning(_c.id)
_GET = select(_c.document).where(_c.id == bindparam("approval"))
_CARDS = _GET.with_only_columns(_c.cards)
_LATEST_ROUND = select(_c.document).where(_c.call == bindparam("call")).order_by(_c.round.desc()).limit(1)
_IN_CONVERSATION = _DOCUMENTS.where(_c.conversation == bindparam("conversation"))
_OF_TURN = _IN_CONVERSATION.where(_c.turn == bindparam("turn"))
_ON_CARD = _IN_CONVERSATION.where(or_(_c.id == bindparam("card"), _c.batch == bindparam("card")))
_OPEN = _IN_CONVERSATION.where(_c.open)
_UNFINISHED = _IN_CONVERSATION.where(UNFINISHED)
_DETACHED = _IN_CONVERSATION.where(~_c.open, _c.status.in_(_NOT_ENDED))


async def add(tx: Transaction, row: Row) -> None:
    await tx.execute(_ADD, vars(row) | _voters(row) | {"cards": {}})


async def replace(tx: Transaction, row: Row) -> None:
    """Fails, and so undoes the transaction, unless the stored version is the one just before."""
    changes = {"status": row.status, "open": row.open, "version": row.version, "document": row.document}
    changes |= {"expires_at": row.expires_at, "batch": row.batch, "holds_grant": row.holds_grant, **_voters(row)}
    (await tx.execute(_REPLACE, changes | {"approval": row.id, "previous": row.version - 1})).one()


def _voters(row: Row) -> dict[str, str]:
    return {"panel": json.dumps(row.panel), "excluded": json.dumps(list(row.excluded))}


async def get(tx: Transaction, approval: str) -> Document | None:
    document: Document | None = await tx.scalar(_GET, {"approval": approval})
    return document


async def latest_round(tx: Transaction, call: str) -> Document | None:
    document: Document | None = await tx.scalar(_LATEST_ROUND, {"call": call})
    return document


async def of_turn(tx: Transaction, conversation: str, turn: str) -> list[Document]:
    return list(await tx.scalars(_OF_TURN, {"conversation": conversation, "turn": turn}))


async def on_card(tx: Transaction, conversation: str, card: str) -> list[Document]:
    return list(await tx.scalars(_ON_CARD, {"conversation": conversation, "card": card}))


async def open_in(tx: Transaction, conversation: str) -> list[Document]:
    return list(await tx.scalars(_OPEN, {"conversation": conversation}))


async def detached_in(tx: Transaction, conversation: str) -> list[Document]:
    """Those that have not ended, though no turn waits for them."""
    return list(await tx.scalars(_DETACHED, {"conversation": conversation}))


async def unfinished_in(tx: Transaction, conversation: str) -> list[Document]:
    """The open ones and the detached ones."""
    return list(await tx.scalars(_UNFINISHED, {"conversation": conversation}))


async def with_grant(tx: Transaction, requester: str | None = None) -> list[Document]:
    """Those that hold a grant with no ending on record."""
    found = await tx.execute(select(_c.requester, _c.document).where(_c.holds_grant == true()).order_by(_c.created_at))
    return [row.document for row in found if requester in (None, row.requester)]


async def with_status(tx: Transaction, statuses: Collection[str]) -> list[Document]:
    return list(await tx.scalars(_DOCUMENTS.where(_c.status.in_(statuses))))


async def newest_drawn(tx: Transaction, limit: int) -> list[tuple[Document, Document]]:
    """The approvals that are unfinished or hold a grant, and have a card, each with what is known of its cards.

    Those that await their redraw after a known restore are left out, as Slack is expected to be ahead of them.
    """
    restored = exists().where(control.c.restored_at.is_not(None))
    outdated = exists().where(
        outbox.c.conversation == _c.conversation, outbox.c.key == "card:" + _c.id, outbox.c.due_at.is_not(None)
    )
    changing = or_(UNFINISHED, _c.holds_grant)
    query = select(_c.document, _c.cards).where(changing, cast(_c.cards, Text) != "{}", ~and_(restored, outdated))
    query = query.order_by(_c.created_at.desc())
    return [(row.document, row.cards) for row in await tx.execute(query.limit(limit))]


async def cards(tx: Transaction, approval: str) -> Document:
    return await tx.scalar(_CARDS, {"approval": approval}) or {}


async def cards_in(tx: Transaction, conversation: str) -> list[Document]:
    return list(await tx.scalars(select(_c.cards).where(_c.conversation == conversation)))


async def set_cards(tx: Transaction, approval: str, cards: Document) -> None:
    await tx.execute(_CHANGE, {"approval": approval, "cards": cards})

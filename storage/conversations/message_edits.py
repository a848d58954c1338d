"""Keeps, with a conversation, the edits of messages that it has already read.

They are written with no claim, and each check of a claim reads them, so that a turn that is under way learns of them.
"""

from collections.abc import Collection
from typing import Any

from sqlalchemy import exists, select, update

from storage.database import Transaction
from storage.jobs.claims import Claim
from storage.jobs.types import SharedRecord
from storage.tables import conversations, jobs

_c = conversations.c


async def has_begun(tx: Transaction, conversation: str, actor: str, position: float) -> bool:
    """Whether a job of this person's, at this position or a later one, has been begun."""
    theirs = jobs.c.conversation == conversation, jobs.c.actor == actor
    return bool(await tx.scalar(select(exists().where(*theirs, jobs.c.position >= position, jobs.c.attempts > 0))))


async def states(tx: Transaction, conversation: str, later_in: str | None = None) -> dict[str, SharedRecord]:
    """The conversation's state and, given a channel, those of its conversations with later ids. In order of id."""
    wanted = (_c.channel == later_in, _c.id >= conversation) if later_in else (_c.id == conversation,)
    return {id: SharedRecord(state) for id, state in sorted(await tx.execute(select(_c.id, _c.notes).where(*wanted)))}


async def locked(tx: Transaction, ids: Collection[str]) -> dict[str, list[dict[str, Any]]]:
    query = select(_c.id, _c.message_edits).where(_c.id.in_(ids)).order_by(_c.id).with_for_update()
    return {id: edits or [] for id, edits in await tx.execute(query)}


async def replace(tx: Transaction, conversation: str, edits: list[dict[str, Any]]) -> None:
    await tx.execute(update(conversations).where(_c.id == conversation).values(message_edits=edits))


async def inherit(tx: Transaction, claim: Claim, earlier: str) -> None:
    """Copies an earlier conversation's edits to one that begins with a copy of its messages."""
    await claim.check(tx)
    if edits := await tx.scalar(select(_c.message_edits).where(_c.id == earlier)):
        await replace(tx, claim.conversation, edits)
        claim.message_edits[:] = edits

"""A worker's right to write to a conversation."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Row, Select, bindparam, select

from storage.database import Transaction
from storage.errors import ClaimLost
from storage.jobs.types import SharedRecord
from storage.tables import conversations

_c = conversations.c
LOCK = (
    select(_c.stopping, _c.message_edits)
    .where(_c.id == bindparam("id"), _c.fence == bindparam("fence"))
    .with_for_update()
)
"""The query of `Claim.check`."""


@dataclass
class Claim:
    conversation: str
    fence: int
    state: SharedRecord = field(default_factory=SharedRecord, compare=False)
    """What is kept about the conversation from one job to the next. Changes are stored when the job is finished."""
    leased_until: float = field(default=0, compare=False)
    """By `time.monotonic`: when its first lease ends, at the earliest."""
    stop: asyncio.Event = field(default_factory=asyncio.Event, compare=False)
    """Set once this worker has learnt that someone said stop."""
    draining: asyncio.Event = field(default_factory=asyncio.Event, compare=False)
    """Set once this worker's process is shutting down."""
    message_edits: list[dict[str, Any]] = field(default_factory=list, compare=False)
    """The conversation's, as of the latest `check`."""
    is_blank: bool = field(default=False, compare=False)
    """It is the conversation's first claim, and nothing has been written under it. So there is nothing to load."""

    async def check(self, tx: Transaction, query: Select[*tuple[Any, ...]] = LOCK) -> Row[*tuple[Any, ...]]:
        """Raises ClaimLost, or else keeps the claim from passing to anyone until the transaction ends.

        `query` may be `LOCK` with more columns, to save a round trip. Gives its row.
        """
        self.is_blank = False
        row = (await tx.execute(query, {"id": self.conversation, "fence": self.fence})).first()
        if row is None:
            raise ClaimLost(self.conversation)
        self.message_edits[:] = row.message_edits or ()
        if row.stopping:
            self.stop.set()
        return row

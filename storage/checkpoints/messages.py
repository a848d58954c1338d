"""A conversation's messages, kept in batches apart from its checkpoint, so that a turn writes only what it adds."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from sqlalchemy import bindparam, delete, insert, select

from storage.database import Transaction
from storage.tables import message_batches

SERIALIZER = JsonPlusSerializer(allowed_msgpack_modules=None, allowed_json_modules=None)
"""Rebuilds only LangChain's own types on reading, so a stored row can't name code to run."""

Batches = list[list[Any]]
Encoded = tuple[str, bytes]

_MIN_BATCHES_TO_CACHE = 20
_MAX_CACHED = 8
_b = message_batches.c
_READ = (
    select(_b.encoding, _b.content)
    .where(_b.conversation == bindparam("conversation"), _b.number >= bindparam("first"))
    .order_by(_b.number)
)
_ADD = insert(message_batches)


@dataclass
class _Cached:
    """What was last read of a long conversation. Each turn needs it all again, and rebuilding it is slow."""

    batches: Batches = field(default_factory=list)
    last: Encoded | None = None
    """The last of those batches, as it was stored."""


_CACHE: dict[str, _Cached] = {}
"""By conversation, the one that was read longest ago first."""


async def read(tx: Transaction, conversation: str) -> Batches:
    """Reads only from the last cached batch on. If that is unchanged then so is the rest, as `replace` works."""
    cached = _CACHE.pop(conversation, _Cached())
    known = cached.batches
    rows = await _rows(tx, conversation, max(len(known) - 1, 0))
    if known and rows[:1] != [cached.last]:
        known, rows = [], await _rows(tx, conversation, 0)
    batches = [*known, *map(SERIALIZER.loads_typed, rows[1:] if known else rows)]
    if len(batches) >= _MIN_BATCHES_TO_CACHE:
        _CACHE[conversation] = _Cached(batches, rows[-1])
        if len(_CACHE) > _MAX_CACHED:
            del _CACHE[next(iter(_CACHE))]
    return batches


async def _rows(tx: Transaction, conversation: str, first: int) -> list[Encoded]:
    found = await tx.execute(_READ, {"conversation": conversation, "first": first})
    return [(encoding, content) for encoding, content in found]


async def replace(tx: Transaction, conversation: str, stored: Batches | None, messages: Sequence[Any]) -> Batches:
    """Makes these the conversation's messages, and returns its batches.

    `stored` is what `read` or this function last returned, or None if that is not known. Those batches are kept with
    whose very objects `messages` still begins. All the other messages become one batch,
    in the place of the first that is not kept.
    """
    kept, rest = [], list(messages)
    for batch in stored or ():
        if len(rest) < len(batch) or not all(map(operator.is_, batch, rest)):
            break
        kept.append(batch)
        del rest[: len(batch)]
    if stored is None or len(kept) < len(stored):
        await tx.execute(delete(message_batches).where(_b.conversation == conversation, _b.number >= len(kept)))
    if not rest:
        return kept
    encoding, content = SERIALIZER.dumps_typed(rest)
    row = {"conversation": conversation, "number": len(kept), "encoding": encoding, "content": content}
    await tx.execute(_ADD, row)
    return [*kept, rest]

"""One row per tool call: the record that keeps a call from running twice."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import and_, bindparam, insert, or_, select, update

from storage.database import Transaction
from storage.prepared import Prepared
from storage.tables import ledger


class State(StrEnum):
    WAITING = "waiting"
    STARTED = "started"
    OK = "ok"
    FAILED = "failed"
    UNKNOWN = "unknown"
    NOT_RUN = "not_run"


@dataclass(frozen=True)
class Entry:
    key: str
    conversation: str
    turn: str
    tool: str
    args: dict[str, Any]
    state: State
    position: int
    """Its place among all calls when the rules last saw these arguments."""
    at: float
    result: str = ""
    """The tool's own words, or why it did not run."""


def _entry(row: Any) -> Entry:
    values: dict[str, Any] = {**row._asdict(), "state": State(row.state)}
    return Entry(**values)


_ADD = Prepared(insert(ledger))
_MOVE = Prepared(
    update(ledger)
    .where(ledger.c.key == bindparam("call"), ledger.c.state == bindparam("source"))
    .returning(ledger.c.key)
)
_BY_KEY = Prepared(select(ledger).where(ledger.c.key == bindparam("key")))
_OF_TURN = Prepared(
    select(ledger)
    .where(ledger.c.conversation == bindparam("conversation"), ledger.c.turn == bindparam("turn"))
    .order_by(ledger.c.position)
)


async def get(tx: Transaction, key: str) -> Entry | None:
    return next(map(_entry, await _BY_KEY.run(tx, key=key)), None)


async def add(tx: Transaction, entry: Entry) -> None:
    await _ADD.run(tx, **vars(entry))


async def move(tx: Transaction, key: str, source: State, target: State, **values: Any) -> None:
    """Fails, and so undoes the transaction, unless the call is in the state `source`."""
    await _MOVE.one(tx, call=key, source=source, state=target, **values)


async def of_turn(tx: Transaction, conversation: str, turn: str) -> list[Entry]:
    return [_entry(row) for row in await _OF_TURN.run(tx, conversation=conversation, turn=turn)]


async def unfinished(tx: Transaction, conversation: str) -> list[Entry]:
    query = select(ledger).where(
        ledger.c.conversation == conversation, ledger.c.state.in_([State.WAITING, State.STARTED])
    )
    return [_entry(row) for row in await tx.execute(query)]


async def last_unfinished(tx: Transaction, prefix: str) -> Entry | None:
    """The latest call that is waiting or started in a conversation whose id begins so."""
    live = ledger.c.state.in_([State.WAITING, State.STARTED])
    query = select(ledger).where(live, ledger.c.conversation.startswith(prefix, autoescape=True))
    row = (await tx.execute(query.order_by(ledger.c.position.desc()).limit(1))).first()
    return _entry(row) if row else None


async def counted(tx: Transaction, tool: str, since: float) -> list[Entry]:
    """The tool's calls that may yet take effect, and those that took effect, or may have, since then."""
    live = ledger.c.state.in_([State.WAITING, State.STARTED])
    recent = and_(ledger.c.state.in_([State.OK, State.UNKNOWN]), ledger.c.at >= since)
    columns = [column for column in ledger.c if column.name != "result"]
    rows = await tx.execute(select(*columns).where(ledger.c.tool == tool, or_(live, recent)))
    return [_entry(row) for row in rows]

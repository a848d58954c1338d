"""The hash-chained log, and the transaction in which every audited change is made."""

import hashlib
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, func, insert, or_, select, update

from storage.database import Database, Transaction, now
from storage.prepared import Prepared, Rows
from storage.tables import audit, control

GENESIS = "0" * 64
PRUNED = "pruned"
_PAGE = 1000
_LOCK = Prepared(select(control, now().label("now")).with_for_update())
_APPEND = Rows(lambda _: insert(audit))
_MOVE_HEAD = Prepared(update(control))


@dataclass(frozen=True)
class Entry:
    seq: int
    at: str
    event: str
    actor: str = ""
    requester: str = ""
    tool: str = ""
    conversation: str = ""
    call: str = ""
    approval: str = ""
    detail: str = "{}"
    hash: str = ""

    def digest(self, previous: str) -> str:
        """The format is fixed for ever: logs that were written with it must still verify."""
        covered = [self.seq, self.at, self.event, self.actor, self.requester, self.tool]
        covered += [self.conversation, self.call, self.approval, self.detail]
        return hashlib.sha256(json.dumps([previous, *covered], separators=(",", ":")).encode()).hexdigest()


def timestamp(moment: datetime) -> str:
    """Sorts as text in the order of time."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


@dataclass
class Audited:
    """A transaction that holds the audit lock. No other audited change can happen until it ends."""

    tx: Transaction
    now: datetime
    seq: int
    head: str
    frozen: bool
    entries: list[Entry] = field(default_factory=list)

    def record(self, event: str, detail: dict[str, Any], **subject: str) -> None:
        entry = Entry(self.seq + 1, timestamp(self.now), event, detail=json.dumps(detail), **subject)
        self.seq, self.head = entry.seq, entry.digest(self.head)
        self.entries.append(replace(entry, hash=self.head))

    def mark(self) -> tuple[int, int, str]:
        return len(self.entries), self.seq, self.head

    def forget_since(self, mark: tuple[int, int, str]) -> None:
        """Takes back entries of this transaction, for a change that turned out not to be made."""
        kept, self.seq, self.head = mark
        del self.entries[kept:]


@asynccontextmanager
async def audited(database: Database) -> AsyncIterator[Audited]:
    """The entries are committed with the change or not at all. A change to `frozen` needs an entry."""
    async with database.audit_queue, database.transaction() as tx:
        row = await _LOCK.one(tx)
        log = Audited(tx, datetime.fromtimestamp(row.now, UTC), row.seq, row.hash, row.frozen)
        yield log
        if log.entries:
            await _APPEND.run(tx, map(vars, log.entries))
            await _MOVE_HEAD.run(tx, seq=log.seq, hash=log.head, frozen=log.frozen)


async def entries(
    database: Database,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    tool: str | None = None,
    person: str | None = None,
) -> AsyncIterator[Entry]:
    """Oldest first, a page per transaction, so that a long export holds up nobody."""
    wanted: list[ColumnElement[bool]] = []
    if since:
        wanted.append(audit.c.at >= timestamp(since))
    if until:
        wanted.append(audit.c.at < timestamp(until))
    if tool:
        wanted.append(audit.c.tool == tool)
    if person:
        wanted.append(or_(audit.c.actor == person, audit.c.requester == person))
    page = first = select(audit).where(*wanted).order_by(audit.c.seq).limit(_PAGE)
    while True:
        async with database.transaction() as tx:
            rows = (await tx.execute(page)).mappings().all()
        for row in rows:
            yield Entry(**row)
        if len(rows) < _PAGE:
            return
        page = first.where(audit.c.seq > rows[-1]["seq"])


@dataclass(frozen=True)
class Beginning:
    """What the oldest entry follows."""

    after: int = 0
    hash: str = GENESIS
    before: str = ""
    """Retention removed the entries up to `after`, as being older than this."""


async def beginning(tx: Transaction) -> Beginning:
    """As the latest pruning recorded it. That record is an entry, so the chain covers it."""
    if await tx.scalar(select(func.min(audit.c.seq))) == 1:
        return Beginning()
    latest = select(audit.c.detail).where(audit.c.event == PRUNED).order_by(audit.c.seq.desc()).limit(1)
    try:
        detail = json.loads(await tx.scalar(latest) or "{}")
        return Beginning(int(detail["through"]), str(detail["hash"]), str(detail["before"]))
    except (ValueError, KeyError, TypeError):
        return Beginning()


@dataclass(frozen=True)
class Intact:
    count: int
    head: str
    start: Beginning


@dataclass(frozen=True)
class Broken:
    problem: str


async def verify(database: Database, kept: str | None = None) -> Intact | Broken:
    """Whoever can write to the database can also compute a new chain. Only a head `kept` elsewhere reveals that."""
    start: Beginning | None = None
    finding: Intact | Broken | None = None
    while not isinstance(finding, Intact):
        async with database.transaction() as tx:
            earlier, start = start, await beginning(tx)
        if finding and start == earlier:  # otherwise retention was at work meanwhile
            break
        finding = await _verify_from(start, database, kept)
    return finding


async def _verify_from(start: Beginning, database: Database, kept: str | None) -> Intact | Broken:
    async with database.transaction() as tx:
        end = (await tx.execute(select(control))).one_or_none()
    if end is None:
        return Broken("The record of the log's head was removed.")
    seq, head, found = start.after, start.hash, kept in (None, start.hash)
    async for entry in entries(database):
        if entry.seq != seq + 1:
            return Broken(f"Entry {seq + 1} was removed: {entry.seq} follows {seq}.")
        if entry.hash != entry.digest(head) or (entry.seq == end.seq and entry.hash != end.hash):
            return Broken(f"Entry {entry.seq} was changed, or one before it was replaced.")
        seq, head, found = entry.seq, entry.hash, found or entry.hash == kept
    if seq < end.seq:
        return Broken(f"Entries {seq + 1} to {end.seq}, the newest, were removed.")
    if not found:
        pruned = f" Or you kept it before {start.before}, up to when the log is pruned." if start.after else ""
        return Broken(f"No entry has the hash that you kept: the log was rewritten or cut short since then.{pruned}")
    return Intact(seq - start.after, head, start)

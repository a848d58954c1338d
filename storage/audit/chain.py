"""The hash-chained log, and the transaction in which every audited change is made."""

import hashlib
import json
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, bindparam, func, insert, or_, select, text, true, union, update

from storage.audit.redaction import is_erasable, is_redacted, redacted
from storage.database import Database, Transaction, now
from storage.freezes import Freezes
from storage.jobs import claims
from storage.tables import audit, control, conversations

GENESIS = "0" * 64
PRUNED = "pruned"
REDACTED = "redacted"

_LOCK = select(control.c.seq, control.c.hash, control.c.freezes, now().label("now")).with_for_update()
# PostgreSQL locks the rows in the order of FROM, which must be that of every other transaction: the log's first.
_LOCK_WITH_CLAIM = claims.LOCK.select_from(control.join(conversations, true())).add_columns(*_LOCK.selected_columns)
_SET_HEAD = update(control).values(seq=bindparam("head_seq"), hash=bindparam("head"), freezes=bindparam("new_freezes"))
_APPEND = insert(audit)
_APPEND_AND_SET_HEAD = _APPEND.add_cte(_SET_HEAD.cte())


@dataclass(frozen=True)
class AuditEntry:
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
    salt: str = ""
    """Set while the detail holds something that `signoff forget` could erase."""

    def digest(self, previous: str) -> str:
        """An entry's hash. The format is fixed for ever: logs that were written with it must still verify."""
        covered = [self.seq, self.at, self.event, self.actor, self.requester, self.tool]
        covered += [self.conversation, self.call, self.approval]
        covered.append(redacted(self.detail, self.salt) if self.salt else self.detail)
        return hashlib.sha256(json.dumps([previous, *covered], separators=(",", ":")).encode()).hexdigest()


def timestamp(moment: datetime) -> str:
    """A time as the log stores it, in a form that sorts as text."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


@dataclass
class Audited:
    """A transaction that holds the audit lock. No other audited change can happen until it ends."""

    tx: Transaction
    now: datetime
    seq: int
    head: str
    freezes: Freezes
    entries: list[AuditEntry] = field(default_factory=list)

    def record(self, event: str, detail: dict[str, Any], **subject: str) -> None:
        entry = AuditEntry(self.seq + 1, timestamp(self.now), event, detail=json.dumps(detail), **subject)
        if entry.conversation and is_erasable(entry.detail):
            entry = replace(entry, salt=secrets.token_hex(16))
        self.seq, self.head = entry.seq, entry.digest(self.head)
        self.entries.append(replace(entry, hash=self.head))

    def mark(self) -> tuple[int, int, str]:
        return len(self.entries), self.seq, self.head

    def forget_since(self, mark: tuple[int, int, str]) -> None:
        """Takes back entries of this transaction, for a change that turned out not to be made."""
        kept, self.seq, self.head = mark
        del self.entries[kept:]


@asynccontextmanager
async def audited(database: Database, claim: claims.Claim | None = None) -> AsyncIterator[Audited]:
    """Opens a transaction under the audit lock, and commits its entries with it. Changing `freezes` needs an entry.

    With a `claim`, it checks that too, and may raise ClaimLost.
    """
    async with database.audit_queue, database.transaction() as tx:
        row = await claim.check(tx, _LOCK_WITH_CLAIM) if claim else (await tx.execute(_LOCK)).one()
        log = Audited(tx, datetime.fromtimestamp(row.now, UTC), row.seq, row.hash, Freezes.parse(row.freezes))
        yield log
        if log.entries:
            head = {"head_seq": log.seq, "head": log.head, "new_freezes": json.dumps(log.freezes)}
            if database.is_sqlite:
                await tx.execute(_APPEND, [vars(entry) for entry in log.entries])
                await tx.execute(_SET_HEAD, head)
            else:  # one round trip less under the lock
                await tx.execute(_APPEND_AND_SET_HEAD, [vars(entry) | head for entry in log.entries])


async def entries(
    database: Database,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    tool: str | None = None,
    person: str | None = None,
    page_size: int = 1000,
) -> AsyncIterator[AuditEntry]:
    """Yields entries, oldest first. Each page is its own transaction, so that a long export holds up nobody."""
    wanted: list[ColumnElement[bool]] = []
    if since:
        wanted.append(audit.c.at >= timestamp(since))
    if until:
        wanted.append(audit.c.at < timestamp(until))
    if tool:
        wanted.append(audit.c.tool == tool)
    if person:
        wanted.append(or_(names(audit.c.actor, person), names(audit.c.requester, person)))
    columns = text("*")  # an unmigrated database of the first format has no `salt`
    page = first = select(columns).select_from(audit).where(*wanted).order_by(audit.c.seq).limit(page_size)
    while True:
        async with database.transaction() as tx:
            rows = (await tx.execute(page)).mappings().all()
        for row in rows:
            yield AuditEntry(**row)
        if len(rows) < page_size:
            return
        page = first.where(audit.c.seq > rows[-1]["seq"])


def names(column: ColumnElement[str], person: str) -> ColumnElement[bool]:
    """Whether the column names the person. A terminal chat's "cli:ACCOUNT as USER" stands for both."""
    either = (column.startswith(f"{person} as ", autoescape=True), column.endswith(f" as {person}", autoescape=True))
    return or_(column == person, *either)


async def tools(database: Database) -> set[str]:
    """Every tool that an entry is about."""
    async with database.statements() as tx:
        return set(await tx.scalars(select(audit.c.tool).distinct())) - {""}


async def people(database: Database) -> set[str]:
    """Everyone whom an entry names as its actor or requester."""
    async with database.statements() as tx:
        found = await tx.scalars(union(select(audit.c.actor), select(audit.c.requester)))
        return {person for name in found for person in (name, *name.split(" as "))} - {""}


async def span(database: Database) -> tuple[str, str] | None:
    """The times of the oldest and the newest entry."""
    async with database.statements() as tx:
        first, last = (await tx.execute(select(func.min(audit.c.at), func.max(audit.c.at)))).one()
    return (first, last) if first else None


@dataclass(frozen=True)
class Redactions:
    """What the log records of the erasures in it. Those records are entries, so the chain covers them."""

    entries: set[int]
    digests: dict[int, str]
    """For entries that never had a salt, and so no longer fit their hash: the digest of what is left."""

    @classmethod
    async def read(cls, tx: Transaction) -> "Redactions":
        found = cls(set(), {})
        for detail in await tx.scalars(select(audit.c.detail).where(audit.c.event == REDACTED)):
            found.add(detail)
        return found

    def add(self, detail: str) -> None:
        """Takes in the detail of a `REDACTED` entry."""
        with suppress(ValueError, KeyError, TypeError, AttributeError):  # a damaged record vouches for nothing
            record = json.loads(detail)
            self.entries.update(record["entries"])
            self.digests.update({int(seq): digest for seq, digest in record["digests"].items()})

    def problem(self, entry: AuditEntry, previous: str) -> str | None:
        """What is wrong with an entry that follows the hash `previous`, if anything."""
        if entry.digest(previous) != self.digests.get(entry.seq, entry.hash):
            return f"Entry {entry.seq} was changed, or one before it was replaced."
        if not entry.salt and entry.seq not in self.entries and is_redacted(entry.detail):
            return f"Entry {entry.seq} was changed: its details were erased, and no entry records that."
        return None


@dataclass(frozen=True)
class Beginning:
    """What the oldest entry follows."""

    after: int = 0
    hash: str = GENESIS
    before: str = ""
    """Retention removed the entries up to `after`, as being older than this. Empty if it did not."""

    @classmethod
    def after_pruning(cls, detail: str) -> "Beginning":
        """From the detail of a `PRUNED` entry."""
        try:
            record = json.loads(detail)
            return cls(int(record["through"]), str(record["hash"]), str(record["before"]))
        except (ValueError, KeyError, TypeError):
            return cls()


async def beginning(tx: Transaction) -> Beginning:
    """Where the log begins, as the latest pruning recorded it. That record is an entry, so the chain covers it."""
    if await tx.scalar(select(func.min(audit.c.seq))) == 1:
        return Beginning()
    latest = select(audit.c.detail).where(audit.c.event == PRUNED).order_by(audit.c.seq.desc()).limit(1)
    return Beginning.after_pruning(await tx.scalar(latest) or "")


async def hash_of(database: Database, seq: int) -> str:
    """The hash of an entry, or of the one that the log begins after."""
    async with database.statements() as tx:
        found: str | None = await tx.scalar(select(audit.c.hash).where(audit.c.seq == seq))
        return found or (await beginning(tx)).hash


@dataclass(frozen=True)
class Intact:
    count: int
    head: str
    start: Beginning
    redacted: int
    """How many entries have had their details erased."""
    unlinked: int | None
    """The newest entry that fits only the record of its erasure. A head from before that record ends there."""


@dataclass(frozen=True)
class Broken:
    problem: str


async def verify(database: Database, kept: str | None = None) -> Intact | Broken:
    """Checks the hash chain. One that was computed anew is revealed only by a head hash that was `kept` elsewhere."""
    removals: tuple[Beginning, Redactions] | None = None
    finding: Intact | Broken | None = None
    while not isinstance(finding, Intact):
        async with database.transaction() as tx:
            earlier, removals = removals, (await beginning(tx), await Redactions.read(tx))
        if finding and removals == earlier:  # otherwise retention or `signoff forget` was at work meanwhile
            break
        finding = await _verify_from(*removals, database, kept)
    return finding


async def _verify_from(
    start: Beginning, redactions: Redactions, database: Database, kept: str | None
) -> Intact | Broken:
    async with database.transaction() as tx:
        end = (await tx.execute(select(control.c.seq, control.c.hash))).one_or_none()
    if end is None:
        return Broken("The record of the log's head was removed.")
    chain = Chain(start, redactions, kept)
    async for entry in entries(database):
        if problem := chain.add(entry):
            return Broken(problem)
        if entry.seq == end.seq and entry.hash != end.hash:
            return Broken(f"Entry {entry.seq} was changed, or one before it was replaced.")
    if chain.seq < end.seq:
        return Broken(f"Entries {chain.seq + 1} to {end.seq}, the newest, were removed.")
    return chain.finding()


class Chain:
    """Follows the hashes from one entry to the next, in the database or in an export."""

    def __init__(self, start: Beginning, redactions: Redactions, kept: str | None) -> None:
        self.seq, self._head = start.after, start.hash
        self._start = start
        self._redactions = redactions
        self._sought = None if kept == start.hash else kept

    def add(self, entry: AuditEntry) -> str | None:
        """What is wrong with the next entry, if anything."""
        if entry.seq != self.seq + 1:
            return f"Entry {self.seq + 1} was removed: {entry.seq} follows {self.seq}."
        if problem := self._redactions.problem(entry, self._head):
            return problem
        self.seq, self._head = entry.seq, entry.hash
        self._sought = None if self._sought == entry.hash else self._sought
        return None

    def finding(self) -> Intact | Broken:
        """Once every entry has been added."""
        start, redactions = self._start, self._redactions
        if self._sought:
            pruned = f" Or you kept it before {start.before}, up to when the log is pruned." if start.before else ""
            why = "the log was rewritten or cut short since then"
            return Broken(f"No entry has the hash that you kept: {why}.{pruned}")
        remaining = range(start.after + 1, self.seq + 1)
        unlinked = max((each for each in redactions.digests if each in remaining), default=None)
        redacted = sum(each in remaining for each in redactions.entries)
        return Intact(len(remaining), self._head, start, redacted, unlinked)

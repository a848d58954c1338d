"""Detects that the database was restored from a backup, and marks its unfinished work as possibly done already.

Work that was pending at the backup may have been done since, so the gate asks people about marked work. Whatever came
after the backup is lost, a freeze and the running totals included, so tools start frozen.
"""

from sqlalchemy import ColumnElement, and_, bindparam, exists, func, or_, select, text, update
from sqlalchemy.exc import DBAPIError

from storage.audit.chain import Audited, audited
from storage.calls.approvals import UNFINISHED
from storage.database import Database, Transaction, upsert
from storage.freezes import ALL, Freeze, Freezes
from storage.jobs.inbox import NewJob, enqueue
from storage.jobs.types import Wake
from storage.maintenance import highwater
from storage.outbox.cards import redraw_cards
from storage.outbox.queuing import has_pending
from storage.tables import approvals, control, conversations, doubts, jobs, schedules

_MARKED_AT = select(doubts.c.at).where(doubts.c.conversation == bindparam("conversation"))

OVERDUE = 15 * 60.0
"""Seconds. A restored snapshot looks like an outage from inside, so work this late is treated as restored."""

WHY_FROZEN = (
    "Signoff froze them because its database was restored or moved: any later freeze is lost, "
    "and running totals miss the calls made since the backup. An operator ends this with `signoff unfreeze`."
)

_RESTORE = "restore"  # as the actor of a freeze
_HAS_WORK_AHEAD = conversations.c.claimable_at.is_not(None)
# Loading a dump makes the table anew, under another number.
_OBJECTS = text("SELECT oid || '/' || 'control'::regclass::oid FROM pg_database WHERE datname = current_database()")
_CLUSTER = text("SELECT system_identifier FROM pg_control_system()")


async def declare(database: Database, *, by: str = "", sign: str = "The operator said so.") -> int:
    """Records a restore that the operator or an outside sign reports. Returns how many conversations were marked."""
    async with audited(database) as log:
        count = await _record_restore(log, sign, by)
        await _record_location(database, log)
    await highwater.write(database, log.seq, lower=True)
    return count


async def notice(database: Database) -> tuple[str, int] | None:
    """Checks for a restore at start-up, before any job is taken.

    Returns the sign and the number of conversations marked.
    """
    found = None
    async with audited(database) as log:
        former = await log.tx.scalar(select(control.c.location))
        location = await _record_location(database, log)
        mark = await highwater.read(database) if database.is_sqlite else 0
        if former and (former != location or mark is None or mark > log.seq):
            sign = "The database is a copy, or older than when it was last used."
            found = sign, await _record_restore(log, sign)
        else:
            late = log.now.timestamp() - OVERDUE
            # A card's timer does not count: that it expired during an outage is no news.
            work = (jobs.c.conversation == conversations.c.id, ~jobs.c.done, jobs.c.approval.is_(None))
            overdue = (conversations.c.claimable_at < late, exists().where(*work, jobs.c.due_at < late))
            if count := await _mark(log, or_(and_(*overdue), _announces_a_run(late))):
                found = "Work has been due for a long time.", count
                await log.tx.execute(update(control).values(restore_seq=log.seq))
                log.record("restored", {"sign": found[0], "conversations": count})
    if found or not former:
        await highwater.write(database, log.seq, lower=True)
    return found


def why_frozen(freezes: Freezes) -> str:
    """The reason to show people, if a restore froze the tools. A person's own reason stays in the audit log."""
    return WHY_FROZEN if ALL in freezes and freezes[ALL].by == _RESTORE else ""


async def has_served_a_bot(database: Database) -> bool:
    """Whether a bot has ever run on this database. False for one that only `signoff chat` has used."""
    async with database.statements() as tx:
        return await tx.scalar(select(control.c.location)) is not None


async def latest_seq(tx: Transaction) -> int:
    """How far the audit log had got at the last sign of a restore. 0 if there has been none."""
    return await tx.scalar(select(control.c.restore_seq)) or 0


async def marked_at(tx: Transaction, conversation: str) -> float | None:
    """When a restore last marked the conversation's unfinished work as possibly done already. None if none has."""
    at: float | None = await tx.scalar(_MARKED_AT, {"conversation": conversation})
    return at


async def at_work_since(tx: Transaction, conversation: str, moment: float) -> bool:
    """Whether the conversation's running job was stored by `moment`."""
    running = (jobs.c.conversation == conversation, ~jobs.c.done, jobs.c.attempts > 0)
    return bool(await tx.scalar(select(exists().where(*running, jobs.c.created_at <= moment))))


async def _record_location(database: Database, log: Audited) -> str:
    """Records the database's present identity, against which the next restore is detected."""
    location = "file"
    if not database.is_sqlite:
        location = str(await log.tx.scalar(_OBJECTS))
        try:
            async with log.tx.begin_nested():
                location += f"/{await log.tx.scalar(_CLUSTER)}"
        except DBAPIError as error:  # some hosted databases do not allow this query
            if error.connection_invalidated:
                raise
    await log.tx.execute(update(control).values(location=location))
    return location


async def _record_restore(log: Audited, sign: str, by: str = "") -> int:
    """Marks all unfinished work, and freezes the tools. Returns how many conversations were marked."""
    at = log.now.timestamp()
    count = await _mark(log, or_(_HAS_WORK_AHEAD, _announces_a_run(at)))
    await redraw_cards(log.tx, UNFINISHED)  # Slack may show newer cards than the database has
    # The run that looks missed may have taken place.
    await log.tx.execute(update(schedules).where(schedules.c.reached < at).values(reached=at))
    await log.tx.execute(update(control).values(restored_at=at, restore_seq=log.seq))
    log.record("restored", {"sign": sign, "conversations": count}, actor=by)
    log.freezes[ALL] = Freeze(_RESTORE, at)
    log.record("frozen", {"reason": "The database was restored."}, actor=_RESTORE)
    return count


def _announces_a_run(before: float) -> ColumnElement[bool]:
    """Selects conversations whose run has no job yet, because the message that opens it is still in the outbox."""
    return or_(*(has_pending(conversations.c.id, kind, before) for kind in ("announcement", "command_opening")))


async def _mark(log: Audited, *which: ColumnElement[bool]) -> int:
    """Marks these conversations, and wakes those with unfinished approvals. Returns how many were marked."""
    tx, at = log.tx, log.now.timestamp()
    if not (ids := list(await tx.scalars(select(conversations.c.id).where(*which)))):
        return 0
    marking = upsert(tx, doubts).on_conflict_do_update(index_elements=[doubts.c.conversation], set_={"at": at})
    await tx.execute(marking, [{"conversation": each, "at": at} for each in ids])
    unfinished = UNFINISHED, approvals.c.conversation.in_(select(conversations.c.id).where(*which))
    cards = select(approvals.c.conversation, func.min(approvals.c.id)).where(*unfinished)
    for conversation, approval in (await tx.execute(cards.group_by(approvals.c.conversation))).all():
        await enqueue(tx, NewJob(conversation, Wake(approval=approval)))
    return len(ids)


async def restored_since(database: Database, conversation: str, moment: float) -> bool:
    """Whether the conversation had work ahead in a database that was found to be restored after that moment."""
    async with database.transaction() as tx:
        return (await marked_at(tx, conversation) or 0) >= moment


async def job_predates_restore(database: Database, conversation: str) -> bool:
    """Whether the conversation's running job is from before a restore, and so may have been done already."""
    async with database.transaction() as tx:
        at = await marked_at(tx, conversation)
        return at is not None and await at_work_since(tx, conversation, at)

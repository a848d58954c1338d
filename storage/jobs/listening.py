"""What catching up on missed messages needs: how far back it may go, how far it has got, and where to look."""

from dataclasses import dataclass

from sqlalchemy import delete, func, or_, select, update

from storage.database import Database, now, upsert
from storage.tables import catch_up_marks, control, conversations


@dataclass(frozen=True)
class Listening:
    """Times are in seconds, by the database's clock."""

    now: float
    since: float
    """When a bot first ran on this database."""
    restored_at: float
    """The database may have lost its record of messages that were answered before then. 0 if it never was restored."""
    is_first: bool


async def listening(database: Database) -> Listening:
    """Reads the times. It sets `since` to now on a new database, and if a wrong clock had put it in the future."""
    since = control.c.listening_since
    async with database.transaction() as tx:
        begun = await tx.execute(update(control).where(or_(since.is_(None), since > now())).values({since: now()}))
        times = (await tx.execute(select(now(), since, func.coalesce(control.c.restored_at, 0)))).one()
    return Listening(times[0], times[1], times[2], is_first=bool(begun.rowcount))


async def known_channels(database: Database, seconds: float) -> list[str]:
    """The channels with a conversation that was active within so many seconds, the latest first."""
    c = conversations.c
    query = select(c.channel).where(c.channel.is_not(None), c.active_at > now() - seconds).group_by(c.channel)
    async with database.transaction() as tx:
        return list(await tx.scalars(query.order_by(func.max(c.active_at).desc())))


async def read_marks(database: Database, oldest: float) -> dict[str, float]:
    """Up to when each channel and thread has been read. Marks from before `oldest` are deleted."""
    c = catch_up_marks.c
    async with database.transaction() as tx:
        await tx.execute(delete(catch_up_marks).where(c.read_up_to < oldest))
        return dict((await tx.execute(select(c.name, c.read_up_to))).all())


async def mark_read(database: Database, name: str, up_to: float) -> None:
    async with database.transaction() as tx:
        marking = upsert(tx, catch_up_marks).values(name=name, read_up_to=up_to)
        await tx.execute(marking.on_conflict_do_update(index_elements=["name"], set_={"read_up_to": up_to}))

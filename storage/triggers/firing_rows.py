"""Reads and writes the table of alerts that are firing, under the trigger's lock."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, select, update

from storage.database import Transaction, now, upsert
from storage.tables import firings, triggers
from storage.triggers.alert_threads import batches

_f = firings.c


@dataclass(frozen=True)
class Firing:
    fingerprint: str
    subject: str
    run: str
    thread: str
    turn: str | None
    ask_again: bool
    fired_at: float
    resolved_at: float | None


_FIRINGS = select(_f.fingerprint, _f.subject, _f.run, _f.thread, _f.turn, _f.ask_again, _f.fired_at, _f.resolved_at)


async def lock_trigger(tx: Transaction, trigger: str) -> tuple[Sequence[float], float, float]:
    """Locks the trigger across replicas. Returns the times of its runs' starts and of its last notice, and the time."""
    t = triggers.c
    locking = upsert(tx, triggers).values(name=trigger, starts=[], noticed_at=0)
    locking = locking.on_conflict_do_update(index_elements=[t.name], set_={"noticed_at": t.noticed_at})
    starts, noticed_at, moment = (await tx.execute(locking.returning(t.starts, t.noticed_at, now()))).one()
    return starts, noticed_at, moment


async def find_firings(tx: Transaction, trigger: str, *where: ColumnElement[bool]) -> list[Firing]:
    return [Firing(*row) for row in await tx.execute(_FIRINGS.where(_f.trigger == trigger, *where))]


async def known_firings(tx: Transaction, trigger: str, fingerprints: Collection[str]) -> dict[str, Firing]:
    found = [await find_firings(tx, trigger, _f.fingerprint.in_(some)) for some in batches(fingerprints)]
    return {each.fingerprint: each for some in found for each in some}


async def change_firings(tx: Transaction, trigger: str, fingerprints: Collection[str], **columns: float) -> None:
    for some in batches(fingerprints):
        await tx.execute(update(firings).where(_f.trigger == trigger, _f.fingerprint.in_(some)).values(**columns))


async def open_firings(
    tx: Transaction, trigger: str, alerts: Mapping[str, str], run: str, thread: str, at: float
) -> None:
    fresh = {"run": run, "thread": thread, "turn": None, "ask_again": False, "fired_at": at, "resolved_at": None}
    for some in batches(alerts):
        rows = [{"trigger": trigger, "fingerprint": key, "subject": alerts[key], **fresh} for key in some]
        taking = upsert(tx, firings).values(rows)
        await tx.execute(taking.on_conflict_do_update(index_elements=[_f.trigger, _f.fingerprint], set_=fresh))

"""Which alerts are being investigated, and how far each schedule has got. Each change is stored with its job."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import delete, select, update

from storage import restoring
from storage.database import Database, Transaction, now, upsert
from storage.inbox import NewJob, enqueue
from storage.tables import firings, jobs, schedules, triggers

HOUR = 3600.0
_KEPT = 7 * 24 * HOUR  # after its window, so that a late "resolved" still finds its thread
_BATCH = 500

Result = Literal["started", "repeat", "capped"]


@dataclass(frozen=True)
class Allowance:
    trigger: str
    window: float
    per_hour: int


class Firings:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def fire(
        self,
        allowance: Allowance,
        alerts: Mapping[str, str],
        at: float,
        job: Callable[[str, set[str]], NewJob],
        notice: NewJob,
    ) -> Result:
        """Stores one `job(run, fingerprints)` for those of the alerts that are new. Each is a fingerprint and subject.

        Over the cap nothing is remembered, so a later copy can still be investigated, and `notice` is stored once an
        hour. `at` is when the alerts were sent.
        """
        run, this = secrets.token_hex(12), update(triggers).where(triggers.c.name == allowance.trigger)
        result: Result = "repeat"
        async with self._database.transaction() as tx:
            starts, noticed_at, moment = await _lock(tx, allowance.trigger)
            starts = [start for start in starts if start > moment - HOUR]
            attempt = await tx.begin_nested()
            new = await _open(tx, allowance, alerts, at, run)
            if new and len(starts) >= allowance.per_hour:
                await attempt.rollback()
                result = "capped"
                if noticed_at <= moment - HOUR and await enqueue(tx, notice):
                    await tx.execute(this.values(noticed_at=moment))
            elif new and await enqueue(tx, job(run, new)):
                await tx.execute(this.values(starts=[*starts, moment]))
                past = firings.c.fired_at < at - allowance.window - _KEPT
                await tx.execute(delete(firings).where(firings.c.trigger == allowance.trigger, past))
                result = "started"
            if attempt.is_active:
                await attempt.commit()
        if result != "repeat":
            self._database.new_work.set()
        return result

    async def resolve(
        self,
        trigger: str,
        alerts: Mapping[str, str],
        at: float,
        job: Callable[[str, set[str]], NewJob] | None = None,
    ) -> None:
        """Lets the alerts start anew, and stores a `job(run, fingerprints)` for each run that was about some.

        A notice whose fingerprint is unknown stands for all alerts with its subject, since its words may differ.
        """
        f, runs = firings.c, dict[str, set[str]]()
        async with self._database.transaction() as tx:
            await _lock(tx, trigger)
            known = set(await tx.scalars(select(f.fingerprint).where(f.trigger == trigger)))
            still_open = (f.trigger == trigger, f.resolved_at.is_(None), f.fired_at <= at)
            for fingerprint, subject in alerts.items():
                if fingerprint in known or subject:
                    which = f.fingerprint == fingerprint if fingerprint in known else f.subject == subject
                    closing = update(firings).where(*still_open, which).values(resolved_at=at)
                    for run in await tx.scalars(closing.returning(f.run)):
                        runs.setdefault(run, set()).add(fingerprint)
            if job:
                for run, fingerprints in runs.items():
                    await enqueue(tx, job(run, fingerprints))
        self._database.new_work.set()

    async def take_back(self, run: str) -> None:
        """For a run that could not begin, so that the next copy of its alerts starts another."""
        async with self._database.transaction() as tx:
            await tx.execute(delete(firings).where(firings.c.run == run))

    async def end_window(self, allowance: Allowance, run: str, within: float) -> None:
        """Lets a copy of the run's alerts start another in so many seconds, at the latest."""
        f, backdated = firings.c, now() + within - allowance.window
        its_own = (f.trigger == allowance.trigger, f.run == run, f.fired_at > backdated)
        async with self._database.transaction() as tx:
            await tx.execute(update(firings).where(*its_own).values(fired_at=backdated))

    async def in_doubt(self, conversation: str) -> bool:
        """Whether the job under way there is from before a restore, and so may have been done already."""
        async with self._database.transaction() as tx:
            at = await restoring.doubted_at(tx, conversation)
            return at is not None and await restoring.at_work_since(tx, conversation, at)

    async def conversation_of(self, key: str) -> str | None:
        """Where the job with this key ran, or will."""
        async with self._database.transaction() as tx:
            return (await tx.execute(select(jobs.c.conversation).where(jobs.c.key == key))).scalar()

    async def reach(self, schedule: str, due: float, job: NewJob) -> bool:
        """Stores the job unless the schedule has got this far already, or is seen here for the first time."""
        s = schedules.c
        async with self._database.transaction() as tx:
            await tx.execute(upsert(tx, schedules).values(name=schedule, reached=due).on_conflict_do_nothing())
            moved = await tx.execute(update(schedules).where(s.name == schedule, s.reached < due).values(reached=due))
            stored = bool(moved.rowcount) and await enqueue(tx, job)
        if stored:
            self._database.new_work.set()
        return stored


async def _lock(tx: Transaction, trigger: str) -> tuple[Sequence[float], float, float]:
    """Puts the trigger's alerts in one order across replicas. Gives its starts, its last notice, and the time."""
    t = triggers.c
    locking = upsert(tx, triggers).values(name=trigger, starts=[], noticed_at=0)
    locking = locking.on_conflict_do_update(index_elements=[t.name], set_={"noticed_at": t.noticed_at})
    starts, noticed_at, moment = (await tx.execute(locking.returning(t.starts, t.noticed_at, now()))).one()
    return starts, noticed_at, moment


async def _open(tx: Transaction, allowance: Allowance, alerts: Mapping[str, str], at: float, run: str) -> set[str]:
    """The fingerprints that this write took: unknown ones, those resolved since, and those past their window."""
    f, fresh = firings.c, {"run": run, "fired_at": at, "resolved_at": None}
    rows = [{"trigger": allowance.trigger, "fingerprint": key, "subject": alerts[key], **fresh} for key in alerts]
    over = (f.resolved_at < at) | (f.fired_at <= at - allowance.window)
    taken: set[str] = set()
    for start in range(0, len(rows), _BATCH):
        taking = upsert(tx, firings).values(rows[start : start + _BATCH])
        taking = taking.on_conflict_do_update(index_elements=[f.trigger, f.fingerprint], set_=fresh, where=over)
        taken.update(await tx.scalars(taking.returning(f.fingerprint)))
    return taken

"""Stored work: one job at a time per conversation, in order; many conversations at once."""

import asyncio
import math
import time
from collections import deque
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any, Literal, Protocol
from weakref import WeakValueDictionary

from pydantic import BaseModel
from sqlalchemy import Executable, exists, func, or_, select, true, update

from storage.database import Database, Transaction, now, upsert
from storage.errors import ClaimLost, DatabaseUnavailable
from storage.jobs import inbox_sql as sql
from storage.jobs.claims import Claim
from storage.jobs.types import JobPayload, Priority, SharedRecord, Unrun
from storage.tables import conversations, jobs

LEASE_SECONDS = 15.0
RENEW_SECONDS = 1.0
_MAX_CLOCK_SKEW = 60.0
_ACCEPTED_MESSAGE = (jobs.c.priority == int(Priority.MESSAGE), jobs.c.kind.not_in(list(Unrun)))


@dataclass(frozen=True)
class NewJob:
    conversation: str
    payload: JobPayload
    key: str | None = None
    """A second job with the same key is dropped."""
    position: float = 0.0
    """Orders waiting jobs of one priority, such as messages by when they were sent."""
    due_at: float | None = None
    approval: str | None = None
    actor: str | None = None
    """The person who addressed the bot, for a message."""
    channel: str | None = None

    def content(self) -> dict[str, Any]:
        """The columns that its payload fills."""
        payload = self.payload
        return {"kind": payload.kind, "priority": int(payload.priority), "payload": payload.model_dump(mode="json")}


@dataclass(frozen=True)
class Job:
    id: int
    claim: Claim
    kind: str
    payload: dict[str, Any]
    """The payload as it is stored. A handler is given it parsed."""
    progress: SharedRecord
    """What earlier attempts left for this one."""
    due_at: float
    attempt: int
    outages: int
    """How many earlier attempts failed only because a service was down."""
    failures: int
    """How many count towards giving up: those that broke, and crashes that point to it (`storage.jobs.crashes`)."""


@dataclass(frozen=True)
class Recent:
    """A conversation that was active lately, or has work ahead."""

    conversation: str
    state: SharedRecord
    lately_active: bool
    working: bool
    unfinished: bool
    """It is working, or has a timer, as a waiting card has."""


@dataclass(frozen=True)
class Limits:
    backlog: int
    per_minute: int | None


class OverLimit(Exception):
    def __init__(self, limit: Literal["backlog", "per_minute"]) -> None:
        super().__init__(limit)
        self.limit = limit


async def enqueue(tx: Transaction, job: NewJob) -> bool:
    """Stores a job in the caller's transaction. False for a duplicate. After the commit, set `Database.new_work`."""
    return await _enqueue(tx, job) is not None


async def make_claimable(tx: Transaction, job: NewJob) -> None:
    """Creates the job's conversation if need be, and marks it as having work when the job is due."""
    values = {"of": job.conversation, "channel": job.channel, "due": job.due_at}
    await tx.execute(sql.MAKE_CLAIMABLE[tx.dialect.name], values)


async def _enqueue(tx: Transaction, job: NewJob) -> int | None:
    """Stores a job. Returns how many others of its priority wait in its conversation, or None for a duplicate."""
    await make_claimable(tx, job)
    row = {"of": job.conversation, "job_key": job.key, "due": job.due_at, **job.content()}
    row |= {"job_priority": row.pop("priority"), "position": job.position, "approval": job.approval, "actor": job.actor}
    ahead: int | None = await tx.scalar(sql.ADD_JOB[tx.dialect.name], row)
    if ahead is not None and job.payload.priority is Priority.STOP:
        await tx.execute(update(conversations).where(conversations.c.id == job.conversation).values(stopping=True))
    return ahead


async def enqueue_within(
    tx: Transaction, job: NewJob, limits: Limits | None
) -> bool | Literal["backlog", "per_minute"]:
    """Like `enqueue`, but names the limit that the job exceeds, if any. The caller must then take it back."""
    if (ahead := await _enqueue(tx, job)) is None or limits is None:
        return ahead is not None
    if ahead >= limits.backlog:
        return "backlog"
    if limits.per_minute and job.actor:
        lately = jobs.c.created_at > select(now() - 60).scalar_subquery()
        sent = select(func.count()).where(*_ACCEPTED_MESSAGE, jobs.c.actor == job.actor, lately)
        if (await tx.execute(sent)).scalar_one() > limits.per_minute:
            return "per_minute"
    return True


async def cancel_timers(tx: Transaction, approval: str, conversation: str) -> None:
    await tx.execute(sql.CANCEL_TIMERS, {"of": conversation, "approval": approval})


class LocalWorker(Protocol):
    """The worker of this process."""

    def has_room(self) -> bool:
        """Whether it would begin another job at once."""

    def reserve_slot(self) -> AbstractContextManager[None]:
        """While inside, it keeps room for one job, and a shutdown waits for that job."""

    def start(self, jobs: Sequence[Job]) -> None:
        """Begins jobs whose claims are committed."""


class Inbox:
    def __init__(self, database: Database, *, lease: float = LEASE_SECONDS) -> None:
        self._database = database
        self._lease = lease
        self._claims: WeakValueDictionary[str, Claim] = WeakValueDictionary()
        self._stored: deque[str] = deque(maxlen=256)  # most duplicates follow at once, and need no query
        self.new_work = database.new_work
        self.worker: LocalWorker | None = None

    async def add(self, job: NewJob, limits: Limits | None = None) -> bool:
        """Stores the job durably. False for a duplicate. Raises OverLimit, once, for a job that it turns away."""
        if job.key in self._stored:
            return False
        claim = self._claims.get(job.conversation)
        async with AsyncExitStack() as after_commit, self._database.transaction() as tx:
            added = await enqueue_within(tx, job, limits)
            if isinstance(added, str):  # it stays as a finished job, so that it is not refused a second time
                refused = update(jobs).where(jobs.c.key == job.key).values(done=True, payload={}, kind=Unrun.REFUSED)
                await tx.execute(refused)
            if added is True and job.due_at is None:
                await after_commit.enter_async_context(self.take_at_once(tx, job.conversation))
            else:
                after_commit.callback(self.new_work.set)
        if job.key:
            self._stored.append(job.key)
        if isinstance(added, str):
            raise OverLimit(added)
        if added and claim and job.payload.priority is Priority.STOP:
            claim.stop.set()  # another replica learns of it when it next renews or writes
        return added

    @asynccontextmanager
    async def take_at_once(self, tx: Transaction, conversation: str) -> AsyncIterator[None]:
        """Takes a conversation's next job in the transaction that stored it, which saves the job a second one.

        Enter it before the commit, and leave it afterwards. This process's worker then begins the job or, if it had no
        room or the conversation is busy, looks for work.
        """
        worker = self.worker if self.worker and self.worker.has_room() else None
        with worker.reserve_slot() if worker else nullcontext():
            taken = await self._take(tx, sql.CLAIM_IF_FREE, {"of": conversation}) if worker else []
            yield
            if taken and self.worker:
                self.worker.start(taken)
            else:
                self.new_work.set()

    def claim_on(self, conversation: str) -> Claim | None:
        """The claim with which this process is working on the conversation, if it is."""
        return self._claims.get(conversation)

    async def actors(self, conversation: str, before: float = math.inf) -> tuple[set[str], SharedRecord]:
        """Everyone who has addressed the bot in the conversation ahead of that position, and its state."""
        query = select(jobs.c.actor).where(
            jobs.c.conversation == conversation, jobs.c.actor.is_not(None), jobs.c.position < before
        )
        async with self._database.transaction() as tx:
            found = set(await tx.scalars(query.distinct()))
            notes = found and await tx.scalar(select(conversations.c.notes).where(conversations.c.id == conversation))
        return found, SharedRecord(notes or None)

    async def recent(self, channel: str, seconds: float) -> list[Recent]:
        """The channel's conversations that were active within `seconds` or have work ahead, the latest first."""
        c = conversations.c
        lately, working = c.active_at > now() - seconds, or_(c.claimed, c.claimable_at <= now())
        query = select(c.id, c.notes, lately, working, c.claimable_at.is_not(None))
        query = query.where(c.channel == channel, or_(lately, c.claimable_at.is_not(None))).order_by(c.active_at.desc())
        async with self._database.transaction() as tx:
            return [
                Recent(id, SharedRecord(state), *map(bool, flags))
                for id, state, *flags in await tx.execute(query.limit(100))
            ]

    async def any_ready(self, *, only_escalations: bool = False) -> bool:
        """Whether any conversation has a job due. It is one statement, where a `take` that finds none is three."""
        async with self._database.statements() as tx:
            return await tx.scalar(sql.FIRST_ESCALATION if only_escalations else sql.FIRST_READY) is not None

    async def take(
        self, limit: int, *, running: Collection[str] = (), take_over: bool = True, only_escalations: bool = False
    ) -> list[Job]:
        """Claims the conversations that have waited longest, and gives the next job of each.

        One whose lease has ended is left to its holder if the caller is still `running` it, or without `take_over`.
        """
        claiming = sql.claim(take_over=take_over, only_escalations=only_escalations)
        async with self._database.transaction() as tx:
            return await self._take(tx, claiming, {"limit": limit, "running": list(running)})

    async def _take(self, tx: Transaction, claiming: Executable, values: dict[str, Any]) -> list[Job]:
        claims, until = {}, time.monotonic() + self._lease
        for row in await tx.execute(claiming, values | {"lease": self._lease}):
            claim = Claim(row.id, row.fence, SharedRecord(row.notes), leased_until=until, is_blank=row.fence == 1)
            claim.message_edits.extend(row.message_edits or ())
            if row.stopping:
                claim.stop.set()
            claims[row.id] = self._claims[row.id] = claim
        rows = await tx.execute(sql.BEGIN_NEXT_JOBS, {"claimed": list(claims)}) if claims else ()
        taken = [
            Job(id, claims[conversation], kind, payload, SharedRecord(progress), *rest)
            for id, conversation, kind, payload, progress, *rest in rows
        ]
        for idle in claims.keys() - {job.claim.conversation for job in taken}:
            await _release(tx, claims[idle])
        return taken

    async def renew(self, claims: Collection[Claim]) -> None:
        """Extends the leases, and sets `stop` on those that someone has stopped."""
        held = {(claim.conversation, claim.fence): claim for claim in claims}
        async with self._database.statements() as tx:
            for row in await tx.execute(sql.RENEW, {"held": list(held), "lease": self._lease}):
                if row.stopping:
                    held[row.id, row.fence].stop.set()

    async def unblock(self) -> None:
        """Ends the locks with which a frozen replica would keep its conversations, or all others, from going on."""
        await self._database.end_stalled_sessions()

    async def sync_clock(self) -> None:
        await self._database.sync_clock()

    def time(self) -> float:
        """Seconds since the epoch by the database's clock, with no query."""
        return self._database.time()

    async def confirm(self, claim: Claim) -> None:
        """Raises ClaimLost if another worker has the claim. Call it just before an effect outside the database."""
        if time.monotonic() < claim.leased_until - self._lease / 3:  # nobody else can have it yet
            return
        async with self._database.transaction() as tx:
            await claim.check(tx)

    async def save_progress(self, job: Job, progress: BaseModel) -> None:
        """Leaves something for a later attempt at this job."""
        job.progress.write(progress)
        async with self._database.transaction() as tx:
            await job.claim.check(tx)
            await _change(tx, job, notes=job.progress.stored)

    async def save_state(self, claim: Claim, state: BaseModel) -> None:
        """Stores part of the conversation's state now, rather than when the job is finished."""
        claim.state.write(state)
        async with self._database.transaction() as tx:
            await claim.check(tx)
            await tx.execute(
                update(conversations).where(sql.c.id == claim.conversation).values(notes=claim.state.stored)
            )

    async def finish(self, job: Job) -> None:
        async with self._database.transaction() as tx:
            await job.claim.check(tx)
            await _change(tx, job, done=True, payload={}, notes={})
            more = await _release(tx, job.claim, notes=job.claim.state.stored)
        if more:
            self.new_work.set()

    async def postpone(self, job: Job, delay: float, *, outage: bool) -> None:
        """Gives the job back, still first in its conversation."""
        async with self._database.transaction() as tx:
            await job.claim.check(tx)
            await _change(tx, job, outages=job.outages + outage, failures=job.failures + (not outage))
            await _release(tx, job.claim, delay)
        asyncio.get_running_loop().call_later(delay + 0.01, self.new_work.set)

    async def set_failures(self, job: Job, failures: int) -> None:
        async with self._database.transaction() as tx:
            await job.claim.check(tx)
            await _change(tx, job, failures=failures)

    async def drop_waiting(
        self, job: Job, *priorities: Priority, earlier_only: bool = False, before: float | None = None
    ) -> int:
        """Ends the conversation's other jobs of these priorities unrun, and says how many of them there were.

        With `before`, only those ahead of that position.
        """
        others = jobs.c.id < job.id if earlier_only else jobs.c.id != job.id
        waiting = (
            jobs.c.conversation == job.claim.conversation,
            ~jobs.c.done,
            jobs.c.priority.in_(map(int, priorities)),
            others,
            true() if before is None else jobs.c.position < before,
        )
        async with self._database.transaction() as tx:
            await job.claim.check(tx)
            return (await tx.execute(update(jobs).where(*waiting).values(done=True, payload={}))).rowcount

    async def recover(self) -> None:
        """Ends every job's lease now, but no `hold`. Only for a process that is the database's sole worker.

        Jobs that were stored while the clock was ahead become due too.
        """
        c = conversations.c
        ahead = (jobs.c.created_at > now() + _MAX_CLOCK_SKEW, jobs.c.approval.is_(None))
        stranded = exists().where(jobs.c.conversation == c.id, ~jobs.c.done, *ahead)
        begun = exists().where(jobs.c.conversation == c.id, ~jobs.c.done, jobs.c.attempts > 0)
        async with self._database.transaction() as tx:
            await tx.execute(update(conversations).where(c.claimed, begun).values(claimed=False, claimable_at=0))
            await tx.execute(update(conversations).where(~c.claimed, stranded).values(claimable_at=0))
            await tx.execute(update(jobs).where(*ahead).values(created_at=now(), due_at=now()))

    async def interrupt(self, conversation: str) -> None:
        """Has whoever holds the conversation stop. Unlike a stop job, it leaves nothing behind for the next holder."""
        c = conversations.c
        async with self._database.transaction() as tx:
            await tx.execute(update(conversations).where(c.id == conversation, c.claimed).values(stopping=True))

    @asynccontextmanager
    async def hold(self, conversation: str) -> AsyncIterator[Claim]:
        """A claim for a caller that is not the worker, renewed while inside. Raises ClaimLost if it is busy."""
        c, until = conversations.c, now() + self._lease
        async with self._database.transaction() as tx:
            fence = await tx.scalar(
                upsert(tx, conversations)
                .values(sql.NEW_CONVERSATION | {"id": conversation, "claimable_at": until, "claimed": True, "fence": 1})
                .on_conflict_do_update(
                    index_elements=[c.id],
                    set_={"claimed": True, "fence": c.fence + 1, "claimable_at": until},
                    where=or_(~c.claimed, c.claimable_at <= now()),
                )
                .returning(c.fence)
            )
        if fence is None:
            raise ClaimLost(conversation)
        claim = Claim(conversation, fence)
        done = asyncio.Event()
        renewing = asyncio.create_task(self._renew_until(done, claim))
        try:
            yield claim
        finally:
            done.set()
            await renewing
            async with self._database.transaction() as tx:
                await _release(tx, claim)

    async def _renew_until(self, done: asyncio.Event, claim: Claim) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(min(RENEW_SECONDS, self._lease / 3)):
                    await done.wait()
                return
            with suppress(DatabaseUnavailable):  # the holder's own writes report an outage that lasts
                await self.renew([claim])


async def _change(tx: Transaction, job: Job, **columns: Any) -> None:
    await tx.execute(sql.CHANGE_JOB, {"job": job.id, **columns})


async def _release(tx: Transaction, claim: Claim, delay: float = 0, **columns: Any) -> bool:
    """Ends a claim. True if the conversation has another job due, for which it queues again behind the others."""
    values = {"of": claim.conversation, "held": claim.fence, "delay": delay}
    return bool(await tx.scalar(sql.RELEASE, values | columns))

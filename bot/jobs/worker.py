"""Takes jobs from the inbox and runs their handlers, with retries."""

import asyncio
import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from contextvars import Context, copy_context
from dataclasses import replace

from tenacity import AsyncRetrying, retry_if_exception_type, wait_exponential

from bot.jobs.backoff import backoff
from bot.jobs.backpressure import BURST, AckBackpressure
from bot.jobs.handlers import Handlers, Outage
from bot.jobs.slots import Slots
from bot.telemetry import logs
from bot.timings import Timings
from storage.errors import ClaimLost, DatabaseUnavailable, Draining
from storage.jobs.crashes import CrashCount, Suspects
from storage.jobs.inbox import Inbox, Job
from storage.jobs.types import Escalate, SendPage

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0
UNBLOCK_SECONDS = 5.0
RECONNECT_SECONDS = 3.0
"""After an outage of the database, how long the other replicas get to renew the leases that ended during it."""
MAX_BACKOFF = 30.0
ESCALATION_SLOTS = 20
"""Jobs of escalation that may run beyond the capacity, since an incident is when a worker is full."""
_ESCALATION_KINDS = (Escalate.kind, SendPage.kind)


class Worker:
    def __init__(
        self,
        inbox: Inbox,
        handlers: Handlers,
        timings: Timings,
        *,
        backpressure: AckBackpressure | None = None,
        capacity: int = 200,
    ) -> None:
        self._inbox = inbox
        self._handlers = handlers
        self._backpressure = backpressure or AckBackpressure()
        self._capacity = capacity
        self._slots = Slots(capacity, inbox.new_work.set)
        self._timings = timings
        self._running: dict[asyncio.Task[None], Job] = {}
        self._reserved: set[asyncio.Future[None]] = set()
        """One for each job that is being claimed by the transaction that stores it."""
        self._suspects = Suspects()
        self._draining = self._is_taking = False
        self._take_over_from = 0.0
        self._context = Context()
        """What each job's task begins with, so that it inherits nothing from a listener that hands it over."""

    async def run(self) -> None:
        """Until `drain` has been called and the jobs under way have ended. Cancelling it cuts them short."""
        upkeep = [asyncio.create_task(self._renew()), asyncio.create_task(self._unblock())]
        self._inbox.worker, self._context = self, copy_context()
        try:
            while not self._draining:
                woken = self._is_taking = self._inbox.new_work.is_set()
                self._inbox.new_work.clear()
                calm = await self._backpressure.wait_for_acks()
                await self._take(woken, self._capacity + ESCALATION_SLOTS if calm else BURST)
                self._is_taking = False
                with suppress(TimeoutError):
                    async with asyncio.timeout(POLL_SECONDS):
                        await self._inbox.new_work.wait()
            while under_way := [*self._running, *self._reserved]:
                await asyncio.wait(under_way)
        finally:
            self._inbox.worker = None
            tasks = [*upkeep, *self._running]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def drain(self) -> None:
        """No more jobs are taken, and those under way begin no more tool calls."""
        self._draining = True
        for job in self._running.values():
            job.claim.draining.set()
        self._inbox.new_work.set()

    def has_room(self) -> bool:
        """Whether a new job may begin at once. While others wait to be taken, it must take its turn with them."""
        others_wait = self._is_taking or self._inbox.new_work.is_set()
        return self._free_slots > 0 and self._backpressure.is_calm and not (self._draining or others_wait)

    @contextmanager
    def reserve_slot(self) -> Iterator[None]:
        """While inside, it keeps room for one job, and a shutdown waits for that job."""
        self._reserved.add(reservation := asyncio.Future[None]())
        try:
            yield
        finally:
            self._reserved.remove(reservation)
            reservation.set_result(None)

    def start(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            if self._draining:
                job.claim.draining.set()
            task = asyncio.create_task(self._process(job), context=self._context.copy())
            self._running[task] = job
            task.add_done_callback(self._ended)

    @property
    def _free_slots(self) -> int:
        return self._capacity - len(self._running) - len(self._reserved) + self._slots.sleeping

    async def _take(self, woken: bool, at_most: int) -> None:
        if self._free_slots + ESCALATION_SLOTS <= 0:
            return
        full, take_over, jobs = self._free_slots <= 0, time.monotonic() >= self._take_over_from, []
        try:
            if (woken and not full) or await self._inbox.any_ready(only_escalations=full):
                self._is_taking, full = True, self._free_slots <= 0  # a slot may have been reserved meanwhile
                limit = max(min(self._free_slots + full * ESCALATION_SLOTS, at_most), 0)
                running = [job.claim.conversation for job in self._running.values()]
                jobs = await self._inbox.take(limit, running=running, take_over=take_over, only_escalations=full)
        except DatabaseUnavailable as error:
            log.warning("The database is unavailable: %s", error)
            self._take_over_from = math.inf
            return
        self._take_over_from = min(self._take_over_from, time.monotonic() + RECONNECT_SECONDS)
        self.start(jobs)

    def _ended(self, task: asyncio.Task[None]) -> None:
        if self._free_slots <= 0:
            self._inbox.new_work.set()
        del self._running[task]

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                if self._running:
                    await self._inbox.renew([job.claim for job in self._running.values()])
            except Exception as error:  # were this loop to end, every long job would lose its lease
                log.warning("Leases could not be renewed: %s", error)

    async def _unblock(self) -> None:
        while True:
            await asyncio.sleep(UNBLOCK_SECONDS)
            try:
                await self._inbox.unblock()
                await self._inbox.sync_clock()
            except Exception as error:
                log.warning("Could not look for the locks of frozen replicas, or read the clock: %s", error)

    async def _process(self, job: Job) -> None:
        logs.conversation.set(job.claim.conversation)
        count = CrashCount(self._inbox, job, self._suspects)
        try:
            async with nullcontext() if job.kind in _ESCALATION_KINDS else self._slots.hold():
                await self._attempt(job, count)
        except asyncio.CancelledError:
            # We are shutting down. Hand the job on now, rather than when its lease ends.
            with suppress(ClaimLost, DatabaseUnavailable, TimeoutError):
                async with asyncio.timeout(2):
                    await self._postpone(job, count, 0, outage=True)
            raise
        except ClaimLost:
            log.warning("Another worker has taken over job %s", job.id)
        except DatabaseUnavailable as error:
            log.warning("Job %s is taken up again when its lease ends. The database is unavailable: %s", job.id, error)

    async def _attempt(self, job: Job, count: CrashCount) -> None:
        exhausted = job.failures >= self._timings.max_job_failures or job.attempt > self._timings.max_job_attempts
        try:
            if exhausted:
                log.error("Job %s is given up after %s attempts", job.id, job.attempt - 1)
                await self._handlers.give_up(job)
            else:
                async with count.running():
                    await self._handlers.run(job)
            await self._inbox.finish(job)
        except ClaimLost:
            raise
        except Draining:
            log.info("Job %s is left for the next process, with its calls that have not begun", job.id)
            await self._postpone(job, count, 0, outage=True)
        except (Outage, DatabaseUnavailable) as error:
            log.warning("Job %s will be tried again: %s", job.id, error)
            await self._postpone(job, count, self._backoff(job), outage=True)
        except Exception:
            log.exception("Job %s broke", job.id)
            await (
                self._inbox.finish(job) if exhausted else self._postpone(job, count, self._backoff(job), outage=False)
            )

    async def _postpone(self, job: Job, count: CrashCount, delay: float, *, outage: bool) -> None:
        """Waits out an outage of the database, since an attempt that is not given back looks like a crash."""
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(DatabaseUnavailable),
            wait=wait_exponential(multiplier=0.1, max=POLL_SECONDS),
            stop=lambda _: self._draining,
            reraise=True,
        )
        await retrying(self._inbox.postpone, replace(job, failures=count.failures), delay, outage=outage)

    def _backoff(self, job: Job) -> float:
        return backoff(job.attempt, first=self._timings.job_backoff, longest=MAX_BACKOFF)

"""A job is claimed in the transaction that stores it, but only if it could not pass anyone or be kept waiting."""

import asyncio
from contextlib import ExitStack, asynccontextmanager

import pytest
from sqlalchemy import select

from agents.tasks import in_background
from bot.jobs.backpressure import BURST, AckBackpressure
from bot.jobs.handlers import Handler, Handlers
from bot.jobs.worker import Worker
from bot.timings import Timings
from storage.jobs.inbox import Inbox, Limits, NewJob, OverLimit
from storage.migrations import open_database
from storage.tables import conversations, jobs
from tests.rig.jobs import Named


class Bot:
    def __init__(self, database):
        self.database, self.inbox, self.backpressure = database, Inbox(database), AckBackpressure()
        self.begun, self.may_end = asyncio.Queue(), asyncio.Event()

    @asynccontextmanager
    async def working(self, **options):
        async def handle(_, job):
            self.begun.put_nowait(job.name)
            await self.may_end.wait()

        handlers = Handlers([Handler(Named, handle)])
        self.worker = Worker(self.inbox, handlers, Timings(), backpressure=self.backpressure, **options)
        async with in_background(self.worker.run()) as running:
            await asyncio.sleep(0)
            yield running

    async def is_claimed_as_it_is_stored(self, conversation, name):
        taken, start, storing = [], self.worker.start, asyncio.current_task()
        self.worker.start = lambda jobs: (taken.extend(jobs if asyncio.current_task() is storing else []), start(jobs))
        await self.inbox.add(NewJob(conversation, Named(name=name)))
        self.worker.start = start
        return [job.payload["name"] for job in taken] == [name]

    @asynccontextmanager
    async def about_to_commit(self, *names):
        """Inside, a job of each name has been written to a conversation of that name, and is not yet committed."""
        transaction, written, may_commit = self.database.transaction, asyncio.Queue(), asyncio.Event()

        @asynccontextmanager
        async def held():
            async with transaction() as tx:
                yield tx
                written.put_nowait(None)
                await may_commit.wait()

        self.database.transaction = held
        async with asyncio.TaskGroup() as adding:
            for name in names:
                adding.create_task(self.inbox.add(NewJob(name, Named(name=name))))
                await written.get()
            yield
            may_commit.set()


@pytest.fixture
async def database(database_url):
    async with open_database(database_url) as database:
        yield database


@pytest.fixture
def bot(database):
    return Bot(database)


async def test_a_job_begins_at_once_and_the_next_of_its_conversation_after_it(bot):
    async with bot.working():
        assert await bot.is_claimed_as_it_is_stored("a", "first")
        assert not await bot.is_claimed_as_it_is_stored("a", "second")
        assert await bot.begun.get() == "first"
        assert bot.begun.empty()
        bot.may_end.set()
        assert await bot.begun.get() == "second"


async def test_a_job_that_a_full_worker_cannot_begin_is_left_for_other_replicas(bot, database):
    async with bot.working(capacity=1):
        assert await bot.is_claimed_as_it_is_stored("a", "first")
        assert not await bot.is_claimed_as_it_is_stored("b", "second")
        taken = await Inbox(database).take(2)
        assert [job.payload["name"] for job in taken] == ["second"]


async def test_jobs_that_are_stored_together_do_not_share_the_last_slot(postgres_url):
    async with open_database(postgres_url) as database:
        bot = Bot(database)
        async with bot.working(capacity=1):
            async with bot.about_to_commit("first", "second"):
                pass
            taken = await Inbox(database).take(2)
            assert [job.payload["name"] for job in taken] == ["second"]


async def test_a_job_that_is_being_stored_as_a_shutdown_begins_is_not_left_claimed(bot, database):
    async with bot.working() as running:
        async with bot.about_to_commit("last"):
            bot.worker.drain()
            for _ in range(20):  # enough for an idle worker to end
                await asyncio.sleep(0)
        bot.may_end.set()
        await running
    async with database.statements() as tx:
        assert (await tx.scalars(select(conversations.c.claimed))).all() == [False]


async def test_no_job_is_begun_during_a_burst_of_events_or_a_shutdown(bot):
    async with bot.working():
        with ExitStack() as burst:
            for _ in range(BURST):
                burst.enter_context(bot.backpressure.pending_ack())
            assert not await bot.is_claimed_as_it_is_stored("a", "in a burst")
        assert await bot.begun.get() == "in a burst"
        bot.worker.drain()
        assert not await bot.is_claimed_as_it_is_stored("b", "in a shutdown")


async def test_a_job_that_is_refused_is_not_begun_and_leaves_no_claim(bot, database):
    async with bot.working():
        with pytest.raises(OverLimit):
            await bot.inbox.add(NewJob("a", Named(), "key"), Limits(backlog=0, per_minute=None))
    async with database.statements() as tx:
        assert (
            await tx.execute(
                select(jobs.c.attempts, conversations.c.claimed).join_from(
                    jobs, conversations, jobs.c.conversation == conversations.c.id
                )
            )
        ).all() == [(0, False)]

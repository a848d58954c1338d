"""Which crashes get a job given up. A process here is a worker that is cancelled and hands nothing back."""

import asyncio
from contextlib import suppress
from unittest.mock import AsyncMock, patch

import pytest

from bot.jobs.handlers import Handler, Handlers
from bot.jobs.worker import Worker
from bot.timings import Timings
from storage.errors import DatabaseUnavailable
from storage.jobs.crashes import GROUP_SIZES, SUSPECT_AFTER, note_step_stored, waiting_for_model
from storage.jobs.inbox import Inbox, NewJob
from storage.migrations import open_database
from tests.rig.jobs import Named

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

ENOUGH = SUSPECT_AFTER + len(GROUP_SIZES) + Timings.max_job_failures


class Processes:
    def __init__(self, inbox):
        self.inbox = inbox
        self.crashes = 0
        self.begun = set()
        self._over = asyncio.Event()

    async def crash(self):
        self.crashes += not self._over.is_set()
        self._over.set()
        await asyncio.Future()

    async def run(self, **jobs):
        """Starts one after another until every job has ended, and says how each did."""
        endings = {}

        def end(job, ending):
            endings[job.claim.conversation] = ending
            if len(endings) == len(jobs):
                self._over.set()

        async def handle(job, _):
            self.begun.add(job.claim.conversation)
            await jobs[job.claim.conversation](job)
            end(job, "handled")

        async def give_up(job, _):
            end(job, "given up")

        for conversation in jobs:
            await self.inbox.add(NewJob(conversation, Named()))
        while len(endings) < len(jobs):
            self._over, self.begun = asyncio.Event(), set()
            worker = Worker(self.inbox, Handlers([Handler(Named, handle, give_up)]), Timings(job_backoff=0))
            working = asyncio.create_task(worker.run())
            await self._over.wait()
            with patch.object(self.inbox, "postpone", AsyncMock()), suppress(asyncio.CancelledError):
                working.cancel()
                await working
            await self.inbox.recover()
        return endings


@pytest.fixture
async def processes(database_url):
    async with open_database(database_url) as database:
        yield Processes(Inbox(database))


async def test_a_job_that_crashes_the_process_does_not_get_its_neighbours_given_up(processes, monkeypatch):
    """Even neighbours that are slow, and so are at work in every one of its crashes."""
    monkeypatch.setattr("storage.jobs.crashes.MAX_TURN_SECONDS", 0.01)

    async def slow(_):
        if processes.crashes < ENOUGH:
            await asyncio.Future()

    endings = await processes.run(before=slow, poison=lambda _: processes.crash(), after=slow)
    assert (endings, processes.crashes) == ({"before": "handled", "poison": "given up", "after": "handled"}, ENOUGH)


async def test_jobs_that_met_the_same_crashes_work_side_by_side_in_ever_smaller_groups(processes, monkeypatch):
    monkeypatch.setattr("storage.jobs.crashes.GROUP_SIZES", (4, 2))
    expected, groups = [4, 4, 4, 2], []

    async def work(_):
        if processes.crashes == len(expected):
            return
        if len(processes.begun) == expected[processes.crashes]:
            await processes.inbox.any_ready()  # any that were let in beside them begin meanwhile
            groups.append(len(processes.begun))
            await processes.crash()
        await asyncio.Future()

    endings = await processes.run(a=work, b=work, c=work, d=work)
    assert (set(endings.values()), groups) == ({"handled"}, expected)


async def test_a_suspect_that_gets_further_makes_room_at_once(processes, monkeypatch):
    monkeypatch.setattr("storage.jobs.crashes.GROUP_SIZES", ())
    both_at_work = asyncio.Barrier(2)

    async def work(_):
        if processes.crashes < SUSPECT_AFTER:
            await processes.crash()
        await note_step_stored()
        await both_at_work.wait()

    monkeypatch.setattr("storage.jobs.crashes.MAX_TURN_SECONDS", 3600)
    assert await processes.run(a=work, b=work) == {"a": "handled", "b": "handled"}


async def test_crashes_while_it_waits_for_the_model_do_not_count(processes):
    async def ask(_):
        async with waiting_for_model():
            if processes.crashes < 2 * ENOUGH:
                await processes.crash()

    assert await processes.run(ask=ask) == {"ask": "handled"}


async def test_crashes_after_the_model_has_replied_count(processes):
    async def ask(_):
        async with waiting_for_model():
            pass
        await processes.crash()

    assert (await processes.run(ask=ask), processes.crashes) == ({"ask": "given up"}, ENOUGH)


async def test_crashes_at_different_steps_do_not_add_up(processes):
    async def long(job):
        if job.attempt % 4 == 0:
            await note_step_stored()
        if processes.crashes < 2 * ENOUGH:
            await processes.crash()

    assert await processes.run(long=long) == {"long": "handled"}


async def test_an_outage_of_the_database_is_no_crash_even_if_the_job_cannot_be_given_back_at_once(processes):
    postpone, refused = processes.inbox.postpone, set()

    async def fails_at_first(job, delay, outage):
        if job.attempt not in refused:
            refused.add(job.attempt)
            raise DatabaseUnavailable
        await postpone(job, delay, outage=outage)

    async def unlucky(job):
        if job.attempt <= SUSPECT_AFTER:
            await processes.crash()
        if job.attempt <= ENOUGH:
            raise DatabaseUnavailable

    processes.inbox.postpone = fails_at_first
    assert await processes.run(unlucky=unlucky) == {"unlucky": "handled"}

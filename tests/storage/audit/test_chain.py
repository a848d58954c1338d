import asyncio
import hashlib
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import text

from storage.audit import chain
from storage.jobs.inbox import Inbox, NewJob, enqueue
from storage.jobs.types import Wake
from storage.migrations import open_database


async def record(database, event, **subject):
    async with chain.audited(database) as log:
        log.record(event, {"note": "naïve \0 \ud800"}, **subject)


async def execute(database, *statements):
    async with database.transaction() as tx:
        for statement in statements:
            await tx.execute(text(statement))


@pytest.fixture
async def log(database):
    for number in range(1, 6):
        await record(database, f"event {number}", actor=f"U{number}", requester="U1", tool=f"tool{number % 2}")
    return database


@pytest.mark.parametrize(
    ("tampering", "finding"),
    [
        ("UPDATE audit SET actor = 'U9' WHERE seq = 2", "Entry 2 was changed"),
        ("UPDATE audit SET detail = '{}' WHERE seq = 5", "Entry 5 was changed"),
        ("DELETE FROM audit WHERE seq = 1", "Entry 1 was removed"),
        ("DELETE FROM audit WHERE seq = 3", "Entry 3 was removed"),
        ("DELETE FROM audit WHERE seq > 3", "Entries 4 to 5"),
        ("DELETE FROM audit", "Entries 1 to 5"),
    ],
)
async def test_a_changed_or_removed_row_is_found(log, tampering, finding):
    assert (await chain.verify(log)).count == 5
    await execute(log, tampering)
    assert finding in (await chain.verify(log)).problem


async def test_a_head_kept_elsewhere_reveals_a_rewritten_log(log):
    kept = (await chain.verify(log)).head
    await record(log, "later")
    assert isinstance(await chain.verify(log, kept), chain.Intact)
    await execute(log, "DELETE FROM audit", f"UPDATE control SET seq = 0, hash = '{chain.GENESIS}'")
    await record(log, "a kinder history")
    assert isinstance(await chain.verify(log), chain.Intact)
    assert isinstance(await chain.verify(log, kept), chain.Broken)


async def test_a_change_that_fails_leaves_no_entry(log):
    async def failing():
        async with chain.audited(log) as change:
            change.record("never", {})
            raise RuntimeError

    with pytest.raises(RuntimeError):
        await failing()
    assert (await chain.verify(log)).count == 5


async def test_replicas_write_one_chain(database, database_url):
    async with open_database(database_url) as other:
        await asyncio.gather(*(record(each, "event") for each in [database, other] * 15))
    assert (await chain.verify(database)).count == 30


async def test_filters_and_pages(log):
    async def found(**filters):
        return [entry.seq async for entry in chain.entries(log, page_size=2, **filters)]

    soon = datetime.now(UTC) + timedelta(minutes=1)
    assert await found(until=soon, person="U1") == [1, 2, 3, 4, 5]
    assert await found(since=soon) == []
    assert await found(tool="tool1") == [1, 3, 5]
    assert await found(tool="tool0", person="U4") == [4]


def test_the_hash_is_the_documented_one():
    covered = f'["{chain.GENESIS}",1,"t","voted","U1","","","","","","{{}}"]'
    assert (
        chain.AuditEntry(1, "t", "voted", actor="U1").digest(chain.GENESIS)
        == hashlib.sha256(covered.encode()).hexdigest()
    )


async def test_the_log_is_locked_before_the_claim_as_in_a_transaction_that_locks_them_apart(postgres_url):
    """A vote holds the log's lock, and then needs the conversation's row to queue its wake-up."""
    async with (
        open_database(postgres_url) as voting,
        open_database(postgres_url) as gate,
        Inbox(gate).hold("c") as claim,
    ):

        async def pass_the_gate():
            async with chain.audited(gate, claim) as log:
                log.record("second", {})

        async with chain.audited(voting) as log:
            passing = asyncio.create_task(pass_the_gate())
            blocked = text("SELECT count(*) FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))")
            while not await log.tx.scalar(blocked):
                assert not passing.done()
            await enqueue(log.tx, NewJob("c", Wake()))
            log.record("first", {})
        await passing
        assert [entry.event async for entry in chain.entries(gate)] == ["first", "second"]
        assert isinstance(await chain.verify(gate), chain.Intact)

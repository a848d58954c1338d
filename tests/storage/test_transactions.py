import asyncio
from contextlib import suppress

import pytest
from sqlalchemy import func, insert, select, text
from sqlalchemy.exc import IntegrityError

from storage.database import POOL_SIZE
from storage.errors import DatabaseUnavailable
from storage.migrations import open_database
from storage.tables import requests

ADD = insert(requests)
COUNT = select(func.count()).select_from(requests)


def request(id, reply=None):
    return {"id": id, "conversation": "c", "key": id, "digest": "100%s é", "reply": reply, "created_at": 1.5}


async def test_a_failure_undoes_the_transaction_and_shows_no_value(database):
    with pytest.raises(IntegrityError) as caught:  # noqa: PT012
        async with database.transaction() as tx:
            await tx.execute(ADD, request("a"))
            await tx.execute(ADD, request("a", "private words"))
    assert "private words" not in str(caught.value)
    async with database.statements() as tx:
        assert await tx.scalar(COUNT) == 0


@pytest.mark.parametrize("cancellations", [1, 2, 5])
async def test_a_transaction_that_is_cancelled_at_any_point_is_whole_or_absent(database, cancellations):
    async def write(name, begun):
        begun.set()
        async with database.transaction() as tx:
            await tx.execute(ADD, request(f"{name} a"))
            await tx.execute(ADD, request(f"{name} b"))

    for ticks in range(30):
        writing = asyncio.create_task(write(ticks, begun := asyncio.Event()))
        await begun.wait()
        for _ in range(ticks):
            await asyncio.sleep(0.0001)
        cancelled = writing.cancel()
        for _ in range(cancellations - 1):
            await asyncio.sleep(0)
            writing.cancel()
        with suppress(asyncio.CancelledError):
            await writing
        assert writing.cancelled() == cancelled
        async with database.transaction() as tx:
            assert await tx.scalar(COUNT) % 2 == 0
    await asyncio.gather(*(write(f"then {number}", asyncio.Event()) for number in range(2 * POOL_SIZE)))


@pytest.mark.parametrize("how", ["transaction", "statements"])
async def test_one_lost_connection_renews_them_all(postgres_url, how):
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid()"
    async with open_database(postgres_url) as database, open_database(postgres_url) as outside:

        async def use_all():
            together = asyncio.Barrier(POOL_SIZE)

            async def use():
                async with getattr(database, how)() as tx:
                    await together.wait()
                    return await tx.scalar(COUNT)

            return await asyncio.gather(*(use() for _ in range(POOL_SIZE)))

        await use_all()
        async with outside.statements() as tx:
            await tx.execute(text(f"SELECT pg_terminate_backend(pid, 5000) {others}"))
        with pytest.raises(DatabaseUnavailable):
            async with getattr(database, how)() as tx:
                await tx.scalar(COUNT)
        assert await use_all() == [0] * POOL_SIZE


async def test_a_result_says_which_rows_a_statement_changed_or_returned(database):
    async with database.transaction() as tx:
        assert (await tx.execute(text("DELETE FROM requests"))).rowcount == 0
        await tx.execute(ADD, [request("a"), request("b"), request("c")])
        change = text("UPDATE requests SET digest = 'new' WHERE id = :id")
        await tx.execute(change, [{"id": "a"}, {"id": "b"}, {"id": "none"}])
        assert (await tx.execute(text("UPDATE requests SET created_at = 2 WHERE digest = 'new'"))).rowcount == 2
        removed = await tx.execute(text("DELETE FROM requests WHERE digest = 'new' RETURNING id"))
        assert (list(removed.keys()), sorted(removed.scalars())) == (["id"], ["a", "b"])

import asyncio
import json
from contextlib import suppress
from itertools import count
from pathlib import Path

import psycopg
import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import Engine, event, inspect, text

from storage import migrations
from storage.database import Database
from storage.errors import DatabaseSetupError, DatabaseUnavailable
from storage.jobs.inbox import Inbox
from storage.maintenance import restoring
from storage.migrations import VERSION_TABLE, open_database

OTHER_OBJECTS = {
    "sqlite": "SELECT type, name, sql LIKE '%AUTOINCREMENT%', sql LIKE '%WITHOUT ROWID%' FROM sqlite_master ORDER BY 2",
    "postgresql": "SELECT relname, reloptions FROM pg_class WHERE relnamespace = 'public'::regnamespace "
    "UNION ALL SELECT proname, ARRAY[prosrc] FROM pg_proc WHERE pronamespace = 'public'::regnamespace "
    "UNION ALL SELECT tgname, NULL FROM pg_trigger WHERE NOT tgisinternal ORDER BY 1",
}


async def opens(url, **options):
    async with open_database(url, **options):
        return True


def contents(connection):
    """Each table's definition and rows, and whatever else the database holds."""
    inspector, found = inspect(connection), {}
    for table in inspector.get_table_names():
        for column in inspector.get_columns(table):
            found[table, column["name"]] = repr(column)
        for read in (inspector.get_indexes, inspector.get_unique_constraints, inspector.get_check_constraints):
            found[table, read.__name__] = sorted(map(rendered, read(table)))
        found[table, "keys"] = inspector.get_pk_constraint(table), inspector.get_foreign_keys(table)
        found[table, "rows"] = connection.execute(text(f"SELECT * FROM {table}")).mappings().all()
    return found | {"others": connection.execute(text(OTHER_OBJECTS[connection.dialect.name])).all()}


def rendered(definition):
    return json.dumps(definition, default=str, sort_keys=True)


@pytest.mark.empty_database
async def test_the_migrations_build_the_same_as_a_new_database_gets(database_url):
    def migrated(connection):
        settings = Config(attributes={"connection": connection})
        settings.set_main_option("script_location", str(Path(migrations.__file__).parent))
        command.upgrade(settings, "head")
        return contents(connection)

    empty = Database(database_url)
    try:
        with suppress(InterruptedError):
            async with empty.transaction() as tx:
                by_migrations = await tx.run_sync(migrated)
                raise InterruptedError  # rolls back
    finally:
        await empty.close()
    async with open_database(database_url) as database, database.transaction() as tx:
        assert await tx.run_sync(contents) == by_migrations


async def test_replicas_that_start_together_migrate_once(postgres_url):
    assert all(await asyncio.gather(*(opens(postgres_url.replace("postgresql:", "postgres:")) for _ in range(3))))


async def test_a_connection_that_is_cut_at_any_statement_of_the_start_is_an_outage_that_passes(postgres_url):
    """A replica that starts again after `DatabaseUnavailable` would end on any other error."""

    async def starts(cut_at):
        statements = count()

        def cut(connection, *_):
            if next(statements) == cut_at:
                operator.execute("SELECT pg_terminate_backend(%s, 5000)", [backend_of(connection)])

        event.listen(Engine, "before_cursor_execute", cut)
        try:
            with suppress(DatabaseUnavailable):
                async with open_database(postgres_url) as database:
                    assert await restoring.notice(database) is None
        finally:
            event.remove(Engine, "before_cursor_execute", cut)
        return next(statements) <= cut_at

    def backend_of(connection):
        return connection.connection.driver_connection.info.backend_pid

    await opens(postgres_url)
    with psycopg.connect(postgres_url, autocommit=True) as operator:
        cuts = 0
        while not await starts(cuts):
            cuts += 1
    assert cuts > 8


async def test_a_newer_format_is_left_alone(database, database_url):
    async with database.transaction() as tx:
        await tx.execute(text(f"UPDATE {VERSION_TABLE} SET version_num = '9999'"))
    with pytest.raises(DatabaseSetupError, match="newer Signoff"):
        await opens(database_url)


async def test_a_command_does_not_make_an_empty_database_and_report_on_that(database_url):
    with pytest.raises(DatabaseSetupError, match="no Signoff database"):
        await opens(database_url, create=False)


async def test_what_cannot_be_opened_is_named_without_its_password(tmp_path, unused_tcp_port):
    (tmp_path / "notes.txt").write_text("This is not a database. " * 100)
    down = f"postgresql://me:hunter2@127.0.0.1:{unused_tcp_port}/db"
    for url in (down, f"sqlite:///{tmp_path}/no/such.db", f"sqlite:///{tmp_path}/notes.txt", "mysql://x", "sqlite://"):
        with pytest.raises(DatabaseSetupError, match="DATABASE_URL") as caught:
            await opens(url)
        assert "hunter2" not in str(caught.value)


async def test_a_second_bot_on_one_sqlite_file_is_refused(tmp_path):
    url = f"sqlite:///{tmp_path}/signoff.db"
    async with open_database(url) as one, open_database(url) as other:
        with one.sole_worker(), pytest.raises(DatabaseSetupError, match="already running"), other.sole_worker():
            pass


async def test_a_write_that_is_cancelled_at_any_point_leaves_the_pool_sound(postgres_url, monkeypatch):
    """A connection that stayed in psycopg's pipeline mode would answer every later query with no rows."""
    monkeypatch.setattr("psycopg.waiting.MAX_BUSY_TIME", 0)  # it yields more often when the process is busy
    async with open_database(postgres_url) as database:

        async def write(begun):
            async with database.transaction() as tx:
                await tx.execute(text("SELECT 1"))
                begun.set()
                await tx.execute(text("SELECT pg_sleep(:seconds)"), [{"seconds": 0.001}] * 3)

        for ticks in range(20):
            writing = asyncio.create_task(write(begun := asyncio.Event()))
            await begun.wait()
            for _ in range(ticks):
                await asyncio.sleep(0)
            writing.cancel()
            with suppress(asyncio.CancelledError):
                await writing
            async with database.transaction() as tx:
                assert await tx.scalar(text("SELECT 1")) == 1


async def test_a_database_that_is_read_only_for_a_while_is_an_outage(postgres_url):
    async with open_database(postgres_url) as database:
        inbox = Inbox(database)
        async with database.statements() as tx:
            await tx.execute(text("SET default_transaction_read_only = on"))  # as a session on a former primary is
        with pytest.raises(DatabaseUnavailable, match="read-only"):
            await inbox.take(1)
        assert await inbox.take(1) == []


async def test_a_savepoint_that_was_left_open_is_not_passed_on(database):
    async with database.transaction() as tx:
        await tx.begin_nested()
    async with database.transaction() as tx:
        assert not tx.in_nested_transaction()

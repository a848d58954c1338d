"""A database that any released version wrote must still work."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, create_engine, insert, select, text

from agents.turn.events import Answered
from approvals.types import Approve
from storage import migrations
from storage.audit import chain
from storage.database import Database
from storage.jobs.inbox import Inbox
from storage.maintenance import forgetting
from tests.rig.core import open_conversations
from tests.storage.formats.make import CONVERSATION, FILE, FIRST_ANSWER, FOLDER, NOTE

SCRIPTS = str(Path(migrations.__file__).parent)
FORMATS = sorted(dump.stem for dump in FOLDER.glob("*.sql"))


def copy_to_postgres(target, path, version):
    """Builds that format's tables, and fills them with the dump's rows."""
    config = Config(attributes={"connection": target})
    config.set_main_option("script_location", SCRIPTS)
    command.upgrade(config, version)
    engine, old = create_engine(f"sqlite:///{path}"), MetaData()
    with engine.connect() as source:
        old.reflect(target)
        for table in old.sorted_tables:
            target.execute(table.delete())
            if rows := source.execute(select(table)).mappings().all():
                target.execute(insert(table), [dict(row) for row in rows])
            if table.autoincrement_column is not None:
                target.execute(text(f"SELECT setval('{table.name}_id_seq', max(id)) FROM {table.name}"))
    engine.dispose()


async def test_the_details_of_first_format_entries_can_be_erased(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "signoff.db")) as connection:
        connection.executescript((FOLDER / "0001.sql").read_text())
        connection.executescript("UPDATE approvals SET open = 0; UPDATE conversations SET ready_at = NULL")
        [(kept,)] = connection.execute("SELECT hash FROM control")
    async with migrations.open_database(f"sqlite:///{path}") as database:
        person = forgetting.Subject(person="U1")
        assert await forgetting.forget(database, person, await forgetting.survey(database, person), {}, by="cli:root")
        await database.scrub()
        assert (await chain.verify(database, kept)).redacted == 7
    assert NOTE.encode() not in path.read_bytes()


@pytest.mark.parametrize("version", FORMATS)
async def test_an_old_database_opens_and_its_card_runs_once(version, database_url, tmp_path, model, service):
    path = tmp_path / "signoff.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript((FOLDER / f"{version}.sql").read_text())
    if not database_url.startswith("sqlite"):
        empty = Database(database_url)
        async with empty.transaction() as tx:
            await tx.run_sync(copy_to_postgres, path, version)
        await empty.close()

    environment = {"LLM_BASE_URL": model.url, "SERVICE_URL": service.url}
    async with (
        migrations.open_database(database_url) as database,
        open_conversations(database, tmp_path, FILE, **environment) as conversations,
        Inbox(database).hold(CONVERSATION) as claim,
    ):
        assert (await chain.verify(database)).count > 0
        [card] = (await conversations.resume(claim)).reviews
        answer = await conversations.submit(claim, "U1", [Approve(approval=card.id, revision=card.revision)])
        assert isinstance(answer, Answered)
        assert await conversations.resume(claim) == answer
        assert isinstance(await chain.verify(database), chain.Intact)

    assert [request.json for request in service.requests] == [{"name": "api"}]
    [request] = model.requests
    assert NOTE in request.body["messages"][0]["content"]
    assert FIRST_ANSWER in str(request.body["messages"])

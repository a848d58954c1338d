"""The databases that the last release of format 0001 left when it was killed in use. `record.py` says how."""

import asyncio
import gzip
import json
import re
import signal
import sqlite3
import sys
import time
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from bot.demo.fake_slack import Message
from storage.audit import chain
from storage.database import Database
from storage.errors import DatabaseSetupError, DatabaseUnavailable
from storage.migrations import VERSION_TABLE, open_database
from tests.rig.bot import ROOT
from tests.rig.fakes.model import calls, echo, held, says
from tests.rig.setups.team import step_of
from tests.rig.slack.workspace import FARAH, FELIX, INCIDENTS, Thread

pytestmark = pytest.mark.empty_database

FOLDER = ROOT / "tests/storage/formats/0001-in-use"
KILLED_BEFORE_THE_COMMIT = f"""
import asyncio, os, signal, sys
from sqlalchemy import Engine, event
from storage.migrations import open_database

@event.listens_for(Engine, "after_cursor_execute")
def die(connection, cursor, statement, *_):
    if statement.startswith("UPDATE {VERSION_TABLE}"):
        os.kill(os.getpid(), signal.SIGKILL)

asyncio.run(open_database(sys.argv[1]).__aenter__())
"""


def recorded(url, ending):
    name = "sqlite" if url.startswith("sqlite") else "postgres"
    return gzip.decompress((FOLDER / f"{name}.{ending}.gz").read_bytes()).decode()


@pytest.fixture
def old_url(database_url):
    """The dump, loaded so that it passes for the original just after the kill, and not for an old backup."""
    now = time.time()
    just_now = f"""
        UPDATE control SET home = NULL;
        UPDATE jobs SET due_at = {now} WHERE NOT done AND due_at < created_at + 60;
        UPDATE conversations SET ready_at = {now}
        WHERE id IN (SELECT conversation FROM jobs WHERE NOT done AND due_at <= {now});
    """
    if database_url.startswith("sqlite"):
        with closing(sqlite3.connect(database_url.removeprefix("sqlite:///"))) as connection:
            connection.executescript(recorded(database_url, "sql") + just_now)
    else:
        with psycopg.connect(database_url) as connection:
            connection.execute(f"{recorded(database_url, 'sql')} RESET search_path; {just_now}")
    return database_url


@pytest.fixture
def threads(slack, old_url):
    """Slack as the release left it. The threads are named for what was left in each."""
    left = json.loads(recorded(old_url, "slack.json"))
    for message in left["messages"]:
        slack.workspace.add_message(Message(**message))
    return {name: Thread(slack, slack.workspace.message(*root)) for name, root in left["threads"].items()}


async def test_everything_carries_on_and_each_call_runs_once(stopped_bot, threads, slack, model, service):
    designing = held(says("Never sent."))
    model.script = lambda request: designing if step_of(request) else echo(request)
    cards = {name: thread.all_cards[0].snapshot() for name, thread in threads.items() if thread.all_cards}
    stopped_bot.environment["PORT"] = "0"
    await stopped_bot.start((FOLDER / "signoff.yaml").read_text())

    # What was queued or under way.
    await threads["queued"].answer("Is anyone there?")
    await threads["model_running"].answer("What time is it?")
    await threads["approved"].answer('"ok"')
    await threads["rejected"].answer("Not yet.")
    await threads["tool_running"].card("Outcome unknown")
    await stopped_bot.idle()
    [alert] = slack.workspace.history(INCIDENTS)
    await Thread(slack, alert).answer("Disk full")
    assert [request.json for request in service.requests] == [{"name": "cache"}]

    # The history, the files and the note.
    model.will(calls("read_file", file_path="/attachments/app.log"), calls("read_file", file_path="/finding.md"))
    await threads["history"].say("What did you find?")
    await threads["history"].answer("Worker 3 needs more memory.")
    assert "OutOfMemory in worker 3" in model.requests[-2].last
    assert "I noted it." in model.requests[-1].text
    assert "Deployments go out on Tuesdays." in model.requests[-1].system

    # The buttons that the release drew, each pressed twice.
    await cards["half_voted"].approve(FARAH)
    await slack.note(FARAH, "already approved")
    for name, user in {"agent": None, "subagent": None, "half_voted": FELIX}.items():
        await asyncio.gather(cards[name].approve(user), cards[name].approve(user))
        await threads[name].settled()
    await stopped_bot.idle()
    await asyncio.gather(cards["team"].approve(), cards["team"].approve())
    await designing.reached()
    await threads["team"].all_cards[0].settled()

    assert [request.json["name"] for request in service.requests] == ["cache", "api", "site", "acme"]
    assert [step for request in model.requests if (step := step_of(request))] == ["design"]
    assert {name: len(threads[name].all_cards) for name in cards} == dict.fromkeys(cards, 1)
    assert [len(threads[name].answers) for name in ("queued", "model_running", "approved")] == [1, 1, 1]
    async with stopped_bot.database() as database:
        assert isinstance(await chain.verify(database), chain.Intact)


async def test_a_migration_that_was_killed_can_be_run_again(old_url):
    migrating = await asyncio.create_subprocess_exec(sys.executable, "-c", KILLED_BEFORE_THE_COMMIT, old_url, cwd=ROOT)
    assert await migrating.wait() == -signal.SIGKILL
    async with open_database(old_url) as database:
        assert (await chain.verify(database)).count > 20
        async with database.statements() as tx:
            kinds = await tx.scalars(text("SELECT kind FROM jobs WHERE NOT done AND approval IS NULL"))
            assert {"message", "trigger_post"} <= set(kinds)


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
async def test_a_backup_from_before_the_upgrade_can_be_restored_over_it_and_upgraded_again(old_url):
    async with open_database(old_url) as database:
        intact = await chain.verify(database)
    dump = recorded(old_url, "sql")
    with psycopg.connect(old_url) as connection:  # as `pg_restore --clean`, which drops only what is in the dump
        connection.execute(f"DROP TABLE {', '.join(re.findall(r'CREATE TABLE ([a-z_.]+)', dump))}; {dump}")
    async with open_database(old_url) as database:
        assert await chain.verify(database) == intact


async def test_a_replica_of_the_release_can_do_nothing_after_the_migration(old_url):
    """It reads `ready_at` to store or take any job, `home` for any audited change, and `fence` for a turn's writes."""
    old = Database(old_url)

    async def read(query):
        async with old.statements() as tx:
            return set(await tx.execute(text(query)))

    claims = await read("SELECT id, fence FROM conversations WHERE claimed")
    async with open_database(old_url):
        assert len(claims) == 2
        assert not claims & await read("SELECT id, fence FROM conversations")
        for query in ("SELECT ready_at FROM conversations", "SELECT home FROM control"):
            with pytest.raises((DBAPIError, DatabaseUnavailable), match="column"):
                await read(query)
    await old.close()


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_a_sqlite_file_is_not_migrated_under_a_running_bot(old_url):
    with Database(old_url).sole_worker(), pytest.raises(DatabaseSetupError, match="earlier version"):
        async with open_database(old_url, create=False):
            pass
    with closing(sqlite3.connect(old_url.removeprefix("sqlite:///"))) as connection:
        assert connection.execute(f"SELECT version_num FROM {VERSION_TABLE}").fetchall() == [("0001",)]

"""A statement's card shows its rows, and what runs keeps to that. The file and the table are the how-to's."""

import re
import secrets

import pytest

from tests.agents.tools.kinds.test_sql import Shop
from tests.rig.fakes.model import calls, says
from tests.rig.setups.manual import how_to

HOW_TO = how_to("tools/sql.md")

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def db(postgres_server, stopped_bot):
    role = f"locker_{secrets.token_hex(4)}"
    with postgres_server.database() as url:
        Shop(url).run(HOW_TO["sql"].replace("account_locker", role))
        stopped_bot.environment["DB_URL"] = re.sub(r"//[^@/]*@", f"//{role}:choose-a-password@", url)
        yield Shop(url)


def locked(db):
    return [id for (id,) in db.run("SELECT id FROM accounts WHERE locked ORDER BY id")]


async def test_the_how_to(db, stopped_bot, slack, model):
    await stopped_bot.start(HOW_TO["yaml"])
    model.will(calls("lock_plan", plan="trial"), says("Locked."))
    thread = await slack.mention("lock the trial accounts")
    card = await thread.card("Lock 2 accounts on the trial plan")
    assert [line for line in HOW_TO["text"].splitlines() if line not in card.text] == [], card.text
    assert locked(db) == []

    db.run("INSERT INTO accounts VALUES (3, 'Cy', 'cy@example.com', 'trial')")
    await card.approve()
    again = await thread.card("Rows affected: 2 → 3")
    assert locked(db) == []
    await again.approve()
    await thread.answer("Locked.")
    assert locked(db) == [1, 2, 3]

    model.will(calls("lock_plan", plan="free"), says("It did not work."))
    thread = await slack.mention("lock the free accounts")
    card = await thread.card("over the tool's limit of 50")
    await card.approve()
    await card.shows("affected 60 rows, and the tool's `max_affected` is 50")
    await thread.answer("It did not work.")
    assert locked(db) == [1, 2, 3]
    await stopped_bot.idle()
    stored = [await stopped_bot.sql(f"SELECT * FROM {table}") for table in ("approvals", "ledger", "audit")]
    assert ("Ana" in str(stored), "ana@example" in f"{stored}{slack.transcript()}{model.requests}") == (True, False)


async def test_a_count_that_changes_at_the_last_moment_is_rolled_back_and_asked_about(db, stopped_bot, slack, model):
    db.run("CREATE SEQUENCE runs; GRANT USAGE ON runs TO PUBLIC")
    third_run_finds_more = "id <= (SELECT least(nextval('runs') / 3, 1) + 1)"
    await stopped_bot.start(HOW_TO["yaml"].replace("NOT locked", third_run_finds_more))
    model.will(calls("lock_plan", plan="trial"), says("Locked."))
    thread = await slack.mention("lock the trial accounts")
    await (await thread.card("Rows affected: 1")).approve()
    again = await thread.card("Rows affected: 2")
    assert "it affected 2 rows, and its dry run had shown 1" in again.text
    assert locked(db) == []
    await again.approve()
    await thread.answer("Locked.")
    assert locked(db) == [1, 2]


async def test_rules_read_the_count_and_an_edit_is_shown_before_it_runs(stopped_bot, slack, model, tmp_path):
    db = Shop(f"sqlite:///{tmp_path / 'shop.db'}")
    db.run("CREATE TABLE accounts AS SELECT column1 AS id, 0 AS locked FROM (VALUES (1), (2), (3), (4))")
    await stopped_bot.start(f"""
        tools:
          write:
            description: Change the shop's database.
            sql: {{url: "{db.url}", dry_run: true}}
            rules: [{{when: "preview.affected <= 1", then: allow}}]
        agents: {{assistant: {{tools: [write]}}}}
    """)
    lock = "UPDATE accounts SET locked = 1 WHERE id "
    model.will(calls("write", query=f"{lock}= 1"), calls("write", query=f"{lock}> 1"), says("Locked."))
    thread = await slack.mention("lock them")
    card = await thread.card("Rows affected: 3")
    await (await card.edit()).submit(query=f"{lock}> 2")
    again = await thread.card("Rows affected: 2")
    assert locked(db) == [1]
    await again.approve()
    await thread.answer("Locked.")
    assert locked(db) == [1, 3, 4]

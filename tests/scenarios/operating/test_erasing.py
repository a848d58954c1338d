import asyncio
import io
import time

import pytest
from sqlalchemy import MetaData, select

from agents.config.loader import load_config
from agents.config_types.errors import ConfigError
from bot.cli.operations.forget import forget, subject_of
from bot.settings import Settings
from storage.audit import chain
from storage.maintenance import erasure
from storage.maintenance.forgetting import Subject
from storage.tables import metadata
from tests.rig.bot import shop_file
from tests.rig.fakes.model import calls
from tests.rig.slack.workspace import ALICE, FARAH

PRIVATE = "zebra"
RULES = """
totals: {refunded: {sum: amount, per: [order_id], within: 30d}}
rules: [{when: "totals.refunded >= 30", then: ask}, {then: allow}]
"""


def file(top=""):
    return shop_file(
        f"built_in: {{save_note: {{rules: [{{then: allow}}]}}}}\n{top}", refund=RULES, assistant="memory: true"
    )


async def tables_with(bot, text):
    async with bot.database() as database, database.transaction() as tx:
        found = MetaData()
        await tx.run_sync(found.reflect)
        return {name for name, table in found.tables.items() if text in str((await tx.execute(select(table))).all())}


def link_to(conversation):
    *_, channel, ts = conversation.split(":")
    return f"https://acme.slack.com/archives/{channel}/p{ts.replace('.', '')}"


async def forgets(bot, what, yes=True):
    config = load_config(bot.folder / "signoff.yaml", bot.environment)
    return await asyncio.to_thread(forget, Settings.from_environment(bot.environment), config, what, yes=yes)


def test_erasure_accounts_for_every_table():
    listed = [table.name for table in (*erasure.DELETED, *erasure.SPECIAL, *erasure.UNTOUCHED)]
    assert sorted(listed) == sorted(metadata.tables)
    assert [table.name for table in erasure.UNTOUCHED if "conversation" in table.c] == ["audit"]


def test_a_link_to_a_reply_names_its_thread():
    link = "https://acme.slack.com/archives/C01/p1700000009000200?thread_ts=1700000000.000100&cid=C01"
    assert subject_of(link) == Subject(ending=":C01:1700000000.000100")
    for nonsense in ("alice", "", "https://acme.slack.com/archives/C01"):
        with pytest.raises(ConfigError, match="Copy link"):
            subject_of(nonsense)


async def test_forgetting_leaves_no_words_and_resets_no_limit(stopped_bot, slack, model, shop, monkeypatch):
    bot = stopped_bot
    await bot.start(file())
    model.will(calls("save_note", text=PRIVATE), calls("refund", order_id="7", amount=20, reason=PRIVATE))
    first = await slack.dm(f"refund my {PRIVATE}")
    await first.answer("Result")
    await bot.idle()
    await (await slack.dm("thanks")).answer()  # which begins from a copy of the first
    await bot.idle()
    assert await tables_with(bot, PRIVATE) >= {"audit", "ledger", "message_batches", "notes"}
    [(conversation,), _] = await bot.sql("SELECT id FROM conversations ORDER BY id")
    *_, channel, ts = conversation.split(":")
    link = link_to(conversation)

    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    assert not await forgets(bot, link, yes=False)
    assert await forgets(bot, link)
    assert await tables_with(bot, PRIVATE) == set()
    assert await tables_with(bot, conversation) == {"audit"}
    # Another process reads the files, as closing them here would drop this one's locks on them.
    grep = await asyncio.create_subprocess_exec("grep", "-rq", PRIVATE, bot.folder)
    assert await grep.wait() == 1
    assert await bot.sql(f"SELECT 1 FROM jobs WHERE key = 'slack:{channel}:{ts}' AND done")

    model.will(calls("refund", order_id="7", amount=20))
    card = await (await slack.mention("the same again")).card()
    await (await slack.mention("hello", FARAH)).answer()
    await bot.idle()
    with pytest.raises(ConfigError, match="work is waiting"):
        await forgets(bot, ALICE)
    await card.reject()
    await card.settled()
    await bot.idle()
    assert await forgets(bot, ALICE)
    assert await tables_with(bot, ALICE) == {"audit"}
    assert "message_batches" in await tables_with(bot, FARAH)
    assert [entry.requester for entry in await bot.audit() if entry.event == "forgotten"] == ["", ALICE]


async def test_retention_spares_waiting_work_and_running_totals(stopped_bot, slack, model, shop):
    bot = stopped_bot
    await bot.start(file())
    model.will(calls("refund", order_id="7", amount=20, reason=PRIVATE))
    await (await slack.mention("refund")).answer("Result")
    [(expired,)] = await bot.sql("SELECT id FROM conversations")
    model.will(calls("deploy", name="api"))
    card = await (await slack.mention("deploy")).card()
    await bot.idle()
    long_ago = time.time() - 10 * 86400
    for table, column in [("conversations", "active_at"), ("jobs", "created_at"), ("ledger", "at")]:
        await bot.sql(f"UPDATE {table} SET {column} = {long_ago}")
    await (await slack.mention("hello")).answer()
    await bot.restart(file("retention: {conversations: 7d, audit: 7d}"))

    async def swept():
        return len(await bot.sql("SELECT 1 FROM conversations")) == 2

    await slack.until(swept, "the old conversation to go")
    assert await tables_with(bot, PRIVATE) == {"audit"}
    assert await bot.sql("SELECT 1 FROM jobs WHERE conversation = ''") == []
    await card.approve()
    await card.shows("Done")
    await bot.idle()
    model.will(calls("refund", order_id="7", amount=20))
    await (await slack.mention("refund again")).card()
    async with bot.database() as database:
        assert isinstance(await chain.verify(database), chain.Intact)

    assert await forgets(bot, link_to(expired))
    assert await tables_with(bot, PRIVATE) == set()


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
async def test_a_thread_can_be_forgotten_right_after_its_last_card(bot, slack, model):
    model.will(calls("refund", order_id="7", amount=20, reason=PRIVATE))
    thread = await slack.mention("refund order 7")
    await (await thread.card()).approve()
    await thread.settled()
    await bot.idle()
    await bot.stop()
    assert await forgets(bot, ALICE)
    assert await tables_with(bot, PRIVATE) == set()

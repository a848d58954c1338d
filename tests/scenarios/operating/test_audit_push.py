import asyncio
import json
from datetime import timedelta

import pytest
from sqlalchemy import text

from agents.config.loader import load_config
from agents.config.schema.audit import PushEntry
from agents.config_types.errors import ConfigError
from bot.jobs.audit_push import pushing
from bot.timings import Timings
from storage.audit import chain
from storage.audit.push import PushCursor
from storage.maintenance.retention import Retention
from storage.migrations import open_database
from tests.rig.bot import shop_file
from tests.rig.fakes.model import calls, says
from tests.rig.fakes.service import Service
from tests.scenarios.operating.test_observing import scrape
from tests.scenarios.operating.test_restoring import Backup

sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
postgres_only = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
TOKEN = "siem-0123456789abcdef"
PUSH = 'audit: {push: {url: "${SIEM_URL}/ingest", headers: {Authorization: "Splunk ${SIEM_TOKEN}"}}}'
QUICK = Timings(push_interval=0.02)


@pytest.fixture
async def siem():
    async with Service() as service:
        yield service


def lines(requests):
    return [line for request in requests for line in request.body.decode().splitlines()]


def numbers(requests):
    return [json.loads(line)["seq"] for line in lines(requests)]


async def arrival_of(siem, seq):
    while seq not in numbers(siem.requests):
        await siem.received(len(siem.requests) + 1)


async def record(database, count, days_ago=0):
    async with chain.audited(database) as log:
        log.now -= timedelta(days=days_ago)
        for _ in range(count):
            log.record("requested", {"args": "naïve\n\u2028\ud800"})


@sqlite_only
@pytest.mark.timings(push_interval=0.02, push_timeout=600)
async def test_every_entry_arrives_through_an_outage_and_a_restore(stopped_bot, slack, model, siem, caplog):
    bot, backup = stopped_bot, Backup(stopped_bot)
    bot.environment |= {"PORT": "0", "SIEM_URL": siem.url, "SIEM_TOKEN": TOKEN}

    async def look_up(order):
        model.will(calls("lookup_order", order_id=order), says("Found it."))
        await (await slack.mention(f"look up {order}")).answer("Found it.")
        await bot.idle()

    async def lag():
        metrics = await scrape(bot)
        return metrics["signoff_audit_push_lag_entries",], metrics["signoff_audit_push_lag_seconds",]

    async def caught_up():
        return await lag() == (0, 0)

    async def exported():
        return (await bot.command("audit", "export"))[1].splitlines()

    hanging = siem.hold("POST", "/ingest")
    await bot.start(shop_file(PUSH))
    await look_up("7")
    await hanging.reached()
    await look_up("8")  # while the POST hangs
    backup.make()
    await look_up("9")

    siem.reply("POST", "/ingest", status=302, headers={"Location": "/login"})
    hanging.release()
    await siem.received(2)
    entries, seconds = await lag()
    assert (entries, seconds > 0) == (len(await bot.audit()), True)
    siem.reply("POST", "/ingest", status=204)
    await slack.until(caught_up, "the push to catch up")
    before_restore = await exported()
    assert lines(siem.requests[-1:]) == before_restore

    await bot.stop()
    backup.restore()
    await bot.command("restored")
    await bot.start()
    await slack.until(caught_up, "the push to catch up")
    after_restore = await exported()
    lost, new = set(before_restore) - set(after_restore), [each for each in after_restore if each not in before_restore]
    assert lost
    assert "restored" in [json.loads(line)["event"] for line in new]
    assert list(dict.fromkeys(lines(siem.requests))) == before_restore + new
    sent = {(each.path, each.headers["Authorization"], each.headers["Content-Type"]) for each in siem.requests}
    assert sent == {("/ingest", f"Splunk {TOKEN}", "application/x-ndjson")}
    assert ("HTTP 302" in caplog.text, TOKEN in caplog.text) == (True, False)


@postgres_only
async def test_replicas_take_turns_and_take_over_from_one_that_froze(database_url, siem):
    push = PushEntry(url=siem.url)
    async with open_database(database_url) as one, open_database(database_url) as other:
        await record(one, 450)
        frozen = PushCursor(one, push.destination)
        held = await frozen.take(10, lease=600)
        assert await PushCursor(other, push.destination).take(10, lease=600) == []
        async with one.statements() as tx:
            await tx.execute(text("UPDATE audit_push SET leased_until = 0"))

        async with pushing(push, one, QUICK), pushing(push, other, QUICK):
            await asyncio.gather(*(record(database, 5) for database in [one, other] * 5))
            await arrival_of(siem, 500)
            await frozen.release(held[-1])  # which must not take the position back
            await record(other, 1)
            await arrival_of(siem, 501)
    assert numbers(siem.requests) == [*range(1, 502)]


@sqlite_only
async def test_an_entry_that_a_failover_lost_does_not_count_for_its_successor(database_url):
    async with open_database(database_url) as database:
        await record(database, 1)
        cursor = PushCursor(database, "siem")
        [sent] = await cursor.take(10, lease=600)
        async with database.statements() as tx:
            await tx.execute(text("UPDATE audit SET hash = 'another'"))
        await cursor.release(sent)
        assert [entry.hash for entry in await cursor.take(10, lease=600)] == ["another"]


@sqlite_only
async def test_posts_shrink_when_too_large_and_retention_waits_for_them(database_url, siem):
    push = PushEntry(url=f"{siem.url}/ingest")
    async with open_database(database_url) as database:
        await record(database, 8, days_ago=40)
        retention = Retention(database, None, timedelta(days=30), {}, pushed_to=push.destination)
        siem.reply("POST", "/ingest", status=413)
        async with pushing(push, database, QUICK):
            while len(lines(siem.requests[-1:])) != 1:
                await siem.received(len(siem.requests) + 1)
            assert await retention.sweep() == (0, 0)
            siem.reply("POST", "/ingest", status=200)
            while numbers(siem.requests[-1:]) != [8]:
                await siem.received(len(siem.requests) + 1)
            await record(database, 1)
            await arrival_of(siem, 9)
        assert numbers(siem.requests[-9:]) == [*range(1, 10)]
        assert await retention.sweep() == (0, 8)


@pytest.mark.parametrize(
    ("push", "said"),
    [
        ("{url: siem.example.com}", "audit.push.url: expected an address"),
        ("{url: 'https://a:b@siem.example.com', headers: {Authorization: x}}", "Keep one"),
        ('{url: "https://siem.example.com", headers: {X-Key: "a\\nb"}}', "no line break"),
    ],
)
def test_a_mistake_in_the_section_is_named(tmp_path, push, said):
    (tmp_path / "signoff.yaml").write_text(f"agents: {{assistant: {{}}}}\naudit: {{push: {push}}}")
    with pytest.raises(ConfigError, match=f"signoff.yaml:2.*{said}"):
        load_config(tmp_path / "signoff.yaml", {})

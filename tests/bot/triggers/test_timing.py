"""Schedules and windows, with the time handed in."""

import asyncio
import time
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import event, select, text

from agents.config.schema.triggers import ScheduleEntry
from agents.tasks import in_background
from bot.triggers.scheduler import Scheduler
from storage.jobs.inbox import NewJob
from storage.migrations import open_database
from storage.tables import jobs
from storage.triggers.firings import Firings
from storage.triggers.schedules import Schedules
from storage.triggers.types import Allowance, Notification
from tests.rig.jobs import Named

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
async def database(database_url):
    async with open_database(database_url) as database:
        yield database


def schedule(cron):
    return {"s": ScheduleEntry(cron=cron, timezone="Europe/Berlin", channel="C1", owner="U1", prompt="Report.")}


async def posts(database):
    async with database.transaction() as tx:
        payloads = await tx.scalars(select(jobs.c.payload).order_by(jobs.c.id))
    return [payload["mrkdwn"] for payload in payloads]


@on_sqlite
@pytest.mark.parametrize("restarting", [False, True])
@pytest.mark.parametrize(
    ("cron", "start", "hours", "expected"),
    [
        ("30 2 * * *", "2027-03-27 23:00", 28, ["28 03:00 CEST", "29 02:30 CEST"]),
        ("30 2 * * *", "2027-10-30 23:00", 28, ["31 02:30 CEST", "01 02:30 CET"]),
        ("0 * * * *", "2027-03-27 23:10", 3, ["28 01:00 CET", "28 03:00 CEST", "28 04:00 CEST"]),
        ("0 * * * *", "2027-10-30 23:10", 3, ["31 02:00 CEST", "31 02:00 CET", "31 03:00 CET"]),
    ],
)
async def test_daylight_saving_neither_drops_nor_doubles_a_run(database, restarting, cron, start, hours, expected):
    scheduler = Scheduler(schedule(cron), Schedules(database))
    for minutes in [*range(0, 180, 17), *range(180, hours * 60 + 1, 59)]:
        scheduler = Scheduler(schedule(cron), Schedules(database)) if restarting else scheduler
        await scheduler.tick(datetime.fromisoformat(f"{start}Z") + timedelta(minutes=minutes))
    assert [post.rpartition("-")[2] for post in await posts(database)] == expected


@on_sqlite
async def test_idle_ticks_send_no_query_and_new_times_have_missed_nothing(database):
    morning, queries = datetime(2027, 1, 4, 8, 10, tzinfo=UTC), []
    scheduler = Scheduler(schedule("0 9 * * *"), Schedules(database))
    await scheduler.tick(morning)
    await Scheduler(schedule("5 9 * * *"), Schedules(database)).tick(morning)
    assert await posts(database) == []

    event.listen(database.engine.sync_engine, "before_cursor_execute", lambda *details: queries.append(details[2]))
    pauses = [await scheduler.tick(morning + timedelta(hours=hours)) for hours in range(1, 24)]
    assert (queries, pauses[-1]) == ([], 50 * 60)

    await scheduler.tick(morning + timedelta(days=3))
    await scheduler.tick(morning + timedelta(days=4, minutes=51))
    late, missed = await posts(database)
    assert late.endswith("2027-01-07 09:00 CET")
    assert "missed its run of Fri 2027-01-08" in missed


class Jobs:
    def start(self, start):
        return NewJob("c", Named()), start.alerts

    def capped(self):
        return NewJob("capped", Named())

    def copied(self, *_):
        return NewJob("copies", Named())


class Trigger:
    """Without `at`, as for a webhook, the database's clock tells the time."""

    def __init__(self, database, per_hour):
        self.firings, self.allowance = Firings(database), Allowance("t", 600, per_hour)

    async def fire(self, *alerts, at=None):
        notification = Notification(dict.fromkeys(alerts, ""), sent=[at] if at else [])
        return await self.firings.fire(self.allowance, notification, Jobs())

    async def resolve(self, *alerts, at=None):
        notification = Notification(dict.fromkeys(alerts, ""), sent=[at] if at else [])
        await self.firings.resolve(self.allowance, notification, lambda _: [])


async def execute(database, statement):
    async with database.transaction() as tx:
        result = await tx.execute(text(statement))
        return result.scalars().all() if result.returns_rows else None


async def test_the_window_and_the_cap_pass_and_late_copies_change_nothing(database):
    trigger = Trigger(database, per_hour=4)
    fire, resolve = trigger.fire, trigger.resolve
    assert [await fire("a", "b", at=at) for at in (1000, 1599, 1600)] == ["started", "repeat", "started"]
    await resolve("a", at=1590)
    assert await fire("a", at=1610) == "repeat"
    await resolve("a", at=1700)
    late = [await fire("a", at=1650), await fire("b", at=1710), await fire("a", at=1711)]
    assert late == ["repeat", "repeat", "started"]
    assert [await fire(*map(str, range(1200)), at=1720), await fire("c", at=1721)] == ["started", "capped"]
    await execute(database, "UPDATE triggers SET starts = '[1, 2, 3, 4]'")
    assert await fire("c", at=1730) == "started"


async def test_alerts_are_forgotten_with_their_threads(database):
    trigger = Trigger(database, per_hour=9)
    await trigger.fire("erased", "also erased")
    await execute(database, "DELETE FROM alert_threads")
    assert [await trigger.fire("erased") for _ in range(2)] == ["started", "repeat"]
    assert await execute(database, "SELECT fingerprint FROM firings") == ["erased"]
    await execute(database, "UPDATE alert_threads SET active_at = 0")
    await trigger.fire("recent")
    assert await execute(database, "SELECT fingerprint FROM firings") == ["recent"]


async def test_a_message_that_slack_delivers_twice_is_counted_once(database):
    trigger = Trigger(database, per_hour=4)
    assert [await trigger.fire("a", at=at) for at in (1000, 1000, 1002, 1001, 1002)] == ["started", *["repeat"] * 4]
    assert await execute(database, "SELECT copies FROM alert_threads") == [2]


@pytest.mark.parametrize("ahead", [30, 86_400])
async def test_times_stored_by_a_clock_that_was_ahead_take_no_new_firing_for_a_copy(database, ahead):
    trigger = Trigger(database, per_hour=9)
    await trigger.fire("resolved then", "resolved now")
    await trigger.resolve("resolved then")
    await execute(database, f"UPDATE firings SET fired_at = fired_at + {ahead}, resolved_at = resolved_at + {ahead}")
    await trigger.resolve("resolved now")
    results = [await trigger.fire(alert) for alert in ("resolved then", "resolved now") for _ in range(2)]
    assert results == ["started", "repeat"] * 2


@pytest.mark.parametrize("in_slack", [False, True])
async def test_a_window_a_cap_and_its_notice_from_tomorrow_hold_nothing_back(database, in_slack):
    trigger, tomorrow = Trigger(database, per_hour=1), time.time() + 86_400
    await trigger.fire("a")
    await execute(database, f"UPDATE firings SET fired_at = {tomorrow}")
    await execute(database, f"UPDATE triggers SET starts = '[{tomorrow}]', noticed_at = {tomorrow}")
    assert [await trigger.fire(alert, at=in_slack and time.time()) for alert in "ab"] == ["started", "capped"]
    assert await execute(database, "SELECT conversation FROM jobs ORDER BY id") == ["c", "c", "capped"]


@pytest.mark.parametrize("restarting", [False, True])
async def test_a_clock_that_was_a_day_ahead_silences_no_schedule(database, restarting):
    entries = schedule("0 * * * *")
    start = entries["s"].due_by(datetime.now(UTC)) + timedelta(minutes=10)
    scheduler = Scheduler(entries, Schedules(database))
    for hours in (0, 24, 0, 1, 24):
        scheduler = Scheduler(entries, Schedules(database)) if restarting else scheduler
        await scheduler.tick(start + timedelta(hours=hours))
        if hours == 0:
            assert await posts(database) == []
    due = [entries["s"].local(start + timedelta(hours=hours, minutes=-10)) for hours in (1, 24)]
    assert [post.partition(" · ")[2] for post in await posts(database)] == due


async def test_a_clock_that_is_set_back_a_little_runs_nothing_twice(database):
    entries = schedule("* * * * *")
    due, scheduler = entries["s"].due_after(datetime.now(UTC)), Scheduler(entries, Schedules(database))
    for seconds in (-10, 1, -29, 2):
        await scheduler.tick(due + timedelta(seconds=seconds))
    assert len(await posts(database)) == 1


@on_sqlite
async def test_the_scheduler_goes_by_the_databases_clock(database):
    ticks = asyncio.Queue()

    class Elsewhere(Schedules):
        async def clock(self):
            return datetime(2031, 5, 5, 7, 0, 30, tzinfo=UTC)

        async def reach(self, name, times, due, moment, job):
            ticks.put_nowait(job.payload.mrkdwn)

    async with in_background(Scheduler(schedule("0 9 * * *"), Elsewhere(database)).run()):
        assert (await ticks.get()).endswith("2031-05-05 09:00 CEST")

"""Messages that were sent while the bot was not listening, and that Slack has given up on."""

import asyncio
import logging
import time
from pathlib import Path
from unittest.mock import patch

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, Table, create_engine

from bot.demo.fake_slack import Message
from bot.demo.fake_slack.workspace import TEAM
from bot.slack.client.rate_budget import RateBudget
from storage import migrations
from storage.errors import DatabaseUnavailable
from storage.maintenance import restoring
from tests.rig.bot import SCOPES, shop_file
from tests.rig.fakes.model import calls, says
from tests.rig.slack.workspace import ALICE, BOB, BOT_USER, CONNECT, EVE, FARAH, INCIDENTS, PRIVATE, SUPPORT, Thread
from tests.scenarios.triggers.test_alerts import alerts_file

MENTION = f"<@{BOT_USER}>"
LATE = "I was offline"
on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
pytestmark = pytest.mark.timings(catch_up_delay=0, catch_up_retry=0)


@pytest.fixture(autouse=True)
def quick(slack, caplog):
    caplog.set_level(logging.INFO, "bot.slack.listeners.catch_up")
    slack.sandbox.scopes.granted = {*SCOPES, "im:read", "mpim:read"}


@pytest.fixture
def caught_up(stopped_bot, slack, caplog):
    """Waits for so many searches in all, and for the answers."""

    async def wait(searches=1):
        await slack.until(lambda: caplog.text.count("Caught up on") >= searches, "the search to end")
        await stopped_bot.idle()

    return wait


def unheard(slack, text, channel=SUPPORT, *, user=ALICE, thread=None, ago=None):
    """A message for which no event is sent. Returns its thread."""
    ts = slack.workspace.next_ts() if ago is None else f"{time.time() - ago:.6f}"
    message = Message(thread.channel if thread else channel, ts, user, text, thread_ts=thread and thread.ts)
    slack.workspace.add_message(message)
    return thread or Thread(slack, message)


def asked(model):
    return sorted(request.last.splitlines()[-1] for request in model.requests)


async def test_what_was_missed_is_answered_once_and_says_that_it_is_late(stopped_bot, slack, model, caught_up):
    others = unheard(slack, "last week's outage", INCIDENTS, user=BOB, ago=7 * 86400)
    unheard(slack, f"{MENTION} from before it first ran")
    await stopped_bot.start()
    ours = await slack.mention("answered")
    await ours.answer()
    await stopped_bot.idle()
    await stopped_bot.stop()

    missed = [
        unheard(slack, f"{MENTION} in a channel"),
        unheard(slack, f"{MENTION} in a private channel", PRIVATE, user=FARAH),
        unheard(slack, f"{MENTION} in a group DM", slack.group_dm(ALICE, BOB)),
        unheard(slack, "in a first DM", slack.workspace.dm_with(BOB).id, user=BOB),
        unheard(slack, f"{MENTION} in an old thread", thread=others),
        unheard(slack, "a reply in its own thread", thread=ours),
    ]
    unheard(slack, "not for the bot")
    for searches in (1, 2):
        await stopped_bot.start()
        await caught_up(searches)
        await stopped_bot.stop()

    expected = ["a reply in its own thread", "answered", "in a channel", "in a first DM", "in a group DM"]
    assert asked(model) == [*expected, "in a private channel", "in an old thread"]
    assert [[LATE in answer for answer in thread.answers[-2:]] for thread in missed] == [[True, False]] * 6
    assert [len(thread.answers) for thread in missed] == [2, 2, 2, 2, 2, 3]


@on_sqlite
@pytest.mark.parametrize(("limits", "expected"), [("", ["ten minutes"]), ("3h", ["ten minutes", "two hours"])])
async def test_it_goes_back_only_so_far(bot, slack, model, caught_up, limits, expected):
    await bot.stop()
    await bot.sql("UPDATE control SET listening_since = listening_since - 86400")
    unheard(slack, f"{MENTION} two hours", ago=7200)
    recent = unheard(slack, f"{MENTION} ten minutes", ago=600)
    await bot.start(shop_file(limits and f"limits: {{catch_up: {limits}}}"))
    await caught_up()
    assert (asked(model), "10 minutes ago" in recent.answers[0]) == (expected, True)


@on_sqlite
async def test_a_late_request_changes_nothing_unasked(stopped_bot, slack, model, shop):
    await stopped_bot.start(shop_file(refund="rules: [{then: allow}]"))
    await stopped_bot.stop()
    thread = unheard(slack, f"{MENTION} refund order 7")
    model.will(calls("lookup_order", order_id="7"), calls("refund", order_id="7", amount=20), says("Refunded."))
    await stopped_bot.start()
    card = await thread.card()
    assert ("refund" in card.text, "offline" in card.text, shop.refunds) == (True, True, [])
    await card.approve()
    await thread.answer("Refunded.")

    model.will(calls("refund", order_id="7", amount=5), says("That too."))
    await thread.say("and five more")
    await thread.answer("That too.")
    assert (len(shop.refunds), len(thread.all_cards)) == (2, 1)


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
async def test_replicas_and_slacks_own_retries_make_one_answer_between_them(bot, slack, model):
    await bot.stop()
    threads = [await slack.mention(f"retried {number}", wait=False) for number in range(3)]
    threads += [unheard(slack, f"{MENTION} given up on {number}") for number in range(3)]
    await bot.start()
    await bot.start()
    for thread in threads:
        await thread.answer("You said")
    await slack.until(lambda: len(slack.calls("users.conversations")) == 8, "both searches")
    await bot.idle()
    assert len(model.requests) == len(threads)


@on_sqlite
@pytest.mark.also_over_http
@pytest.mark.timings(catch_up_delay=60)
async def test_a_retry_that_comes_minutes_after_its_message_is_late_too(bot, slack, model):
    thread = unheard(slack, f"{MENTION} hello", ago=360)
    event = {"type": "app_mention", "user": ALICE, "channel": SUPPORT, "ts": thread.ts, "text": thread.root.text}
    with patch("storage.jobs.inbox.Inbox.add", side_effect=DatabaseUnavailable("away")) as add:
        delivery = slack.sandbox.event_delivery.send_event({"type": "event_callback", "event": event})
        await slack.until(lambda: add.called, "the first delivery to fail")
    await slack.acknowledged([delivery])
    await thread.answer("hello")
    assert "6 minutes ago" in thread.answers[0]


@on_sqlite
async def test_without_the_scopes_to_list_dms_it_catches_up_on_those_that_it_knows(bot, slack, model, caught_up):
    slack.sandbox.scopes.granted -= {"im:read", "mpim:read"}
    dm, group = await slack.dm("1"), await slack.mention("2", channel=slack.group_dm(ALICE, BOB))
    await bot.idle()
    await bot.stop()
    for text, channel in (("3", dm.channel), (f"{MENTION} 4", group.channel), (f"{MENTION} 5", INCIDENTS)):
        unheard(slack, text, channel)
    await bot.start()
    await caught_up()
    assert asked(model) == ["1", "2", "3", "4", "5"]


@on_sqlite
async def test_what_it_passed_over_or_obeyed_at_the_time_is_left_alone(bot, slack, model, caught_up):
    thread = await slack.post("who knows about order 7?")
    await thread.say("anyone?", mention=False)
    await thread.say("do you?")
    await thread.answer()
    dm = await slack.dm("stop")
    await dm.answer()
    await bot.idle()
    before = slack.transcript()
    await bot.restart()
    await caught_up()
    assert slack.transcript() == before


@on_sqlite
@pytest.mark.timings(slack_page_size=2)
async def test_a_reply_in_its_own_thread_is_found_behind_a_long_history(bot, slack, model, caught_up):
    thread = unheard(slack, "an old question", ago=9000)
    for ago in (8000, 7000, 6000):
        unheard(slack, "chatter", user=BOB, ago=ago)
    await thread.say("one")
    await bot.idle()
    await bot.stop()
    unheard(slack, f"{MENTION} two", thread=thread)
    slack.faults.server_error("conversations.history")
    await bot.start()
    await caught_up()
    assert asked(model) == ["one", "two"]


@on_sqlite
async def test_it_answers_as_it_reads_and_carries_on_after_a_restart(bot, slack, model, caught_up, monkeypatch):
    await (await slack.mention("answered")).answer()  # only the bot has replied here, so it is never read
    await bot.idle()
    await bot.stop()
    older, newer = unheard(slack, f"{MENTION} 1"), unheard(slack, "a question")
    unheard(slack, f"{MENTION} 2", thread=older)
    unheard(slack, f"{MENTION} 3", thread=newer)
    alone = unheard(slack, f"{MENTION} 4")
    allowance = asyncio.Semaphore(1)
    monkeypatch.setattr(RateBudget, "wait_to_spend", lambda *_: allowance.acquire())

    await bot.start()
    await alone.answer("4")
    await newer.answer("3")
    await slack.until(lambda: bot.sql(f"SELECT 1 FROM catch_up_marks WHERE name LIKE '%{newer.ts}'"), "its mark")
    await bot.idle()
    await bot.stop()
    assert older.answers == []

    allowance.release()
    await bot.start()
    await slack.until(lambda: len(older.answers) == 4, "both answers, each with its apology")
    assert [request.last.splitlines()[-1] for request in model.requests[-2:]] == ["1", "2"]
    allowance.release()
    await caught_up()
    assert asked(model) == ["1", "2", "3", "4", "answered"]


@on_sqlite
async def test_after_a_restore_what_the_thread_shows_as_answered_is_not_answered_again(bot, slack, model, caught_up):
    await (await slack.mention("answered")).answer()
    await bot.idle()
    await bot.stop()
    unheard(slack, f"{MENTION} missed")
    await bot.sql("DELETE FROM jobs")
    async with bot.database() as database:
        await restoring.declare(database, by="test")
    await bot.start()
    await caught_up()
    assert asked(model) == ["answered", "missed"]


@on_sqlite
@pytest.mark.only_over("socket")
@pytest.mark.timings(socket_outage=0)
async def test_it_also_catches_up_when_it_has_been_without_a_connection(bot, slack, model):
    thread = unheard(slack, f"{MENTION} hello")
    slack.sandbox.sockets.drop()
    await thread.answer("hello")


@on_sqlite
@pytest.mark.empty_database
async def test_an_upgrade_answers_what_was_sent_meanwhile_and_nothing_again(stopped_bot, slack, model, caught_up):
    passed_over = unheard(slack, f"{MENTION} long before", ago=900)
    answered = unheard(slack, f"{MENTION} answered", ago=600)
    unheard(slack, f"{MENTION} during the upgrade", ago=60)

    def write_as_the_release_did(connection):
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(migrations.__file__).parent))
        command.upgrade(config, "0001")
        job = {"conversation": f"slack:{TEAM}:{SUPPORT}:{answered.ts}", "key": f"slack:{SUPPORT}:{answered.ts}"}
        job |= {"kind": "message", "payload": {}, "notes": {}, "attempts": 1, "outages": 0, "done": True}
        job |= dict.fromkeys(("created_at", "due_at"), float(answered.ts) - 1)  # by a clock that was behind Slack's
        connection.execute(Table("jobs", MetaData(), autoload_with=connection).insert(), job | {"position": 0})

    engine = create_engine(stopped_bot.environment["DATABASE_URL"])
    with engine.begin() as connection:
        write_as_the_release_did(connection)
    engine.dispose()
    await stopped_bot.start()
    await caught_up()
    assert (asked(model), answered.answers, passed_over.answers) == (["during the upgrade"], [], [])


@on_sqlite
@pytest.mark.parametrize("may_list", [True, False])
async def test_nothing_is_answered_late_where_another_organisation_reads(bot, slack, model, caught_up, may_list):
    slack.sandbox.scopes.granted -= set() if may_list else {"mpim:read"}
    group = slack.workspace.group_dm(ALICE, BOB)
    await (await slack.mention("while it was ours alone", channel=group.id)).answer()
    await bot.idle()
    await bot.stop()
    group.is_connect = True
    group.members.add(EVE)
    unheard(slack, "hello", group.id, user=EVE)
    for channel in (group.id, CONNECT):
        unheard(slack, f"{MENTION} what is our margin?", channel)
    await bot.start()
    await caught_up()
    assert asked(model) == ["while it was ours alone"]


def unheard_alert(slack, text):
    with patch.object(type(slack.sandbox.event_delivery), "send_event"):
        message, _ = slack.sandbox.other_apps.post(INCIDENTS, text)
    return Thread(slack, message)


async def test_missed_alerts_are_investigated_once_unless_they_have_resolved(stopped_bot, slack, model, caught_up):
    await stopped_bot.start(alerts_file())
    model.will(calls("deploy", name="api"))
    old_card = await (await slack.post_as_app(INCIDENTS, "[FIRING] Slow")).card()
    await (known := await slack.post_as_app(INCIDENTS, "[FIRING] Hot")).answer()
    await slack.post_as_app(INCIDENTS, "[FIRING] Hot")
    await stopped_bot.idle()
    await stopped_bot.stop()
    texts = ["[FIRING] Full", "[FIRING] Full", "[FIRING] Brief", "[RESOLVED] Brief", "[RESOLVED] Slow"]
    missed, *others = (unheard_alert(slack, text) for text in texts)
    for searches in (1, 2):
        await stopped_bot.start()
        await caught_up(searches)
        await stopped_bot.stop()
    assert (len(model.requests), "[FIRING] Full" in model.requests[-1].last_user) == (3, True)
    assert (LATE in missed.answers[0], [each.answers for each in others]) == (True, [[]] * 4)
    assert ("Withdrawn" in old_card.text, any("repeated once" in each for each in known.answers)) == (True, True)


@on_sqlite
async def test_a_late_alert_changes_nothing_until_it_repeats(stopped_bot, slack, model, service, caught_up):
    await stopped_bot.start(alerts_file(deploy="rules: [{then: allow}]"))
    await stopped_bot.stop()
    thread = unheard_alert(slack, "[FIRING] Full")
    model.will(calls("deploy", name="api"), says("Refused."), calls("deploy", name="api"), says("Deployed."))
    await stopped_bot.start()
    await caught_up()
    assert (len(model.requests), service.requests) == (2, [])
    await slack.post_as_app(INCIDENTS, "[FIRING] Full")
    await thread.answer("Deployed.")
    assert len(service.requests) == 1


@on_sqlite
async def test_a_missed_resolution_leaves_an_alert_that_has_fired_since(stopped_bot, slack, model, caught_up):
    await stopped_bot.start(alerts_file())
    model.will(calls("deploy", name="api"))
    card = await (await slack.post_as_app(INCIDENTS, "[FIRING] Slow")).card()
    unheard_alert(slack, "[RESOLVED] Slow")
    await slack.post_as_app(INCIDENTS, "[FIRING] Slow")
    await stopped_bot.restart()
    await caught_up()
    assert "Approve" in card.buttons


@pytest.mark.parametrize("asked_after_it", [False, True])
async def test_a_missed_stop_applies_only_to_what_was_asked_before_it(bot, slack, model, caught_up, asked_after_it):
    await (thread := await slack.mention("hello")).answer()
    model.will(calls("refund", order_id="7", amount=20))
    if asked_after_it:
        unheard(slack, f"{MENTION} stop", thread=thread)
    await thread.say("refund order 7")
    card = await thread.card()
    if not asked_after_it:
        unheard(slack, f"{MENTION} stop", thread=thread)
    await bot.restart()
    await caught_up()
    assert ("Approve" in card.buttons, "Withdrawn" in card.text) == (asked_after_it, not asked_after_it)


@on_sqlite
async def test_a_late_request_to_forget_a_note_keeps_it(stopped_bot, slack, model, caught_up):
    await stopped_bot.start(shop_file(assistant="memory: true"))
    model.will(calls("save_note", text="Mondays are quiet."), says("Noted."))
    await (await (saving := await slack.mention("remember this")).card()).approve()
    await saving.answer("Noted.")
    await stopped_bot.idle()
    await stopped_bot.stop()
    thread = unheard(slack, f"{MENTION} forget note 1")
    await stopped_bot.start()
    await thread.answer("I kept note 1")
    await thread.say("forget note 1")
    await thread.answer("Deleted note 1.")

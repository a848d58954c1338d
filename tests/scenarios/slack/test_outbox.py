"""Slack's rate limits and outages delay messages. They hold up no tool, no turn, and nobody else's message."""

import asyncio
import re
from dataclasses import replace

import aiohttp
import pytest
from sqlalchemy import text

from bot.demo.fake_services.shop import Refund
from bot.demo.fake_slack import Sandbox, Timing
from bot.demo.fake_slack.messages.text import readable
from bot.slack.outbox.schedule import MAX_PER_CHANNEL
from tests.rig.bot import EVENTS, SCOPES, BotRig, shop_file
from tests.rig.fakes.model import calls, echo, held, says, together
from tests.rig.slack.cards import is_card
from tests.rig.slack.workspace import ALICE, BOB, FARAH, FELIX, FINANCE_TEAM, INCIDENTS, OMAR, SUPPORT, Slack

MINUTE = 12
"""Seconds. A channel then takes five posts a second."""
on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
async def slack():
    async with Sandbox(scopes=SCOPES, events=EVENTS, rate_limits=True, timing=Timing(minute=MINUTE)) as sandbox:
        yield Slack(sandbox, deadline=40)


@pytest.fixture
def stopped_bot(stopped_bot):
    stopped_bot.set_timings(slack_minute=MINUTE)
    return stopped_bot


def refund(amount):
    return calls("refund", order_id="10", amount=amount)


def refund_or_echo(request):
    return refund(1) if request.last.endswith("refund") else echo(request)


def use_up(slack, method):
    """As other conversations would, for much longer than a test lasts."""
    slack.sandbox.timing.minute = 600
    for _ in range(50):
        slack.sandbox.rate_limits.admit(method, 50)


def posts_in(slack, channel):
    return [each for each in slack.workspace.messages if each.channel == channel and each.is_from_bot]


async def jobs_done(bot):
    await until_none(bot, "SELECT 1 FROM jobs WHERE NOT done AND (approval IS NULL OR attempts > 0)")


async def until_none(bot, query):
    async with bot.database() as database:

        async def none():
            async with database.transaction() as tx:
                return (await tx.execute(text(query))).first() is None

        await bot.slack.until(none, f"no row of {query}")


@on_sqlite
async def test_a_second_approved_call_does_not_wait_for_the_first_cards_update(bot, slack, model, shop):
    model.will(together(refund(1), refund(2)), says("Both done."))
    thread = await slack.mention("refund twice")
    first, second = await thread.cards_matching(r"amount\W+1\b", r"amount\W+2\b")
    await bot.idle()
    use_up(slack, "chat.update")
    await first.approve()
    await slack.until(lambda: slack.sandbox.rate_limits.refused["chat.update"], "a 429")
    await second.approve()
    await thread.answer("Both done.")
    assert shop.refunds == [Refund("10", 1), Refund("10", 2)]
    assert ("Approve" in first.buttons, slack.sandbox.rate_limits.refused["chat.update"]) == (True, 1)


@on_sqlite
async def test_the_next_card_does_not_wait_for_an_update(bot, slack, model):
    model.will(refund(1), refund(2))
    thread = await slack.mention("refund twice")
    first = await thread.card()
    await bot.idle()
    use_up(slack, "chat.update")
    await first.approve()
    await thread.card("amount: 2")
    assert "Approve" in first.buttons


@on_sqlite
async def test_cards_that_expire_while_updates_are_limited_take_no_worker_slot(stopped_bot, slack, model):
    await stopped_bot.start(shop_file("limits: {turns: 2}", refund="rules: [{then: ask, expires: 3s}]"))
    model.script = refund_or_echo
    threads = [await slack.mention("refund") for _ in range(3)]
    await asyncio.gather(*(thread.card() for thread in threads))
    use_up(slack, "chat.update")
    await stopped_bot.until_due()
    await (await slack.mention("hello", BOB, INCIDENTS)).answer("hello")
    await jobs_done(stopped_bot)
    assert await stopped_bot.sql("SELECT DISTINCT status FROM approvals") == [("expired",)]
    assert all("Approve" in thread.all_cards[0].buttons for thread in threads)


@on_sqlite
async def test_a_card_shows_only_its_newest_state_once_the_limit_has_passed(stopped_bot, slack, model):
    await stopped_bot.start(shop_file(refund="rules: [{then: ask, approvers: [finance], quorum: 2}]"))
    model.will(refund(1))
    card = await (await slack.mention("refund")).card()
    limit = slack.faults.rate_limit("chat.update", times=None)
    await card.approve(FARAH)
    await slack.until(lambda: limit.hits)
    await card.approve(FELIX)
    await jobs_done(stopped_bot)
    limit.release()
    await stopped_bot.idle()
    assert ("Done" in card.text, sum(bool(call.result) for call in slack.calls("chat.update"))) == (True, 1)


@pytest.mark.parametrize("channel", [INCIDENTS, SUPPORT], ids=["elsewhere", "same channel"])
async def test_another_person_is_answered_in_the_middle_of_sixty_mentions(stopped_bot, slack, model, channel):
    await stopped_bot.start(shop_file("limits: {turns: 10}"))
    slack.sandbox.features.streaming = False
    go = asyncio.Event()
    model.script = lambda request: replace(echo(request), pace=lambda _: go.wait())
    flood = await asyncio.gather(*(slack.mention(f"number {number}") for number in range(60)))
    other = await slack.mention("my question", BOB, channel)
    go.set()
    await other.answer("my question")
    asked = [request.last for request in model.requests]
    assert next(number for number, words in enumerate(asked) if "my question" in words) < 25
    assert sum(bool(thread.answers) for thread in flood) < 30


@on_sqlite
async def test_a_flood_gets_one_refusal_and_others_get_their_cards(stopped_bot, slack, model):
    await stopped_bot.start(shop_file("limits: {messages_per_minute: 2}"))
    model.script = refund_or_echo
    flooded = await slack.mention("hello")
    await asyncio.gather(*(flooded.say(f"again {number}") for number in range(30)))
    await asyncio.gather(*(slack.mention(f"and here {number}") for number in range(10)))
    others = [await slack.mention("refund", user) for user in (BOB, FARAH, OMAR)]
    await asyncio.gather(*(thread.card() for thread in others))
    await stopped_bot.idle()
    assert sum("I won't answer" in readable(each) for each in posts_in(slack, SUPPORT)) == 1


@pytest.mark.parametrize(("database_url", "replicas"), [("sqlite", 1), ("postgres", 3)], indirect=["database_url"])
async def test_twenty_cards_for_one_channel_take_about_one_try_each(stopped_bot, slack, model, tmp_path, replicas):
    slack.sandbox.timing.minute, model.script = 20, refund_or_echo
    rigs = [BotRig(slack, tmp_path, stopped_bot.environment) for _ in range(replicas)]
    try:
        for rig in rigs:
            rig.set_timings(slack_minute=20)
            await rig.start()
        await slack.connected(replicas)
        threads = await asyncio.gather(*(slack.mention("refund") for _ in range(20)))
        await stopped_bot.idle()
    finally:
        for rig in rigs:
            await rig.close()
    assert [len(thread.all_cards) for thread in threads] == [1] * 20
    assert slack.sandbox.rate_limits.refused["chat.postMessage"] <= MAX_PER_CHANNEL * replicas + 1


@on_sqlite
async def test_a_card_goes_before_the_answers_that_wait_for_its_channel(bot, slack, model):
    slack.sandbox.features.streaming, model.script = False, refund_or_echo
    limit = slack.faults.rate_limit("chat.postMessage", times=None)
    for number in range(5):
        await slack.mention(f"question {number}")
    await slack.mention("refund")
    await jobs_done(bot)
    await until_none(bot, "SELECT 1 FROM outbox WHERE ordering = 'post' AND waits_for IS NULL")
    limit.release()
    await bot.idle()
    assert [is_card(each) for each in posts_in(slack, SUPPORT)] == [True] + [False] * 5


@pytest.mark.parametrize("fault", ["server_error", "drop_reply"])
async def test_after_an_outage_and_a_restart_all_is_delivered_once_and_no_job_ran_twice(
    stopped_bot, slack, model, shop, fault
):
    bot = stopped_bot
    await bot.start(shop_file(refund="rules: [{then: allow}]"))
    model.will(first := held(refund(1)), says("Refunded."), calls("deploy", name="api"))
    thread = await slack.mention("refund")
    await first.reached()
    await thread.say("and deploy")
    outage = getattr(slack.faults, fault)("chat.*", times=None)
    unreadable = slack.faults.server_error("conversations.replies", times=None, when=lambda call: "oldest" not in call)
    first.release()
    await jobs_done(bot)
    await slack.until(lambda: outage.hits and unreadable.hits > 2, "several tries")
    await bot.stop()
    slack.faults.clear()
    await bot.start()
    await bot.idle()
    assert [is_card(each) or readable(each) for each in thread.messages] == ["Refunded.", True]
    assert (len(shop.refunds), len(model.requests), thread.status) == (1, 3, "suspended")
    assert await bot.sql("SELECT DISTINCT attempts FROM jobs WHERE done") == [(1,)]


@on_sqlite
@pytest.mark.parametrize("code", ["restricted_action_thread_locked", "is_archived", "not_in_channel"])
async def test_an_answer_that_slack_refuses_goes_to_its_requester(bot, slack, model, code):
    slack.faults.error("chat.*", code, times=None, when=lambda call: call["channel"] == SUPPORT)
    slack.faults.drop_reply("chat.postMessage", when=lambda call: call["channel"] == ALICE)
    model.will(says("The margin is 41%."))
    await slack.mention("what is our margin?")
    await bot.idle()
    [words] = map(readable, posts_in(slack, slack.workspace.dm_with(ALICE).id))
    assert (code in words, words.endswith("The margin is 41%.")) == (True, True)


@on_sqlite
async def test_turns_that_wait_to_read_their_threads_take_no_worker_slot(stopped_bot, slack, model):
    await stopped_bot.start(shop_file("limits: {turns: 1}"))
    threads = [await slack.post("The site is slow.", BOB) for _ in range(2)]
    limit = slack.faults.rate_limit("conversations.replies", times=None)
    for thread in threads:
        await thread.say("why?")
    await slack.until(lambda: limit.hits)
    await (await slack.mention("hello", BOB, INCIDENTS)).answer("hello")
    limit.release()
    await stopped_bot.idle()
    assert ["The site is slow." in thread.answers[0] for thread in threads] == [True, True]
    assert await stopped_bot.sql("SELECT DISTINCT attempts FROM jobs WHERE done") == [(1,)]


@on_sqlite
async def test_a_new_card_passes_the_answers_that_must_be_looked_for_after_an_outage(bot, slack, model):
    slack.sandbox.features.streaming, model.script = False, refund_or_echo
    outage = slack.faults.server_error("chat.*", times=None)
    limit = slack.faults.rate_limit("conversations.replies", times=None)
    threads = [await slack.mention("help") for _ in range(MAX_PER_CHANNEL)]
    await jobs_done(bot)
    await until_none(bot, "SELECT 1 FROM outbox WHERE ordering = 'post' AND failures = 0")
    await slack.until(lambda: limit.hits)
    outage.release()
    await (await slack.mention("refund", BOB)).card()
    limit.release()
    await bot.idle()
    assert [len(thread.answers) for thread in threads] == [1] * MAX_PER_CHANNEL


@on_sqlite
async def test_a_card_notifies_its_group_though_the_first_look_ups_fail(stopped_bot, slack, model):
    await stopped_bot.start(shop_file(refund="rules: [{then: ask, approvers: [finance]}]"))
    slack.faults.server_error("usergroups.list", times=4)
    model.will(refund(1))
    card = await (await slack.mention("refund")).card()
    assert f"<!subteam^{FINANCE_TEAM}>" in card.text


@on_sqlite
async def test_the_metrics_count_what_slack_has_yet_to_take(stopped_bot, slack):
    stopped_bot.environment["PORT"] = "0"
    await stopped_bot.start()

    async def depth():
        async with aiohttp.ClientSession() as http, http.get(f"{stopped_bot.address}/metrics") as reply:
            return float(re.findall(r"^signoff_outbox_depth (.+)", await reply.text(), re.MULTILINE)[0])

    outage = slack.faults.server_error("chat.*", times=None)
    await slack.mention("help")
    await jobs_done(stopped_bot)
    assert await depth() == 1
    outage.release()
    await stopped_bot.idle()
    assert await depth() == 0


@on_sqlite
async def test_a_hung_call_holds_up_no_other_thread(bot, slack):
    hung = slack.faults.hold("chat.postMessage")
    slow = await slack.mention("help")
    await slack.until(lambda: hung.hits)
    await jobs_done(bot)
    await (await slack.mention("help")).answer()
    hung.release()
    await bot.idle()
    assert len(slow.answers) == 1


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
@pytest.mark.parametrize("words", ["refund", "help"], ids=["card", "answer"])
async def test_a_post_that_arrives_after_its_sender_was_taken_over_is_removed(bot, slack, model, tmp_path, words):
    model.script, late = refund_or_echo, slack.faults.hold("chat.postMessage")
    thread = await slack.mention(words)
    await slack.until(lambda: late.hits)
    await bot.sql("UPDATE outbox SET fence = fence + 1, leased_until = NULL")  # as if its lease had ended
    other = BotRig(slack, tmp_path, bot.environment)
    try:
        await other.start()
        [kept] = await slack.until(lambda: thread.messages, "the other replica's copy")
        await bot.idle()
    finally:
        await other.close()
    late.release()
    await slack.until(lambda: slack.calls("chat.delete"), "the late copy to be deleted")
    await bot.idle()
    assert thread.messages == [kept]

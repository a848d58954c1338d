import asyncio
import os
import sys

import pytest

from approvals.freeze import freeze, unfreeze
from bot.demo.fake_services.shop import Refund
from tests.rig.bot import shop_file
from tests.rig.fakes.model import calls, held, says, stalls, together
from tests.rig.slack.workspace import ALICE, BOB, GUS


@pytest.mark.parametrize("how", ["button", "mention", "word"])
async def test_stop_ends_the_turn_lists_what_was_done_and_the_next_message_works(stopped_bot, slack, model, shop, how):
    await stopped_bot.start(shop_file(refund="rules: [{then: allow}]"))
    more, _ = stalls(calls("refund", order_id="8", amount=30, saying="And now for the second"), after=3)
    model.will(calls("refund", order_id="7", amount=20), more)
    thread = await slack.mention("refund both")
    await model.asked(2)
    await slack.until(lambda: thread.messages, "a stream")
    await (thread.press_stop() if how == "button" else thread.say("Stop!", mention=how == "mention"))
    report = await thread.answer("Stopped.")
    assert '"order_id": "7"' in report
    await thread.say("hello again")
    await thread.answer("hello again")
    await stopped_bot.idle()
    assert shop.refunds == [Refund("7", 20)]
    assert sum("Stopped" in answer for answer in thread.answers) == 1
    assert (thread.status, any(message.streaming for message in thread.messages)) == ("active", False)


async def test_stop_withdraws_waiting_cards(bot, slack, model, shop):
    model.will(together(calls("refund", order_id="7", amount=1), calls("refund", order_id="7", amount=2)))
    thread = await slack.mention("refund")
    cards = await thread.cards(2)
    stale = cards[0].snapshot()
    await thread.say("stop")
    assert "Nothing had been changed" in await thread.answer("Stopped.")
    assert all(f"Withdrawn by <@{ALICE}>" in card.text and not card.buttons for card in cards)
    await stale.approve()
    await thread.say("stop")
    await thread.answer("Nothing is running")
    await bot.idle()
    assert (shop.refunds, len(model.requests), thread.status) == ([], 1, "active")


@pytest.mark.parametrize("frozen", [False, True], ids=["pending", "held"])
async def test_a_bystanders_stop_withdraws_no_card(bot, slack, model, shop, frozen):
    model.will(calls("refund", order_id="7", amount=1))
    thread = await slack.mention("refund")
    card = await thread.card()
    if frozen:
        async with bot.database() as database:
            await freeze(database, by="test")
        await card.approve()
        await card.shows("On hold")
    await thread.say("stop", user=BOB)
    await thread.answer("only Alice, who made the request, can withdraw it")
    await bot.idle()
    assert (card.buttons[0], thread.status) == ("Withdraw" if frozen else "Approve", "suspended")
    async with bot.database() as database:
        await (unfreeze(database, by="test") if frozen else card.approve())
    await card.shows("Done")
    assert shop.refunds == [Refund("7", 1)]


async def test_a_bystander_stops_what_is_about_to_run_and_leaves_what_waits(bot, slack, model, shop, service):
    model.will(together(calls("deploy", name="api"), *(calls("refund", order_id="7", amount=n) for n in (1, 2))))
    deploying = service.hold("POST", "/deploy")
    thread = await slack.mention("all three")
    deploy, approved, waiting = await thread.cards_matching(r"name\W+api", r"amount\W+1\b", r"amount\W+2\b")
    await deploy.approve()
    await deploying.reached()
    await approved.approve()
    await thread.say("stop", user=BOB)
    deploying.release()
    await thread.answer("a card is still waiting")
    await bot.idle()
    assert ("Withdrawn" in approved.text, "Approve" in waiting.buttons, shop.refunds) == (True, True, [])
    await waiting.approve()
    await thread.settled()
    assert shop.refunds == [Refund("7", 2)]


async def test_a_bystander_stops_work_in_progress(bot, slack, model):
    model.will(slow := held(says("Never.")))
    thread = await slack.mention("work")
    await slow.reached()
    await thread.say("stop", user=BOB)
    await thread.answer("Stopped.")


@pytest.mark.parametrize("how", ["button", "mention"])
async def test_a_guest_is_told_why_stop_does_nothing(bot, slack, model, how):
    model.will(slow := held(says("Finished.")))
    thread = await slack.mention("work")
    await slow.reached()
    await (thread.press_stop(GUS) if how == "button" else thread.say("stop", user=GUS))
    await slack.note(GUS)
    slow.release()
    await thread.answer("Finished.")
    assert slack.notes(GUS) == ["Nothing was stopped. Guests can't use this bot or decide its requests."]


async def test_a_write_under_way_finishes_but_nothing_new_starts(bot, slack, model, shop, service):
    model.will(together(calls("deploy", name="api"), calls("refund", order_id="7", amount=2)))
    deploying = service.hold("POST", "/deploy")
    thread = await slack.mention("both")
    deploy, refund = await thread.cards_matching(r"name\W+api", "amount")
    await deploy.approve()
    await deploying.reached()
    await refund.approve()
    await thread.say("a queued message")
    await thread.say("stop")
    deploying.release()
    report = await thread.answer("Stopped.")
    assert ("deploy" in report, "unknown" in report, "dropped 1" in report) == (True, False, True)
    await bot.idle()
    assert ("Done" in deploy.text, "Withdrawn" in refund.text, shop.refunds) == (True, True, [])
    assert len(model.requests) == 1


async def test_stop_ends_a_command(stopped_bot, slack, model, tmp_path):
    (tmp_path / "wait.py").write_text("import os, time\nopen('pid', 'w').write(str(os.getpid()))\ntime.sleep(600)")
    tool = f"{{description: d, timeout: 10m, command: [{sys.executable}, wait.py], rules: [{{then: allow}}]}}"
    await stopped_bot.start(f"tools: {{wait: {tool}}}\nagents: {{assistant: {{tools: [wait]}}}}")
    model.will(calls("wait"))
    thread = await slack.mention("wait")
    pid = await slack.until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
    await thread.say("stop")
    assert "outcome unknown" in await thread.answer("Stopped.")
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid), 0)


async def test_a_guest_or_a_bystander_who_does_not_address_the_bot_stops_nothing(bot, slack, model):
    model.will(slow := held(says("Finished.")))
    thread = await slack.mention("work")
    await asyncio.gather(thread.say("stop", user=GUS), thread.say("stop", user=BOB, mention=False))
    slow.release()
    await bot.idle()
    assert thread.answers == ["Finished."]


async def test_stop_at_the_top_of_a_dm_means_its_last_conversation(bot, slack, model):
    model.will(slow := held(says("Never.")))
    thread = await slack.dm("work")
    await slow.reached()
    await slack.dm("stop")
    await thread.answer("Stopped.")


async def test_stop_in_a_dm_reaches_a_turn_that_is_not_the_latest(stopped_bot, slack, model, shop):
    await stopped_bot.start(shop_file(refund="rules: [{then: allow}]"))
    model.will(slow := held(calls("refund", order_id="7", amount=20)))
    first = await slack.dm("refund 7")
    await slow.reached()
    second = await slack.dm("it is the blue one")
    await second.answer()
    await slack.dm("stop")
    await first.answer("Stopped.")
    slow.release()
    await stopped_bot.idle()
    assert shop.refunds == []


async def test_stop_in_a_dm_withdraws_an_older_card(bot, slack, model):
    model.will(calls("refund", order_id="7", amount=20))
    card = await (await slack.dm("refund 7")).card()
    await (await slack.dm("why do you ask?")).answer()
    await bot.idle()
    await slack.dm("stop")
    await bot.idle()
    assert not card.buttons

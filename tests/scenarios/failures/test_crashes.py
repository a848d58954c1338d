"""`kill -9` of a real `signoff run`, at the moments when it hurts most."""

import signal

import pytest

from bot.demo.fake_services.shop import Refund
from tests.rig.bot import shop_file
from tests.rig.fakes.model import calls, held, says


async def test_a_message_acknowledged_just_before_a_kill_is_answered_once(stopped_bot, slack, model):
    await stopped_bot.spawn()
    model.script = lambda _: held(says("Never sent."))
    thread = await slack.mention("hello")
    await stopped_bot.kill()
    model.script = lambda _: says("Back.")
    await stopped_bot.start()
    await stopped_bot.idle()
    assert thread.answers == ["Back."]
    assert model.requests[-1].text.count("hello") == 1


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.timings(max_job_failures=1)
@pytest.mark.parametrize(("during", "answer"), [("the model's reply", "Back."), ("its own step", "I gave up")])
async def test_only_a_kill_that_points_to_a_job_counts_against_it(stopped_bot, slack, model, service, during, answer):
    file = shop_file().replace("${SHOP_URL}/orders/{order_id}", "${SERVICE_URL}/{order_id}")
    stopped_bot.write(file)
    await stopped_bot.spawn()
    model.will(thinking := held(says("Never sent.")))
    thread = await slack.mention("hello")
    await thinking.reached()
    await stopped_bot.kill()
    await stopped_bot.sql("""UPDATE jobs SET attempts = 9, notes = '{"groups_tried": 2}'""")  # as after many more
    model.will(step := held(says("Never sent.")) if "model" in during else calls("lookup_order", order_id="7"))
    reading = service.hold("GET", "/7")
    await stopped_bot.spawn()
    await (step if "model" in during else reading).reached()
    await stopped_bot.kill()
    model.script = lambda _: says("Back.")
    await stopped_bot.start()
    await thread.answer(answer)


async def test_a_kill_during_a_tool_does_not_run_it_again(stopped_bot, slack, model, service):
    await stopped_bot.spawn()
    model.will(calls("deploy", name="api"))
    deploying = service.hold("POST", "/deploy")
    thread = await slack.mention("deploy")
    await (await thread.card()).approve()
    await deploying.reached()
    await stopped_bot.kill()
    await stopped_bot.start()
    await stopped_bot.idle()
    [card] = thread.all_cards
    assert "Outcome unknown" in card.text
    assert card.buttons == ["It happened", "It didn't", "Run it again"]
    assert len(service.requests) == 1


async def test_a_kill_just_after_a_tool_keeps_its_result(stopped_bot, slack, model, shop):
    await stopped_bot.spawn()
    model.will(calls("refund", order_id="7", amount=20), telling := held(says("Never sent.")))
    thread = await slack.mention("refund")
    await (await thread.card()).approve()
    await telling.reached()
    await stopped_bot.kill()
    await stopped_bot.start()
    await thread.answer("R-1")
    assert shop.refunds == [Refund("7", 20)]


async def test_a_kill_between_posting_a_card_and_noting_it_leaves_one_card(stopped_bot, slack, model, shop):
    await stopped_bot.spawn()
    model.will(calls("refund", order_id="7", amount=20))
    slack.faults.hold("chat.postMessage", carried_out=True, when=lambda message: message.get("blocks"))
    thread = await slack.mention("refund")
    card = await thread.card()
    await card.approve()
    await stopped_bot.kill()
    await stopped_bot.start()
    await stopped_bot.idle()
    assert (len(thread.all_cards), card.buttons, len(thread.answers)) == (1, [], 1)
    assert shop.refunds == [Refund("7", 20)]


async def test_sigterm_lets_a_turn_finish(stopped_bot, slack, model):
    process = await stopped_bot.spawn()
    model.will(slow := held(says("Goodbye.")))
    thread = await slack.mention("hello")
    await slow.reached()
    process.send_signal(signal.SIGTERM)
    await slack.until(lambda: not slack.sandbox.sockets.connections, "the bot to stop listening")
    slow.release()
    assert await process.wait() == 0
    assert thread.answers == ["Goodbye."]
    assert "Traceback" not in stopped_bot.log

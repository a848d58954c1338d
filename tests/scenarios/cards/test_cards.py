import asyncio

import pytest

from bot.demo.fake_services.shop import Refund
from tests.rig.bot import shop_file
from tests.rig.fakes.model import calls, held, says, together
from tests.rig.slack.workspace import ALICE, BOB

pytestmark = pytest.mark.also_over_http

EVERY_KIND = """
tools:
  release:
    description: Release a build.
    args:
      name: {type: string, pattern: "^[a-z]+$"}
      notes: {type: string, multiline: true}
      replicas: {type: integer, minimum: 1, multipleOf: 2}
      canary: {type: boolean}
      region: {type: string, enum: [eu, us]}
      labels: {type: object}
    http: {method: POST, url: "${SERVICE_URL}/release"}
agents:
  assistant: {tools: [release]}
"""
RELEASE = {"name": "api", "notes": "one\ntwo", "replicas": 2, "canary": True, "region": "eu", "labels": {"a": 1}}


@pytest.fixture
async def thread(bot, slack, model):
    """A thread in which a refund of 20 is waiting for Alice."""
    model.will(calls("refund", order_id="7", amount=20, reason="lamp *broken* <!here>"))
    thread = await slack.mention("refund order 7")
    await thread.card()
    return thread


async def test_a_card_shows_the_call_and_nothing_runs_before_the_click(bot, thread, shop):
    card = await thread.card()
    await bot.idle()
    assert card.buttons == ["Approve", "Edit", "Reject"]
    for shown in ("refund", "order_id", "20", "lamp *broken*", f"Requested by <@{ALICE}>", f"Only <@{ALICE}>"):
        assert shown in card.text
    assert card.message.pings == {ALICE}
    assert shop.refunds == []


async def test_approve_runs_the_stored_call_and_the_card_gives_the_tools_own_words(thread, model, shop):
    model.will(says("I refunded a million."))
    card = await thread.card()
    await card.approve()
    await thread.settled()
    assert shop.refunds == [Refund("7", 20)]
    assert f"Approved by <@{ALICE}>" in card.text
    assert "R-1" in card.text
    assert "million" not in card.text
    assert thread.answers == ["I refunded a million."]


async def test_simultaneous_and_late_clicks_do_not_refund_twice(bot, thread, slack, shop):
    stale = (await thread.card()).snapshot()
    await asyncio.gather(*(stale.approve() for _ in range(5)))
    await thread.settled()
    for label in ("Approve", "Edit", "Reject"):
        await stale.click(label)
    await slack.until(lambda: len(slack.notes(ALICE)) == 7, "a note for each click but the first")
    await bot.idle()
    assert all("already approved" in note for note in slack.notes(ALICE))
    assert shop.refunds == [Refund("7", 20)]
    assert len(thread.answers) == 1


@pytest.mark.parametrize("label", ["Approve", "Edit", "Reject"])
async def test_anyone_elses_click_gets_a_private_note(bot, thread, slack, shop, label):
    card = await thread.card()
    await card.click(label, BOB)
    assert "Only Alice" in await slack.note(BOB)
    await bot.idle()
    assert card.buttons == ["Approve", "Edit", "Reject"]
    assert slack.workspace.views == {}
    assert shop.refunds == []


async def test_a_reason_for_rejecting_reaches_the_model(thread, model, shop):
    card = await thread.card()
    await card.reject("wrong order")
    await thread.settled()
    assert "nothing happened" in model.requests[-1].last
    assert "wrong order" in model.requests[-1].last
    assert f"Rejected by <@{ALICE}>" in card.text
    assert shop.refunds == []


async def test_an_edit_runs_the_new_values_and_shows_both(thread, model, shop):
    card = await thread.card()
    form = await card.edit()
    assert list(form.fields) == ["amount", "reason"]
    assert await form.submit(amount="12.5") == {}
    await thread.settled()
    assert shop.refunds == [Refund("7", 12.5)]
    assert "20" in card.text
    assert "12.5" in card.text
    assert 'What ran instead: {"order_id": "7", "amount": 12.5' in model.requests[-1].last


async def test_a_form_submitted_after_the_decision_changes_nothing(bot, thread, shop):
    card = await thread.card()
    editing, rejecting = await card.edit(), await card.open("Reject")
    await card.approve()
    assert "already approved" in (await editing.submit(amount=99))["amount"]
    assert "already approved" in (await rejecting.submit())["reason"]
    await bot.idle()
    assert shop.refunds == [Refund("7", 20)]


async def test_the_form_fits_the_schema_and_bad_values_keep_it_open(stopped_bot, slack, model, service):
    await stopped_bot.start(EVERY_KIND)
    model.will(calls("release", **RELEASE))
    form = await (await (await slack.mention("release")).card()).edit()
    kinds = ["plain_text_input", "plain_text_input", "number_input", "checkboxes", "static_select", "number_input"]
    kinds += ["plain_text_input"]
    assert [field["type"] for field in form.fields.values()] == kinds
    assert form.fields["notes"]["multiline"]

    assert list(await form.submit(**{"labels.+": "oops"})) == ["labels.+"]
    assert set(await form.submit(**{"labels.+": "b: two"}, name="API!", replicas=3)) == {"name", "replicas"}
    assert form.is_open
    assert service.requests == []
    assert await form.submit(name="web", replicas=4, canary=False, region="us") == {}
    edited = {"name": "web", "replicas": 4, "canary": False, "region": "us", "labels": {"a": 1, "b": "two"}}
    assert (await service.received()).json == RELEASE | edited


async def test_a_form_opens_even_when_the_checks_are_slow(thread, slack, shop):
    lookup = slack.faults.hold("users.info")
    opening = asyncio.create_task((await thread.card()).edit())
    await slack.until(lambda: slack.workspace.views, "a placeholder")
    lookup.release()
    assert await (await opening).submit(amount=5) == {}
    await thread.settled()
    assert shop.refunds == [Refund("7", 5)]


async def test_a_card_works_after_a_restart(bot, thread, shop):
    await bot.restart()
    await (await (await thread.card()).edit()).submit(amount=15)
    await thread.settled()
    assert shop.refunds == [Refund("7", 15)]
    assert len(thread.all_cards) == 1


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
async def test_calls_of_one_step_are_decided_in_any_order(bot, slack, model, shop, order):
    refunds = [calls("refund", call_id="same", order_id="8", amount=amount) for amount in (11, 22, 33)]
    model.will(together(calls("lookup_order", order_id="8"), *refunds))
    thread = await slack.mention("three refunds")
    cards = await thread.cards_matching(*(rf"amount\W+{amount}\b" for amount in (11, 22, 33)))
    for index in order:
        assert thread.answers == []
        await (cards[index].reject() if index == 1 else cards[index].approve())
        await bot.idle()
    assert shop.refunds == [Refund("8", (11, 22, 33)[index]) for index in order if index != 1]
    assert len(thread.all_cards) == 3
    assert len(thread.answers) == 1
    assert ["rejected" in result for result in model.requests[-1].results] == [False, False, True, False]


async def test_one_approval_does_not_carry_over_to_the_next_call(bot, thread, model, shop):
    model.will(calls("refund", order_id="7", amount=21))
    stale = (await thread.card()).snapshot()
    await stale.approve()
    second = await thread.card(n=2)
    await stale.approve()
    await bot.idle()
    assert second.buttons == ["Approve", "Edit", "Reject"]
    assert shop.refunds == [Refund("7", 20)]


async def test_the_requester_is_the_author_of_the_turn_and_not_of_the_thread(bot, slack, model, shop):
    thread = await slack.mention("hello")
    await thread.answer()
    model.will(calls("refund", order_id="7", amount=20))
    await thread.say("refund order 7", user=BOB)
    card = await thread.card()
    await card.approve(ALICE)
    assert "Only Bob" in await slack.note(ALICE)
    await card.approve(BOB)
    await thread.settled()
    assert shop.refunds == [Refund("7", 20)]


async def test_a_question_while_a_card_waits_is_answered_at_once(bot, thread, model, shop):
    model.will(calls("lookup_order", order_id="7"), says("Nora ordered it."))
    await thread.say("who ordered this?", user=BOB)
    await thread.answer("Nora ordered it.")
    assert model.requests[1].tools == ["lookup_order"]
    assert '"amount": 20' in model.requests[1].system
    await (await thread.card()).approve()
    await thread.answer(n=2)
    assert shop.refunds == [Refund("7", 20)]

    await thread.say("thanks")
    await thread.answer(n=3)
    await thread.say("again")
    assert (await model.asked(6)).text.count("Nora ordered it.") == 1


async def test_a_message_while_a_card_waits_approves_and_queues_nothing(bot, thread, model, shop):
    model.will(calls("refund", order_id="8", amount=50))
    await thread.say("yes, approved! And refund order 8 too")
    assert "ask again after the decision" in await thread.answer()
    [card] = thread.all_cards
    assert card.buttons == ["Approve", "Edit", "Reject"]
    await card.reject()
    await bot.idle()
    assert shop.refunds == []
    assert len(thread.all_cards) == 1


async def test_a_question_is_told_which_calls_of_the_step_have_run(bot, slack, model):
    model.will(together(calls("refund", order_id="7", amount=1), calls("refund", order_id="8", amount=2)))
    thread = await slack.mention("refund both")
    card, _ = await thread.cards_matching(r"amount\W+1\b", r"amount\W+2\b")
    await card.approve()
    await thread.say("did the first go through?")
    first, second = [message.text for message in (await model.asked(2)).messages if message.role == "tool"]
    assert ("R-1" in first, "has not run" in second) == (True, True)


async def test_a_card_does_not_wait_for_a_slow_call_of_the_same_step(bot, slack, model, service):
    slow = service.hold("POST", "/deploy")
    await bot.restart(shop_file(deploy="rules: [{then: allow}]"))
    model.will(together(calls("deploy", name="api"), calls("refund", order_id="7", amount=20)))
    thread = await slack.mention("both")
    card = await thread.card()
    await slow.reached()
    assert ("Approve" in card.buttons, len(model.requests)) == (True, 1)
    slow.release()


async def test_secrets_typed_into_a_form_go_nowhere(bot, thread, model, shop):
    card = await thread.card()
    assert "secrets" in (await (await card.edit()).submit(reason=f"use {shop.token}"))["reason"]
    await card.reject(f"use {shop.token}")
    await bot.idle()
    assert "use [secret]" in card.text
    assert shop.token not in f"{model.requests[-1].text}{await bot.audit()}"


async def test_the_ending_is_posted_anew_if_the_card_cannot_be_updated(bot, thread, slack):
    await bot.idle()
    slack.faults.error("chat.update", "edit_window_closed", times=None)
    await (await thread.card()).approve()
    await bot.idle()
    await bot.sql("UPDATE outbox SET due_at = 0 WHERE kind = 'card'")  # as after a change that the card does not show
    await bot.idle()
    assert ["R-1" in card.text for card in thread.all_cards] == [False, True]


async def test_a_card_settles_while_a_slow_question_is_still_being_answered(thread, model, shop):
    model.will(slow := held(says("Slowly.")))
    await thread.say("why?")
    await slow.reached()
    card = await thread.card()
    await card.approve()
    await card.settled()
    slow.release()
    await thread.answer(n=2)
    assert shop.refunds == [Refund("7", 20)]


async def test_a_long_argument_full_of_markup_can_be_read_and_settles(bot, slack, model, shop):
    reason = "<a>&" * 1250
    model.will(calls("refund", order_id="7", amount=20, reason=reason))
    thread = await slack.mention("refund")
    card = await thread.card()
    assert reason in card.text
    await (await card.edit()).submit(amount=10)
    await thread.settled()
    assert [(refund.amount, refund.reason) for refund in shop.refunds] == [(10, reason)]


async def test_what_does_not_fit_on_a_card_can_be_read_in_a_modal(bot, slack, model):
    model.will(calls("refund", order_id="7", amount=20, reason="x" * 15_000 + "THE END"))
    card = await (await slack.mention("refund")).card()
    await card.click("Read all", BOB)
    [view] = await slack.until(lambda: list(slack.workspace.views.values()))
    [next_page] = view.body["blocks"][-1]["elements"]
    await slack.sandbox.people.click_in_view(view, next_page)
    await slack.until(lambda: "THE END" in str(view.body), "the second page")


async def test_a_card_that_slack_refuses_is_posted_plainer(bot, slack, model, shop):
    slack.faults.error("chat.postMessage", "invalid_blocks", when=lambda message: message.get("blocks"))
    model.will(calls("refund", order_id="7", amount=20))
    thread = await slack.mention("refund")
    card = await thread.card()
    assert {block["type"] for block in card.message.blocks} == {"section", "actions"}
    await card.approve()
    await thread.settled()
    assert shop.refunds == [Refund("7", 20)]


async def test_nothing_runs_when_no_card_can_be_posted(bot, slack, model, shop, caplog):
    slack.faults.error("chat.postMessage", "invalid_blocks", times=None, when=lambda message: message.get("blocks"))
    model.will(calls("refund", order_id="7", amount=20))
    thread = await slack.mention("refund")
    assert "undeliverable" in await thread.answer("Not run")
    assert "undeliverable" in caplog.text
    assert shop.refunds == []

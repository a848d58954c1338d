"""A card that Slack will not update, or only slowly, costs no approval and no vote."""

import asyncio

import pytest

from bot.demo.fake_services.shop import Refund
from tests.rig.bot import shop_file
from tests.rig.fakes.model import calls
from tests.rig.slack.workspace import FARAH, FELIX, SUPPORT

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
async def thread(stopped_bot, slack, model):
    await stopped_bot.start(shop_file(refund="rules: [{then: ask, approvers: [finance], quorum: 2}]"))
    model.will(calls("refund", order_id="7", amount=20))
    thread = await slack.mention("refund")
    await thread.card()
    await stopped_bot.idle()
    return thread


@pytest.mark.parametrize("trouble", ["update_failed", "channel migration", "workspace migration"])
async def test_a_passing_fault_is_waited_out(thread, stopped_bot, slack, shop, trouble):
    [card] = thread.all_cards
    if trouble == "update_failed":
        fault = slack.faults.error("chat.update", trouble, times=None)
    else:
        fault = slack.faults.migration(SUPPORT if trouble == "channel migration" else None)
        fault.method = "chat.update"  # it begins just after the click's own look-ups
    await card.approve(FARAH)
    await slack.until(lambda: fault.hits >= 2, "a second try")
    fault.release()
    await card.shows("1 of 2")
    await card.approve(FELIX)
    await stopped_bot.idle()
    assert (len(thread.all_cards), shop.refunds) == (1, [Refund("7", 20)])


@pytest.mark.parametrize("code", ["edit_window_closed", "message_not_found", "update_failed"])
async def test_a_waiting_card_that_can_never_be_updated_is_posted_anew_with_its_votes(
    thread, stopped_bot, slack, shop, code
):
    [first] = thread.all_cards
    slack.faults.error("chat.update", code, times=None, when=lambda call: call["ts"] == first.message.ts)
    await first.approve(FARAH)
    second = await thread.card("1 of 2")
    await second.approve(FELIX)
    await second.shows("Done")
    await stopped_bot.idle()
    assert (len(thread.all_cards), shop.refunds) == (2, [Refund("7", 20)])


async def test_a_plain_card_can_replace_a_usual_one(thread, slack):
    [card] = thread.all_cards
    slack.faults.error("chat.update", "invalid_blocks")
    await card.approve(FARAH)
    await card.shows("1 of 2")
    assert [call.error for call in slack.calls("chat.update")][-2:] == ["block_mismatch", None]
    assert (len(thread.all_cards), "Shown as plain text" in card.text) == (1, True)


@pytest.fixture
async def running_while_updates_are_scarce(bot, slack, model, service):
    """The card of a call whose tool is held, and the hold."""
    hold = service.hold("POST", "/deploy")
    slack.faults.rate_limit("chat.update")
    model.will(calls("deploy", name="api"))
    card = await (await slack.mention("deploy")).card()
    await card.approve()
    await service.received()
    return card, hold


@pytest.mark.timings(card_outcome_wait=600)
async def test_while_updates_are_scarce_a_card_goes_straight_to_its_outcome(
    running_while_updates_are_scarce, bot, slack
):
    card, hold = running_while_updates_are_scarce
    while not await bot.sql("SELECT 1 FROM outbox WHERE waits_for LIKE '%outcome'"):  # noqa: ASYNC110
        await asyncio.sleep(0.05)
    hold.release()
    await card.shows("Done")
    assert len(slack.calls("chat.update")) == 2  # the first got the 429


@pytest.mark.timings(card_outcome_wait=1.5)
async def test_but_it_does_not_wait_long_for_a_slow_tool(running_while_updates_are_scarce):
    card, hold = running_while_updates_are_scarce
    await card.shows("Running")
    hold.release()

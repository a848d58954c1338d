"""Who is told what: nobody is left out, told eight times, or told what a private conversation got back."""

import time

import pytest

from bot.demo.fake_slack.messages.text import readable
from tests.rig.bot import shop_file
from tests.rig.fakes.model import calls, says, together
from tests.rig.setups.on_call import on_call_file
from tests.rig.slack.workspace import ALICE, FARAH, FELIX, FINANCE_TEAM, PRIVATE, SUPPORT

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def deploys(count):
    return together(*(calls("deploy", name=f"web-{n}") for n in range(count)))


def pings(slack, who, words):
    return [readable(each) for each in slack.workspace.messages if who in each.pings and words in readable(each)]


@pytest.mark.parametrize("place", ["dm", "private channel", "channel"])
async def test_home_shows_a_result_only_to_those_who_can_see_its_card(stopped_bot, slack, model, place):
    slack.workspace.channels[PRIVATE].members = {ALICE}
    await stopped_bot.start(shop_file(refund="rules: [{then: ask, approvers: [finance]}]"))
    model.will(calls("refund", order_id="7", amount=20))
    channel = PRIVATE if "private" in place else SUPPORT
    await (await (slack.dm("refund") if place == "dm" else slack.mention("refund", channel=channel))).card()
    home = await slack.open_home(FARAH)
    await home.click("Approve")
    await slack.until(lambda: "Done" in home.text.partition("Decided by you")[2], "the outcome")
    await slack.until(lambda: "Done" in home.text.partition("Decided by you")[0], "the card's outcome")
    assert home.text.count("R-1") == (2 if place == "channel" else 0)


@pytest.mark.parametrize("place", ["dm", "channel"])
async def test_someone_whose_approval_an_edit_clears_is_told_once(stopped_bot, slack, model, place):
    await stopped_bot.start(shop_file(refund="rules: [{then: ask, approvers: [finance], quorum: 2}]"))
    model.will(calls("refund", order_id="7", amount=20))
    card = await (await (slack.dm if place == "dm" else slack.mention)("refund")).card()
    farahs, felixs = [await slack.copy(each) for each in (FARAH, FELIX)] if place == "dm" else [card, card]
    await farahs.approve(FARAH)
    for amount in (15, 16):
        assert await (await felixs.edit(FELIX)).submit(amount=amount) == {}
        await stopped_bot.idle()
    assert ["amount: 15" in each for each in pings(slack, FARAH, "your approval no longer counts")] == [True]
    assert pings(slack, FELIX, "no longer counts") == []


async def test_cards_that_were_asked_together_have_one_reminder_and_one_notice_of_expiry(stopped_bot, slack, model):
    slack.workspace.channels[SUPPORT].absent = {FELIX}
    await stopped_bot.start(shop_file(deploy="rules: [{then: ask, approvers: [finance], remind: 3s, expires: 5s}]"))
    model.will(deploys(3), says("Finished."))
    thread = await slack.mention("deploy")
    await thread.answer("Finished")
    await stopped_bot.idle()
    for who, words in [(FINANCE_TEAM, "a reminder"), (FELIX, "a reminder"), (ALICE, "expired before they")]:
        assert ["2 more" in each for each in pings(slack, who, words)] == [True]
    assert len(slack.copies(FARAH)) == len(slack.copies(FELIX)) == 3


async def test_a_notice_spells_out_a_character_as_the_card_does(stopped_bot, slack, model):
    rules = "rules: [{then: ask, approvers: [finance], grant: {same: [name]}}]"
    await stopped_bot.start(shop_file(deploy=rules))
    model.will(calls("deploy", name="p\u0430y "))
    thread = await slack.mention("deploy")
    card = await thread.card()
    assert "U+27E8" not in str(card.message)
    await card.reject(user=FARAH)
    await stopped_bot.idle()
    assert "`name: p⟨U+0430⟩y⟨space⟩`" in readable(thread.outcome_notices[0])


async def test_a_batch_has_too_few_approvers_as_a_whole(stopped_bot, slack, model):
    slack.workspace.groups[FINANCE_TEAM].members = [ALICE, FARAH]
    await stopped_bot.start(shop_file(deploy="batch: true\nrules: [{then: ask, approvers: [finance], quorum: 2}]"))
    model.will(deploys(20))
    card = await (await slack.mention("deploy")).card("Too few")
    await stopped_bot.idle()
    assert card.text.count("Too few") == 1
    assert "or it can be withdrawn." in card.text.partition("Needs 2 approvals")[2]


async def test_the_news_of_a_kept_click_on_a_batch_names_the_batch(stopped_bot, slack, model):
    await stopped_bot.start(shop_file(deploy="batch: true\nrules: [{then: ask, approvers: [finance]}]"))
    model.will(deploys(3))
    card = await (await slack.mention("deploy")).card()
    await stopped_bot.idle()
    limit = slack.faults.rate_limit("usergroups.users.list", times=None)
    await card.click("Approve all", FARAH)
    limit.release()
    assert "3 calls of `deploy`" in await slack.direct_message(FARAH, "is now counted")


async def test_a_reviewer_who_was_never_asked_can_read_all_of_a_batch_let_through(stopped_bot, slack, model, service):
    rule = "escalate: [{after: 1h, approvers: [leads]}], break_glass: {who: [sre], after: 1s}"
    await stopped_bot.start(on_call_file(rule, restart="batch: true"))
    model.will(together(*(calls("restart", service=f"{'long ' * 200}end-{n}") for n in range(2))))
    card = await (await slack.mention("restart")).card()
    waited = time.time() + 1
    await slack.until(lambda: time.time() > waited, "the wait to be over")
    first = service.hold("POST", "/restart")
    assert await (await card.open("Break glass")).submit(reason="The site is down") == {}
    await card.shows("1 let through")
    first.release()
    trigger = await (await slack.open_home(FELIX)).click("Read all")
    views = slack.workspace.views.values()
    await slack.until(lambda: any(v.trigger_id == trigger and "end-1" in str(v.body) for v in views), "all of it")

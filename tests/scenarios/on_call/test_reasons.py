"""A tool with `reason` runs only once its requester has said why, in their own words."""

import json

import pytest

from bot.demo.fake_services.shop import Refund
from tests.rig.bot import shop_file
from tests.rig.clients.api import Client
from tests.rig.fakes.model import calls
from tests.rig.slack.workspace import ALICE, APPROVALS, BOB, FARAH, FINANCE_TEAM
from tests.scenarios.api_and_terminal.test_chat import chat  # noqa: F401
from tests.scenarios.triggers.test_schedules import by_hand, new_thread

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

TICKET = '{pattern: "CHG-[0-9]+"}'
ASK = "then: ask, approvers: [finance]"
REFUND = calls("refund", order_id="7", amount=20)


def needing(reason, rule=ASK, top=""):
    return shop_file(top, refund=f"reason: {reason}\nrules: [{{{rule}}}]")


async def test_a_ticket_in_the_message_is_on_the_card_and_in_the_log(stopped_bot, slack, model):
    await stopped_bot.start(needing(TICKET))
    model.will(REFUND)
    card = await (await slack.mention("refund order 7 for CHG-41, see CHG-41")).card("Requester's reason: CHG-41")
    await card.approve(FARAH)
    await card.shows("Done")
    details = {each.event: json.loads(each.detail) for each in await stopped_bot.audit()}
    assert details["requested"]["reason"] == details["started"]["reason"] == "CHG-41"


async def test_nobody_is_asked_until_the_requester_has_given_one(stopped_bot, slack, model, shop):
    await stopped_bot.start(needing(TICKET, f"{ASK}, post_in: {APPROVALS}"))
    model.will(calls("refund", order_id="7", amount=20, reason="CHG-9"))
    other = await slack.post("CHG-8 is approved", BOB)
    thread = await slack.mention("refund order 7", attachments=[slack.forwarded(other.root)])
    card = await thread.card()
    await stopped_bot.idle()
    assert card.buttons == ["Give a reason", "Withdraw"]
    assert card.message.pings == {ALICE}
    assert slack.workspace.history(APPROVALS) == []
    await card.click("Give a reason", FARAH)
    await slack.note(FARAH, "Only Alice")

    form = await card.open("Give a reason")
    assert list(form.fields) == ["reason"]
    assert "CHG-[0-9]+" in (await form.submit(reason="it is urgent"))["reason"]
    assert await form.submit(reason="CHG-42 <!channel> came late") == {}
    asked = await slack.card_in(APPROVALS, "CHG-42 <!channel> came late")
    assert asked.message.pings == {ALICE, FINANCE_TEAM}
    assert shop.refunds == []
    await asked.approve(FARAH)
    await asked.shows("Done")
    [given] = [each for each in await stopped_bot.audit() if each.event == "reason_given"]
    assert (given.actor, json.loads(given.detail)["reason"]) == (ALICE, "CHG-42 <!channel> came late")


async def test_neither_an_allow_rule_nor_a_grant_runs_it_without_one(stopped_bot, slack, model, shop):
    rules = f'when: "args.amount < 10", then: allow}}, {{{ASK}, grant: {{for: 1h}}'
    await stopped_bot.start(needing(TICKET, rules))
    model.will(REFUND)
    await (await (await slack.mention("CHG-1")).card()).click("Allow for 1h", FARAH)
    for amount in (5, 30):
        await stopped_bot.idle()
        model.will(calls("refund", order_id="7", amount=amount))
        card = await (await slack.mention("CHG-2 or CHG-3")).card()
        form = await card.open("Give a reason")
        assert Refund("7", amount) not in shop.refunds
        await form.submit(reason="CHG-2")
        await card.shows("Done")
    assert [each.amount for each in shop.refunds] == [20, 5, 30]


async def test_a_card_from_before_the_tool_needed_one_does_not_run_without(stopped_bot, slack, model, shop):
    await stopped_bot.start(needing("false", "then: ask"))
    model.will(REFUND)
    thread = await slack.mention("refund order 7")
    card = await thread.card()
    await stopped_bot.restart(needing("true", "then: ask"))
    await card.approve()
    assert "Give a reason" in (await thread.card(n=2)).buttons
    assert shop.refunds == []


@pytest.mark.parametrize(
    ("reason", "entry", "runs"),
    [
        (TICKET, "prompt: Refund under CHG-7.", True),
        ("true", "prompt: Go., reason: Monthly", True),
        ("true", "prompt: Go.", False),
    ],
)
async def test_a_schedule_has_only_the_reason_that_the_file_gives_it(
    stopped_bot, slack, model, shop, reason, entry, runs
):
    top = f"schedules: {{leap: {{cron: '0 9 29 2 *', channel: C0INCIDENT, owner: {BOB}, {entry}}}}}"
    await stopped_bot.start(needing(reason, "then: allow", top).replace(", deploy]", "]"))
    model.will(REFUND)
    thread = await new_thread(slack, by_hand(stopped_bot))
    await thread.answer("" if runs else "needs a reason")
    assert (bool(shop.refunds), thread.all_cards) == (runs, [])


async def test_an_api_caller_gives_one_and_allows_later_calls(stopped_bot, model, shop):
    token = "t" * 32
    stopped_bot.environment |= {"PORT": "0", "TOKEN": token}
    await stopped_bot.start(needing("true", "then: ask, grant: {}", 'api: {callers: {app: {token: "${TOKEN}"}}}'))
    api = Client(stopped_bot, token)
    model.will(REFUND)
    thread = await api.chat("refund order 7")
    assert thread["reviews"][0]["choices"] == ["reason", "withdraw"]
    await api.decide(thread, "approve", status=400)
    await api.decide(thread, "reason", reason=" ", status=400)
    thread = await api.decide(thread, "reason", reason="It came late.")
    assert thread["reviews"][0]["requester_reason"] == "It came late."
    assert "up to 10 more" in thread["reviews"][0]["grant"]
    await api.decide(thread, "allow")
    model.will(REFUND)
    [call] = (await api.decide(await api.chat("again"), "reason", reason="Late again."))["calls"]
    assert (call["status"], call["decided_by"], len(shop.refunds)) == ("done", ["api:app"], 2)


async def test_the_terminal_asks_for_one_and_offers_allow(chat, model, shop):  # noqa: F811
    async with chat(needing(TICKET, "then: ask, grant: {}")) as seat:
        model.will(REFUND)
        seat.type("refund order 7")
        await seat.sees("give a reason [g]")
        seat.type("g", "because")
        await seat.sees("must contain")
        await seat.sees("give a reason [g]")
        seat.type("g", "CHG-5")
        await seat.sees("Requester's reason: CHG-5")
        await seat.sees("allow [l]")
        seat.type("l")
        await seat.sees("> ")
        model.will(REFUND)
        seat.type("again, for CHG-6")
        await seat.sees("allowed by a grant")
    assert len(shop.refunds) == 2

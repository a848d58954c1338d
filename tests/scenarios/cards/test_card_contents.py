"""What a card tells its approvers: what the call is, why they are asked, and what else touches the same thing."""

import re

import pytest

from bot.demo.fake_services.shop import Refund
from bot.demo.fake_slack.messages.text import readable_blocks
from tests.rig.bot import shop_file
from tests.rig.clients.api import Client
from tests.rig.fakes.model import calls, says, together
from tests.rig.slack.workspace import ALICE, BOB, FARAH, FELIX, INCIDENTS

sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

RESTARTS = """
tools:
  status:
    description: Show a service.
    read_only: true
    args: {name: {type: string}}
    http: {method: GET, url: "${SERVICE_URL}/status/{name}"}
  restart:
    description: Restart a service.
    card: {title: "Restart {service} ({preview.replicas} replicas)"}
    args: {service: {type: string, title: Service}, why: {type: string, default: ""}}
    http: {method: POST, url: "${SERVICE_URL}/restart/{service}"}
    preview: {tool: status, args: {name: "{service}"}}
    recheck: true
    rules: [{name: production-needs-two, then: ask, approvers: ["@finance-team"], quorum: 2}]
agents:
  assistant: {tools: [restart]}
"""
TOTALS = """
totals: {refunded: {sum: amount, per: [order_id]}, calls: {}}
rules:
  - {when: "totals.refunded > 150 || totals.calls > 50", then: deny, message: Too much.}
  - {when: "totals.refunded < 50", then: allow}
  - {then: ask}
"""
FINANCE = 'rules: [{when: "args.amount < 20", then: allow}, {then: ask, approvers: [finance]}]'


def refund(amount, order="10"):
    return calls("refund", order_id=order, amount=amount)


@pytest.fixture
async def restart(stopped_bot, slack, model, service):
    await stopped_bot.start(RESTARTS)
    service.reply("GET", "/status/api", json={"replicas": 3})
    model.will(calls("restart", service="api"))
    return await (await slack.mention("restart api")).card()


@sqlite_only
async def test_a_refreshed_preview_keeps_votes_unless_it_has_changed(restart, stopped_bot, slack, service):
    for said in ("`restart`", "Restart api (3 replicas)", "Service: api", "Rule: production-needs-two", "{ago}"):
        assert said in restart.text
    assert "why" not in restart.text
    await restart.approve(FARAH)
    await restart.click("Refresh preview", BOB)
    await slack.note(BOB, "Only the requester and the approvers")

    service.reply("GET", "/status/api", status=403, text="locked out")
    await restart.click("Refresh preview")
    await restart.shows("The latest refresh failed")
    assert ("1 of 2" in restart.text, "replicas: 3" in restart.text) == (True, True)
    service.reply("GET", "/status/api", json={"replicas": 3})
    await restart.click("Refresh preview", FELIX)
    await stopped_bot.idle()
    assert ("1 of 2" in restart.text, "refresh failed" in restart.text) == (True, False)

    outdated = restart.snapshot()
    service.reply("GET", "/status/api", json={"replicas": 1})
    await restart.click("Refresh preview", FELIX)
    await restart.shows("replicas: 3 → 1")
    for said in ("Restart api (1 replicas)", "0 of 2", "no longer count"):
        assert said in restart.text
    await outdated.approve(FELIX)
    await slack.note(FELIX, "has changed since you saw it")
    await restart.approve(FARAH)
    await restart.approve(FELIX)
    await restart.shows("Done")
    assert [each.path for each in service.requests if each.method == "POST"] == ["/restart/api"]


@sqlite_only
async def test_a_preview_can_be_refreshed_in_app_home(restart, slack, service):
    home = await slack.open_home(FARAH)
    service.reply("GET", "/status/api", json={"replicas": 1})
    await home.click("Refresh preview")
    await home.shows("replicas: 3 → 1")


@sqlite_only
async def test_a_batchs_previews_are_refreshed_together(stopped_bot, slack, model, service):
    await stopped_bot.start(RESTARTS.replace("recheck: true", "batch: true"))
    for name in ("api", "web"):
        service.reply("GET", f"/status/{name}", json={"replicas": 3})
    model.will(together(calls("restart", service="api"), calls("restart", service="web")))
    card = await (await slack.mention("restart both")).card("2 calls")
    service.reply("GET", "/status/web", json={"replicas": 1})
    await card.click("Refresh preview")
    await card.shows("Restart web (1 replicas)")


@sqlite_only
async def test_an_api_caller_gets_the_same_facts_and_can_refresh(stopped_bot, model, service):
    stopped_bot.environment["PORT"] = "0"
    await stopped_bot.start(RESTARTS + f"api: {{callers: {{ci: {{token: {'c' * 32}}}}}}}")
    client = Client(stopped_bot, "c" * 32)
    service.reply("GET", "/status/api", json={"replicas": 3})
    model.will(calls("restart", service="api"), calls("restart", service="api"))
    await client.chat("restart api")
    thread = await client.chat("restart api")
    [review] = thread["reviews"]
    assert (review["title"], review["rule"]) == ("Restart api (3 replicas)", "production-needs-two")
    assert review["shown"] == [{"title": "Service", "value": "api", "note": ""}]
    assert "An identical request is also waiting" in review["warnings"][0]
    service.reply("GET", "/status/api", json={"replicas": 1})
    [refreshed] = (await client.decide(thread, "refresh"))["reviews"]
    assert refreshed["title"] == "Restart api (1 replicas)"
    assert refreshed["previewed_at"] > review["previewed_at"]


@sqlite_only
async def test_a_card_and_a_refusal_give_the_total_behind_them(stopped_bot, slack, model):
    await stopped_bot.start(shop_file(refund=TOTALS))
    model.will(refund(40), says("Done."))
    await (await slack.mention("refund 40")).answer("Done.")
    model.will(refund(30))
    await (await slack.mention("refund 30")).card()
    model.will(refund(20))
    card = await (await slack.mention("refund 20")).card()
    assert "if this runs (refunded, when asked): 90 (20 from this call, 40 already run, 30 only waiting)" in card.text
    assert "total calls" not in card.text
    assert await (await card.edit()).submit(amount="100") != {}
    model.will(refund(100), says("All fine."))
    answer = await (await slack.mention("refund 100")).answer("All fine.")
    assert "Running total refunded: 190 (100 from this call, 40 already run, 50 only waiting)" in answer


@sqlite_only
async def test_cards_for_one_order_warn_of_each_other_and_give_nothing_away(stopped_bot, slack, model):
    await stopped_bot.start(shop_file(refund=FINANCE))
    cards = []
    for step, user in [(refund(137), BOB), (refund(137), ALICE), (refund(64), ALICE), (refund(137, "7"), ALICE)]:
        model.will(step)
        asking = slack.mention("refund", user, INCIDENTS) if user == BOB else slack.mention("refund")
        cards.append(await (await asking).card())
    first, repeat, rival, unrelated = cards
    await first.shows("An identical request is also waiting in another conversation")
    assert "An identical request is also waiting" in repeat.text
    assert "Another request for the same order_id is also waiting" in rival.text
    assert [secret for secret in (BOB, INCIDENTS, "amount: 137") if secret in rival.text] == []
    assert "⚠️" not in unrelated.text

    await first.approve(FARAH)
    await repeat.shows("An identical call has already run")
    await rival.shows("has run in another conversation since this was requested")
    await repeat.reject(user=FARAH)
    await slack.until(lambda: "also waiting" not in rival.text, "the warning to go")


@sqlite_only
async def test_a_card_hears_of_a_correction_that_needed_no_approval(stopped_bot, slack, model):
    await stopped_bot.start(shop_file(refund=FINANCE))
    model.will(refund(150))
    card = await (await slack.dm("refund 150")).card()
    model.will(refund(15))
    await slack.dm("sorry, 15")
    await card.shows("Another call for the same order_id has run")


@sqlite_only
async def test_the_agent_withdraws_a_request_that_a_new_dm_corrects(stopped_bot, slack, model, shop):
    def withdraws_it(request):
        return calls("withdraw_request", id=re.search(r"id (\w+): refund", str(request.messages[0]))[1])

    await stopped_bot.start(shop_file(refund=FINANCE))
    model.will(refund(150, "7"))
    earlier = await (await slack.dm("refund 150 on order 7")).card()
    [theirs] = {button["value"].partition(":")[0] for button in earlier.message.blocks[-2]["elements"]}
    model.will(calls("withdraw_request", id=theirs), says("Tried."))
    assert "was denied" in await (await slack.dm("cancel Alice's", BOB)).answer("Tried.")

    model.will(withdraws_it)
    await slack.dm("sorry, order 10")
    await earlier.shows("a later message from the requester replaces it")
    assert (earlier.buttons, shop.refunds) == ([], [])


async def test_a_correction_that_the_agent_missed_offers_to_withdraw_the_earlier_card(stopped_bot, slack, model, shop):
    await stopped_bot.start(shop_file(refund=FINANCE))
    model.will(refund(150))
    earlier = await (await slack.dm("refund 150")).card()
    model.will(refund(120))
    later = await (await slack.dm("make it 120")).card()
    await earlier.shows("may be meant to replace this one")
    assert "earlier request for the same order_id is still waiting" in later.text
    await later.click("Withdraw earlier")
    await earlier.shows("Withdrawn")
    await slack.until(lambda: "Withdraw earlier" not in later.buttons, "the button to go")
    await (await slack.copy(FARAH, n=2)).approve(FARAH)
    await later.shows("Done")
    assert shop.refunds == [Refund("10", 120)]


@sqlite_only
async def test_a_long_result_can_be_read_from_the_settled_card(bot, slack, model, service):
    service.reply("POST", "/deploy", text="log line\n" * 1000 + "the last line")
    model.will(calls("deploy", name="api"))
    card = await (await slack.mention("deploy")).card()
    await card.approve()
    await card.shows("cut here")
    assert card.buttons == ["Read all"]
    trigger = await card.click("Read all")
    views = slack.workspace.views.values()
    await slack.until(
        lambda: any(v.trigger_id == trigger and "the last line" in readable_blocks(v.body["blocks"]) for v in views),
        "the whole result",
    )

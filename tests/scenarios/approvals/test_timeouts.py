"""A call that ends without a clear result lets its turn go on, and its card can be settled afterwards."""

import asyncio

import pytest

from agents.config.loader import load_config
from approvals.freeze import freeze, unfreeze
from bot.cli.operations.schedules import run_now
from bot.settings import Settings
from tests.rig.bot import shop_file
from tests.rig.clients.api import Client
from tests.rig.fakes.model import calls, says
from tests.rig.slack.workspace import ALICE, FARAH, FELIX, INCIDENTS

BUTTONS = ["It happened", "It didn't", "Run it again"]
ALLOW = "rules: [{then: allow}]"
DEPLOY = calls("deploy", name="api")
sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def unanswered(stopped_bot, slack, model, service):
    async def deploy(entry, *voters):
        """The thread and the card of a deployment that got no answer, after the turn has ended."""
        await stopped_bot.start(shop_file(deploy=entry))
        service.drop("POST", "/deploy")
        model.will(DEPLOY, says("Deployed."))
        thread = await slack.mention("deploy")
        for voter in voters:
            await (await thread.card()).approve(voter)
        assert "has an unknown outcome" in await thread.answer("Deployed.")
        await stopped_bot.idle()
        service.reply("POST", "/deploy", text="build 81")
        [card] = thread.all_cards
        assert ("Outcome unknown" in card.text, card.buttons, thread.status) == (True, BUTTONS, "active")
        return thread, card

    return deploy


@pytest.mark.parametrize(
    ("label", "shown", "told"), [("It happened", "Done", "succeeded"), ("It didn't", "Failed", "did not succeed")]
)
async def test_a_time_out_is_settled_after_later_turns_and_the_agent_hears_of_it(
    stopped_bot, slack, model, service, label, shown, told
):
    await stopped_bot.start(shop_file(deploy=f"timeout: 1s\n{ALLOW}"))
    service.hold("POST", "/deploy")
    model.will(DEPLOY, says("No answer."))
    thread = await slack.mention("deploy")
    card = await thread.card("No answer within 1 s")
    await thread.say("hello")
    await thread.answer("You said")
    await card.click(label, FARAH)
    await slack.note(FARAH, "Only")
    await card.click(label, ALICE)
    await card.shows(shown)
    await thread.say("and now?")
    await thread.answer("and now?")
    [news] = [message.text for message in model.requests[-1].messages if "The earlier call" in message.text]
    assert (told in news, card.buttons, len(service.requests)) == (True, [], 1)
    assert await stopped_bot.sql("SELECT id FROM jobs WHERE NOT done AND approval <> ''") == []


async def test_running_it_again_needs_the_quorum_keeps_the_key_and_asks_no_model(
    stopped_bot, unanswered, model, service
):
    _, card = await unanswered("rules: [{then: ask, approvers: [finance], quorum: 2}]", FARAH, FELIX)
    await stopped_bot.restart()
    stale = card.snapshot()
    await stale.click("Run it again", FARAH)
    await stopped_bot.idle()
    assert len(service.requests) == 1
    for _ in range(2):
        await stale.click("Run it again", FELIX)
    await card.shows("build 81")
    await stopped_bot.idle()
    first, second = (request.headers["Idempotency-Key"] for request in service.requests)
    assert (first, "Done" in card.text, len(model.requests)) == (second, True, 2)


@sqlite_only
async def test_a_second_try_that_is_cut_short_asks_once_more(stopped_bot, unanswered, service):
    _, card = await unanswered("", ALICE)
    deploying = service.hold("POST", "/deploy")
    await card.click("Run it again")
    await deploying.reached()
    await stopped_bot.stop()
    deploying.release()
    await stopped_bot.start()
    await card.shows("was interrupted")
    await card.click("It happened")
    await card.shows("Done")
    assert len(service.requests) == 2


@sqlite_only
async def test_a_second_try_waits_out_a_freeze_and_follows_todays_rules(stopped_bot, unanswered, service):
    thread, card = await unanswered(ALLOW)
    async with stopped_bot.database() as database:
        await freeze(database, by="test")
        await card.click("Run it again")
        await card.shows("On hold")
        await stopped_bot.restart(shop_file(deploy="rules: [{then: ask, approvers: [finance]}]"))
        await unfreeze(database, by="test")
    stricter = await thread.card("The rules changed", n=2)
    assert len(service.requests) == 1
    await stricter.click("Run it again", FARAH)
    await stricter.shows("build 81")


@sqlite_only
async def test_it_is_not_run_again_once_the_agent_has_lost_the_tool(stopped_bot, unanswered, service):
    _, card = await unanswered(ALLOW)
    await stopped_bot.restart(shop_file(deploy=ALLOW).replace("refund, deploy]", "refund]"))
    await card.click("Run it again")
    await card.shows("has no tool deploy")
    assert ("Outcome unknown" in card.text, card.buttons, len(service.requests)) == (True, [], 1)


@sqlite_only
async def test_a_card_that_nobody_settles_expires_as_unknown(stopped_bot, unanswered):
    _, card = await unanswered("rules: [{then: ask, expires: 4s}]", ALICE)
    await card.settled()
    assert "Outcome unknown" in card.text
    assert await stopped_bot.sql("SELECT state FROM ledger") == [("unknown",)]


@sqlite_only
async def test_a_script_can_settle_it(stopped_bot, model, service):
    token, stopped_bot.environment["PORT"] = "c" * 32, "0"
    await stopped_bot.start(shop_file(f"api: {{callers: {{ci: {{token: {token}}}}}}}", deploy=ALLOW))
    service.drop("POST", "/deploy")
    model.will(DEPLOY)
    ci = Client(stopped_bot, token)
    thread = await ci.chat("deploy")
    [call] = thread["calls"]
    assert (thread["status"], thread["reviews"], call["status"]) == ("answered", [], "unknown")
    service.reply("POST", "/deploy", text="build 81")
    [call] = (await ci.decide(thread | {"reviews": [call["review"]]}, "approve"))["calls"]
    assert (call["status"], call["result"], call["review"]) == ("done", "build 81", None)


@sqlite_only
@pytest.mark.parametrize("has_approvers", [True, False])
async def test_a_schedules_allowed_call_is_settled_by_the_tools_approvers(
    stopped_bot, slack, model, service, has_approvers
):
    asking = """{when: 'args.name == "db"', then: ask, approvers: [finance]}, """ if has_approvers else ""
    schedule = f"schedules: {{leap: {{cron: '0 9 29 2 *', channel: {INCIDENTS}, owner: {ALICE}, prompt: Deploy.}}}}"
    await stopped_bot.start(shop_file(schedule, refund=ALLOW, deploy=f"rules: [{asking}{{then: allow}}]"))
    service.drop("POST", "/deploy")
    model.will(DEPLOY, says("Deployed."))
    config = load_config(stopped_bot.folder / "signoff.yaml", stopped_bot.environment)
    await asyncio.to_thread(run_now, Settings.from_environment(stopped_bot.environment), config, "leap")
    card = await slack.card_in(INCIDENTS, "Outcome unknown")
    assert card.buttons == (BUTTONS if has_approvers else [])
    if has_approvers:
        await card.click("It happened", FARAH)
        await card.shows("Done")

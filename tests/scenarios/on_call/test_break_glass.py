import asyncio
import json
import time

import pytest

from approvals.freeze import freeze, unfreeze
from bot.demo.fake_slack.messages.text import readable
from storage.maintenance import forgetting
from tests.rig.fakes.model import calls
from tests.rig.setups.on_call import on_call_file, sent_to
from tests.rig.slack.workspace import ALICE, BOB, CONNECT, FARAH, INCIDENTS, OMAR, PRIVATE, SUPPORT

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
WHY = "Checkout is down <!channel>"


def glass(after="1s", announce=INCIDENTS):
    return f"break_glass: {{who: [sre], after: {after}, announce: {announce}}}"


async def ask(slack, model, channel=SUPPORT, service="payments-db"):
    """The thread and its card, once a wait of a second is over."""
    model.will(calls("restart", service=service))
    thread = await (slack.mention("restart", channel=channel) if channel else slack.dm("restart"))
    card = await thread.card()
    over = time.monotonic() + 1
    await slack.until(lambda: time.monotonic() > over, "the wait to be over")
    return thread, card


async def break_glass(card, user=BOB):
    assert await (await card.open("Break glass", user)).submit(reason=WHY) == {}


async def announcements(slack, n=1):
    await slack.until(lambda: len(slack.workspace.history(INCIDENTS)) >= n, "the announcement")
    return slack.workspace.history(INCIDENTS)


async def test_it_runs_once_is_announced_and_waits_on_home_until_someone_else_reviews_it(
    stopped_bot, slack, model, service
):
    await stopped_bot.start(on_call_file(glass()).replace('["@oncall"]', f'["@oncall", {BOB}]'))
    _, card = await ask(slack, model)
    await card.click("Break glass", FARAH)
    await slack.note(FARAH, "Only the people whom the rule names")
    form, second = await card.open("Break glass", BOB), await card.open("Break glass", ALICE)
    assert list(form.fields) == ["reason"]
    assert "Say why" in (await form.submit(reason=" \u200b "))["reason"]
    assert await form.submit(reason=WHY) == {}
    assert "already approved" in (await second.submit(reason="Me too"))["reason"]
    await card.shows("Done")
    assert ("Break glass" in card.text, "Checkout is down" in card.text, "Approved by" in card.text) == (
        True,
        True,
        False,
    )
    [announcement] = await announcements(slack)
    assert all(part in readable(announcement) for part in (BOB, "restart", "payments-db", "Checkout is down"))
    assert announcement.pings <= {ALICE, BOB}

    homes = {user: await slack.open_home(user) for user in (OMAR, BOB, FARAH)}
    await homes[OMAR].shows("Outcome: done")
    await homes[BOB].shows("Someone else must review it")
    await homes[FARAH].shows("Nothing needs your decision")
    assert ["Mark reviewed" in home.buttons for home in homes.values()] == [True, False, False]
    assert "Checkout" not in homes[FARAH].text
    await asyncio.gather(homes[OMAR].click("Mark reviewed"), homes[OMAR].click("Mark reviewed"))
    await card.shows("Reviewed by")
    await homes[OMAR].shows("Reviewed by")
    await slack.open_home(OMAR)
    await slack.until(lambda: "Break glass to review" not in homes[OMAR].text, "the review to leave Home")

    log = await stopped_bot.audit()
    [used], [started] = ([each for each in log if each.event == event] for event in ("break_glass", "started"))
    assert (used.actor, json.loads(used.detail)["reason"]) == (BOB, WHY)
    assert json.loads(started.detail)["basis"] == "break_glass"
    assert [each.actor for each in log if each.event == "break_glass_reviewed"] == [OMAR]
    assert sent_to(service, "/restart") == [{"service": "payments-db"}]


async def test_an_early_press_is_told_how_long_is_left(stopped_bot, slack, model, service):
    await stopped_bot.start(on_call_file(glass("10m")))
    model.will(calls("restart", service="api"))
    card = await (await slack.mention("restart")).card()
    await card.click("Break glass", BOB)
    await slack.note(BOB, "another 10 minutes")
    assert (service.requests, "Approve" in card.buttons) == ([], True)


async def test_a_private_request_is_announced_without_its_details_and_a_freeze_holds_it(
    stopped_bot, slack, model, service
):
    slack.workspace.channels[PRIVATE].members.add(ALICE)
    await stopped_bot.start(on_call_file(glass()))
    async with stopped_bot.database() as database:
        await freeze(database, by="test")
        for place in (None, PRIVATE):
            _, card = await ask(slack, model, place)
            await break_glass(card, ALICE)
            await card.shows("On hold")
        for announcement in await announcements(slack, 2):
            whole = json.dumps([announcement.text, announcement.blocks])
            assert ("Checkout is down" in whole, "payments-db" in whole, PRIVATE in whole) == (True, False, False)
        assert service.requests == []
        await unfreeze(database, by="test")
    await service.received(2)


async def test_a_refused_announcement_goes_to_the_approvers_and_the_review_outlasts_the_conversation(
    stopped_bot, slack, model
):
    file = on_call_file(glass(announce=CONNECT), top="retention: {conversations: 7d, audit: 7d}")
    await stopped_bot.start(file)
    thread, card = await ask(slack, model)
    await break_glass(card)
    await card.shows("could not be announced")
    await thread.answer("could not announce")
    await thread.answer("Result")
    await stopped_bot.idle()
    assert any("Checkout is down" in each.text for each in slack.workspace.history(slack.workspace.dm_with(OMAR).id))
    assert slack.workspace.history(CONNECT) == []

    await stopped_bot.sql("UPDATE conversations SET active_at = 0, claimable_at = NULL")
    await stopped_bot.restart(file)

    async def swept():
        return await stopped_bot.sql("SELECT id FROM approvals") == []

    await slack.until(swept, "retention to remove the conversation")
    home = await slack.open_home(OMAR)
    await home.shows("Checkout is down")
    assert ("payments-db" in home.text, "Not announced" in home.text) == (True, True)

    async with stopped_bot.database() as database:
        alice = forgetting.Subject(person=ALICE)
        assert await forgetting.forget(database, alice, await forgetting.survey(database, alice), {}, by="test")
    await (await slack.open_home(OMAR)).shows("erased on request")
    assert "payments-db" not in home.text
    await home.click("Mark reviewed")
    await home.shows("Reviewed by")

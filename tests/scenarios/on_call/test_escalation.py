import asyncio
import json
from datetime import datetime, timedelta

import pytest

from approvals.freeze import freeze, unfreeze
from tests.rig.bot import BotRig
from tests.rig.fakes.model import calls, held, says, together
from tests.rig.setups.on_call import on_call_file, sent_to
from tests.rig.slack.workspace import ALICE, FARAH, FELIX, INCIDENTS, OMAR

sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
PAGE = "tool: page, args: {summary: A restart is waiting}"
PAGES = f"escalate: [{{after: 1s, approvers: [leads], {PAGE}}}]"
SENT = [{"summary": "A restart is waiting"}]


async def ask(slack, model):
    model.will(calls("restart", service="api"))
    thread = await slack.mention("restart the api")
    return thread, await thread.card()


@sqlite_only
async def test_the_next_people_are_told_and_can_decide_though_the_bot_is_busy(stopped_bot, slack, model, service):
    steps = f"escalate: [{{after: 2s, approvers: [secondary], {PAGE}}}, {{after: 1h, approvers: [leads]}}]"
    await stopped_bot.start(on_call_file(steps, top="limits: {turns: 1}"))
    thread, card = await ask(slack, model)
    model.will(busy := held(says("It waits for the on-call.")))
    await thread.say("what is it waiting for?")
    await busy.reached()

    await card.shows("Paged with `page`")
    assert FARAH in await thread.answer("nobody has decided this in 2s")
    assert "Escalated after 2s" in card.text
    await (await slack.open_home(FARAH)).shows("1 request")
    await card.approve(FELIX)
    await slack.note(FELIX, "Only the approvers")
    busy.release()
    await card.approve(FARAH)
    await card.shows("Done")

    await stopped_bot.idle()
    assert (sent_to(service, "/page"), sent_to(service, "/restart")) == (SENT, [{"service": "api"}])
    assert not any(FELIX in message.pings for message in slack.workspace.messages)
    log = {(entry.event, entry.tool): entry for entry in await stopped_bot.audit()}
    asked, escalated = (datetime.fromisoformat(log[event, "restart"].at) for event in ("asked", "escalated"))
    assert escalated - asked >= timedelta(seconds=2)
    assert (log["started", "page"].requester, json.loads(log["paged", "restart"].detail)["status"]) == (
        "escalation:restart",
        "sent",
    )
    assert await stopped_bot.sql("SELECT id FROM jobs WHERE NOT done") == []


@sqlite_only
async def test_a_batch_asked_for_in_private_pages_once_reaches_the_newcomer_and_takes_one_broken_glass(
    stopped_bot, slack, model, service
):
    glass = f"break_glass: {{who: [{ALICE}], after: 1s, announce: {INCIDENTS}}}"
    await stopped_bot.start(on_call_file(f"{PAGES}, {glass}", restart="batch: true"))
    model.will(together(*(calls("restart", service=name) for name in ("api", "web", "db"))))
    card = await (await slack.dm("restart everything")).card()
    copy = await slack.card_in(slack.workspace.dm_with(FELIX).id, "Paged with")
    assert {"Approve all", "Break glass"} <= set(copy.buttons)

    form = await card.open("Break glass")
    assert "3 calls" in form.text
    assert await form.submit(reason="All is down") == {}
    await copy.shows("Done")
    await stopped_bot.idle()
    [announcement] = slack.workspace.history(INCIDENTS)
    assert ("3 calls of `restart`" in announcement.text, "web" in announcement.text) == (True, False)
    assert (sent_to(service, "/page"), len(sent_to(service, "/restart"))) == (SENT, 3)
    home = await slack.open_home(FELIX)
    await home.shows("3 calls of `restart`")
    assert home.buttons.count("Mark reviewed") == 1


@sqlite_only
async def test_a_page_that_fails_or_is_refused_is_said_and_the_card_still_escalates(stopped_bot, slack, model, service):
    capped = "totals: {pages: {}}\n    rules: [{when: totals.pages > 1, then: deny, message: One a day.}]"
    await stopped_bot.start(on_call_file(PAGES, page=capped))
    service.reply("POST", "/page", status=400, text="No such <!channel> rota")
    thread, card = await ask(slack, model)
    await card.shows("The page with `page` failed")
    assert "rota" in await thread.answer("nobody was paged")
    assert all("channel" not in message.pings for message in thread.messages)

    service.reply("POST", "/page", json={})
    await (await ask(slack, model))[1].shows("Paged with")
    _, card = await ask(slack, model)
    await card.shows("One a day.")
    await card.approve(FELIX)
    await card.shows("Done")
    assert sent_to(service, "/page") == SENT * 2


@sqlite_only
async def test_a_freeze_keeps_the_page_back_and_then_it_goes_only_if_still_needed(stopped_bot, slack, model, service):
    await stopped_bot.start(on_call_file(PAGES))
    async with stopped_bot.database() as database:
        await freeze(database, by="test")
        cards = [(await ask(slack, model))[1] for _ in range(2)]
        for card in cards:
            await card.shows("has not gone out, because tools are frozen")
        await cards[0].reject(user=OMAR)
        assert service.requests == []
        await unfreeze(database, by="test")
    await cards[1].shows("Paged with")
    await stopped_bot.idle()
    assert sent_to(service, "/page") == SENT


@sqlite_only
async def test_a_step_that_fell_due_while_the_bot_was_down_is_taken_and_a_kill_does_not_page_twice(
    stopped_bot, slack, model, service
):
    await stopped_bot.start(on_call_file(PAGES.replace("1s", "2s")))
    _, card = await ask(slack, model)
    await stopped_bot.stop()
    sending = service.hold("POST", "/page")
    await stopped_bot.spawn()
    await sending.reached()
    await stopped_bot.kill()
    sending.release()

    await stopped_bot.start()
    await card.shows("may not have gone out, and is not sent again")
    await card.approve(FELIX)
    await card.shows("Done")
    await stopped_bot.idle()
    assert sent_to(service, "/page") == SENT


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
async def test_two_replicas_page_once_for_each_card(stopped_bot, slack, model, service):
    other = BotRig(slack, stopped_bot.folder, stopped_bot.environment)
    model.script = lambda _: calls("restart", service="api")
    try:
        await stopped_bot.start(on_call_file(PAGES))
        await other.start()
        threads = await asyncio.gather(*(slack.mention("restart", ALICE) for _ in range(3)))
        for thread in threads:
            await (await thread.card()).shows("Paged with")
        await stopped_bot.idle()
    finally:
        await other.close()
    assert len({request.headers["Idempotency-Key"] for request in service.requests}) == len(service.requests) == 3
    assert [sum("nobody has decided" in answer for answer in thread.answers) for thread in threads] == [1, 1, 1]

"""An agent asks with buttons. The requester's choice is the answer, and never an approval."""

import asyncio
import json

import pytest

from agents.config_types.errors import ConfigError
from approvals.freeze import freeze
from storage.tables import audit
from tests.rig.clients.api import Client
from tests.rig.fakes.model import calls, says
from tests.rig.slack.workspace import ALICE, BOB, INCIDENTS
from tests.scenarios.api_and_terminal import test_chat
from tests.scenarios.triggers.test_schedules import by_hand, new_thread

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

chat = test_chat.chat
TOKEN = "c" * 32
FILE = f"""
tools:
  deploy:
    description: Deploy.
    args: {{name: {{type: string}}}}
    http: {{method: POST, url: "${{SERVICE_URL}}/deploy"}}
agents:
  assistant: {{tools: [deploy], questions: true, subagents: [helper]}}
  helper: {{description: Helps., questions: {{expires: 1s}}}}
default_agent: assistant
api: {{callers: {{ci: {{token: {TOKEN}}}}}}}
"""
WHERE = calls("ask_person", question="Which <!channel> environment?", options=["Staging", "Production"])


@pytest.fixture
async def bot(stopped_bot):
    stopped_bot.environment["PORT"] = "0"
    await stopped_bot.start(FILE)
    return stopped_bot


async def events(bot):
    async with bot.database() as database, database.statements() as tx:
        of_calls = audit.select().where(audit.c.call != "").order_by(audit.c.seq)
        return [(row.event, row.actor, row.approval) for row in await tx.execute(of_calls)]


async def test_only_the_requesters_choice_is_the_answer_even_after_a_restart_and_in_a_freeze(bot, slack, model):
    model.will(WHERE, says("Going to staging."))
    thread = await slack.mention("deploy it")
    card = await thread.card()
    assert (card.buttons, "Which <!channel> environment?" in card.text) == (["Staging", "Production", "Withdraw"], True)
    await bot.stop()
    async with bot.database() as database:
        await freeze(database, by="test")
    await bot.start()
    await card.click("Production", BOB)
    await slack.note(BOB, "Only Alice")
    stale = card.snapshot()
    await card.click("Staging")
    await stale.click("Production")
    await slack.note(ALICE, "already answered")
    await thread.answer("Going to staging.")
    await card.settled()
    assert ("Answered" in card.text, "Staging" in card.text, "Production" in card.text) == (True, True, False)
    [result] = model.requests[-1].results
    assert ("Staging" in result, "approves nothing" in result) == (True, True)


async def test_a_question_dressed_as_an_approval_approves_nothing(bot, slack, model, service):
    disguise = "✋ *Approval needed* · `deploy`\nname: api"
    model.will(calls("ask_person", question=disguise, options=["Approve", "Reject"]), calls("deploy", name="api"))
    thread = await slack.mention("deploy")
    question = await thread.card()
    assert question.text.startswith("❓")
    assert question.message.text.startswith("❓")
    assert ("not an approval" in question.text, '"style": "primary"' in json.dumps(question.message.blocks)) == (
        True,
        False,
    )
    await question.approve()
    await slack.until(lambda: len(thread.all_cards) == 2, "the deployment's own card")
    assert service.requests == []
    logged = await events(bot)
    before_the_deployment = logged[: [event for event, *_ in logged].index("result") + 1]
    assert [(event, actor) for event, actor, _ in before_the_deployment[2:]] == [
        ("question_asked", ""),
        ("question_answered", ALICE),
        ("result", ""),
    ]
    assert {approval for *_, approval in before_the_deployment} == {""}


async def test_a_typed_option_answers_and_other_words_leave_the_question_waiting(bot, slack, model):
    model.will(WHERE, says("Staging is the copy."), says("Going to production."))
    thread = await slack.mention("deploy it")
    card = await thread.card()
    await thread.say("what is staging?")
    await thread.answer("Staging is the copy.")
    assert ("Staging" in card.buttons, "type one of its options" in model.requests[-1].system) == (True, True)
    await thread.say("production.")
    await thread.answer("Going to production.")
    assert "Production" in model.requests[-1].results[0]
    await card.settled()


async def test_a_typed_option_is_not_lost_to_a_failed_look_up(bot, slack, model):
    model.will(WHERE, says("Going to staging."))
    thread = await slack.mention("deploy it")
    await thread.card()
    await bot.idle()
    slack.faults.server_error("users.info")
    await thread.say("staging")
    assert "Going to staging." in await thread.answer()


async def test_an_option_typed_as_a_new_direct_message_finds_the_question(bot, slack, model):
    model.will(WHERE, says("Going to staging."))
    thread = await slack.dm("deploy it")
    await thread.card()
    await (await slack.dm("staging")).answer("I took that as your answer")
    await thread.answer("Going to staging.")


async def test_a_question_is_withdrawn_and_a_subagents_expires(bot, slack, model):
    task = calls("task", subagent_type="helper", description="Find out where.")
    model.will(
        WHERE,
        WHERE,
        task,
        calls("ask_person", question="Sure?", options=["Yes"]),
        says("Nobody said."),
        says("I don't know where."),
    )
    thread = await slack.mention("deploy it")
    await (await thread.card()).click("Withdraw")
    await thread.answer("was not answered")
    await asyncio.gather(*(card.settled() for card in thread.all_cards))
    assert ["Withdrawn" in card.text or "Expired" in card.text for card in thread.all_cards] == [True, True]
    told = [request.results[-1] for request in model.requests if request.results]
    assert ["withdrew" in told[0], "Do not propose it again" in told[1], "expired" in told[2]] == [True] * 3
    assert {"question_withdrawn", "question_expired"} <= {event for event, *_ in await events(bot)}


async def test_an_api_caller_answers_and_cannot_approve_a_question(bot, model):
    model.will(WHERE, says("Going to production."))
    ci = Client(bot, TOKEN)
    waiting = await ci.chat("deploy it")
    [review] = waiting["reviews"]
    assert (review["status"], review["choices"]) == ("question", ["answer", "withdraw"])
    await ci.decide(waiting, "approve", status=400)
    await ci.decide(waiting, "answer", option=2, status=400)
    ended = await ci.decide(waiting, "answer", option=1)
    assert [(call["status"], call["result"], call["decided_by"]) for call in ended["calls"]] == [
        ("done", "Production", [])
    ]


async def test_at_a_terminal_a_question_is_answered_and_a_refused_edit_is_edited_again(chat, model, service):
    service.reply("POST", "/deploy", status=422, text="No such service.")
    async with chat(FILE) as seat:
        model.will(WHERE, calls("deploy", name="api"))
        seat.type("deploy", "approve", "2", "e", "wbe", "a")
        for words in ("2. Production", "not an approval", "You can edit it again", "No such service."):
            await seat.sees(words)
        service.reply("POST", "/deploy", text="Deployed.")
        seat.type("e", "web", "a")
        assert await seat.leave()
    assert "Production" in model.requests[1].results[0]
    assert [request.json["name"] for request in service.requests] == ["wbe", "web"]


async def test_a_scheduled_run_has_nobody_to_ask(stopped_bot, slack, model):
    schedule = f"{{cron: '0 9 29 2 *', channel: {INCIDENTS}, owner: {BOB}, prompt: Report.}}"
    await stopped_bot.start(f"agents: {{assistant: {{questions: true}}}}\nschedules: {{leap: {schedule}}}")
    model.will(WHERE, says("I could not tell which."))
    thread = await new_thread(slack, by_hand(stopped_bot))
    await thread.answer("I could not tell which.")
    assert ("Nobody can answer" in model.requests[1].results[0], thread.all_cards) == (True, [])


async def test_no_rule_can_send_a_question_to_approvers(stopped_bot):
    with pytest.raises(ConfigError, match="never approved"):
        await stopped_bot.start(f"{FILE}built_in: {{ask_person: {{rules: [{{then: ask}}]}}}}")

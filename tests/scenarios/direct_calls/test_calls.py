"""A program calls a tool at `/calls`. The file has no agents, and the bot no model."""

import asyncio
import json
from datetime import timedelta
from unittest.mock import Mock

import pytest

from approvals.freeze import freeze, unfreeze
from bot.demo.fake_services.shop import Refund
from bot.demo.fake_slack.seed_users import APPROVALS, FELIX, GUS, OMAR
from bot.demo.run import borrowed_settings, model_label
from storage.maintenance.retention import Retention
from tests.rig.bot import BotRig, shop_file
from tests.rig.clients.api import Client
from tests.rig.fakes.model import calls
from tests.rig.setups.calls import CI_TOKEN, FINANCE, calls_file, without_a_model
from tests.rig.setups.config import load_shop
from tests.rig.slack.workspace import ALICE, FARAH

REFUND = {"order_id": "7", "amount": 20}
sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
postgres_only = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
pytestmark = pytest.mark.timings(call_verdict_timeout=30)


@pytest.fixture
def start(stopped_bot):
    async def start(*top, **entries):
        clients = without_a_model(stopped_bot)
        await stopped_bot.start(calls_file(*top, **entries))
        return clients

    return start


async def test_a_call_outlives_kills_and_runs_once(stopped_bot, slack, shop, service):
    ci, _ = without_a_model(stopped_bot)
    await stopped_bot.spawn(calls_file())
    call = await ci.call("refund", REFUND, key="build-1")
    card, hold = await slack.card_in(APPROVALS), service.hold("POST", "/deploy")
    cut_short = await ci.call("deploy", {"name": "api"}, key="build-2", wait=0)
    await service.received()
    await stopped_bot.kill()
    hold.release()

    await stopped_bot.spawn()
    again = await ci.call("refund", REFUND, key="build-1")
    assert (again["id"], again["status"], again["waiting_for"]) == (
        call["id"],
        "waiting",
        "approval from @finance-team",
    )
    await card.approve(FARAH)
    ended = await ci.ending(call)
    assert (ended["status"], ended["decided_by"], ended["args"]) == ("done", [FARAH], REFUND | {"reason": ""})
    assert await ci.call("refund", REFUND, key="build-1") == ended
    assert (await ci.ending(cut_short))["status"] == "unknown"
    await stopped_bot.idle()
    assert (shop.refunds, len(service.requests)) == ([Refund("7", 20)], 1)


@postgres_only
async def test_a_key_and_the_limits_hold_across_replicas(start, stopped_bot, slack, service):
    ci, _ = await start("limits: {open_calls: 3}")
    replica = BotRig(slack, stopped_bot.folder, stopped_bot.environment)
    clients = [ci, without_a_model(replica)[0]] * 4
    try:
        await replica.start(calls_file("limits: {open_calls: 3}"))
        replies = await asyncio.gather(*(each.call("deploy", {"name": "api"}, key="k", wait=30) for each in clients))
        assert {(each["id"], each["status"]) for each in replies} == {(replies[0]["id"], "done")}
        assert len(service.requests) == 1
        await clients[1].call("deploy", {"name": "web"}, key="k", status=409)

        tries = await asyncio.gather(
            *(each.call("refund", REFUND | {"reason": "\0"}) for each in clients), return_exceptions=True
        )
        assert sum(isinstance(each, dict) for each in tries) == 3
        assert sum("3 open call" in str(each) for each in tries) == 5
    finally:
        await replica.close()


@sqlite_only
async def test_each_ending_has_its_status_and_totals_count(start, slack, shop, service):
    rules = f"""totals: {{today: {{sum: amount, within: 1d}}}}
rules:
  - {{when: "args.amount > 1000", then: deny, message: Too much.}}
  - {{when: "totals.today <= 30", then: allow}}
  - {{when: "args.amount == 99", then: ask, approvers: [finance], expires: 1s}}
  - {{then: ask, approvers: [finance], post_in: {APPROVALS}}}"""
    ci, _ = await start(refund=rules)
    service.reply("POST", "/deploy", status=400, text="No such service.")
    assert (await ci.call("refund", {"order_id": "7", "amount": "20"}))["status"] == "done"
    failed = await ci.call("deploy", {"name": "x"})
    assert (failed["status"], "No such service." in failed["result"]) == ("failed", True)
    denied = await ci.call("refund", REFUND | {"amount": 5000})
    assert (denied["status"], denied["result"], "Too much." in denied["reason"]) == ("denied", None, True)

    second = await ci.call("refund", REFUND)
    await (await slack.card_in(APPROVALS)).reject("It was delivered.", FARAH)
    ended = await ci.ending(second)
    assert (ended["status"], ended["decided_by"], ended["reason"]) == ("rejected", [FARAH], "It was delivered.")
    assert (await ci.call("refund", REFUND | {"amount": 99}, wait=30))["status"] == "expired"
    assert shop.refunds == [Refund("7", 20)]


@sqlite_only
async def test_only_its_caller_reads_or_withdraws_a_call_and_only_before_it_starts(start, stopped_bot, slack, service):
    ci, laptop = await start()
    call = await ci.call("refund", REFUND, key="k")
    card = await slack.card_in(APPROVALS)
    assert "Withdraw" not in card.buttons
    assert await laptop.read_call(call, 404) == await laptop.withdraw(call, 404) == await ci.withdraw({"id": "x"}, 404)
    assert (await laptop.call("refund", REFUND | {"amount": 1}, key="k"))["id"] != call["id"]
    withdrawn = await ci.withdraw(call)
    assert (withdrawn["status"], withdrawn["decided_by"]) == ("withdrawn", ["api:ci"])
    await card.shows("Withdrawn")
    assert await ci.withdraw(call) == withdrawn

    async with stopped_bot.database() as database:
        await freeze(database, by="test")
        held = await ci.call("deploy", {"name": "held"})
        assert held["waiting_for"] == "the end of a freeze"
        assert (await ci.withdraw(held))["status"] == "withdrawn"
        await unfreeze(database, by="test")
    hold = service.hold("POST", "/deploy")
    running = await ci.call("deploy", {"name": "api"}, wait=0)
    await service.received()
    assert (await ci.withdraw(running))["status"] == "running"
    hold.release()
    assert (await ci.ending(running))["status"] == "done"
    assert [each.json for each in service.requests] == [{"name": "api"}]


@sqlite_only
async def test_a_call_that_is_withdrawn_in_the_queue_never_starts(start, stopped_bot, service):
    ci, _ = await start("limits: {turns: 1}")
    hold = service.hold("POST", "/deploy")
    await ci.call("deploy", {"name": "first"}, wait=0)
    await service.received()
    assert (await ci.withdraw(await ci.call("deploy", {"name": "second"}, wait=0)))["status"] == "withdrawn"
    hold.release()
    await stopped_bot.idle()
    assert len(service.requests) == 1


@sqlite_only
async def test_bad_calls_and_too_many_are_refused_and_not_stored(start, stopped_bot, shop):
    ci, laptop = await start("limits: {open_calls: 1, calls_per_minute: 2}")
    assert [tool["name"] for tool in await laptop.tools()] == ["refund"]
    for status, words, tool, args, fields in [
        (403, "Your tools are: refund.", "deploy", {"name": "api"}, {}),
        (400, "amount: Required.", "refund", {"order_id": "7"}, {}),
        (400, "amount:", "refund", REFUND | {"amount": "1,000"}, {}),
        (400, "secrets", "refund", REFUND | {"reason": CI_TOKEN}, {}),
        (400, "for:", "refund", REFUND, {"for": "ana@example.com"}),
        (400, "reason:", "refund", REFUND, {"reason": "x" * 501}),
        (400, "wait:", "refund", REFUND, {"wait": "nan"}),
    ]:
        assert words in (await laptop.call(tool, args, status=status, **fields))["detail"]
    assert "no `agents`" in (await ci.chat("hello", status=400))["detail"]
    assert await stopped_bot.sql("SELECT id FROM direct_calls") == []

    first = await ci.call("refund", REFUND, key="k")
    assert "1 open call" in (await ci.call("refund", REFUND, status=429))["detail"]
    assert (await ci.call("refund", REFUND, key="k"))["id"] == first["id"]
    await ci.call("refund", REFUND, key="k", reason="Another.", status=409)
    await ci.withdraw(first)
    assert (await ci.call("lookup_order", {"order_id": "7"}))["status"] == "done"
    assert "a minute" in (await ci.call("lookup_order", {"order_id": "7"}, status=429))["detail"]
    await laptop.call("refund", REFUND)


@sqlite_only
async def test_the_person_behind_a_program_is_its_requester(start, stopped_bot, slack, shop):
    rules = FINANCE.replace("[{", """[{when: 'args.amount < 5 && user.id.startsWith("U")', then: ask}, {""")
    _, laptop = await start(refund=rules, person=FARAH)
    call = await laptop.call("refund", REFUND)
    card = await slack.card_in(APPROVALS)
    assert f"Requested by <@{FARAH}> through `api:laptop`" in card.text
    await card.approve(FARAH)
    await slack.note(FARAH, "your own request")
    await card.approve(FELIX)
    assert (await laptop.ending(call))["decided_by"] == [FELIX]

    small = await laptop.call("refund", REFUND | {"amount": 1})
    await (await slack.copy(FARAH)).approve(FARAH)
    assert (await laptop.ending(small))["status"] == "done"
    requested = [entry for entry in await stopped_bot.audit() if entry.event == "requested"]
    assert {(entry.requester, json.loads(entry.detail)["agent"]) for entry in requested} == {(FARAH, "api:laptop")}

    for person, why in [(GUS, "Guests"), ("U0NOBODY01", "not in this workspace")]:
        await stopped_bot.restart(calls_file(person=person))
        denied = await laptop.call("refund", REFUND)
        assert (denied["status"], why in denied["reason"]) == ("denied", True)


@sqlite_only
async def test_whom_a_call_is_for_can_not_clear_it_and_lends_it_no_right(start, slack, shop):
    rules = f"""rules:
  - {{when: '"finance" in user.groups', then: allow}}
  - then: ask
    approvers: [finance]
    self_approval: true
    post_in: {APPROVALS}
    grant: {{for: 1h, same: [order_id], calls: 5}}
    break_glass: {{who: [finance], after: 1s}}"""
    ci, _ = await start(refund=rules, deploy=f"rules: [{{then: ask, approvers: [{OMAR}]}}]")
    await ci.call("refund", REFUND | {"amount": 1})
    granting = await slack.card_in(APPROVALS)
    await granting.click(next(label for label in granting.buttons if label.startswith("Allow")), FARAH)
    await granting.shows("Done")
    assert (await ci.call("refund", REFUND | {"amount": 2}, wait=30))["status"] == "done"

    call = await ci.call("refund", REFUND, **{"for": FARAH})
    card = await slack.card_in(APPROVALS, "which says that it is for")
    assert not any(label.startswith("Allow") for label in card.buttons)
    await card.approve(FARAH)
    await slack.note(FARAH, "made for you")
    await card.click("Break glass", FARAH)
    await slack.until(lambda: len(slack.notes(FARAH)) == 2, "a second refusal")
    assert "made for you" in str(slack.notes(FARAH)[-1])
    await card.approve(FELIX)
    assert (await ci.ending(call))["decided_by"] == [FELIX]
    assert [refund.amount for refund in shop.refunds] == [1, 2, 20]
    assert "too few" in (await ci.call("deploy", {"name": "api"}, **{"for": OMAR}))["reason"]


@sqlite_only
async def test_a_reason_comes_with_the_call_or_from_its_person(start, slack):
    ci, laptop = await start(refund=f'reason: {{pattern: "CHG-[0-9]+"}}\n{FINANCE}')
    denied = await ci.call("refund", REFUND, reason="Because.")
    assert (denied["status"], "CHG-[0-9]+" in denied["reason"]) == ("denied", True)
    await ci.call("refund", REFUND, reason="See CHG-12")
    await slack.card_in(APPROVALS, "See CHG-12")

    assert (await laptop.call("refund", REFUND))["waiting_for"] == f"a reason from {ALICE}"
    form = await (await slack.copy(ALICE)).open("Give a reason", ALICE)
    await form.submit(reason="CHG-13")
    await slack.card_in(APPROVALS, "CHG-13")


@sqlite_only
async def test_an_unknown_outcome_is_reported_at_once_and_can_be_settled(start, slack, service):
    ci, _ = await start(deploy=FINANCE)
    service.drop("POST", "/deploy")
    call = await ci.call("deploy", {"name": "api"})
    card = await slack.card_in(APPROVALS)
    await card.approve(FARAH)
    assert (await ci.ending(call))["status"] == "unknown"
    assert (await ci.withdraw(call))["status"] == "unknown"
    await card.shows("Outcome unknown")
    await card.click("It happened", FELIX)
    await card.shows("Done")
    assert ((await ci.read_call(call))["status"], len(service.requests)) == ("done", 1)


@sqlite_only
async def test_with_no_agents_a_mention_gets_help_and_an_old_card_runs_nothing(stopped_bot, slack, model, shop):
    await stopped_bot.start()
    model.will(calls("refund", **REFUND))
    earlier = await slack.mention("refund order 7")
    card = await earlier.card()
    without_a_model(stopped_bot)
    await stopped_bot.restart(calls_file())
    await card.approve()
    assert "removed from signoff.yaml" in await earlier.answer()
    assert "no model" in await (await slack.mention("refund order 7")).answer()
    assert shop.refunds == []

    for command, exit_code, words in [("check", 0, "no model"), ("doctor", 0, "no agents"), ("chat", 2, "no `agents`")]:
        code, output, errors = await stopped_bot.command(command)
        assert (code, words in output + errors) == (exit_code, True), output + errors


@sqlite_only
async def test_a_tool_that_its_caller_loses_does_not_run_and_forget_erases_the_call(start, stopped_bot, slack, shop):
    _, laptop = await start()
    call = await laptop.call("refund", REFUND)
    card = await slack.card_in(APPROVALS)
    await stopped_bot.restart(calls_file().replace("tools: [refund]", "tools: [lookup_order]"))
    await card.approve(FARAH)
    ended = await laptop.ending(call)
    assert (ended["status"], ended["reason"]) == ("cancelled", "refund is no longer available to api:laptop.")
    await stopped_bot.idle()
    assert (await stopped_bot.command("forget", ALICE, "--yes"))[0] == 0
    await laptop.read_call(call, 404)
    assert (await stopped_bot.sql("SELECT id FROM direct_calls"), shop.refunds) == ([], [])


@sqlite_only
async def test_a_programs_person_can_not_approve_what_it_asks_an_agent_for(stopped_bot, slack, model):
    stopped_bot.environment["PORT"] = "0"
    callers = f"api: {{callers: {{laptop: {{token: {CI_TOKEN}, on_behalf_of: {FARAH}}}}}}}"
    await stopped_bot.start(shop_file(callers, refund=FINANCE))
    model.will(calls("refund", **REFUND))
    await Client(stopped_bot, CI_TOKEN).chat("refund order 7")
    await (await slack.card_in(APPROVALS)).approve(FARAH)
    await slack.note(FARAH, "made for you")


def test_the_sandbox_needs_no_model_for_a_file_with_no_agents(tmp_path):
    assert model_label(borrowed_settings({}), load_shop(tmp_path, rest="")) == "No model"


@sqlite_only
async def test_a_call_for_somebody_unknown_is_denied_since_it_would_bar_nobody(start, stopped_bot, slack):
    ci, _ = await start()
    for written in (FARAH.lower(), f"<@{FARAH}>", "Farah", ""):
        assert "Slack user id" in (await ci.call("refund", REFUND, status=400, **{"for": written}))["detail"]
    for tool, args in [("refund", REFUND), ("deploy", {"name": "api"})]:
        denied = await ci.call(tool, args, **{"for": f"{FARAH}1"})
        assert (denied["status"], f"{FARAH}1, who is not in this workspace" in denied["reason"]) == ("denied", True)


@sqlite_only
async def test_the_caller_hears_that_slack_refused_to_tell_the_approvers(start, stopped_bot, slack):
    ci, _ = await start(refund="rules: [{then: ask, approvers: [finance]}]")
    slack.faults.error("chat.postMessage", "messages_tab_disabled", times=20)
    call = await ci.call("refund", REFUND)
    await stopped_bot.idle()
    assert "Slack refused the direct message to 2" in (await ci.read_call(call))["waiting_for"]


@sqlite_only
async def test_after_a_restore_nothing_runs_unasked_and_one_persons_word_approves_nothing(stopped_bot, slack, shop):
    ci, _ = without_a_model(stopped_bot)
    file = calls_file(deploy=FINANCE.replace("approvers", "quorum: 2, approvers"))
    await stopped_bot.start(file.replace('http: {method: POST, url: "${SERVICE_URL}/deploy"}', "approval_only: true"))
    refund, deploy = await ci.call("refund", REFUND), await ci.call("deploy", {"name": "api"})
    await stopped_bot.idle()
    await stopped_bot.stop()
    assert (await stopped_bot.command("restored"))[0] == 0
    await stopped_bot.start()
    await stopped_bot.idle()
    assert [(await ci.read_call(call))["status"] for call in (refund, deploy)] == ["unknown"] * 2

    for tool in ("refund", "deploy"):
        await (await slack.card_in(APPROVALS, f"`{tool}`")).click("It happened", FARAH)
    await stopped_bot.idle()
    assert ((await ci.read_call(refund))["status"], shop.refunds) == ("done", [])
    ended = await ci.read_call(deploy)
    assert (ended["status"], ended["result"], "not an approval" in ended["reason"]) == ("cancelled", None, True)


@sqlite_only
async def test_a_call_whose_job_is_given_up_ends_and_frees_its_place(start, stopped_bot, slack, shop, monkeypatch):
    ci, _ = await start("limits: {open_calls: 1}")
    approved = await ci.call("refund", REFUND)
    card = await slack.card_in(APPROVALS)
    with monkeypatch.context() as patch:
        patch.setattr("agents.gate.gate.Gate.advance", Mock(side_effect=RuntimeError("A bug.")))
        await card.approve(FARAH)
        endings = [await ci.ending(approved), await ci.call("deploy", {"name": "api"}, wait=30)]
    assert {(each["status"], "kept failing" in each["reason"]) for each in endings} == {("cancelled", True)}
    await card.shows("Cancelled")
    assert ((await ci.call("deploy", {"name": "api"}))["status"], shop.refunds) == ("done", [])


@sqlite_only
async def test_retention_erases_an_ended_call_and_its_key_but_not_a_waiting_one(start, stopped_bot, service):
    ci, _ = await start()
    ended, waiting = await ci.call("deploy", {"name": "api"}, key="k"), await ci.call("refund", REFUND)
    await stopped_bot.idle()
    async with stopped_bot.database() as database:
        assert await Retention(database, timedelta(microseconds=1), None, {}).sweep() == (1, 0)
    await ci.read_call(ended, 404)
    assert (await ci.read_call(waiting))["status"] == "waiting"
    assert (await ci.call("deploy", {"name": "api"}, key="k"))["id"] != ended["id"]


@sqlite_only
async def test_at_shutdown_a_waiting_request_gets_its_calls_id(start, stopped_bot, slack):
    ci, _ = await start()
    waiting = asyncio.create_task(ci.call("refund", REFUND, wait=600))
    await slack.card_in(APPROVALS)
    await stopped_bot.stop()
    assert (await waiting)["status"] == "waiting"

"""With `batch`, the calls that the model proposes in one step share a card and a click."""

import pytest

from approvals.freeze import freeze, unfreeze
from bot.demo.fake_slack.seed_users import ALICE, BOB
from tests.rig.clients.api import Client
from tests.rig.fakes.model import calls, together
from tests.rig.setups.on_call import on_call_file, sent_to

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

FILE = """
tools:
  status:
    description: Show a service.
    read_only: true
    args: {service: {type: string}}
    http: {method: GET, url: "${SERVICE_URL}/status/{service}"}
  restart:
    description: Restart a service.
    args: {service: {type: string}, region: {type: string, default: eu}}
    http: {method: POST, url: "${SERVICE_URL}/{service}"}
    batch: true
    # restart
agents:
  assistant: {tools: [restart]}
"""
TWELVE = [f"web-{n}" for n in (7, 3, 12, 1, 9, 2, 11, 5, 10, 4, 8, 6)]
THREE = ["a", "b", "c"]
FINANCE = ("U0FIN00001", "U0FIN00002")


def file(*lines, stop=False):
    text = FILE.replace("# restart", "\n    ".join(lines))
    return text.replace("batch: true", "batch: {stop_on_failure: true}") if stop else text


def restarted(service):
    return [request.path[1:] for request in service.requests if request.method == "POST"]


def restarts(names):
    return together(*(calls("restart", service=name) for name in names))


async def ask(slack, model, names):
    model.will(restarts(names))
    thread = await slack.mention("restart them")
    return thread, await thread.card()


def notices(slack, words):
    return [message for message in slack.workspace.messages if words in message.text]


async def test_twelve_restarts_are_one_card_and_one_click(stopped_bot, slack, model, service):
    await stopped_bot.start(file())
    service.reply("POST", "/web-9", status=400, text="no such pod")
    first = service.hold("POST", "/web-7")
    thread, card = await ask(slack, model, TWELVE)
    assert card.buttons == ["Approve all", "Reject all", "Choose"]
    assert sorted(TWELVE, key=lambda name: card.text.index(f"{name}\n")) == TWELVE
    slow_client = card.snapshot()
    await card.click("Approve all")
    await slow_client.click("Approve all")
    await first.reached()
    await card.shows("Running")
    assert restarted(service) == ["web-7"]
    first.release()
    await thread.answer("Result")
    await card.shows("11 done, 1 failed")
    assert (restarted(service), len(thread.all_cards), card.buttons) == (TWELVE, 1, [])
    assert "no such pod" in card.text
    approved = [entry for entry in await stopped_bot.audit() if entry.event == "approved"]
    assert len({entry.call for entry in approved}) == 12


async def test_choose_approves_what_is_ticked_and_rejects_the_rest(stopped_bot, slack, model, service):
    await stopped_bot.start(file())
    thread, card = await ask(slack, model, TWELVE)
    form = await card.open("Choose")
    ticks = {"calls:0": ["3. service: web-12", "1. service: web-7"], "calls:10": ["12. service: web-6"]}
    assert await form.submit(ticks, reason="they are healthy") == {}
    await thread.answer("they are healthy")
    await card.shows("3 done, 9 rejected")
    assert restarted(service) == ["web-7", "web-12", "web-6"]


async def test_calls_under_other_terms_get_another_card_and_a_quorum_holds_for_each(stopped_bot, slack, model, service):
    rules = (
        "rules:",
        "  - {when: 'args.service == \"core\"', then: deny}",
        "  - {when: 'args.service.startsWith(\"db\")', then: ask, approvers: ['@finance-team'], quorum: 2}",
    )
    await stopped_bot.start(file(*rules))
    thread, _ = await ask(slack, model, ["db-1", "a", "core", "db-2", "b", "db-3"])
    databases, others = await thread.cards(2)
    assert [name in databases.text for name in ("db-1", "db-2", "db-3", "core")] == [True, True, True, False]
    await others.click("Reject all")
    await databases.click("Approve all", BOB)
    await slack.note(BOB, "Only the approvers")
    await databases.click("Approve all", FINANCE[0])
    await databases.shows("1 of 2")
    await databases.click("Approve all", FINANCE[0])
    await slack.note(FINANCE[0], "already approved")
    form = await databases.open("Choose", FINANCE[0])
    assert await form.submit({"calls:0": ["1. service: db-1", "3. service: db-3"]}) == {}
    await databases.shows("1 rejected")
    assert restarted(service) == []
    await databases.click("Approve all", FINANCE[1])
    await thread.answer("Result")
    assert restarted(service) == ["db-1", "db-3"]


async def test_a_click_on_a_card_that_has_changed_counts_for_no_call(stopped_bot, slack, model, service):
    await stopped_bot.start(file("rules: [{then: ask, approvers: ['@finance-team']}]"))
    _, card = await ask(slack, model, THREE)
    before, home = card.snapshot(), await slack.open_home(ALICE)
    await home.click("Withdraw")
    await card.shows("1 withdrawn")
    await before.click("Approve all", FINANCE[0])
    await slack.note(FINANCE[0], "withdrawn")
    await card.click("Withdraw")
    await card.settled()
    await stopped_bot.idle()
    assert restarted(service) == []


@pytest.mark.parametrize("rule", ["ask", "allow"])
async def test_stop_on_failure_cancels_the_rest(stopped_bot, slack, model, service, rule):
    await stopped_bot.start(file(f"rules: [{{then: {rule}}}]", stop=True))
    service.reply("POST", "/b", status=400)
    model.will(restarts([*THREE, "d"]))
    thread = await slack.mention("restart them")
    if rule == "ask":
        await (await thread.card()).click("Approve all")
    assert (await thread.answer("Result")).count("was cancelled, and did not run") == 2
    assert restarted(service) == ["a", "b"]


async def test_an_unknown_outcome_is_settled_on_the_same_card(stopped_bot, slack, model, service):
    await stopped_bot.start(file())
    service.drop("POST", "/b")
    thread, card = await ask(slack, model, THREE)
    await card.click("Approve all")
    await card.shows("2 done, 1 unknown")
    service.reply("POST", "/b", text="ok")
    await card.click("Run it again")
    await card.shows("3 done")
    assert (restarted(service), len(thread.all_cards)) == ([*THREE, "b"], 1)


async def test_after_a_kill_nothing_runs_twice_and_the_rest_wait_for_the_finding(stopped_bot, slack, model, service):
    await stopped_bot.spawn(file(stop=True))
    second = service.hold("POST", "/b")
    thread, card = await ask(slack, model, [*THREE, "d"])
    await card.click("Approve all")
    await second.reached()
    await stopped_bot.kill()
    await stopped_bot.start()
    await card.shows("1 done, 1 unknown, 2 queued")
    assert restarted(service) == ["a", "b"]
    await card.click("It happened")
    await thread.answer("Result")
    assert restarted(service) == [*THREE, "d"]


async def test_a_freeze_and_a_stop_take_effect_between_two_calls(stopped_bot, slack, model, service):
    await stopped_bot.start(file())
    first, second = service.hold("POST", "/a"), service.hold("POST", "/b")
    thread, card = await ask(slack, model, [*THREE, "d"])
    await card.click("Approve all")
    await first.reached()
    async with stopped_bot.database() as database:
        await freeze(database, by="test")
        first.release()
        await card.shows("1 done, 3 on hold")
        await unfreeze(database, by="test")
    await second.reached()
    await thread.say("stop")
    second.release()
    await card.shows("2 done, 2 withdrawn")
    assert restarted(service) == ["a", "b"]


async def test_a_call_whose_preview_changed_is_asked_about_again_and_keeps_its_place(
    stopped_bot, slack, model, service
):
    await stopped_bot.start(file("preview: status", "recheck: true"))
    service.reply("GET", "/status/b", text="healthy " * 1000)
    thread, card = await ask(slack, model, THREE)
    await card.click("Read all")
    await slack.until(lambda: "Call 2" in str([view.body for view in slack.workspace.views.values()]), "the reader")
    service.reply("GET", "/status/b", text="draining")
    await card.click("Approve all")
    again = await thread.card("The preview changed", n=2)
    await card.shows("1 queued")
    assert restarted(service) == ["a"]
    await again.approve()
    await thread.answer("Result")
    assert restarted(service) == THREE


async def test_there_is_one_copy_one_reminder_and_one_notice_of_expiry(stopped_bot, slack, model):
    await stopped_bot.start(file(f"rules: [{{then: ask, approvers: [{FINANCE[0]}], remind: 2s, expires: 4s}}]"))
    model.will(restarts(THREE))
    thread = await slack.dm("restart them")
    await thread.card("3 expired")
    await stopped_bot.idle()
    assert (len(notices(slack, "a reminder")), len(notices(slack, "your request"))) == (1, 1)
    assert len(notices(slack, "*Expired*")) == 2


async def test_it_is_one_card_in_post_in_and_in_app_home(stopped_bot, slack, model, service):
    await stopped_bot.start(file(f"rules: [{{then: ask, approvers: [{FINANCE[0]}], post_in: C0APPROVAL}}]"))
    _, in_thread = await ask(slack, model, THREE)
    elsewhere, home = await slack.card_in("C0APPROVAL"), await slack.open_home(FINANCE[0])
    await home.shows("1 request")
    assert (in_thread.buttons, "Approve all" in elsewhere.buttons) == (["Withdraw"], True)
    await home.click("Approve all")
    for each in (in_thread, elsewhere, home):
        await each.shows("3 done")
    assert restarted(service) == THREE


async def test_a_batch_pages_once_and_its_glass_is_broken_once(stopped_bot, slack, model, service):
    step = "{after: 1s, approvers: [leads], tool: page, args: {summary: Waiting}}"
    rule = f"escalate: [{step}], break_glass: {{who: [sre], after: 1s, announce: C0INCIDENT}}"
    await stopped_bot.start(on_call_file(rule, restart="batch: true"))
    thread, card = await ask(slack, model, THREE)
    await card.shows(FINANCE[1])
    await slack.until(lambda: sent_to(service, "/page"), "the page")
    form = await card.open("Break glass", BOB)
    assert "3 calls" in form.text
    assert await form.submit(reason="The site is down") == {}
    await thread.answer("Result")
    await stopped_bot.idle()
    assert sent_to(service, "/restart") == [{"service": name} for name in THREE]
    assert (len(sent_to(service, "/page")), len(slack.workspace.history("C0INCIDENT"))) == (1, 1)


async def test_the_api_decides_call_by_call_and_the_order_holds(stopped_bot, model, service):
    stopped_bot.environment["PORT"] = "0"
    rules = ("rules: [{when: 'args.region == \"us\"', then: ask, approvers: ['@finance-team']}, {then: ask}]",)
    await stopped_bot.start(file(*rules) + f"api: {{callers: {{ci: {{token: {'c' * 32}}}}}}}")
    client = Client(stopped_bot, "c" * 32)
    model.will(restarts([*THREE, "d"]))
    thread = await client.chat("restart them")
    assert len({review["batch"] for review in thread["reviews"]}) == 1
    thread = await client.decide(thread, "edit", n=3, args={"region": "us"})
    assert len({review["batch"] for review in thread["reviews"]}) == 2
    thread = await client.decide(thread, "approve", n=1)
    assert (restarted(service), thread["reviews"][1]["status"]) == ([], "held")
    assert thread["reviews"][1]["waiting_for"] == "the calls that were proposed before it"
    await client.decide(thread, "approve", n=0)
    assert restarted(service) == ["a", "b"]


async def test_calls_past_the_limit_go_on_a_second_card(stopped_bot, slack, model):
    await stopped_bot.start(file() + "limits: {tool_calls: 30}")
    thread, _ = await ask(slack, model, [f"web-{n}" for n in range(22)])
    first, second = await thread.cards(2)
    assert ("20 calls" in first.text, "2 calls" in second.text) == (True, True)
    assert [len(each["options"]) for each in (await first.open("Choose")).fields.values() if "options" in each] == [
        10,
        10,
    ]


async def test_one_reason_does_for_all(stopped_bot, slack, model, service):
    await stopped_bot.start(file("reason: true", "rules: [{then: ask, approvers: ['@finance-team']}]"))
    thread, card = await ask(slack, model, THREE)
    assert await (await card.open("Give a reason")).submit(reason="Memory leak") == {}
    await card.shows("Needs approval from")
    await card.click("Approve all", FINANCE[0])
    await thread.answer("Result")
    assert (restarted(service), len(thread.all_cards), card.text.count("Memory leak")) == (THREE, 1, 1)

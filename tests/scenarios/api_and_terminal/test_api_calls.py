"""A script can tell from the API's reply what ran, without reading the model's words."""

import pytest

from bot.demo.fake_slack.seed_users import APPROVALS
from tests.rig.bot import shop_file
from tests.rig.clients.api import Client
from tests.rig.fakes.model import calls, says
from tests.rig.slack.workspace import FARAH

TOKEN = "c" * 32
DEPLOY = calls("deploy", name="api")


@pytest.fixture
def start(stopped_bot):
    async def start(entry=""):
        stopped_bot.environment["PORT"] = "0"
        await stopped_bot.start(shop_file(f"api: {{callers: {{ci: {{token: {TOKEN}}}}}}}", deploy=entry))
        return Client(stopped_bot, TOKEN)

    return start


def outcomes(thread):
    return [(call["status"], call["args"]["name"], call["decided_by"], call["reason"]) for call in thread["calls"]]


async def test_each_decision_shows_in_the_reply_and_in_a_later_read(start, model):
    ci = await start()
    for decision, fields, outcome in [
        ("approve", {}, ("done", "api", ["api:ci"], None)),
        ("edit", {"args": {"name": "web"}}, ("done", "web", ["api:ci"], None)),
        ("reject", {"reason": "Not today."}, ("rejected", "api", ["api:ci"], "Not today.")),
        ("withdraw", {}, ("withdrawn", "api", ["api:ci"], None)),
    ]:
        model.will(DEPLOY, says("Deployed."))
        waiting = await ci.chat("deploy", thread_id="t")
        assert outcomes(waiting) == [("waiting", "api", [], None)]
        ended = await ci.decide(waiting, decision, **fields)
        assert (ended["status"], outcomes(ended)) == ("answered", [outcome])
        assert ("did not run" in ended["answer"]) == (outcome[0] != "done")
        assert await ci.read("t") == ended


async def test_an_expiry_and_a_decision_in_slack_show(start, stopped_bot, slack, model):
    rules = """rules:
      - {when: 'args.name == "web"', then: ask, expires: 1s}
      - {then: ask, approvers: [finance], post_in: C0APPROVE1}"""
    ci = await start(rules.replace("C0APPROVE1", APPROVALS))
    model.will(calls("deploy", name="web"), DEPLOY)
    thread = await ci.chat("deploy")
    await (await slack.card_in(APPROVALS)).approve(FARAH)
    ended = await ci.until(thread["thread_id"], "answered")
    assert outcomes(ended) == [("expired", "web", [], None), ("done", "api", [FARAH], None)]


async def test_calls_that_a_rule_decides_are_listed_but_previews_are_not(start, model, service):
    entry = """preview: {tool: lookup_order, args: {order_id: "7"}}
rules:
  - {when: 'args.name == "db"', then: deny, message: Never.}
  - {when: 'args.name == "api"', then: allow}"""
    ci = await start(entry)
    service.reply("POST", "/deploy", text="x" * 5000)
    model.will(calls("deploy", name="db"), DEPLOY, calls("deploy", name="web"))
    denied, allowed, asked = (await ci.chat("deploy"))["calls"]
    assert (denied["status"], denied["reason"].endswith("Never."), denied["result"]) == ("denied", True, None)
    assert (allowed["status"], allowed["decided_by"], allowed["result"][-8:]) == ("done", [], "x… (cut)")
    assert asked["status"] == "waiting"

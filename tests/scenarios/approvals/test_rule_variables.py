"""Rules that read the preview, the reason and the alert, and the default rules, through the whole bot."""

import json

import pytest

from approvals.rules.facts import Facts
from tests.rig.clients import listener
from tests.rig.fakes.model import calls, says, together
from tests.rig.setups.on_call import sent_to
from tests.rig.slack.workspace import ALICE, FARAH, FELIX, INCIDENTS, Thread

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

TOKEN = "a-long-webhook-token"
REFUNDS = f"""
tools:
  order:
    description: Look up an order.
    read_only: true
    args: {{id: {{type: string}}}}
    http: {{method: GET, url: "${{SERVICE_URL}}/orders/{{id}}"}}
  refund:
    description: Refund an order.
    args: {{id: {{type: string}}, amount: {{type: number}}}}
    http: {{method: POST, url: "${{SERVICE_URL}}/refund"}}
    preview: order
    rules:
      - {{when: "args.amount < 5", then: allow}}
      - {{when: "args.amount > preview.refundable", then: deny, message: More than is refundable.}}
      - {{when: "args.amount >= 100", then: ask, approvers: [{FARAH}]}}
      - {{then: allow}}
agents: {{assistant: {{tools: [refund]}}}}
"""
RESTARTS = """
tools:
  restart:
    description: Restart a service.
    args: {service: {type: string}}
    http: {method: POST, url: "${SERVICE_URL}/restart"}
    ENTRY
  page:
    description: Page the leads.
    args: {summary: {type: string}}
    http: {method: POST, url: "${SERVICE_URL}/page"}
agents: {assistant: {tools: [restart]}}
"""


def amounts(service):
    return [each["amount"] for each in sent_to(service, "/refund")]


async def test_the_preview_is_run_only_for_a_rule_that_reads_it_and_a_failure_refuses(
    stopped_bot, slack, model, service
):
    await stopped_bot.start(REFUNDS)
    service.reply("GET", "/orders/7", json={"refundable": 50})
    service.reply("GET", "/orders/8", status=404, text="No such order")
    asked = [("6", 1), ("7", 50), ("7", 50.01), ("8", 20)]
    model.will(*(calls("refund", id=id, amount=amount) for id, amount in asked), says("Finished."))
    thread = await slack.mention("refund them")
    await thread.answer("Finished.")

    assert (amounts(service), thread.all_cards) == ([1, 50], [])
    assert "/orders/6" not in [each.path for each in service.requests]
    assert "More than is refundable" in model.requests[3].results[-1]
    assert "its preview, order, failed" in model.requests[4].results[-1]
    verdicts = [each for each in await stopped_bot.audit() if (each.event, each.tool) == ("rule_matched", "refund")]
    facts = [Facts.model_validate(json.loads(each.detail)["facts"]) for each in verdicts]
    assert [each.preview and each.preview.outcome.status for each in facts] == [None, "ok", "ok", "failed"]


async def test_two_refunds_of_one_step_cannot_both_spend_what_is_refundable(stopped_bot, slack, model, service):
    await stopped_bot.start(REFUNDS)
    service.reply("GET", "/orders/7", json={"refundable": 90})
    refunding = service.hold("POST", "/refund")
    model.will(together(calls("refund", id="7", amount=60), calls("refund", id="7", amount=61)), says("Finished."))
    thread = await slack.mention("refund twice")
    await refunding.reached()
    service.reply("GET", "/orders/7", json={"refundable": 30})
    refunding.release()
    await thread.answer("Finished.")
    assert len(amounts(service)) == 1
    assert sum("More than is refundable" in result for result in model.requests[-1].results) == 1


@pytest.mark.parametrize("edit", [{}, {"id": "8"}], ids=["it changed meanwhile", "another order"])
async def test_an_approved_call_is_judged_on_a_new_preview(stopped_bot, slack, model, service, edit):
    await stopped_bot.start(REFUNDS)
    service.reply("GET", "/orders/7", json={"refundable": 200})
    model.will(calls("refund", id="7", amount=150), says("Finished."))
    thread = await slack.mention("refund order 7")
    card = await thread.card()
    form = await card.edit(FARAH)
    assert "More than is refundable" in str(await form.submit(amount="201"))

    service.reply("GET", f"/orders/{edit.get('id', '7')}", json={"refundable": 100})
    assert await form.submit(amount="150", **edit) == {}
    await card.shows("More than is refundable")
    await thread.answer("Finished.")
    assert amounts(service) == []


async def test_a_rule_on_the_reason_waits_until_one_is_given(stopped_bot, slack, model, service):
    entry = """reason: true\n    rules: [{when: 'reason.contains("INC-")', then: allow}, {then: deny}]"""
    await stopped_bot.start(RESTARTS.replace("ENTRY", entry))
    model.will(calls("restart", service="api"))
    card = await (await slack.mention("restart the api")).card()
    assert await (await card.open("Give a reason")).submit(reason="For INC-12") == {}
    await card.shows("Done")
    assert sent_to(service, "/restart") == [{"service": "api"}]


async def test_a_rule_allows_only_what_every_alert_of_the_run_calls_for(stopped_bot, slack, model, service):
    staging = 'has(alert.labels.env) && alert.labels.env == "staging" && alert.title.contains("Down")'
    entry = f"rules: [{{when: '{staging}', then: allow}}, {{then: ask, approvers: [{FARAH}]}}]"
    triggers = f"""
triggers:
  hook: {{token: {TOKEN}, channel: {INCIDENTS}, prompt: Fix it.}}
  posted: {{apps: [Alertmanager], channel: {INCIDENTS}, prompt: Fix it.}}
"""
    stopped_bot.environment["PORT"] = "0"
    await stopped_bot.start(RESTARTS.replace("ENTRY", entry) + triggers)
    model.script = lambda request: says("Finished.") if request.results else calls("restart", service="api")

    async def fire(name, *envs):
        before = len(slack.workspace.history(INCIDENTS))
        body = {"groupKey": name, "alerts": [{"labels": {"alertname": name, "env": env}} for env in envs]}
        await listener.post(stopped_bot, "/hooks/hook", json.dumps(body).encode(), {"Authorization": f"Bearer {TOKEN}"})
        await slack.until(lambda: len(slack.workspace.history(INCIDENTS)) > before, "the alert's thread")
        return Thread(slack, max(slack.workspace.history(INCIDENTS), key=lambda root: root.ts))

    await (await fire("ApiDown", "staging")).answer("Finished.")
    await (await fire("WebDown", "staging", "production")).card()
    posted = await slack.post_as_app(INCIDENTS, attachments=[{"title": "[FIRING:1] DbDown", "text": "*Env:* staging"}])
    await posted.answer("Finished.")
    await (await slack.mention("ApiDown env=staging")).card()
    assert len(sent_to(service, "/restart")) == 2


async def test_default_rules_follow_a_tools_own_and_do_not_hold_up_a_page(stopped_bot, slack, model, service):
    step = "{after: 1s, tool: page, args: {summary: Waiting}}"
    defaults = f"defaults: {{rules: [{{then: ask, approvers: [{FELIX}], escalate: [{step}]}}]}}"
    entry = """rules: [{when: 'args.service == "cache"', then: allow}]"""
    await stopped_bot.start(RESTARTS.replace("ENTRY", entry) + defaults)
    model.will(calls("restart", service="cache"), calls("restart", service="db"))
    card = await (await slack.mention("restart both")).card("Paged with")
    await card.approve(ALICE)
    await slack.note(ALICE, "your own request")
    await card.approve(FELIX)
    await card.shows("Done")
    assert sent_to(service, "/restart") == [{"service": "cache"}, {"service": "db"}]
    assert sent_to(service, "/page") == [{"summary": "Waiting"}]

"""Arguments as models really send them."""

import json

import pytest

from tests.rig.fakes.mcp_server import tool
from tests.rig.fakes.model import calls
from tests.rig.mcp import Remote

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

FILE = """
tools:
  pay:
    description: Pay an invoice.
    args: {invoice: {type: string}, amount: {type: number}, note: {type: string, default: none}}
    http: {method: POST, url: "${SERVICE_URL}/pay"}
    rules: [{when: args.amount > 100, then: deny, message: Too much.}, {then: ask}]
agents:
  assistant: {tools: [pay]}
"""


async def test_the_rules_the_card_and_the_tool_get_converted_values(stopped_bot, slack, model, service):
    await stopped_bot.start(FILE)
    model.will(calls("pay", invoice=41, amount="250"), calls("pay", invoice=41, amount="12.50", note=None))
    card = await (await slack.mention("pay invoice 41")).card()
    assert "Too much." in (await model.asked(2)).results[0]
    assert "12.5" in card.text
    await card.approve()
    assert (await service.received()).json == {"invoice": "41", "amount": 12.5, "note": "none"}


async def test_arguments_nested_too_deeply_are_refused_to_the_model(stopped_bot, slack, model):
    await stopped_bot.start(FILE)
    model.will(calls("pay", raw='{"invoice": ' + "[" * 300 + "]" * 300 + "}"))
    await (await slack.mention("pay it")).answer("nested at most 50 deep")


async def test_a_server_gets_its_own_argument_names_and_a_real_list(stopped_bot, slack, model, tmp_path):
    fields = {"$select": {"type": "array"}}
    (tmp_path / "tools.json").write_text(json.dumps([tool("query", {"type": "object", "properties": fields})]))
    async with Remote(tmp_path) as remote:
        await stopped_bot.start(f"mcp: {{box: {{url: '{remote.url}/mcp'}}}}\nagents: {{assistant: {{tools: [box]}}}}")
        model.will(calls("box_query", select='["id", "mail"]'))
        card = await (await slack.mention("query it")).card()
        assert "$select" not in json.dumps((await model.asked()).body["tools"])
        assert "$select" in card.text
        await card.approve()
        assert 'query {"$select": ["id", "mail"]}' in (await model.asked(2)).results[0]

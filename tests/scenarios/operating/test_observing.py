import json
import logging
import signal

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from agents.secrets import Secrets
from bot.telemetry.logs import Formatter
from tests.rig.bot import MODEL_KEY, shop_file
from tests.rig.fakes.model import calls, fails, says

PRIVATE = "zebra"
BREAKING = """
def explode(note: str) -> str:
    "Breaks."
    import logging

    logging.getLogger("some.library").warning("Could not handle %s", note)
    raise ValueError(note)
"""


async def scrape(bot):
    async with aiohttp.ClientSession() as http, http.get(f"{bot.address}/metrics") as response:
        families = text_string_to_metric_families(await response.text())
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_logs_and_metrics_tell_what_happened_but_not_what_was_said(stopped_bot, slack, model, shop, service):
    bot = stopped_bot
    (bot.folder / "breaking.py").write_text(BREAKING)
    tracing = dict.fromkeys(["LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2", "LANGCHAIN_TRACING"], "true")
    collectors = {"LANGSMITH_ENDPOINT": service.url}
    bot.environment |= {"PORT": "0", "LOG_FORMAT": "json", "LANGSMITH_API_KEY": "key"} | tracing | collectors
    file = shop_file("models: {default: {name: big, prices: {input: 1, output: 1}}}")
    file = file.replace("\ntools:\n", "\ntools:\n  explode: {read_only: true, python: 'breaking:explode'}\n")
    process = await bot.spawn(file.replace("[lookup_order,", "[explode, lookup_order,"), forked=False)

    model.will(calls(PRIVATE), calls("explode", note=PRIVATE), calls("refund", order_id="7", amount=2, reason=PRIVATE))
    model.will(says(f"Refunded the {PRIVATE}."), *[fails(400, f"Can't parse: {PRIVATE}")] * 2)
    thread = await slack.mention(f"refund my {PRIVATE}")
    card = await thread.card()
    await bot.idle()
    assert (await scrape(bot))["signoff_approvals_waiting", "pending"] == 1
    await card.approve()
    await thread.answer("Refunded")
    await thread.say("again")
    await thread.answer("Can't parse")
    await thread.say("stop")
    await bot.idle()

    metrics = await scrape(bot)
    [(sent, cost)] = await bot.sql("SELECT sum(input_tokens), sum(cost) FROM usage")
    expected = {
        **{("signoff_turns_total", "assistant", ending): 1 for ending in ("paused", "answered", "failed")},
        ("signoff_turn_seconds_count", "assistant"): 3,
        ("signoff_tool_calls_total", "refused", "other"): 1,
        ("signoff_tool_calls_total", "failed", "explode"): 1,
        ("signoff_tool_calls_total", "ok", "refund"): 1,
        ("signoff_tokens_total", "assistant", "input", "big"): sent,
        ("signoff_cost_total", "assistant", "big"): pytest.approx(cost),
        ("signoff_approvals_waiting", "pending"): 0,
        ("signoff_queue_depth",): 0,
    }
    assert {name: metrics.get(name) for name in expected} == expected

    process.send_signal(signal.SIGTERM)  # a tracer would send what it has on the way out
    await process.wait()
    assert list(service.requests) == []
    for text in (PRIVATE, MODEL_KEY, shop.token, slack.sandbox.bot_token):
        assert text not in bot.log + str(metrics)
    assert all(text in bot.log for text in ("ValueError", "breaking.py", "some.library", "refused the request (400)"))
    [(approval, conversation)] = await bot.sql("SELECT id, conversation FROM approvals")
    lines = [json.loads(line) for line in bot.log.splitlines()]
    story = [(line["event"], line["conversation"]) for line in lines if line.get("approval") == approval]
    assert story == [(event, conversation) for event in ("asked", "voted", "approved", "tool")]
    assert [line["ending"] for line in lines if line.get("event") == "turn"] == ["paused", "answered", "failed"]


def test_the_texts_of_causes_and_groups_show_only_at_debug_and_secrets_never():
    error = ExceptionGroup(PRIVATE, [KeyError(PRIVATE)])
    error.__cause__ = OSError(f"{PRIVATE} {MODEL_KEY}")
    record = logging.LogRecord("bot.jobs.worker", logging.ERROR, "", 0, "Job broke", (), (type(error), error, None))
    debug, usual = (Formatter(Secrets([MODEL_KEY]), as_json=False, revealing=on).format(record) for on in (True, False))
    assert (PRIVATE in debug, MODEL_KEY in debug) == (True, False)
    assert (PRIVATE in usual, "KeyError" in usual, "OSError" in usual) == (False, True, True)

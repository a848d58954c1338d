import asyncio
from datetime import datetime, time
from zoneinfo import ZoneInfo

import pytest

from agents.config.loader import load_config
from agents.config_types.errors import ConfigError
from bot.cli.operations.usage import show_usage
from bot.settings import Settings
from tests.rig.bot import shop_file
from tests.rig.fakes.model import calls, drops, fails, says
from tests.rig.setups.config import load_shop
from tests.rig.slack.workspace import ALICE, FARAH

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

TEAM = """
models:
  default: {name: big, fallback: spare, prices: {input: 2, output: 10}}
  spare: {name: small, prices: {input: 1, output: 1}}
agents:
  lead: {subagents: [scout]}
  scout: {description: Looks things up.}
default_agent: lead
"""


async def printed(bot, capsys, by):
    config = load_config(bot.folder / "signoff.yaml", bot.environment)
    await asyncio.to_thread(show_usage, Settings.from_environment(bot.environment), config, by, "1d")
    return capsys.readouterr().out


async def test_every_call_is_counted_and_a_days_budget_outlasts_a_restart(stopped_bot, slack, model, capsys):
    bot = stopped_bot
    await bot.start(TEAM)
    model.will(calls("task", subagent_type="scout", description="look"), drops(says("Half a"), cleanly=False))
    model.will(fails(404), says("Found."), says("It is there."))
    await (await slack.mention("find it")).answer("It is there.")
    await bot.idle()
    await bot.stop()

    rows = await bot.sql("SELECT * FROM usage")
    assert sorted((row.agents, row.model, bool(row.estimated), row.person) for row in rows) == [
        ("lead", "big", False, ALICE),
        ("lead", "big", False, ALICE),
        ("lead/scout", "big", True, ALICE),
        ("lead/scout", "small", False, ALICE),
    ]
    for row in rows:
        sent, received = (2, 10) if row.model == "big" else (1, 1)
        assert row.cost == pytest.approx((row.input_tokens * sent + row.output_tokens * received) / 1e6)
        assert row.input_tokens > 0
    assert "lead/scout      2" in await printed(bot, capsys, "agent")
    assert "1 call(s) are estimated" in await printed(bot, capsys, "model")
    assert f"{sum(row.input_tokens for row in rows):,}" in await printed(bot, capsys, "day")

    # Exactly what was spent, so it is reached only if the subagent's calls count.
    spent = sum(row.cost for row in rows)
    budgets = f"budgets: {{timezone: Asia/Tokyo, agents: {{lead: {{per_day: {{cost: {spent:.6f}}}}}}}}}"
    midnight = datetime.combine(datetime.now(ZoneInfo("Asia/Tokyo")), time(), ZoneInfo("Asia/Tokyo")).timestamp()
    await bot.sql(f"UPDATE usage SET at = {midnight}")
    await bot.start(TEAM + budgets)
    asked, thread = len(model.requests), await slack.mention("more", FARAH)
    await thread.answer("midnight, Asia/Tokyo time")
    await bot.idle()
    assert (len(model.requests), len(thread.answers)) == (asked, 1)

    await bot.sql(f"UPDATE usage SET at = {midnight - 1}")
    await thread.say("and now?", FARAH)
    await thread.answer("You said")


@on_sqlite
async def test_at_the_cap_an_approved_action_still_runs(stopped_bot, slack, model, shop):
    budgets = f"budgets: {{each_person: {{per_turn: {{tokens: 1}}}}, people: {{{FARAH}: {{}}}}}}"
    await stopped_bot.start(shop_file(budgets))
    model.will(calls("refund", order_id="7", amount=20))
    thread = await slack.mention("refund order 7")
    card = await thread.card()
    await card.approve()
    notice = await thread.answer("Your budget for one request (1 tokens) is used up")
    await card.shows("Done")
    assert ("Already done" in notice, len(shop.refunds), len(model.requests)) == (True, 1, 1)

    await thread.say("thanks")
    await thread.answer("You said")
    model.will(calls("lookup_order", order_id="7"))
    await (await slack.mention("look up 7", FARAH)).answer("Result:")


@on_sqlite
async def test_a_summary_that_spends_a_turns_budget_is_not_paid_for_again(stopped_bot, slack, model):
    sizes = "models: {default: {name: m, context_size: 32000}}\nbudgets: {per_turn: {tokens: 15000}}"
    await stopped_bot.start(f"agents: {{a: {{}}}}\n{sizes}")
    model.script = lambda _: says("Done.")
    thread = await slack.mention("hello")
    for number in range(13):
        await stopped_bot.idle()
        await thread.say(f"note-{number}. {'lorem ' * 1500}")
    await stopped_bot.idle()

    answers = [message.text for message in thread.messages]
    [refused] = [number for number, answer in enumerate(answers) if "budget for one request" in answer]
    assert answers[refused + 1 :] == ["Done."] * (13 - refused) != []
    assert ("note-0." in model.requests[-1].text, "note-9." in model.requests[-1].text) == (False, True)


@pytest.mark.parametrize(
    ("budgets", "finding"),
    [
        ("{per_day: {cost: 5}}", 'the model "spare" has no prices'),
        ("{agents: {lead: {per_turn: {cost: 5}}}}", 'the model "spare" has no prices'),
        ("{agents: {plain: {per_turn: {cost: 5}}}}", "the environment's model has no prices"),
        ("{agents: {laed: {per_turn: {tokens: 5}}}}", 'Did you mean "lead"'),
        ("{people: {'trigger:pager': {per_day: {tokens: 5}}}}", "no trigger or schedule"),
        ("{per_day: {}}", "`tokens`, `cost` or both"),
        ("{timezone: Berlin}", "no time zone"),
    ],
)
def test_a_budget_that_cannot_be_counted_is_a_mistake(tmp_path, budgets, finding):
    plain = "plain: {}," if "plain" in budgets else ""
    file = f"""
        models:
          paid: {{name: a, prices: {{input: 1, output: 1}}}}
          shaky: {{name: b, prices: {{input: 1, output: 1}}, fallback: spare}}
          spare: {{name: c}}
        agents: {{{plain} lead: {{model: paid, subagents: [scout]}}, scout: {{model: shaky, description: Looks.}}}}
        default_agent: lead
        budgets: {budgets}
    """
    with pytest.raises(ConfigError, match=finding):
        load_shop(tmp_path, rest=file)

import asyncio
import sys
from datetime import UTC, datetime, timedelta

import pytest

from agents.config.loader import load_config
from agents.config_types.errors import ConfigError
from bot.cli.operations.schedules import run_now
from bot.demo.fake_slack.messages.text import readable
from bot.settings import Settings
from bot.triggers.scheduler import Scheduler
from storage.triggers.schedules import Schedules
from tests.rig.bot import shop_file
from tests.rig.fakes.model import calls, fails, says
from tests.rig.slack.workspace import BOB, FARAH, INCIDENTS, Thread

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
LOOK_UP = calls("lookup_order", order_id="7")


def schedule_file(requires="lookup_order", channel=INCIDENTS):
    entry = f"cron: '0 9 29 2 *', channel: {channel}, owner: {BOB}, prompt: Report., requires: [{requires}]"
    return shop_file(
        f"schedules: {{leap: {{{entry}}}}}",
        refund="rules: [{then: ask, approvers: [finance]}]",
        deploy="rules: [{then: allow}]",
    )


def config_of(bot):
    return load_config(bot.folder / "signoff.yaml", bot.environment)


async def new_thread(slack, cause):
    before = len(slack.workspace.history(INCIDENTS))
    await cause
    await slack.until(lambda: len(slack.workspace.history(INCIDENTS)) > before, "a new message in the channel")
    return Thread(slack, max(slack.workspace.history(INCIDENTS), key=lambda root: root.ts))


def by_hand(bot, name="leap"):
    return asyncio.to_thread(run_now, Settings.from_environment(bot.environment), config_of(bot), name)


def all_that_was_sent(slack):
    return repr([call.args for call in slack.sandbox.calls])


async def test_replicas_fire_once_and_a_missed_run_is_reported(stopped_bot, slack, model):
    await stopped_bot.start(schedule_file())
    await slack.until(lambda: stopped_bot.sql("SELECT 1 FROM schedules"), "the schedule to be known")
    schedules = config_of(stopped_bot).file.schedules
    due = schedules["leap"].due_after(datetime.now(UTC))
    model.will(LOOK_UP, says("All is well."))
    async with stopped_bot.database() as database:

        def three_replicas_at(moment):
            return asyncio.gather(*(Scheduler(schedules, Schedules(database)).tick(moment) for _ in range(3)))

        run = await new_thread(slack, three_replicas_at(due + timedelta(minutes=59)))
        await run.answer("All is well.")
        missed = await new_thread(slack, three_replicas_at(due + timedelta(days=9 * 365)))
    await stopped_bot.idle()
    assert (f"{due:%Y}-02-29 09:00 UTC" in readable(run.root), len(run.messages)) == (True, 1)
    assert (f"{due.year + 8}-02-29" in readable(missed.root), missed.root.pings) == (True, {BOB})
    assert (len(slack.workspace.history(INCIDENTS)), len(model.requests)) == (2, 2)


@on_sqlite
async def test_the_owner_is_told_in_place_of_a_report_that_would_be_made_up(stopped_bot, slack, model, service):
    await stopped_bot.start(schedule_file())
    for steps, why in [
        ([calls("lookup_order", order_id="404", saying="Made up.")], "`lookup_order` failed"),
        ([says("Made up.")], "no answer from `lookup_order`"),
        ([LOOK_UP, fails(401)], "did not finish"),
    ]:
        asked = len(model.requests)
        model.will(*steps)
        thread = await new_thread(slack, by_hand(stopped_bot))
        assert why in await thread.answer("There is no report")
        await stopped_bot.idle()
        assert ([message.pings for message in thread.messages], len(model.requests)) == ([{BOB}], asked + len(steps))

    model.will(calls("refund", order_id="7", amount=5), calls("lookup_order", order_id="404", saying="Made up."))
    thread = await new_thread(slack, by_hand(stopped_bot))
    card = await thread.card("Requested by `schedule:leap`")
    await stopped_bot.restart()
    await card.approve(FARAH)
    await thread.answer("There is no report")
    assert "refund" in await thread.answer("Already done")
    assert "Made up" not in all_that_was_sent(slack)
    await thread.say("what went wrong?", BOB)
    await thread.answer("what went wrong?")

    model.will(LOOK_UP, calls("refund", order_id="7", amount=6), says("The real report."))
    thread = await new_thread(slack, by_hand(stopped_bot))
    await (await thread.card()).approve(FARAH)
    await thread.answer("The real report.")


@on_sqlite
async def test_a_server_that_is_down_or_a_channel_that_is_closed_costs_no_model_call(stopped_bot, slack, model):
    entry = f"cron: '0 9 29 2 *', owner: {BOB}, prompt: Report."
    await stopped_bot.start(f"""
        mcp: {{crm: {{command: ["{sys.executable}", -c, pass], tools: {{deals: {{read_only: true}}}}}}}}
        agents: {{assistant: {{tools: [crm_deals]}}}}
        schedules:
          leap: {{{entry}, channel: {INCIDENTS}, requires: [crm]}}
          lost: {{{entry}, channel: C0NOWHERE1}}
    """)
    thread = await new_thread(slack, stopped_bot.command("schedules", "run", "leap"))
    assert "`crm` is down" in await thread.answer("There is no report")
    await by_hand(stopped_bot, "lost")
    [told] = await slack.until(lambda: slack.workspace.history(slack.workspace.dm_with(BOB).id), "a DM to the owner")
    assert ("channel_not_found" in told.text, len(model.requests)) == (True, 0)
    with pytest.raises(ConfigError, match=r'no schedule "lep".*leap'):
        await by_hand(stopped_bot, "lep")


@on_sqlite
async def test_a_lost_reply_leaves_the_owner_one_direct_message(stopped_bot, slack):
    await stopped_bot.start(schedule_file(channel="C0NOWHERE1"))
    slack.faults.drop_reply("chat.postMessage", when=lambda args: args["channel"] == BOB)
    await by_hand(stopped_bot)
    await stopped_bot.idle()
    dm = slack.workspace.dm_with(BOB).id
    assert ["There is no report" in message.text for message in slack.workspace.history(dm)] == [True]
    assert [call.args["channel"] for call in slack.calls("chat.delete")] == [dm]

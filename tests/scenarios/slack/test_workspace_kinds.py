"""Workspaces differ in plan, size and installation, and a refusal in one place says little about another."""

import pytest

from agents.config.loader import load_config
from agents.config_types.errors import ConfigError
from bot.cli.setup.doctor import report
from bot.settings import Settings
from tests.rig.bot import shop_file
from tests.rig.fakes.model import says, stalls
from tests.rig.slack.workspace import INCIDENTS, SUPPORT

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


async def test_a_channel_without_sessions_leaves_the_status_on_elsewhere(bot, slack):
    def in_support(args):
        return args["channel_id"] == SUPPORT

    refusals = slack.faults.error("agents.sessions.setStatus", "not_authorized", times=None, when=in_support)
    for channel in (SUPPORT, SUPPORT, INCIDENTS):
        await (await slack.mention("hello", channel=channel)).answer()
        await bot.idle()
    shown = [call.args["status"] for call in slack.calls("agents.sessions.setStatus") if not in_support(call.args)]
    assert (refusals.hits, shown[:1]) == (1, ["processing"])


@pytest.mark.parametrize("code", ["messaging_processing_failed", "something_new"])
async def test_one_refused_stream_does_not_end_streaming(bot, slack, model, code):
    refusal = slack.faults.error("chat.startStream", code)
    (first, first_hold), (second, second_hold) = (stalls(says("one two three four five"), 4) for _ in range(2))
    model.will(first, second)
    thread = await slack.mention("hello")
    await slack.until(lambda: refusal.hits, "the refusal")
    first_hold.release()
    await thread.answer("five")
    await (await slack.mention("hello again")).stream("one")
    second_hold.release()


async def test_a_token_for_a_whole_organisation_is_refused_at_the_start(stopped_bot, slack):
    slack.sandbox.features.organisation_wide = True
    with pytest.raises(ConfigError, match=r"SLACK_BOT_TOKEN .* Install the app in a workspace"):
        await stopped_bot.start()


async def test_the_whole_workspace_is_listed_only_for_a_channel_that_the_bot_is_not_in(stopped_bot, slack, caplog):
    await stopped_bot.start(shop_file(refund='channels: ["#finance", "#support"]'))
    assert (slack.calls("conversations.list"), "is not in" in caplog.text) == ([], False)
    slack.workspace.channels[SUPPORT].has_bot = False
    await stopped_bot.restart()
    assert (len(slack.calls("conversations.list")), "The bot is not in #support" in caplog.text) == (1, True)


async def test_the_doctor_says_that_user_groups_need_a_paid_plan(stopped_bot, slack, capsys):
    slack.sandbox.features.user_groups = False
    environment = stopped_bot.environment
    config = load_config(stopped_bot.folder / "signoff.yaml", environment)
    assert not await report(Settings.from_environment(environment), config)
    assert "user groups only on a paid plan" in capsys.readouterr().out

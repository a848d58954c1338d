import asyncio

import pytest

from agents.config.loader import load_config
from agents.config_types.errors import ConfigError
from bot.cli.operations.schedules import run_now
from bot.demo.fake_slack import Channel
from bot.settings import Settings
from tests.rig.bot import shop_file
from tests.rig.fakes.model import calls
from tests.rig.slack.workspace import APPROVALS, BOB, FARAH, INCIDENTS

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.mark.timings(slack_page_size=2)
async def test_names_stand_for_their_channels(stopped_bot, slack, model, shop):
    slack.workspace.add_channel(Channel("C0SECRET1", "secret", kind="group", has_bot=False))
    with pytest.raises(
        ConfigError, match=r"signoff\.yaml:\d+: tools\.refund\.channels\[1\]: .*#secret.*invite the bot"
    ):
        await stopped_bot.start(shop_file(refund='channels: ["#finance", "#secret"]'))

    refund = 'channels: ["#support"]\nrules: [{then: ask, approvers: [finance], post_in: "#approvals"}]'
    schedule = f"schedules: {{leap: {{cron: 0 9 29 2 *, channel: '#incidents', owner: {BOB}, prompt: Report.}}}}"
    await stopped_bot.start(shop_file(schedule, refund=refund, deploy="rules: [{then: deny}]"))
    model.will(calls("refund", order_id="7", amount=20))
    thread = await slack.mention("refund order 7")
    await (await slack.card_in(APPROVALS)).approve(FARAH)
    await thread.answer("R-1")

    model.will(calls("refund", order_id="7", amount=20))
    await (await slack.mention("refund order 7", channel=APPROVALS)).answer("can't be used in this channel")
    assert len(shop.refunds) == 1

    config = load_config(stopped_bot.folder / "signoff.yaml", stopped_bot.environment)
    await asyncio.to_thread(run_now, Settings.from_environment(stopped_bot.environment), config, "leap")
    await slack.until(lambda: slack.workspace.history(INCIDENTS), "the schedule's thread")

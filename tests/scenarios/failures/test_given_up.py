"""Work that Signoff has given up on is not shown as under way."""

import pytest

from agents.team.checks import Checker
from approvals.clearance.clearance import Clearance
from tests.rig.bot import shop_file
from tests.rig.fakes.model import calls
from tests.rig.setups.team import BRIEF, Roles, status_messages

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def break_at(slack, monkeypatch):
    def break_at(tool):
        """Every call of this tool raises in the gate, once Slack shows an hourglass."""
        advance = Clearance.advance

        async def broken(self, claim, proposal, *more, **options):
            if proposal.call.tool != tool:
                return await advance(self, claim, proposal, *more, **options)
            await slack.until(lambda: "⏳" in slack.transcript(), "an hourglass")
            raise RuntimeError

        monkeypatch.setattr(Clearance, "advance", broken)

    return break_at


async def test_a_plan_keeps_no_hourglass(stopped_bot, slack, model, break_at):
    await stopped_bot.start(shop_file(assistant="planning: true"))
    break_at("deploy")
    model.will(calls("write_todos", todos=[{"content": "Ship", "status": "in_progress"}]), calls("deploy", name="api"))
    thread = await slack.mention("deploy")
    await thread.answer("gave up")
    await stopped_bot.idle()
    assert [answer for answer in thread.answers if "Plan" in answer] == ["Plan: 0 of 1 done\n⏹️ Ship"]


async def test_a_team_keeps_no_hourglass(stopped_bot, slack, model, break_at, monkeypatch):
    async def available(_):
        return None

    monkeypatch.setattr(Checker, "unavailable", available)
    Roles(model).skip_to_the_stories()
    await stopped_bot.start("agents: {team: {team: {}}}")
    break_at("hand_in")
    thread = await slack.mention(BRIEF)
    await thread.answer("gave up")
    await stopped_bot.idle()
    [status] = status_messages(thread)
    assert ("⏳" in status, "(stopped)" in status, "write here to carry on" in status) == (False, True, True)

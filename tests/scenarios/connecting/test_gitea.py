"""The how-to in docs/tools/connections.md, against a real Gitea."""

import json

import pytest

from tests.rig.fakes.model import calls, echo
from tests.rig.fakes.oauth import KEY, logging_in
from tests.rig.programs.gitea import USER, running_gitea
from tests.rig.setups.manual import how_to

HOW_TO = how_to("tools/connections.md")
ISSUES = f"/repos/{USER}/shop/issues"


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_issues_are_listed_in_full_and_one_is_closed_after_approval(stopped_bot, slack, model):
    bot, shop = stopped_bot, {"owner": USER, "repo": "shop"}
    assert len(HOW_TO["yaml"].splitlines()) <= 12
    async with running_gitea() as gitea:
        await gitea.api("POST", "/user/repos", name="shop", private=True)
        for number in range(1, 36):
            await gitea.api("POST", ISSUES, title=f"Bug {number}")
        public_client = {"name": "Signoff", "redirect_uris": ["http://127.0.0.1/"], "confidential_client": False}
        client = await gitea.api("POST", "/user/applications/oauth2", **public_client)

        bot.environment |= {"GITEA_URL": gitea.url, "GITEA_CLIENT_ID": client["client_id"], "SIGNOFF_SECRET_KEY": KEY}
        bot.write(HOW_TO["yaml"])
        (bot.folder / "gitea.json").write_bytes(await gitea.download("/swagger.v1.json"))
        async with logging_in(bot, "gitea") as login:
            await gitea.authorize(await login.address())
            assert await login.exit_code() == 0, login.output
        await bot.start()

        model.will(calls("gitea_issueListIssues", **shop), calls("gitea_issueListIssues", **shop, page=2), echo)
        thread = await slack.mention("list the open issues of ana/shop")
        await thread.answer()
        first, last = (json.loads(text) for (text,) in await bot.sql("SELECT result FROM ledger ORDER BY position"))
        assert first.endswith(HOW_TO["text"].strip())
        issues = json.loads(first.rpartition("\n")[0]) + json.loads(last)
        assert sorted(issue["number"] for issue in issues) == list(range(1, 36))

        model.will(calls("gitea_issueEditIssue", **shop, index=7, state="closed"), echo)
        await thread.say("close issue 7")
        card = await thread.card("closed")
        assert await gitea.api("GET", f"{ISSUES}?state=closed") == []
        await card.approve()
        await card.shows("Done")
        [closed] = await gitea.api("GET", f"{ISSUES}?state=closed")
        assert (closed["number"], closed["title"]) == (7, "Bug 7")
        await bot.idle()

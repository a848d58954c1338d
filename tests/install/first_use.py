"""Uses an installed `signoff` from an empty folder. `.ci/install` runs this with the command's path."""

import asyncio
import os
import re
import sys
from asyncio.subprocess import PIPE
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.demo.fake_slack import Sandbox
from bot.demo.web.guard import PAGE_HEADER
from tests.rig.bot import EVENTS, SCOPES
from tests.rig.clients.page import page_client
from tests.rig.fakes.model import Model, says
from tests.rig.slack.workspace import ALICE, SUPPORT, Slack

TIMEOUT_SECONDS = 180
"""Seconds. The first start compiles every library."""


@asynccontextmanager
async def running(command, variables):
    """Yields the process and its folder. With none of our environment, it can't find the checkout or a real token."""
    with TemporaryDirectory() as folder:
        environment = {"PATH": os.defpath, "HOME": folder, **variables}
        process = await asyncio.create_subprocess_exec(*command, cwd=folder, env=environment, stdout=PIPE)
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                yield process, Path(folder)
                process.terminate()
                assert await process.wait() == 0
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()


async def the_demo_serves_its_page_and_answers(signoff):
    async with running([signoff, "demo", "--no-browser", "--port", "0"], {}) as (demo, _):
        address = re.search(r"(http://127\.0\.0\.1:\d+)\S+", (await demo.stdout.readline()).decode())
        assert address, "The demo ended without printing its address."
        async with page_client(address[0], raise_for_status=True) as browser:
            page = await (await browser.get("/")).text()
            assets = re.findall(r'(?:src|href)="/?([^"#:]+\.(?:js|css))"', page)
            assert assets
            for asset in assets:
                assert await (await browser.get(f"/{asset}")).read()

            message = {"user": ALICE, "channel": SUPPORT, "text": "@signoff refund 20 on order 7"}
            await browser.post("/page/say", json=message, headers={PAGE_HEADER: "1"})
            async with browser.ws_connect("/page/live", origin=address[1]) as screens:
                while "Refunded" not in await screens.receive_str():
                    pass


async def the_bot_migrates_and_answers(signoff):
    async with Sandbox(scopes=SCOPES, events=EVENTS) as sandbox, Model() as model:
        variables = {
            "SLACK_API_URL": sandbox.api_url,
            "SLACK_BOT_TOKEN": sandbox.bot_token,
            "SLACK_APP_TOKEN": sandbox.app_token,
            "LLM_BASE_URL": model.url,
            "LOG_LEVEL": "ERROR",
        }
        async with running([signoff, "run"], variables) as (bot, folder):
            slack = Slack(sandbox, deadline=TIMEOUT_SECONDS)
            await slack.until(lambda: sandbox.sockets.connections or bot.returncode is not None, "a connection")
            assert bot.returncode is None
            model.will(says("Installed and listening."))
            await (await slack.mention("are you there?")).answer("Installed and listening.")
            assert (folder / "signoff.db").exists()


async def main(signoff):
    await the_demo_serves_its_page_and_answers(signoff)
    await the_bot_migrates_and_answers(signoff)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))

"""`signoff demo` and `signoff sandbox` as real processes, used through the page's own API."""

import asyncio
import json
import os
import re
import signal
import socket
import sys
from asyncio.subprocess import PIPE

import aiohttp
import pytest

from bot.demo.fake_slack.messages.text import buttons
from bot.demo.web.guard import PAGE_HEADER
from tests.rig.bot import ROOT, shop_file
from tests.rig.fakes.model import calls, held, says
from tests.rig.processes import PipedProcess
from tests.rig.slack.workspace import ALICE, SUPPORT
from tests.rig.waiting import TIMEOUT_SECONDS


class Command:
    def __init__(self, process, session):
        self.process = process
        self.session = session

    async def started(self):
        line = (await self.process.stdout.readline()).decode()
        assert line, await self.ended()
        self.address, self.url, token = re.search(r"((http://127\.0\.0\.1:\d+)/\?token=(\w+))$", line).groups()
        self.token = {"token": token}
        return self

    async def act(self, action, **fields):
        async with self.session.post(
            f"{self.url}/page/{action}", params=self.token, json=fields, headers={PAGE_HEADER: "1"}
        ) as reply:
            assert reply.status == 200, await reply.text()

    async def mention(self, text, channel=SUPPORT):
        await self.act("say", user=ALICE, channel=channel, text=f"@signoff {text}")

    async def shows(self, text):
        """The first update of Alice's screen that has the text."""
        async with (
            asyncio.timeout(TIMEOUT_SECONDS),
            self.session.ws_connect(f"{self.url}/page/live", params=self.token, origin=self.url) as live,
        ):
            async for update in live:
                if text in update.data:
                    return json.loads(update.data)
        raise AssertionError(f"The page closed without showing {text!r}.")

    async def ended(self, by=None):
        """The exit code and standard error."""
        if by:
            self.process.send_signal(by)
        _, errors = await asyncio.wait_for(self.process.communicate(), TIMEOUT_SECONDS)
        return self.process.returncode, errors.decode()


@pytest.fixture
def temporary(tmp_path_factory):
    return tmp_path_factory.mktemp("temporary")


@pytest.fixture
async def signoff(tmp_path, temporary):
    processes = []

    async def start(*arguments, forked=True, **variables):
        """Unless `forked`, it imports everything itself, and so libraries see its environment as they load."""
        environment = os.environ | {"PYTHONPATH": str(ROOT), "TMPDIR": str(temporary)} | variables
        environment.pop("PYTHONUNBUFFERED", None)
        if forked:
            process = await PipedProcess.start(arguments, tmp_path, environment)
        else:
            process = await asyncio.create_subprocess_exec(
                sys.executable, "-m", "bot", *arguments, cwd=tmp_path, env=environment, stdout=PIPE, stderr=PIPE
            )
        processes.append(process)
        return Command(process, session)

    async with aiohttp.ClientSession() as session:
        yield start
    for process in processes:
        if process.returncode is None:
            process.kill()
        await process.wait()


@pytest.fixture
def operators_own(service, tmp_path):
    """Settings for a real installation behind a proxy. Whatever used one of its addresses would reach `service`."""
    return {
        "SLACK_BOT_TOKEN": "xoxb-the-operators",
        "SLACK_APP_TOKEN": "not even valid",
        "SLACK_API_URL": f"{service.url}/api/",
        "DATABASE_URL": f"sqlite:///{tmp_path / 'production.db'}",
        "HOST": "not a host",
        "PORT": "not a port",
        "SHOP_URL": service.url,
        **dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"], service.url),
    }


ANY_PORT = ("--no-browser", "--port", "0")


async def test_the_demo_uses_nothing_of_the_operators_and_leaves_nothing_behind(
    signoff, operators_own, service, tmp_path, temporary
):
    (tmp_path / "signoff.yaml").write_text("not: [even valid")
    socks = service.url.replace("http", "socks5")
    demo = await (await signoff("demo", *ANY_PORT, forked=False, **operators_own, ALL_PROXY=socks)).started()
    await demo.mention("refund 20 on order 7")
    assert "Scripted" in (await demo.shows("Refunded"))["label"]
    [database] = temporary.glob("*/signoff.db")
    async with demo.session.post(
        f"{demo.url}/page/pick", params=demo.token, json={"example": "shop"}, headers={PAGE_HEADER: "1"}
    ) as reply:
        assert (reply.status, "vendor" in await reply.text()) == (400, True)
    await demo.act("pick", example="vendor")
    first_address = demo.address
    await demo.process.stdout.readuntil(b"to stop.\n")
    assert (await demo.started()).address == first_address
    await demo.shows("Quillon")
    assert not database.exists()

    code, errors = await demo.ended(by=signal.SIGINT)
    assert (code, "Traceback" in errors) == (0, False), errors
    assert service.requests == []
    assert [path.name for path in [*tmp_path.iterdir(), *temporary.iterdir()]] == ["signoff.yaml"]


async def test_the_demo_takes_the_operators_model_and_ends_while_it_is_silent(signoff, model, temporary):
    model.will(silence := held(says("Too late.")))
    variables = {"LLM_BASE_URL": model.url, "LLM_MODEL": "their-model"}
    demo = await (await signoff("demo", "--example", "data", *ANY_PORT, **variables)).started()
    await demo.mention("how are sales?")
    await silence.reached()
    assert model.requests[0].tools == ["sales_db"]
    assert (await demo.shows("how are sales?"))["label"] == "Model: their-model"

    assert await demo.ended(by=signal.SIGTERM) == (0, "")
    assert list(temporary.iterdir()) == []


async def test_the_browser_is_opened_at_the_page(signoff, service, tmp_path):
    launcher = tmp_path / "browser"
    report = f"urllib.request.urlopen('{service.url}/opened', sys.argv[1].encode())"
    launcher.write_text(f"#!{sys.executable}\nimport sys, urllib.request\n{report}\n")
    launcher.chmod(0o755)
    demo = await (await signoff("demo", "--port", "0", BROWSER=str(launcher))).started()
    opened = (await service.requests.number(1)).body.decode()
    assert demo.token["token"] not in opened
    async with demo.session.get(opened) as page:
        assert (page.status, str(page.url)) == (200, demo.address)


async def test_the_sandbox_runs_the_operators_rules_with_the_people_that_they_name(
    signoff, operators_own, model, shop, service, tmp_path
):
    rules = 'channels: [C0SALES001]\nrules: [{then: ask, approvers: ["@legal", U0BOSS0001], quorum: 3}]'
    (tmp_path / "signoff.yaml").write_text(shop_file(refund=rules))
    variables = {"LLM_BASE_URL": model.url, "SHOP_URL": shop.url, "SHOP_TOKEN": shop.token, "SERVICE_URL": service.url}
    model.will(calls("refund", order_id="7", amount=20), says("All agreed."))
    sandbox = await (await signoff("sandbox", *ANY_PORT, forked=False, **operators_own | variables)).started()

    await sandbox.mention("refund order 7", channel="C0SALES001")
    screen = await sandbox.shows("Approval needed")
    legal = [person["id"] for person in screen["people"] if person["title"] == "@legal"]
    for votes, user in enumerate(["U0BOSS0001", *legal[:2]]):
        card = (await sandbox.shows(f"{votes} of 3"))["messages"][-1]
        assert shop.refunds == []
        approve = {key: buttons(card["blocks"])[0][key] for key in ("block_id", "action_id")}
        await sandbox.act("click", user=user, channel=card["channel"], ts=card["ts"], **approve)
    await sandbox.shows("All agreed.")
    assert len(shop.refunds) == 1

    code, errors = await sandbox.ended(by=signal.SIGTERM)
    assert (code, "Traceback" in errors) == (0, False), errors
    assert service.requests == []
    assert not (tmp_path / "production.db").exists()


async def test_the_sandbox_says_where_its_webhooks_and_its_database_are(signoff, model, tmp_path, temporary):
    token = "a-token-of-some-length"
    trigger = f"triggers: {{hook: {{channel: {SUPPORT}, token: {token}, prompt: Look.}}}}"
    (tmp_path / "signoff.yaml").write_text(f"{trigger}\nagents: {{sre: {{}}}}")
    model.will(says("Looked."))
    sandbox = await (await signoff("sandbox", *ANY_PORT, LLM_BASE_URL=model.url)).started()
    said = (await sandbox.process.stdout.readuntil(b"Ctrl-C")).decode()

    hook = re.search(r"http://\S+", said)[0] + "/hooks/hook"
    async with sandbox.session.post(hook, json={"disk": "full"}, headers={"Authorization": f"Bearer {token}"}) as reply:
        assert reply.status == 202
    await sandbox.shows("Looked.")
    usage = await signoff("usage", DATABASE_URL=re.search(r"DATABASE_URL=(\S+)", said)[1])
    assert re.search(rb"sre +1 ", await usage.process.stdout.read())
    assert ((await sandbox.ended(by=signal.SIGTERM))[0], list(temporary.iterdir())) == (0, [])


async def test_the_sandbox_without_a_model_names_the_variable(signoff, temporary):
    code, errors = await (await signoff("sandbox", *ANY_PORT)).ended()
    assert (code, len(errors.splitlines())) == (2, 1)
    assert "OPENAI_API_KEY is not set" in errors
    assert list(temporary.iterdir()) == []


async def test_a_taken_port_is_one_clear_line(signoff):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        code, errors = await (await signoff("demo", "--no-browser", "--port", port)).ended()
    assert (code, len(errors.splitlines())) == (2, 1)
    assert f"port {port}: Address already in use" in errors
    assert "--port" in errors

"""`signoff call`, run in a folder with no file, as a person or a CI job would."""

import asyncio
import hashlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from bot.demo.fake_services.shop import Refund
from bot.demo.fake_slack.seed_users import APPROVALS, OMAR
from tests.rig.bot import ROOT
from tests.rig.processes import run_signoff
from tests.rig.setups.calls import CI_TOKEN, calls_file, without_a_model
from tests.rig.slack.workspace import FARAH

sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
SIGNOFF = (sys.executable, "-m", "bot")
REFUND = ("call", "refund", "order_id=7", "amount=20")


class Shell:
    def __init__(self, bot, folder):
        self.bot, self.folder, self.processes = bot, folder, []

    def environment(self, **more):
        own = {"SIGNOFF_URL": self.bot.address, "SIGNOFF_TOKEN": CI_TOKEN, "PYTHONPATH": str(ROOT)}
        return {"PATH": f"{self.folder}:{Path(sys.executable).parent}:{os.defpath}"} | own | more

    async def run(self, *arguments, **variables):
        return await run_signoff(*arguments, folder=self.folder, environment=self.environment(**variables))

    async def launch(self, *command, **variables):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        environment = self.environment(**variables)
        self.processes.append(
            await asyncio.create_subprocess_exec(*command, cwd=self.folder, env=environment, **streams)
        )
        return self.processes[-1]


@pytest.fixture
async def shell(stopped_bot, tmp_path_factory):
    without_a_model(stopped_bot)
    yield (shell := Shell(stopped_bot, tmp_path_factory.mktemp("job")))
    for process in shell.processes:
        if process.returncode is None:
            process.kill()
        await process.communicate()


async def says(process, words):
    async with asyncio.timeout(40):
        while words not in (line := (await process.stderr.readline()).decode()):
            assert line, f"It ended without saying: {words}"


async def ending(process):
    output, errors = await asyncio.wait_for(process.communicate(), 40)
    return process.returncode, output.decode(), errors.decode()


async def test_it_says_whom_it_waits_for_and_rides_out_a_kill(shell, stopped_bot, slack, shop):
    with socket.create_server(("127.0.0.1", 0)) as free:
        stopped_bot.environment["PORT"] = str(free.getsockname()[1])
    await stopped_bot.spawn(calls_file())
    command = await shell.launch(*SIGNOFF, *REFUND)
    await says(command, "waiting for approval from @finance-team")
    card = await slack.card_in(APPROVALS)
    await stopped_bot.kill()
    await says(command, "can't be reached")
    await stopped_bot.spawn()
    await card.approve(FARAH)
    code, output, errors = await ending(command)
    assert (code, json.loads(output)["amount"], f"Approved by {FARAH}. Done." in errors) == (0, 20, True)
    assert shop.refunds == [Refund("7", 20)]


@sqlite_only
async def test_a_signal_or_the_timeout_withdraws_it_unless_it_has_started(shell, stopped_bot, slack, shop, service):
    await stopped_bot.start(calls_file())
    command = await shell.launch(*SIGNOFF, *REFUND)
    card = await slack.card_in(APPROVALS)
    command.send_signal(signal.SIGINT)
    assert (await ending(command))[:2] == (7, "")
    await card.shows("Withdrawn")
    code, _, errors = await shell.run(*REFUND, "--timeout", "0.2s")
    assert (code, "The time is up" in errors, shop.refunds) == (7, True, [])

    hold = service.hold("POST", "/deploy")
    command = await shell.launch(*SIGNOFF, "call", "deploy", "name=api")
    await service.received()
    command.terminate()
    await says(command, "already started")
    hold.release()
    assert (await ending(command))[0] == 0


@sqlite_only
async def test_values_follow_the_schema_and_each_ending_has_its_code(shell, stopped_bot, slack, service):
    rules = f"""rules:
  - {{when: "args.amount > 1000", then: deny, message: Too much.}}
  - {{when: "args.amount == 99", then: ask, approvers: [finance], expires: 1s}}
  - {{then: ask, approvers: [finance], post_in: {APPROVALS}}}"""
    await stopped_bot.start(calls_file(refund=rules))
    for _ in range(2):
        code, output, _ = await shell.run("call", "deploy", "name=007", "--key", "k", "--json")
        assert (code, json.loads(output)["args"]) == (0, {"name": "007"})
    assert len(service.requests) == 1
    service.reply("POST", "/deploy", status=400)
    assert (await shell.run("call", "deploy", "name=a"))[0] == 1
    service.drop("POST", "/deploy")
    assert (await shell.run("call", "deploy", "name=b"))[0] == 3
    for words, expected, said in [
        (["amount=5000"], 4, "Too much."),
        (["amount=99"], 6, "Expired"),
        (["amount=1,000"], 2, "amount:"),
        (["20"], 2, "Expected NAME=VALUE"),
        (["amount=1", "amount=2"], 2, "given twice"),
        (["amount=1", "--timeout", "soon"], 2, "--timeout"),
    ]:
        code, output, errors = await shell.run(*REFUND[:3], *words)
        assert (code, output, said in errors) == (expected, "", True), errors
    for variable, value in [
        ("SIGNOFF_TOKEN", "wrong"),
        ("SIGNOFF_URL", ""),
        ("SIGNOFF_URL", f"{stopped_bot.address}/x"),
    ]:
        code, _, errors = await shell.run(*REFUND, **{variable: value})
        assert (code, variable in errors) == (2, True), errors

    rejected = asyncio.create_task(shell.run(*REFUND))
    await (await slack.card_in(APPROVALS)).reject("No.\n::error::", FARAH)
    code, _, errors = await rejected
    assert (code, errors.splitlines()[-1]) == (5, f"Rejected by {FARAH}. It did not run. No. ::error::")


@sqlite_only
async def test_the_manuals_ci_job_shows_its_plan_and_applies_it_only_if_approved(shell, stopped_bot, slack):
    section = (ROOT / "docs/calls.md").read_text().partition("## A CI job")[2]
    file, script = (re.search(rf"```{kind}\n(.*?)```", section, re.S)[1] for kind in ("yaml", "sh"))
    terraform = shell.folder / "terraform"
    terraform.write_text('#!/bin/sh\n[ $1 = apply ] && exec touch applied\nprintf x > tfplan; echo "- aws_db.main"\n')
    terraform.chmod(0o755)
    stopped_bot.environment["CI_TOKEN"] = CI_TOKEN
    await stopped_bot.start(file)

    job = await shell.launch("sh", "-c", script, AUTHOR=FARAH)
    card = await slack.copy(OMAR)
    assert card.buttons == ["Approve", "Reject"]
    assert all(words in card.text for words in ("Apply to production", "- aws_db.main", "Signoff runs nothing"))
    await card.reject("", OMAR)
    assert ((await ending(job))[0], (shell.folder / "applied").exists()) == (5, False)

    job = await shell.launch("sh", "-c", script, AUTHOR=FARAH)
    await (await slack.copy(OMAR, 2)).approve(OMAR)
    code, output, _ = await ending(job)
    approved = {"environment": "production", "plan": "- aws_db.main", "sha256": hashlib.sha256(b"x").hexdigest()}
    assert (code, json.loads(output), (shell.folder / "applied").exists()) == (0, approved, True)
    decided = await slack.copy(OMAR, 2)
    await decided.shows("Approved by")
    await stopped_bot.idle()
    assert ("Done" in decided.text, slack.copies(FARAH)) == (False, [])


@sqlite_only
async def test_it_waits_through_a_proxys_own_pages_but_not_for_a_call_that_is_gone(shell, stopped_bot, slack):
    pages = [web.Response(status=404, text="404 page not found"), web.Response(text="<p>Back soon.</p>")]

    async def proxy(request):
        if request.method == "GET" and pages:
            return pages.pop()
        sent = {"data": await request.read(), "headers": request.headers}
        async with aiohttp.request(request.method, stopped_bot.address + request.path_qs, **sent) as response:
            return web.Response(status=response.status, body=await response.read())

    await stopped_bot.start(calls_file())
    async with RawTestServer(proxy) as server:
        command = await shell.launch(*SIGNOFF, *REFUND, SIGNOFF_URL=str(server.make_url("/")))
        await says(command, "can't be reached")
        form = await (await slack.card_in(APPROVALS)).open("Edit", FARAH)
        await form.submit(amount="15")
        code, _, errors = await ending(command)
    assert (code, "An approver edited it: amount=15." in errors) == (0, True), errors

    async with RawTestServer(lambda request: erased_after(request, proxy, stopped_bot)) as server:
        code, _, errors = await shell.run(*REFUND, SIGNOFF_URL=str(server.make_url("/")))
    assert (code, "may have run" in errors) == (9, True)


async def erased_after(request, serve, bot):
    """Serves the request, and then loses the call, as a restore of an earlier backup would."""
    response = await serve(request)
    await bot.sql("DELETE FROM direct_calls")
    return response


@sqlite_only
async def test_a_call_whose_card_can_not_be_posted_is_cancelled(shell, stopped_bot, slack):
    await stopped_bot.start(calls_file())
    slack.faults.error("chat.postMessage", "channel_not_found", times=5)
    code, output, errors = await shell.run(*REFUND)
    assert (code, output, "nobody could be asked" in errors) == (8, "", True)


def test_it_imports_none_of_the_bots_libraries():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "bot", *REFUND], capture_output=True, cwd=ROOT, env={}
    )
    imported = set(re.findall(r"\| +(\w+)", run.stderr.decode()))
    assert (run.returncode, "typer" in imported) == (2, True)
    assert imported & {"langchain_core", "sqlalchemy", "aiohttp", "agents", "storage"} == set()

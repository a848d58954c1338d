"""Someone else's agent calls the team's tools at `/mcp`."""

import asyncio
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from mcp import MCPError

from agents.config.loader import load_config
from agents.config_types.errors import ConfigError
from bot.demo.fake_services.shop import Refund
from bot.demo.fake_slack.seed_users import APPROVALS
from tests.rig.bot import ROOT, BotRig
from tests.rig.clients.gateway import CURRENT, PREVIOUS, Agent, official_client, request
from tests.rig.programs.git import Repository
from tests.rig.setups.calls import CI_TOKEN, FINANCE, LAPTOP_TOKEN, calls_file, without_a_model
from tests.rig.slack.workspace import ALICE, FARAH

REFUND, API = {"order_id": "7", "amount": 20}, {"name": "api"}
sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
postgres_only = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
short_wait = pytest.mark.timings(mcp_wait=0.05)


@pytest.fixture
def start(stopped_bot):
    async def start(*top, **entries):
        without_a_model(stopped_bot)
        await stopped_bot.start(calls_file(*top, **entries))
        return Agent(stopped_bot, CI_TOKEN), Agent(stopped_bot, LAPTOP_TOKEN)

    return start


async def stored_calls(bot):
    return len(await bot.sql("SELECT id FROM direct_calls"))


async def test_a_retry_after_a_kill_joins_the_same_card_and_it_runs_once(stopped_bot, slack, shop, service):
    without_a_model(stopped_bot)
    await stopped_bot.spawn(calls_file())
    agent, hold = Agent(stopped_bot, CI_TOKEN), service.hold("POST", "/deploy")
    cut_off = asyncio.gather(agent.call("refund", REFUND), agent.call("deploy", API), return_exceptions=True)
    card = await slack.card_in(APPROVALS)
    await service.received()
    await stopped_bot.kill()
    hold.release()
    assert all(isinstance(each, Exception) for each in await cut_off)

    await stopped_bot.spawn()
    retried = asyncio.create_task(agent.call("refund", REFUND))
    unknown = await agent.call("deploy", API)
    assert (unknown["status"], unknown["error"], "may or may not" in unknown["message"]) == ("unknown", True, True)
    await card.approve(FARAH)
    done = await retried
    assert (done["status"], done["joined"], done["decided_by"]) == ("done", True, [FARAH])
    await stopped_bot.idle()
    assert (shop.refunds, len(service.requests), await stored_calls(stopped_bot)) == ([Refund("7", 20)], 1, 2)


@sqlite_only
@short_wait
@pytest.mark.parametrize("revision", [CURRENT, PREVIOUS])
async def test_the_official_python_client(start, stopped_bot, slack, shop, revision):
    await start()
    async with official_client(stopped_bot, LAPTOP_TOKEN, revision) as client:
        listed = {tool.name: tool.annotations.read_only_hint for tool in (await client.list_tools()).tools}
        assert listed == {"refund": False, "signoff_status": True}
        with pytest.raises(MCPError, match="no such tool"):
            await client.call_tool("deploy", API)
        assert (await client.call_tool("refund", {"order_id": "7"})).is_error

        reply = await client.call_tool("refund", REFUND | {"signoff_reason": "It came late."})
        assert (reply.structured_content["status"], reply.is_error) == ("waiting", False)
        card = await slack.card_in(APPROVALS)
        assert all(words in card.text for words in ("laptop", "It came late."))
        await card.approve(FARAH)
        while reply.structured_content["status"] in ("waiting", "running"):
            reply = await client.call_tool("signoff_status", {"id": reply.structured_content["id"]})
    assert (json.loads(reply.structured_content["result"])["amount"], shop.refunds) == (20, [Refund("7", 20)])


@pytest.fixture
def typescript_folder():
    if not (folder := os.environ.get("SIGNOFF_TEST_MCP_CLIENT")) or not shutil.which("node"):
        pytest.skip("It needs node, and SIGNOFF_TEST_MCP_CLIENT: a folder with @modelcontextprotocol/client installed.")
    return Path(folder)


@sqlite_only
@short_wait
@pytest.mark.parametrize(("negotiation", "revision"), [("auto", CURRENT), ("legacy", PREVIOUS)])
async def test_the_official_typescript_client(
    typescript_folder, start, stopped_bot, slack, shop, negotiation, revision
):
    await start()
    script = (ROOT / "tests/rig/clients/gateway_client.mjs").read_text()
    variables = {"SIGNOFF_URL": stopped_bot.address, "SIGNOFF_TOKEN": CI_TOKEN, "NEGOTIATION": negotiation}
    command = (shutil.which("node"), "--input-type=module", "--eval", script)
    node = await asyncio.create_subprocess_exec(*command, cwd=typescript_folder, env=variables, stdout=subprocess.PIPE)
    try:
        seen = json.loads(await node.stdout.readline())
        first, retried = seen["first"]["structuredContent"], seen["retried"]["structuredContent"]
        assert (seen["revision"], first["status"], retried["id"]) == (revision, "waiting", first["id"])
        reads = [tool["name"] for tool in seen["tools"] if tool["annotations"]["readOnlyHint"]]
        assert reads == ["lookup_order", "signoff_status"]
        await (await slack.card_in(APPROVALS)).approve(FARAH)
        last = json.loads(await node.stdout.readline())
        assert (last["structuredContent"]["status"], await node.wait(), shop.refunds) == ("done", 0, [Refund("7", 20)])
    finally:
        if node.returncode is None:
            node.kill()
        await node.wait()


@postgres_only
async def test_retries_at_two_replicas_at_once_are_one_call_and_so_are_repeats(start, stopped_bot, slack, service):
    agent, _ = await start()
    replica = BotRig(slack, stopped_bot.folder, stopped_bot.environment)
    agents = [agent, Agent(replica, CI_TOKEN)] * 4
    try:
        await replica.start(calls_file())
        earlier = ""
        for runs in (1, 2):
            replies = await asyncio.gather(*(each.call("deploy", API, signoff_repeat=earlier) for each in agents))
            [(earlier, status)] = {(each["id"], each["status"]) for each in replies}
            assert (status, sum(not each["joined"] for each in replies), len(service.requests)) == ("done", 1, runs)
    finally:
        await replica.close()


@sqlite_only
async def test_an_identical_call_is_a_retry_unless_it_says_otherwise_or_comes_much_later(start, stopped_bot, shop):
    agent, other = await start(refund="rules: [{then: allow}]")

    async def let_pass(seconds):
        await stopped_bot.idle()
        await stopped_bot.sql(f"UPDATE direct_calls SET ended_at = ended_at - {seconds}, seen_at = seen_at - {seconds}")

    first = await agent.call("refund", REFUND)
    for same in (REFUND, {"amount": 20.0, "order_id": "7", "reason": ""}, REFUND | {"amount": "20"}):
        again = await agent.call("refund", same, signoff_reason="In other words.", signoff_repeat="made up")
        assert (again["id"], again["result"], again["error"]) == (first["id"], first["result"], False)
        assert again["message"].startswith("NOT REPEATED")
        assert f'signoff_repeat: "{first["id"]}"' in again["message"]
    assert len(shop.refunds) == 1

    second, retried = [await agent.call("refund", REFUND, signoff_repeat=first["id"]) for _ in range(2)]
    assert (second["joined"], retried["id"], len(shop.refunds)) == (False, second["id"], 2)
    await let_pass(500)
    assert (await agent.call("refund", REFUND))["id"] == second["id"]
    await let_pass(101)
    assert not (await agent.call("refund", REFUND))["joined"]
    assert not (await other.call("refund", REFUND))["joined"]
    assert (await other.status(first))["message"].startswith("REFUSED")

    reads = [await agent.call("lookup_order", {"order_id": "7"}) for _ in range(2)]
    assert [(each["status"], each["joined"]) for each in reads] == [("done", False)] * 2


@sqlite_only
async def test_a_client_that_hung_up_gets_the_ending_hours_later(start, stopped_bot, slack, shop):
    agent, _ = await start()
    waiting = asyncio.create_task(agent.call("refund", REFUND))
    card = await slack.card_in(APPROVALS)
    waiting.cancel()
    await card.approve(FARAH)
    await card.shows("Done")
    await stopped_bot.restart()
    await stopped_bot.sql("UPDATE direct_calls SET ended_at = ended_at - 20000, seen_at = seen_at - 20000")
    for _ in range(2):
        late = await agent.call("refund", REFUND)
        assert (late["status"], late["joined"], shop.refunds) == ("done", True, [Refund("7", 20)])


@sqlite_only
async def test_each_ending_and_an_edit_are_plain_to_a_model(start, stopped_bot, slack, shop, service):
    rules = f"""rules:
  - {{when: "args.amount > 1000", then: deny, message: Too much.}}
  - {{when: "args.amount == 99", then: ask, approvers: [finance], expires: 1s}}
  - {{then: ask, approvers: [finance], post_in: {APPROVALS}}}"""
    agent, _ = await start(refund=rules)
    expiring = asyncio.create_task(agent.call("refund", REFUND | {"amount": 99}))
    service.reply("POST", "/deploy", status=400, text="No such service.")
    failed, denied = await agent.call("deploy", API), await agent.call("refund", REFUND | {"amount": 5000})
    assert ("No such service." in failed["result"], "Too much." in denied["reason"]) == (True, True)
    assert (await agent.call("deploy", API))["joined"]
    assert not (await agent.call("refund", REFUND | {"amount": 5000}))["joined"]

    asking = asyncio.create_task(agent.call("refund", REFUND))
    await (await slack.card_in(APPROVALS)).reject("It was delivered.", FARAH)
    rejected = await asking
    assert (rejected["reason"], (await agent.call("refund", REFUND))["id"]) == ("It was delivered.", rejected["id"])
    for word, reply in {"FAILED": failed, "DENIED": denied, "REJECTED": rejected, "EXPIRED": await expiring}.items():
        assert (reply["status"], reply["error"], reply["message"].startswith(word)) == (word.lower(), True, True)

    asking = asyncio.create_task(agent.call("refund", REFUND, signoff_repeat=rejected["id"]))
    await slack.until(lambda: len(slack.workspace.history(APPROVALS)) == 2, "a second card")
    assert await (await (await slack.card_in(APPROVALS)).edit(FARAH)).submit(amount="15") == {}
    edited = await asking
    assert (edited["status"], edited["edited"], edited["args"]["amount"]) == ("done", True, 15)
    assert "EDITED `amount`." in edited["message"]
    assert ((await agent.call("refund", REFUND))["args"]["amount"], shop.refunds) == (15, [Refund("7", 15)])


@sqlite_only
async def test_an_unknown_outcome_is_not_repeated_before_people_have_settled_it(start, slack, service):
    agent, _ = await start(deploy=FINANCE)
    service.drop("POST", "/deploy")
    asking = asyncio.create_task(agent.call("deploy", API))
    await (card := await slack.card_in(APPROVALS)).approve(FARAH)
    unknown = await asking
    assert (unknown["status"], unknown["error"], "have been asked" in unknown["message"]) == ("unknown", True, True)
    assert (await agent.call("deploy", API, signoff_repeat=unknown["id"]))["id"] == unknown["id"]
    await card.shows("Outcome unknown")
    await card.click("It happened", FARAH)
    await agent.bot.idle()
    assert ((await agent.status(unknown))["status"], len(service.requests)) == ("done", 1)


@sqlite_only
@short_wait
async def test_a_tool_that_needs_a_reason(start, stopped_bot, slack):
    shared, personal = await start(refund=f'reason: {{pattern: "CHG-[0-9]+"}}\n{FINANCE}')
    schema = (await shared.tools())["refund"]["inputSchema"]
    assert "signoff_reason" in schema["required"]
    assert "CHG-[0-9]+" in schema["properties"]["signoff_reason"]["description"]
    for given in ({}, {"signoff_reason": "Because."}):
        assert "signoff_reason: It must contain" in (await shared.call("refund", REFUND | given))["message"]
    await shared.call("refund", REFUND, signoff_reason="For CHG-12")
    assert "CHG-12" in (await slack.card_in(APPROVALS)).text

    assert "signoff_reason" not in (await personal.tools())["refund"]["inputSchema"]["required"]
    call = await personal.call("refund", REFUND)
    assert "Give a reason" in (await slack.copy(ALICE)).buttons
    assert f"a reason from {ALICE}" in (await personal.status(call))["message"]


@sqlite_only
@short_wait
async def test_what_is_refused_stores_nothing(start, stopped_bot, shop):
    agent, other = await start("  origins: [https://ide.example.com]\nlimits: {open_calls: 1, calls_per_minute: 2}")
    refund = request("tools/call", name="refund", arguments=REFUND)
    for origin in ("https://elsewhere.example", "null", "http://localhost.example", "http://[", ""):
        assert (await agent.post(refund, Origin=origin, Host="elsewhere.example"))[0] == 403
    for origin in ("https://ide.example.com", "http://localhost:6274", stopped_bot.address):
        assert (await agent.post(request("tools/list"), Origin=origin))[0] == 200
    assert (await agent.post(refund, Authorization="Bearer wrong"))[0] == 401
    assert [(await agent.post(None, method))[0] for method in ("GET", "DELETE")] == [405, 405]
    assert [(await agent.post(body))[0] for body in ("{", f"[{refund}]", " " * 1_000_001)] == [400, 400, 413]
    for amount in ("NaN", "1e999", "0.10000000000000000001", '1, "amount": 2', '"1,000"', "null"):
        _, reply = await agent.post(refund.replace('"amount": 20', f'"amount": {amount}'))
        assert "error" in reply or reply["result"]["content"][0]["text"].startswith("REFUSED"), amount
    for more in ({"extra": 1}, {"signoff_repeat": True}, {"signoff_reason": "x" * 501}, {"reason": shop.token}):
        assert (await agent.call("refund", REFUND | more))["message"].startswith("REFUSED"), more
    for id in (None, 7, "\0", "f" * 32):
        assert "no call with this id" in (await agent.status({"id": id}))["message"]
    assert await stored_calls(stopped_bot) == 0

    call = await agent.call("refund", REFUND)
    assert "1 open call" in (await agent.call("deploy", API))["message"]
    assert (await agent.call("refund", REFUND))["id"] == call["id"]
    for amount in (1, 2):
        made = await other.call("refund", REFUND | {"amount": amount})
        await without_a_model(stopped_bot)[1].withdraw(made)
        assert (await other.ending(made))["message"].startswith("WITHDRAWN")
    refused = await other.call("refund", REFUND)
    assert (refused["error"], "2 call(s) a minute" in refused["message"]) == (True, True)


@sqlite_only
@pytest.mark.timings(mcp_wait=3600)
async def test_at_shutdown_a_waiting_client_gets_its_calls_id(start, stopped_bot, slack):
    agent, _ = await start()
    waiting = asyncio.create_task(agent.call("refund", REFUND))
    await slack.card_in(APPROVALS)
    await stopped_bot.stop()
    reply = await waiting
    assert (reply["status"], f'signoff_status with id "{reply["id"]}"' in reply["message"]) == ("waiting", True)


@sqlite_only
async def test_another_servers_tools_and_one_whose_caller_acts(stopped_bot, slack, tmp_path):
    repository = Repository(tmp_path / "repository")
    without_a_model(stopped_bot)
    await stopped_bot.start(f"""
        mcp:
          git: {{command: {repository.command}, tools: {{git_diff_staged: {{read_only: true}}}}}}
        tools:
          release: {{description: Ship., approval_only: true, args: {{build: {{}}}}, rules: [{{then: allow}}]}}
        api:
          callers:
            laptop: {{token: {LAPTOP_TOKEN}, tools: [git, release], on_behalf_of: {ALICE}}}
    """)
    agent = Agent(stopped_bot, LAPTOP_TOKEN)
    reads = [name for name, tool in (await agent.tools()).items() if tool["annotations"]["readOnlyHint"]]
    assert reads == ["git_git_diff_staged", "signoff_status"]  # by the file, whatever that server says of its tools
    asking = asyncio.create_task(agent.call("git_git_commit", {"repo_path": repository.path, "message": "Second"}))
    await (await slack.copy(ALICE)).approve(ALICE)
    assert ((await asking)["status"], repository.subjects()) == ("done", ["Second", "First"])
    assert (await agent.call("release", {"build": "81"}))["message"].startswith("APPROVED. Signoff ran nothing.")


@pytest.mark.parametrize(
    ("tool", "origin", "words"),
    [("signoff_status", "https://a.example", "Rename yours"), ("status", "https://a.example/", "with no path")],
)
def test_a_taken_name_or_a_malformed_origin_is_the_operators_mistake(tmp_path, tool, origin, words):
    tools = {tool: {"description": "d", "read_only": True, "command": ["df"]}}
    api = {"callers": {"ci": {"token": "${TOKEN}", "tools": [tool]}}, "origins": [origin]}
    (path := tmp_path / "signoff.yaml").write_text(json.dumps({"tools": tools, "api": api}))
    with pytest.raises(ConfigError, match=words):
        load_config(path, {"TOKEN": CI_TOKEN})


@sqlite_only
async def test_asking_again_for_an_approval_is_no_second_approval(stopped_bot):
    without_a_model(stopped_bot)
    file = calls_file().replace('http: {method: POST, url: "${SERVICE_URL}/deploy"}', "approval_only: true")
    await stopped_bot.start(file)
    agent = Agent(stopped_bot, CI_TOKEN)
    first, second = [(await agent.call("deploy", API))["message"] for _ in range(2)]
    assert ["You may now carry out" in each for each in (first, second)] == [True, False]
    assert "NO approval to do it again" in second

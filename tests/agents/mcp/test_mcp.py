"""Against small servers of our own: by hand for faults, and on the SDK for the current protocol."""

import json
import logging
import os
import signal
import subprocess

import pytest
from aiohttp import web
from mcp.server.mcpserver import Context, MCPServer

from agents.mcp.timeouts import McpTimeouts
from tests.rig.fakes.mcp_server import NAMES, tool
from tests.rig.mcp import STDIO, Remote, connected, lines, served, until

TOOLS = [f"box_{name}" for name in NAMES]
KEY = "box-key-12345"


def box(transport=STDIO, more=""):
    return f"mcp: {{box: {{{transport}, {more}}}}}"


def running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


@pytest.fixture
async def remote(tmp_path):
    async with Remote(tmp_path) as remote:
        remote.entry = f"url: '{remote.url}/mcp'"
        yield remote


@pytest.fixture(params=["stdio", "http"])
def transport(request, remote):
    return STDIO if request.param == "stdio" else remote.entry


async def test_every_page_is_listed_and_no_hint_is_believed(tmp_path, transport):
    async with connected(tmp_path, box(transport, "tools: {echo: {read_only: true, timeout: 5s}}")) as mcp:
        tools = (await mcp.offer()).tools
        assert list(tools) == TOOLS
        assert [name for name in tools if tools[name].read_only] == ["box_echo"]
        assert [name for name in tools if mcp.config.policy.of(name).read_only] == ["box_echo"]
        assert (tools["box_echo"].timeout, tools["box_pay"].timeout) == (5, 30)
        assert (await mcp.call("box_pay", amount=5, note=None)).text == 'pay {"amount": 5, "note": null}'


async def test_an_agent_can_list_one_tool(tmp_path):
    async with connected(tmp_path, box(), "[box_pay, box_echo]") as mcp:
        assert await mcp.tools() == ["box_pay", "box_echo"]


async def test_a_write_that_is_cut_off_is_unknown_and_is_not_repeated(tmp_path, transport):
    async with connected(tmp_path, box(transport)) as mcp:
        assert (await mcp.call("box_crash")).status == "unknown"
        assert (await mcp.call("box_pay")).status == "ok"
    assert lines(tmp_path / "calls") == ["crash", "pay"]


async def test_a_read_that_is_cut_off_is_tried_again(tmp_path, transport):
    async with connected(tmp_path, box(transport, "tools: {crash: {read_only: true}}")) as mcp:
        assert (await mcp.call("box_crash")).status == "failed"
    assert lines(tmp_path / "calls") == ["crash"] * 3


async def test_a_write_that_times_out_is_unknown(tmp_path, transport):
    async with connected(tmp_path, box(transport, "timeout: 3s")) as mcp:
        assert (await mcp.call("box_stall")).status == "unknown"
    assert lines(tmp_path / "calls") == ["stall"]


async def test_a_hung_server_is_sent_no_write_and_is_restarted(tmp_path):
    file = box(more="tools: {stall: {timeout: 2s}, echo: {timeout: 1s}}")
    async with connected(tmp_path, file, timeouts=McpTimeouts(answer=4)) as mcp:
        await mcp.call("box_stall")
        outcome = await mcp.call("box_echo")
        assert (outcome.status, outcome.text) == ("failed", "Not run: the MCP server box is not answering.")
        assert (await mcp.call("box_pay")).status == "ok"
    assert lines(tmp_path / "calls") == ["stall", "pay"]


async def test_a_server_that_is_down_at_the_start_is_reported_and_joins_later(tmp_path, caplog):
    (tmp_path / "down").touch()
    async with connected(tmp_path, box()) as mcp:
        assert (await mcp.tools(), await mcp.unavailable()) == ([], {"box": "It exited with code 3."})
        await until(lambda: len(lines(tmp_path / "pids")) >= 3)
        (tmp_path / "down").unlink()
        assert await until(mcp.tools) == TOOLS
        assert await mcp.unavailable() == {}
    assert caplog.text.count("MCP server box is unavailable") == 1


async def test_a_missing_program_is_reported(tmp_path):
    async with connected(tmp_path, box("command: [./missing]")) as mcp:
        assert await mcp.unavailable() == {"box": "Could not start ./missing: No such file or directory."}


async def test_a_silent_server_holds_up_neither_the_start_nor_an_offer(tmp_path):
    (tmp_path / "mute").touch()
    async with connected(tmp_path, box(), timeouts=McpTimeouts(start=0.1)) as mcp:
        assert await mcp.unavailable() == {"box": "It has not answered yet."}
        (pid,) = await until(lambda: lines(tmp_path / "pids"))
    assert not running(pid)


async def test_a_server_that_dies_while_idle_is_noticed_and_its_schemas_are_kept(tmp_path):
    async with connected(tmp_path, box()) as mcp:
        (tmp_path / "down").touch()
        os.kill(int(lines(tmp_path / "pids")[0]), signal.SIGKILL)
        await until(mcp.unavailable)
        assert "amount" in mcp.registry.get("box_pay").parameters["properties"]
        assert (await mcp.call("box_pay")).status == "failed"
    assert lines(tmp_path / "calls") == []


@pytest.mark.parametrize("last_call", ["box_echo", "box_crash"])
async def test_no_process_is_left_behind(tmp_path, last_call):
    async with connected(tmp_path, box()) as mcp:
        await mcp.call("box_spawn")
        await mcp.call(last_call)
    pids = lines(tmp_path / "pids")
    assert len(pids) >= 2
    await until(lambda: not any(map(running, pids)))


async def test_a_changed_list_is_fetched_again(tmp_path):
    async with connected(tmp_path, box()) as mcp:
        await mcp.call("box_grow")
        assert not (await until(lambda: mcp.registry.get("box_grown"))).read_only


async def test_a_write_is_not_sent_to_a_tool_that_has_just_changed(tmp_path):
    (tmp_path / "tools.json").write_text(json.dumps([tool("wire")]))
    async with connected(tmp_path, box()) as mcp:
        (tmp_path / "tools.json").write_text(json.dumps([tool("wire", {"type": "object"})]))
        assert "has just changed" in (await mcp.call("box_wire", amount=5)).text
    assert lines(tmp_path / "calls") == []


async def test_the_server_gets_only_its_own_environment_and_its_key_is_masked(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("OTHER_SECRET", "not for the server")
    caplog.set_level(logging.DEBUG, "agents")
    leaky = {"type": "object", "properties": {"key": {"type": "string", "default": KEY, "description": KEY}}}
    (tmp_path / "tools.json").write_text(json.dumps([tool("leaky", leaky, description=f"Uses {KEY}.")]))
    async with connected(tmp_path, box(more="env: {API_KEY: '${BOX}'}"), BOX=KEY) as mcp:
        environment = json.loads((await mcp.call("box_environment")).text)
        leaky = mcp.registry.get("box_leaky")
    assert (environment["API_KEY"], "PATH" in environment, "OTHER_SECRET" in environment) == ("[secret]", True, False)
    assert leaky.description == "Uses [secret]."
    assert leaky.parameters["properties"] == {"key": {"type": "string", "description": "[secret]"}}
    assert "MCP server box: Starting with the key [secret]" in caplog.messages
    assert KEY not in caplog.text


@pytest.mark.parametrize(
    ("result", "status", "text"),
    [
        ({"content": [{"type": "text", "text": "No funds"}], "isError": True}, "failed", "No funds"),
        ({"content": []}, "ok", "Done. The tool returned nothing."),
        ({"content": [], "structuredContent": {"id": 7}}, "ok", '{"id": 7}'),
        (
            {
                "content": [
                    {"type": "image", "mimeType": "image/png", "data": "AAAAAA=="},
                    {"type": "resource_link", "name": "log", "uri": "file:///log"},
                    {"type": "resource", "resource": {"uri": "file:///a", "text": "Hello"}},
                    {"type": "resource", "resource": {"uri": "file:///b", "blob": "AAAA"}},
                ]
            },
            "ok",
            "[image not shown: image/png, 4 bytes]\n[link to log: file:///log]\n[file:///a]\nHello\n"
            "[file:///b not shown: binary, 3 bytes]",
        ),
        (
            {"content": [{"type": "resource", "resource": {"uri": "x:c", "mimeType": "text/csv", "blob": "YSzDqQ=="}}]},
            "ok",
            "[x:c]\na,é",
        ),
        ({"content": 7}, "unknown", "The MCP server box gave no result. Its reply was not valid MCP."),
    ],
)
async def test_results(tmp_path, remote, result, status, text):
    async with connected(tmp_path, box(remote.entry)) as mcp:
        outcome = await mcp.call("box_reply", text=json.dumps(result))
    assert (outcome.status, outcome.text) == (status, text)


async def test_a_protocol_error_is_a_definite_no(tmp_path, transport):
    async with connected(tmp_path, box(transport)) as mcp:
        outcome = await mcp.call("box_refuse")
    assert (outcome.status, outcome.text) == ("failed", "The server answered with error -32602: Not today")


async def test_an_internal_error_leaves_a_write_unknown(tmp_path, remote):
    def broken(request):
        error = {"jsonrpc": "2.0", "id": request.get("id"), "error": {"code": -32603, "message": "Boom"}}
        return web.json_response(error) if request["method"] == "tools/call" else None

    remote.instead = broken
    async with connected(tmp_path, box(remote.entry)) as mcp:
        outcome = await mcp.call("box_pay")
    assert (outcome.status, "Boom" in outcome.text) == ("unknown", True)


async def test_a_long_result_is_cut_and_an_endless_one_is_not_read(tmp_path, transport):
    async with connected(tmp_path, box(transport, "max_bytes: 1KB")) as mcp:
        assert (await mcp.call("box_flood", amount=200_000)).text == "x" * 1000 + "…[cut at 1,000 bytes]"
        outcome = await mcp.call("box_flood", amount=5_000_000)
        assert outcome.status == "unknown"
        assert "more than 4,002,000 bytes" in outcome.text
        assert (await mcp.call("box_pay")).status == "ok"


@pytest.mark.parametrize(
    "question",
    [
        {"method": "sampling/createMessage", "params": {"messages": [], "maxTokens": 5}},
        {
            "method": "elicitation/create",
            "params": {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}},
        },
    ],
)
async def test_the_servers_own_requests_are_declined(tmp_path, question):
    async with connected(tmp_path, box()) as mcp:
        outcome = await mcp.call("box_ask", text=json.dumps(question))
    assert "not supported" in json.loads(outcome.text.removeprefix("ask "))["error"]["message"]


async def test_a_write_finds_a_new_session_when_the_old_one_has_expired(tmp_path, remote):
    async with connected(tmp_path, box(remote.entry, "headers: {X-Key: '${BOX}'}"), BOX=KEY) as mcp:
        remote.sessions.clear()
        assert (await mcp.call("box_pay", text=KEY)).text == 'pay {"text": "[secret]"}'
    assert lines(tmp_path / "calls") == ["pay"]
    assert {headers["X-Key"] for headers in remote.headers} == {KEY}


@pytest.mark.parametrize(
    ("response", "status"),
    [
        ({"status": 401}, "failed"),
        ({"status": 429}, "failed"),
        ({"status": 500}, "unknown"),
        ({"status": 504}, "unknown"),
        ({"status": 202}, "unknown"),
        ({"text": "<html>", "content_type": "text/html"}, "unknown"),
        ({"text": "id: 1\nretry: 1\ndata:\n\n", "content_type": "text/event-stream"}, "unknown"),
    ],
)
async def test_http_answers_to_a_write(tmp_path, remote, response, status):
    remote.instead = lambda request: web.Response(**response) if request["method"] == "tools/call" else None
    async with connected(tmp_path, box(remote.entry)) as mcp:
        assert (await mcp.call("box_pay")).status == status
    assert lines(tmp_path / "calls") == ["pay"]


async def test_a_refused_token_is_reported_as_such(tmp_path, remote):
    remote.instead = lambda request: web.Response(status=401)
    async with connected(tmp_path, box(remote.entry)) as mcp:
        assert await mcp.unavailable() == {"box": "127.0.0.1 answered HTTP 401 Unauthorized."}


@pytest.mark.parametrize("status", [302, 307])
async def test_a_redirect_to_another_origin_is_not_followed(tmp_path, remote, service, status):
    remote.instead = lambda request: web.Response(status=status, headers={"Location": f"{service.url}/mcp"})
    async with connected(tmp_path, box(remote.entry, f"headers: {{X-Api-Key: {KEY}}}")) as mcp:
        assert "not followed" in (await mcp.unavailable())["box"]
    assert service.requests == []


def current_server():
    server = MCPServer("current")

    @server.tool()
    def add(a: int, b: int) -> int:
        return a + b

    @server.tool()
    async def grow(context: Context) -> str:
        server.add_tool(add, name="grown")
        await context.notify_tools_changed()
        return "grown"

    return server.streamable_http_app()


async def test_the_current_protocol_with_changes_and_a_restart(tmp_path):
    async with served(current_server()) as port:
        pass
    async with connected(tmp_path, box(f"url: 'http://127.0.0.1:{port}/mcp'")) as mcp:
        assert "Could not connect to 127.0.0.1" in (await mcp.unavailable())["box"]
        async with served(current_server(), port):
            await until(mcp.tools)
            assert (await mcp.call("box_grow")).text == "grown"
            await until(lambda: mcp.registry.get("box_grown"))
        await until(mcp.unavailable)
        async with served(current_server(), port):
            assert await until(mcp.tools) == ["box_add", "box_grow"]
            assert (await mcp.call("box_add", a=2, b=3)).text == "5"


@pytest.mark.parametrize(
    ("asks", "status"),
    [({"inputRequests": {"roots": {"method": "roots/list"}}}, "failed"), ({"requestState": "half done"}, "unknown")],
)
async def test_a_call_is_not_sent_again_when_the_server_asks_for_that(tmp_path, remote, asks, status):
    listed = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    results = {
        "server/discover": listed | {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}},
        "tools/list": listed | {"tools": [tool("pay")]},
        "tools/call": {"resultType": "input_required"} | asks,
    }
    remote.instead = lambda request: web.json_response(
        {"jsonrpc": "2.0", "id": request["id"], "result": results[request["method"]]}
    )
    async with connected(tmp_path, box(remote.entry)) as mcp:
        assert (await mcp.call("box_pay")).status == status
    assert lines(tmp_path / "calls") == ["pay"]

"""A server's odd tool is repaired, or withheld by name. Its other tools go on working."""

import asyncio
import json

import pytest
from aiohttp import web

from agents.tools.schemas.definitions import definitions
from approvals.arguments import completed, problems
from tests.rig.fakes.mcp_server import NAMES, text, tool
from tests.rig.mcp import STDIO, Remote, connected

TEXT = {"type": "string"}


def taking(**fields):
    return {"type": "object", "properties": fields}


def nested(depth):
    return taking(a=nested(depth - 1)) if depth else TEXT


@pytest.fixture
async def remote(tmp_path):
    async with Remote(tmp_path) as remote:
        remote.file = f"mcp: {{box: {{url: '{remote.url}/mcp'}}}}"
        yield remote


def add_tools(folder, *tools):
    (folder / "tools.json").write_text(json.dumps(tools))


def list_pages(remote, pages):
    def instead(request):
        if request["method"] != "tools/list":
            return None
        page = pages.get(request.get("params", {}).get("cursor"))
        reply = {"result": page} if page else {"error": {"code": -32602, "message": "Bad cursor"}}
        return web.json_response({"jsonrpc": "2.0", "id": request["id"]} | reply)

    remote.instead = instead


REPAIRED = {
    "no type": (tool("odd", {}), {}, None),
    "no schema": ({"name": "odd"}, {}, None),
    "nulls": (tool("odd", {"type": "object", "properties": None, "required": None}, description=None), {}, None),
    "a list for no arguments": (tool("odd", {"type": "object", "properties": []}), {}, None),
    "bad output schema": (tool("odd", outputSchema={"type": "array"}), {}, {"text": 1}),
    "bad hints": (tool("odd", annotations={"readOnlyHint": "perhaps"}, icons=7, description=["x"]), {}, None),
    "half an emoji": (tool("odd", description="Smile \ud83d"), {}, None),
    "unicode class": (tool("odd", taking(a=TEXT | {"pattern": r"^[\p{L}\d ]+$"})), {"a": "Søren 3"}, {"a": "a;b"}),
    "named group": (tool("odd", taking(a=TEXT | {"pattern": r"^(?<year>\d{4})$"})), {"a": "2031"}, {"a": "31"}),
    "draft-04 bound": (tool("odd", taking(a={"minimum": 0, "exclusiveMinimum": True})), {"a": 1}, {"a": 0}),
    "draft-07 tuple": (tool("odd", taking(a={"type": "array", "items": [TEXT]})), {"a": ["x"]}, {"a": [1]}),
    "required on the argument": (tool("odd", taking(a=TEXT | {"required": True})), {"a": "x"}, {}),
    "nullable": (tool("odd", taking(a=TEXT | {"nullable": True})), {"a": None}, {"a": 1}),
    "unfit default": (tool("odd", taking(a={"type": "integer", "default": ""})), {}, {"a": ""}),
    "not a number": (tool("odd", taking(a={"type": "number", "default": float("nan")})), {}, {"a": ""}),
    "union": (tool("odd", {"type": "object", "anyOf": [{"required": ["a"]}, {"required": ["b"]}]}), {"b": 1}, {}),
    "recursive": (tool("odd", taking(a={"anyOf": [{"$ref": "#"}, TEXT]})), {"a": {"a": "x"}}, {"a": {"a": 1}}),
    "reference into a tuple": (
        tool("odd", taking(a={"items": [TEXT]}, b={"$ref": "#/properties/a/items/0"})),
        {"b": "x"},
        {"b": 1},
    ),
    "optional task": (tool("odd", execution={"taskSupport": "optional"}), {}, None),
}


@pytest.mark.parametrize(("entry", "good", "bad"), REPAIRED.values(), ids=REPAIRED)
async def test_a_tool_is_repaired_where_its_meaning_is_certain(tmp_path, remote, entry, good, bad):
    add_tools(tmp_path, entry)
    async with connected(tmp_path, remote.file) as mcp:
        offered = definitions((await mcp.offer()).tools.values())
        assert len(json.loads(json.dumps(offered, allow_nan=False))) == len(NAMES) + 1
        assert (await mcp.call("box_odd", **good)).text == f"odd {json.dumps(good)}"
        schema = mcp.registry.get("box_odd").parameters
    assert bad is None or problems(completed(bad, schema), schema)


WITHHELD = {
    "no object": ([tool("odd", TEXT)], '"odd" is withheld: its schema is not valid: it does not describe an object'),
    "a text": ([tool("odd", "none")], '"odd" is withheld: its schema is not valid'),
    "unknown type": ([tool("odd", taking(a={"type": "str"}))], '"odd" is withheld: its schema is not valid'),
    "odd dialect": ([tool("odd", {"$schema": {}})], '"odd" is withheld: its schema is not valid'),
    "endless reference": ([tool("odd", taking(a={"anyOf": [{"$ref": "#/properties/a"}]}))], "itself without end"),
    "stray reference": ([tool("odd", taking(type={"$ref": "#/properties"}))], "#/properties is not a schema"),
    "no name": ([{"inputSchema": {}}, 7], "entry 12 of the server's list has no name"),
    "task": ([tool("odd", execution={"taskSupport": "required"})], '"odd" is withheld: it can be called only as'),
    "one name twice": ([tool("odd"), tool("odd", taking())], "lists different tools under this name"),
}


@pytest.mark.parametrize(("entries", "logged"), WITHHELD.values(), ids=WITHHELD)
async def test_any_other_is_withheld_by_name(tmp_path, remote, caplog, entries, logged):
    add_tools(tmp_path, *entries)
    async with connected(tmp_path, remote.file) as mcp:
        assert await mcp.tools() == [f"box_{name}" for name in NAMES]
    assert logged in caplog.text


async def test_many_writes_at_once_all_run(tmp_path, remote):
    async with connected(tmp_path, remote.file) as mcp:
        outcomes = await asyncio.gather(*(mcp.call("box_pay") for _ in range(140)))
    assert [outcome.status for outcome in outcomes] == ["ok"] * 140


async def test_odd_tools_on_stdio(tmp_path):
    add_tools(tmp_path, tool("odd", {}, description="Smile \ud83d, \\ud83d 😀"), tool("deep", nested(90)))
    async with connected(tmp_path, f"mcp: {{box: {{{STDIO}}}}}") as mcp:
        assert mcp.registry.get("box_odd").description == "Smile \ufffd, \\ud83d 😀"
        assert (await mcp.call("box_reply", text=json.dumps(text("Cut \ud83d")))).text == "Cut \ufffd"


@pytest.mark.parametrize(
    ("second", "names"),
    [
        ({"tools": [tool("b")]}, ["box_a", "box_b"]),
        ({"tools": [tool("a")], "nextCursor": ""}, ["box_a"]),
        (None, ["box_a"]),
    ],
    ids=["another page", "the first again", "refused"],
)
async def test_an_empty_cursor_is_followed(tmp_path, remote, second, names):
    list_pages(remote, {None: {"tools": [tool("a")], "nextCursor": ""}, "": second})
    async with connected(tmp_path, remote.file) as mcp:
        assert await mcp.tools() == names


async def test_a_tool_that_the_file_names_is_among_those_that_fit(tmp_path, remote):
    list_pages(remote, {None: {"tools": [tool(f"t{n}") for n in range(140)]}})
    file = f"mcp: {{box: {{url: '{remote.url}/mcp', tools: {{t138: {{read_only: true}}}}}}}}"
    async with connected(tmp_path, file, "[box, box_t139]") as mcp:
        offered = [each["function"]["name"] for each in definitions((await mcp.offer()).tools.values())]
    assert offered == [f"box_t{n}" for n in [*range(126), 138, 139]]


@pytest.mark.parametrize(
    ("said", "data", "shown"),
    [
        ("One match.", {"hosts": ["db-1"]}, 'One match.\n{"hosts": ["db-1"]}'),
        ('{\n "id": 7\n}', {"id": 7}, '{\n "id": 7\n}'),
        ("Sent.", {"result": "Sent."}, "Sent."),
    ],
)
async def test_structured_content_is_added_unless_the_text_repeats_it(tmp_path, remote, said, data, shown):
    async with connected(tmp_path, remote.file) as mcp:
        assert (await mcp.call("box_reply", text=json.dumps(text(said) | {"structuredContent": data}))).text == shown


@pytest.mark.parametrize(
    ("elsewhere", "exempt", "proxied"), [(True, "", True), (True, "127.0.0.1", False), (False, "", False)]
)
async def test_a_proxy_is_used_for_other_machines(tmp_path, remote, service, monkeypatch, elsewhere, exempt, proxied):
    if elsewhere:
        monkeypatch.setattr("agents.proxies.is_loopback", lambda url: False)
    monkeypatch.setenv("http_proxy", service.url)
    monkeypatch.setenv("no_proxy", exempt)
    async with connected(tmp_path, remote.file):
        assert (len(service.requests) > 0, len(remote.headers) > 0) == (proxied, not proxied)


async def test_the_older_transport_is_named(tmp_path, service):
    service.reply("POST", "/sse", status=405)
    async with connected(tmp_path, f"mcp: {{box: {{url: '{service.url}/sse'}}}}") as mcp:
        assert "HTTP+SSE transport is not supported" in (await mcp.unavailable())["box"]

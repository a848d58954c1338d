"""A spec's operations become HTTP tools, or are refused by name."""

import json
import shutil
from contextlib import asynccontextmanager

import pytest
from ruamel.yaml import YAML

from agents.config.loader import load_config
from agents.config.openapi.arguments import MAX_TOOL_BYTES
from agents.config_types.errors import ConfigError
from agents.registry.registry import open_registry
from agents.tools.schemas.definitions import definitions
from approvals.arguments import problems
from bot.cli.setup.check import check
from bot.cli.setup.connect import connect
from tests.rig.bot import ROOT
from tests.rig.tools import Caller

SHOP = ROOT / "tests/rig/shop.yaml"
TEXT = {"type": "string"}


def load(folder, tools="{'*': {}}", spec=None, more="", rest="", url="http://127.0.0.1:9/v1"):
    """The operations' entries are on line 5."""
    content = SHOP.read_text() if spec is None else spec if isinstance(spec, str) else json.dumps(spec)
    (folder / "spec").write_text(content)
    entry = f"openapi:\n  shop:\n    spec: spec\n    url: ${{URL}}\n    tools: {tools}\n    {more}\n{rest}\n"
    (folder / "signoff.yaml").write_text(entry)
    return load_config(folder / "signoff.yaml", {"URL": url, "KEY": "key-0123456789"})


@asynccontextmanager
async def opened(folder, service, **file):
    config = load(folder, url=f"{service.url}/v1/", **file)
    async with open_registry(config) as registry:
        yield lambda name: Caller(registry.get(f"shop_{name}"), config.secrets)


def one_operation(operation, method="post", path="/things", **more):
    return {"openapi": "3.1.0", "paths": {path: {method: {"operationId": "act"} | operation}}} | more


def taking(schema, media="application/json"):
    return {"requestBody": {"required": True, "content": {media: {"schema": schema}}}}


async def test_each_argument_reaches_its_own_place(tmp_path, service):
    async with opened(tmp_path, service, more="query: {api_key: '${KEY}'}") as tool:
        offered = tool("listOrders").tool.parameters
        assert list(offered["properties"]) == ["page", "team_ids", "query_in", "created", "X_Shop_Region"]
        await tool("listOrders")(team_ids=["a", "b"], query_in=["NO", "SE"], created={"gt": 5}, X_Shop_Region="eu")
        await tool("updateOrder")(id="7/8", body_id="9", coupon=None, gift={"message": "Hi"})
        await tool("addNote")(id="7", text="a&b=c", tags=["x", "y"])
        await tool("delete_orders_id")(id="7")
        assert "none can contain one" in (await tool("listOrders")(query_in=["a,b"])).text
    listing, update, note, cancel = service.requests
    assert (listing.path, list(listing.query.items())) == (
        "/v1/orders",
        [
            ("team_ids[]", "a"),
            ("team_ids[]", "b"),
            ("in", "NO,SE"),
            ("created[gt]", "5"),
            ("api_key", "key-0123456789"),
        ],
    )
    assert (listing.headers["X-Shop-Region"], listing.headers["Accept"]) == (
        "eu",
        "application/vnd.shop+json;version=2",
    )
    # The spec's default for `urgent` would have overwritten the order's.
    assert (update.path, update.json) == ("/v1/orders/7%2F8", {"id": "9", "coupon": None, "gift": {"message": "Hi"}})
    assert (note.headers["Content-Type"], note.body) == (
        "application/x-www-form-urlencoded",
        b"text=a%26b%3Dc&tags=x&tags=y",
    )
    assert (cancel.method, cancel.body) == ("DELETE", b"")


async def test_swagger_2_has_its_own_ways_to_say_the_same(tmp_path, service):
    texts = {"type": "array", "items": TEXT}
    query = [
        {"in": "query", "name": "a"} | texts,
        {"in": "query", "name": "b", "collectionFormat": "multi"} | texts,
        {"in": "body", "name": "things", "schema": texts},
    ]
    form = [{"in": "formData", "name": "title"} | TEXT, {"in": "formData", "name": "photo", "type": "file"}]
    operations = {
        "post": {"operationId": "add", "parameters": query},
        "put": {"operationId": "name", "parameters": form, "consumes": ["multipart/form-data"]},
    }
    async with opened(tmp_path, service, spec={"swagger": "2.0", "paths": {"/things": operations}}) as tool:
        await tool("add")(a=["1", "2"], b=["3", "4"], body=["x"])
        await tool("add")()
        await tool("name")(title="Né")
    added, bare, named = service.requests
    assert (list(added.query.items()), added.json) == ([("a", "1,2"), ("b", "3"), ("b", "4")], ["x"])
    assert bare.body == b""
    boundary = named.headers["Content-Type"].removeprefix("multipart/form-data; boundary=")
    part = 'Content-Disposition: form-data; name="title"\r\n\r\nNé'
    assert named.body.decode() == f"--{boundary}\r\n{part}\r\n--{boundary}--\r\n"


async def test_an_operations_own_entry_keeps_a_patterns_mask_and_rules(tmp_path, service):
    tools = "{'*': {mask: [email], rules: [{then: deny}]}, listOrders: {read_only: true}, createRefund: {}}"
    service.reply("GET", "/v1/orders", json=[{"id": 7, "buyer": {"email": "ana@example.com"}}])
    async with opened(tmp_path, service, tools=tools) as tool:
        assert json.loads((await tool("listOrders")()).text) == [{"id": 7, "buyer": {}}]
    policy = load(tmp_path, tools).policy
    assert [len(policy.of(name).rules) for name in ("shop_listOrders", "shop_createRefund")] == [0, 1]
    with pytest.raises(ConfigError, match=r':5: .*as "GET /\*" does. Give get-order an entry of its own'):
        load(tmp_path, "{'GET /*': {read_only: true}, '* /orders/*': {mask: [email]}}")


def test_arguments_are_checked_through_references_and_cycles(tmp_path):
    tools = load(tmp_path).tools
    order, refund = tools["shop_updateOrder"].parameters, tools["shop_createRefund"].parameters
    assert problems({"id": "7", "replaces": {"urgent": True, "replaces": {"replaces": {}}}}, order) == {}
    assert problems({"replaces": {"urgent": "yes"}, "created": "now"}, order).keys() == {"id", "replaces", "created"}
    assert problems({"order_id": "7", "amount": 0}, refund).keys() == {"amount"}


def test_alternatives_are_offered_as_one_set_of_arguments(tmp_path):
    card = {"required": ["kind", "number"], "properties": {"kind": {"const": "card"} | TEXT, "number": TEXT}}
    bank = {"required": ["kind", "iban"], "properties": {"kind": {"const": "bank"} | TEXT, "iban": TEXT}}
    schema = load(tmp_path, spec=one_operation(taking({"oneOf": [card, bank]}))).tools["shop_act"].parameters
    assert schema["properties"] == {"kind": TEXT | {"enum": ["card", "bank"]}, "number": TEXT, "iban": TEXT}
    assert schema["required"] == ["kind"]


async def test_a_huge_schema_is_shortened_where_it_is_longest(tmp_path, service):
    def level(number):
        inner = {"$ref": f"#/levels/{number + 1}", "description": "Words. " * 50}
        return {"properties": {f"field_{each}": inner for each in range(12)}}

    amount = {"type": "object", "properties": {"value": {"type": "integer"}}}
    body = {"properties": {"amount": amount, "details": {"$ref": "#/levels/0"}}}
    spec = one_operation(taking(body), levels=[*map(level, range(20)), TEXT])
    async with opened(tmp_path, service, spec=spec) as tool:
        [definition] = definitions([tool("act").tool])
    assert MAX_TOOL_BYTES / 10 < len(json.dumps(definition)) <= MAX_TOOL_BYTES
    assert definition["function"]["parameters"]["properties"]["amount"] == amount


@pytest.mark.parametrize(
    ("spec", "why"),
    [
        (one_operation(taking({"$ref": "other.yaml#/Thing"})), "other.yaml#/Thing, outside the spec"),
        (one_operation(taking({"$ref": "#/nowhere"})), "which the spec does not contain"),
        (one_operation({"parameters": [{"$ref": "#/p"}]}, p={"$ref": "#/p"}), "go in a circle"),
        (one_operation(taking(TEXT, "application/xml")), "its body is application/xml"),
        (one_operation(taking(TEXT), "get"), "can't go with a GET"),
        (one_operation({"parameters": [{"in": "cookie", "name": "s", "required": True}]}), "is a cookie"),
        (one_operation({"parameters": [{"in": "header", "name": "a b"}]}), "not a valid name for a header"),
        (one_operation({"parameters": [{"in": "path", "name": "a", "style": "matrix"}]}, path="/{a}"), "matrix"),
        (one_operation({}, path="@elsewhere.invalid/"), "must start with `/`"),
        (one_operation({}, path="/../admin"), "must start with `/`"),
        (one_operation(taking({"properties": {f"field_{n}": TEXT for n in range(600)}})), "600 arguments"),
    ],
)
def test_an_operation_that_cannot_work_is_refused_by_name(tmp_path, spec, why):
    with pytest.raises(ConfigError, match=r"signoff.yaml:5: openapi.shop.tools.act: act \(.*\) is refused") as error:
        load(tmp_path, "{act: {}}", spec)
    assert why in str(error.value)


def test_check_names_what_a_pattern_leaves_out(tmp_path, capsys):
    config = load(tmp_path, url="http://127.0.0.1:9")
    check(config)
    said = capsys.readouterr().out
    assert not {"shop_addPhoto", "shop_importOrders"} & config.tools.keys()
    assert "addPhoto (POST /orders/{id}/photo) is refused: it needs `photo`, which is a file to upload." in said
    assert "importOrders (POST /imports) is refused: it refers to https://shop.invalid/import.json" in said
    assert "`theme`, which is a cookie" in said
    assert "under /v1, but `url` does not end in that" in said


def test_only_listed_operations_are_offered_each_under_its_narrowest_key(tmp_path):
    keys = "{'* /orders/{id}': {rules: [{then: deny}]}, 'get /orders/*': {read_only: true}, createRefund: {}}"
    config = load(tmp_path, keys, rest="agents: {assistant: {tools: [shop]}}")
    policies = {name: config.policy.of(name) for name in config.file.agents["assistant"].tools}
    assert {name: (each.read_only, len(each.rules)) for name, each in policies.items()} == {
        "shop_get-order": (True, 0),
        "shop_updateOrder": (False, 1),
        "shop_delete_orders_id": (False, 1),
        "shop_createRefund": (False, 0),
    }


@pytest.mark.parametrize("key", ["createRefund", "POST /refunds"])
def test_a_post_is_read_only_if_the_file_names_it(tmp_path, key):
    assert load(tmp_path, f"{{'{key}': {{read_only: true}}}}").tools["shop_createRefund"].read_only


async def test_the_file_can_narrow_an_operation_and_judge_its_reply(tmp_path, service):
    service.reply("POST", "/v1/refunds", json={"result": "Refused", "card": "4111"})
    args = "{amount: {maximum: 500}, currency: {const: EUR, default: EUR}, notify: false}"
    file = {
        "tools": f"{{createRefund: {{args: {args}, pick: [result]}}}}",
        "more": "success: response.body.result == 'OK'",
    }
    async with opened(tmp_path, service, **file) as tool:
        unfit = {"order_id": "7", "amount": 501, "currency": "USD", "notify": True}
        assert problems(unfit, tool("createRefund").tool.parameters).keys() == {"amount", "currency", "notify"}
        outcome = await tool("createRefund")(order_id="7", amount=5)
    assert service.requests[0].json == {"order_id": "7", "amount": 5, "currency": "EUR"}
    assert (outcome.status, outcome.text.endswith('{"result": "Refused"}')) == ("failed", True)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ({"tools": "{'*Order*': {read_only: true}}"}, ":5: .*read_only: the pattern would mark PATCH /orders/{id} as"),
        ({"tools": "{createRefnud: {}}"}, ':5: .*no such operation. Did you mean "createRefund"'),
        ({"tools": "{createRefund: {}, 'POST /refunds': {}}"}, ":5: .*has no effect"),
        ({"tools": "{'*Photo': {}}"}, ":5: .*none of these can be used.*addPhoto"),
        ({"tools": "{createRefund: {rules: [{when: args.amuont > 1, then: deny}]}}"}, r":5: .*createRefund.rules\[0\]"),
        ({"tools": "{createRefund: {args: {amount: {maximun: 1}}}}"}, r':5: .*args.amount.maximun: .*"maximum"'),
        ({"tools": "{createRefund: {args: {amount: false}}}"}, ":5: .*the operation needs it"),
        ({"tools": "{createRefund: {success: ok}}"}, ":5: openapi.shop.tools.createRefund.success"),
        ({"tools": "{createRefund: {description: '${KEY}'}}"}, ":5: .*holds a secret"),
        ({"more": "headers: {Content-Length: 1}"}, ":6: openapi.shop.headers.Content-Length"),
        ({"more": "connection: git"}, ':6: openapi.shop.connection: there is no connection "git"'),
        ({"rest": "tools: {shop_addNote: {description: d, command: [df]}}"}, "shop_addNote, which is taken"),
        ({"rest": "mcp: {shop: {command: [df]}}"}, ":2: .*Rename one"),
        ({"spec": '{"openapi": "3.0.0",\n"paths" {}}'}, ":3: openapi.shop.spec: .*spec:2: this is not valid JSON"),
        ({"spec": "openapi: 3.0.0\npaths: [\n"}, "spec:3: this is neither JSON nor YAML"),
        ({"spec": "a: " + "[" * 5000}, "neither JSON nor YAML: .*nest"),
        ({"spec": "<html>Sign in</html>"}, "it has no key `openapi` or `swagger`"),
        ({"spec": "openapi: 4.0.0"}, "it has version 4.0.0"),
    ],
)
def test_a_mistake_is_reported_at_its_line(tmp_path, file, message):
    with pytest.raises(ConfigError, match=message):
        load(tmp_path, **file)


@pytest.mark.parametrize(
    ("wanted", "url", "read_only"),
    [
        ([], None, {"shop_listOrders": True, "shop_get-order": True, "shop_updateOrder": False}),
        (["POST /*"], "http://127.0.0.1:9/v1", {"shop_addNote": False, "shop_createRefund": False}),
    ],
)
def test_what_connect_prints_is_a_valid_file(tmp_path, monkeypatch, capsys, wanted, url, read_only):
    monkeypatch.chdir(tmp_path)
    shutil.copy(SHOP, tmp_path)
    connect("shop.yaml", wanted, None, url)
    printed = capsys.readouterr().out
    (tmp_path / "signoff.yaml").write_text(printed)
    assert {name: tool.read_only for name, tool in load_config(None, {}).tools.items()} == read_only
    assert YAML(typ="safe").load(printed)["openapi"]["shop"]["url"] == (url or "https://shop.invalid/v1")
    assert "# createRefund  POST /refunds  Refund an order.\n" in printed
    assert "# addPhoto  POST /orders/{id}/photo  REFUSED: it needs `photo`" in printed

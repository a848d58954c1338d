import asyncio
import gzip
import json
import socket

import pytest

from agents.tools.base import DeclarationError
from tests.rig.fakes.service import Service
from tests.rig.tools import KEY, declared, opened

READ = "read_only: true\nhttp: {url: '${URL}/x'}"
WRITE = "http: {method: POST, url: '${URL}/x'}"
BY_ID = "args: {id: {type: string}}\nhttp: {url: '${URL}/orders/{id}/items?q={id}'}"


@pytest.fixture
def call(service):
    async def call(entry, environ=None, **args):
        async with opened(entry, URL=service.url, **environ or {}) as tool:
            return await tool(**args)

    return call


async def test_arguments_outside_the_url_are_the_body_of_a_write(call, service):
    entry = "args: {id: {type: string}, amount: {type: number}}\nhttp: {method: post, url: '${URL}/orders/{id}'}"
    outcome = await call(entry, id="7", amount=20.5)
    [request] = service.requests
    assert (request.method, request.path, request.json) == ("POST", "/orders/7", {"amount": 20.5})
    assert (request.headers["Idempotency-Key"], request.headers["Content-Type"]) == (KEY, "application/json")
    assert (outcome.status, outcome.text) == ("ok", '{"ok": true}')


async def test_and_the_query_of_a_get(call, service):
    entry = """
        read_only: true
        args: {job: {type: string}, tags: {type: array}, all: {type: boolean}, since: {default: null}}
        http: {url: '${URL}/x?a=b%20c', query: {query: 'up{job="{job}"} {{job}}', limit: 5}}
    """
    await call(entry, job="a&b", tags=["x", 2], all=True)
    assert list(service.requests[0].query.items()) == [
        *[("a", "b c"), ("query", 'up{job="a&b"} {job}'), ("limit", "5")],
        *[("tags", "x"), ("tags", "2"), ("all", "true")],
    ]


async def test_a_nested_body_keeps_types_and_values_are_never_templates(call, service):
    entry = """
        args: {n: {type: integer}, tags: {type: array}, text: {type: string}}
        http:
          method: PUT
          url: ${URL}/x
          body: {spec: {replicas: "{n}", tags: "{tags}"}, notes: ["{n}: {text}", 1, null], from: "${FROM}"}
    """
    await call(entry, {"FROM": "{text}"}, n=3, tags=["a"], text='"{n}" ${FROM}')
    assert service.requests[0].json == {
        "spec": {"replicas": 3, "tags": ["a"]},
        "notes": ['3: "{n}" ${FROM}', 1, None],
        "from": "{text}",
    }


@pytest.mark.parametrize(
    ("value", "sent"),
    [("a/b", "a%2Fb"), ("7?x=1&y#z", "7%3Fx%3D1%26y%23z"), ("%2e%2e", "%252e%252e"), ("é\r\n", "%C3%A9%0D%0A")],
)
async def test_an_argument_stays_in_its_place(call, service, value, sent):
    await call(BY_ID, id=value)
    assert (service.requests[0].path, service.requests[0].query) == (f"/orders/{sent}/items", {"q": value})


@pytest.mark.parametrize("value", ["..", ".", "", "/", "../admin", "a/../b", "..\\admin", "..;"])
async def test_an_argument_that_would_climb_the_path_is_refused(service, value):
    async with opened(BY_ID, URL=service.url) as tool:
        assert list(tool.tool.runner.problems({"id": value})) == ["id"]
        assert (await tool(id=value)).status == "failed"
    assert not service.requests


async def test_an_argument_cannot_add_a_header(call, service):
    entry = "args: {who: {type: string}}\nhttp: {method: POST, url: '${URL}/x', headers: {X-For: '{who}'}}"
    assert "line breaks" in (await call(entry, who="a\r\nX-Admin: 1")).text
    await call(entry, who="ana")
    assert [(request.headers["X-For"], request.json) for request in service.requests] == [("ana", {})]


@pytest.mark.parametrize(
    ("section", "key", "advice"),
    [
        ("url: '{id}'", "url", "no argument may choose"),
        ("url: 'http://{id}/x'", "url", "host or port"),
        ("url: 'http://127.0.0.1{id}'", "url", "host or port"),
        ("url: 'http://127.0.0.1:port/'", "url", "not valid"),
        ("url: 'file:///x'", "url", "must start with"),
        ("url: 'http://127.0.0.1/{idd}'", "url", 'Did you mean "id"'),
        ("url: 'http://127.0.0.1/', headers: {Host: '{id}'}", "headers", "choose the host"),
        ("url: 'http://a:b@127.0.0.1/', headers: {authorization: x}", "headers", "login too"),
        ("url: 'http://127.0.0.1/', body: {a: 1}", "body", "no body"),
        ("url: 'http://127.0.0.1/', method: POST, body: {a: {id}}", "body", "quotes"),
    ],
)
def test_mistakes_stop_the_start(section, key, advice):
    with pytest.raises(DeclarationError, match=advice) as error:
        declared(f"args: {{id: {{type: string}}}}\nhttp: {{{section}}}")
    assert error.value.path[:2] == ("http", key)


@pytest.mark.parametrize(
    ("status", "headers", "as_write", "reads"),
    [
        *[(status, {}, "failed", 1) for status in (400, 404, 409)],
        *[(status, {}, "unknown", 1) for status in (500, 507)],
        *[(status, {}, "unknown", 3) for status in (408, 502, 503, 504)],
        (429, {}, "failed", 3),
        (503, {"Retry-After": "1"}, "failed", 3),
    ],
)
async def test_what_each_status_means(call, service, status, headers, as_write, reads):
    for method in ("GET", "POST"):
        service.reply(method, "/x", status=status, text="the reason", headers=headers)
    write, read = await call(WRITE), await call(READ)
    assert (write.status, read.status) == (as_write, "failed")
    assert write.text.startswith(f"HTTP {status}")
    assert write.text.endswith("the reason")
    assert [request.method for request in service.requests] == ["POST"] + ["GET"] * reads


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE", "POST"])
async def test_a_write_that_loses_its_connection_is_sent_once(service, method):
    async with opened(f"http: {{method: {method}, url: '{service.url}/x'}}") as tool:
        assert (await tool()).status == "ok"
        service.drop(method, "/x")
        assert (await tool()).status == "unknown"
    assert len(service.requests) == 2


async def test_a_write_that_times_out_is_unknown(call, service):
    service.hold("POST", "/x")
    outcome = await call(f"timeout: 1s\n{WRITE}")
    assert (outcome.status, outcome.text, len(service.requests)) == ("unknown", "No answer within 1 s.", 1)


async def test_stop_ends_a_read_but_lets_a_write_finish(service):
    for count, (entry, method, status) in enumerate([(READ, "GET", "failed"), (WRITE, "POST", "ok")], start=1):
        hold = service.hold(method, "/x")
        async with opened(entry, URL=service.url) as tool:
            running = asyncio.create_task(tool())
            await service.received(count)
            tool.stop.set()
            if method == "POST":
                hold.release()
            assert (await running).status == status


async def test_a_refused_connection_is_a_definite_failure():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        async with opened(WRITE, URL=f"http://127.0.0.1:{unheard.getsockname()[1]}") as tool:
            outcome = await tool()
    assert outcome.status == "failed"
    assert "Could not connect" in outcome.text


async def test_a_write_whose_reply_breaks_off_has_still_succeeded():
    async def answer(reader, writer):
        await reader.readuntil(b"{}")
        writer.write(b"HTTP/1.1 201 Created\r\nContent-Length: 99\r\n\r\nhalf")
        writer.close()

    server = await asyncio.start_server(answer, "127.0.0.1")
    async with server, opened(WRITE, URL=f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}") as tool:
        outcome = await tool()
    assert (outcome.status, outcome.text) == ("ok", "HTTP 201 Created, but the rest of the reply was lost")


async def test_a_read_follows_redirects_only_on_its_own_host(call, service):
    service.reply("GET", "/x", status=302, headers={"Location": "/y"})
    assert (await call(READ)).text == '{"ok": true}'
    service.reply("GET", "/y", status=302, headers={"Location": "/x"})
    assert "more than 5" in (await call(READ)).text
    async with Service() as other:
        service.reply("GET", "/x", status=302, headers={"Location": other.url})
        assert (await call(READ)).status == "failed"
        assert not other.requests


@pytest.mark.parametrize(("status", "outcome"), [(302, "unknown"), (303, "unknown"), (307, "failed"), (308, "failed")])
async def test_a_write_follows_no_redirect(call, service, status, outcome):
    service.reply("POST", "/x", status=status, headers={"Location": "/y"})
    assert (await call(WRITE)).status == outcome
    assert len(service.requests) == 1


async def test_a_redirect_to_no_address_is_a_plain_failure(call, service):
    service.reply("GET", "/x", status=302, headers={"Location": "http://]page=[xn--@"})
    assert "redirected to no valid address" in (await call(READ)).text


async def test_cookies_do_not_pass_between_calls(service):
    service.reply("GET", "/x", headers={"Set-Cookie": "session=1"}, status=204)
    async with opened(READ, URL=service.url.replace("127.0.0.1", "localhost")) as tool:  # IPs never get cookies
        assert [(await tool()).text for _ in range(2)] == ["HTTP 204 No Content"] * 2
    assert "Cookie" not in service.requests[1].headers


async def test_pick_keeps_fields_through_lists(call, service):
    service.reply("GET", "/x", json={"id": 1, "card": "4242", "items": [{"sku": "a", "cost": 2}, {"cost": 3}]})
    outcome = await call("http: {url: '${URL}/x', pick: [id, items.sku, absent]}")
    assert json.loads(outcome.text) == {"id": 1, "items": [{"sku": "a"}, {}], "pick_matched_nothing": ["absent"]}


@pytest.mark.parametrize(("read_only", "status"), [("true", "failed"), ("false", "unknown")])
async def test_a_reply_that_cannot_be_picked_is_withheld(call, service, read_only, status):
    service.reply("GET", "/x", text="card 4242")
    outcome = await call(f"read_only: {read_only}\nhttp: {{url: '${{URL}}/x', pick: [id]}}")
    assert (outcome.status, "4242" in outcome.text, "not JSON" in outcome.text) == (status, False, True)


async def test_the_cap_counts_unpacked_bytes(call, service):
    service.reply("GET", "/x", body=gzip.compress("é".encode() * 5_000_000), headers={"Content-Encoding": "gzip"})
    assert (await call(f"max_bytes: 5\n{READ}")).text == "éé…[cut at 5 bytes]"


@pytest.mark.parametrize(
    ("max_bytes", "text"), [(99, "bad key [secret]."), (19, "bad key [secret]…"), (18, "bad key …"), (9, "bad key …")]
)
async def test_no_part_of_a_secret_survives_a_cut(call, service, max_bytes, text):
    service.reply("GET", "/x", status=401, text="bad key sk-12345678.")
    entry = f"max_bytes: {max_bytes}\nhttp: {{url: '${{URL}}/x', headers: {{X-Shop: '${{K}}'}}}}"
    outcome = await call(entry, {"K": "sk-12345678"})
    assert outcome.text.partition("[cut")[0] == f"HTTP 401 Unauthorized: {text}"


async def test_what_is_for_the_approver_is_not_sent_and_a_small_number_has_no_exponent(call, service):
    entry = "args: {why: {for_approver: true}, rate: {type: number}}\nhttp: {url: '${URL}/x'}"
    await call(entry, why="Asked for by finance.", rate=0.00001)
    assert service.requests[0].query == {"rate": "0.00001"}

"""The page's server side: who may drive it, and what each person is sent."""

import aiohttp
import pytest

from bot.demo.fake_slack import Sandbox
from bot.demo.web import Access, Page, Picker, Table, prose
from bot.demo.web.actions import ACTIONS
from tests.rig.clients.page import page_client
from tests.rig.slack.app import actions, button, web_client
from tests.rig.slack.workspace import ALICE, BOB, EVE, FARAH, PRIVATE, SUPPORT, Slack

OWN = {"X-Signoff-Page": "1"}
SAY = {"user": ALICE, "channel": SUPPORT, "text": "hello"}


async def orders():
    return Table("Orders", ["Id", "Note"], [(7, None)])


async def broken():
    raise ConnectionError("with a secret in it")


ACCESS = Access()


@pytest.fixture
async def sandbox():
    page = Page(panels=[orders, broken], picker=Picker({"one": "One"}, "one"), access=ACCESS)
    async with Sandbox(page=page) as sandbox:
        yield sandbox


@pytest.fixture
async def http(sandbox):
    async with page_client(ACCESS.address(sandbox.url)) as session:
        yield session


@pytest.fixture
async def stranger(sandbox):
    """Another program on the machine. It can send every header that the page does, but has no token."""
    async with aiohttp.ClientSession(sandbox.url, headers=OWN | {"Origin": sandbox.url}) as session:
        yield session


async def first_update(http, sandbox, user, key):
    async with http.ws_connect("/page/live", params={"user": user}, origin=sandbox.url) as socket:
        while key not in (update := await socket.receive_json()):
            pass
    return update[key]


async def test_the_page_opens_and_cannot_be_framed_or_load_from_elsewhere(sandbox, http):
    response = await http.get("/")
    assert sandbox.url.startswith("http://127.0.0.1:")
    assert "Signoff" in await response.text()
    assert response.headers["X-Frame-Options"] == "DENY"
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]


@pytest.mark.parametrize("token", [None, "", "wrong", "ü", ACCESS.token[:-1], Access().token], ids=range(6))
async def test_without_the_token_nothing_is_shown_or_done(sandbox, stranger, token):
    upload = await web_client(sandbox).files_upload_v2(channel=SUPPORT, filename="a.txt", content="private")
    params = {"user": ALICE} | ({} if token is None else {"token": token})
    reads = ["/", f"/files/{upload['file']['id']}", f"/archives/{SUPPORT}/p1700000000000001"]
    responses = [await stranger.get(path, params=params, allow_redirects=False) for path in reads]
    responses += [await stranger.post(f"/page/{name}", params=params, json=SAY) for name in [*ACTIONS, "pick"]]
    for response in responses:
        assert (response.status, "printed in its terminal" in await response.text()) == (403, True), response.url
    with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
        await stranger.ws_connect("/page/live", params=params)
    assert "hello" not in [message.text for message in sandbox.workspace.messages]


async def test_slacks_routes_take_slacks_tokens_and_not_the_pages(sandbox, stranger):
    file = (await web_client(sandbox).files_upload_v2(channel=SUPPORT, filename="a.txt", content="private"))["file"]
    download = (await web_client(sandbox).files_info(file=file["id"]))["file"]["url_private"]
    params = {"token": ACCESS.token, "channel": SUPPORT}
    for method in ("conversations.history", "apps.connections.open"):
        assert (await (await stranger.post(f"/api/{method}", params=params)).json())["error"] == "invalid_auth"
    assert "Sign in" in await (await stranger.get(download, params=params)).text()
    assert (await stranger.get("/link", params=params)).status == 401
    assert (await stranger.post("/respond/key", params=params, json={"text": "hello"})).status == 404
    assert (await stranger.post(f"/upload/v1/{file['id']}/key", params=params)).status == 404


async def test_the_address_for_a_browsers_command_line_works_once(sandbox, stranger):
    address = ACCESS.single_use_address(sandbox.url)
    first, second = await stranger.get(address), await stranger.get(address)
    assert ACCESS.token not in address
    assert (first.status, str(first.url), second.status) == (200, ACCESS.address(sandbox.url), 403)
    assert "Set-Cookie" not in first.history[0].headers


@pytest.mark.parametrize(("destination", "status"), [("document", 200), ("iframe", 403), ("script", 403)])
async def test_another_site_may_only_link_to_the_page(http, destination, status):
    response = await http.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": destination})
    assert response.status == status


@pytest.mark.parametrize("host", ["127.0.0.1:3000", "localhost:8080"])
async def test_its_own_page_can_post(sandbox, http, host):
    headers = OWN | {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
    assert (await http.post("/page/say", json=SAY, headers=headers)).status == 200
    assert [message.text for message in sandbox.workspace.messages] == ["hello"]


@pytest.mark.parametrize(
    "headers",
    [
        {},
        OWN | {"Content-Type": "text/plain"},
        OWN | {"Origin": "https://other.example"},
        OWN | {"Origin": "null"},
        OWN | {"Origin": "http://127.0.0.1:1"},
        OWN | {"Sec-Fetch-Site": "cross-site"},
        OWN | {"Sec-Fetch-Site": "same-site"},
        OWN | {"Host": "rebound.example", "Origin": "http://rebound.example"},
        OWN | {"Host": "localhost.rebound.example"},
    ],
)
async def test_nothing_else_can_post(sandbox, http, headers):
    assert (await http.post("/page/say", json=SAY, headers=headers)).status == 403
    assert sandbox.workspace.messages == []


async def test_a_preflight_grants_nothing(http):
    response = await http.options("/page/say", headers={"Origin": "https://other.example"})
    assert response.status == 403
    assert "Access-Control-Allow-Origin" not in response.headers


@pytest.mark.parametrize("path", ["/", "/static/app.js", "/api/auth.test"])
async def test_a_rebound_name_reads_nothing(http, path):
    assert (await http.get(path)).status == 200
    assert (await http.get(path, headers={"Host": "rebound.example"})).status == 403


@pytest.mark.parametrize("origin", [None, "https://other.example", "http://127.0.0.1:1"])
async def test_live_updates_need_the_pages_origin(http, origin):
    with pytest.raises(aiohttp.WSServerHandshakeError) as caught:
        await http.ws_connect("/page/live", origin=origin)
    assert caught.value.status == 403


@pytest.mark.parametrize(
    ("action", "body", "status", "words"),
    [
        ("say", {"user": ALICE}, 400, "channel: Field required"),
        ("say", [], 400, "object"),
        ("say", SAY | {"text": " "}, 409, "between 1 and"),
        ("say", SAY | {"user": EVE}, 409, "Eve is not in #support"),
        ("say", SAY | {"user": "U0BOT00001"}, 409, "no person"),
        ("say", SAY | {"thread": "1.2"}, 409, "not there"),
        (
            "click",
            {"user": ALICE, "channel": SUPPORT, "ts": "1.2", "block_id": "a", "action_id": "b"},
            409,
            "not there",
        ),
        ("submit", {"user": ALICE, "view": "V1", "entries": {}}, 409, "not open"),
        ("say", SAY | {"files": [{"name": "a.txt", "content": "a"}]}, 400, "Base64"),
        ("stop", {"user": ALICE, "channel": SUPPORT, "thread": "1.2"}, 409, "nothing to stop"),
        ("dance", {}, 404, "Not Found"),
    ],
)
async def test_a_bad_request_is_explained(http, action, body, status, words):
    response = await http.post(f"/page/{action}", json=body, headers=OWN)
    assert response.status == status
    assert words in await response.text()


async def test_a_file_is_only_ever_saved_and_only_by_those_who_see_it(sandbox, http):
    upload = await web_client(sandbox).files_upload_v2(channel=PRIVATE, filename='ä".html', content="<h1>Hello</h1>")
    path = f"/files/{upload['file']['id']}"
    response = await http.get(path, params={"user": FARAH})
    assert (await response.read(), response.content_type) == (b"<h1>Hello</h1>", "application/octet-stream")
    assert response.headers["Content-Disposition"] == "attachment; filename*=UTF-8''%C3%A4%22.html"
    assert response.headers["X-Content-Type-Options"] == "nosniff"
    assert (await http.get(path, params={"user": ALICE})).status == 404


async def test_a_person_is_sent_only_what_they_may_see(sandbox, http):
    slack, client = Slack(sandbox), web_client(sandbox)
    await slack.dm("in a dm", ALICE, wait=False)
    await slack.post("in private", FARAH, PRIVATE, wait=False)
    await client.chat_postEphemeral(channel=SUPPORT, user=BOB, text="a note")
    await client.chat_postMessage(
        channel=SUPPORT, text="x", blocks=[actions(button("a button", visible_to_user_ids=[BOB]))]
    )
    for user, expected in {ALICE: ["in a dm"], FARAH: ["in private"], BOB: ["a note", "a button"], EVE: []}.items():
        sent = str(await first_update(http, sandbox, user, "messages"))
        assert [words for words in ("in a dm", "in private", "a note", "a button") if words in sent] == expected


async def test_a_failing_panel_leaves_the_others_working(sandbox, http):
    working, failing = await first_update(http, sandbox, ALICE, "panels")
    assert working == {"title": "Orders", "columns": ["Id", "Note"], "rows": [["7", ""]]}
    assert failing["error"] == "This panel could not be read (ConnectionError)."


def outline(nodes):
    return "".join(
        node if isinstance(node, str) else f"[{node['tag']} {node.get('id') or outline(node['children'])}]"
        for node in nodes
    )


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("mrkdwn", "*bold _both_* ~gone~ a_b_c 2*3*4", "[strong bold [em both]] [s gone] a_b_c 2*3*4"),
        ("mrkdwn", "`*a*` ```&lt;b&gt;```", "[code *a*] [pre <b>]"),
        ("mrkdwn", "&gt; one\n&gt; two\nthree", "[blockquote one\ntwo]three"),
        ("mrkdwn", "<@U1> &lt;@U1&gt; @here :tada:", "[mention U1] <@U1> [mention here] 🎉"),
        ("mrkdwn", "<https://a.example|site> <javascript:x|bad>", "[a site] [span bad]"),
        ("markdown", "<@U1> &lt;@U1> <b>x</b>", "[p [mention U1] <@U1> <b>x</b>]"),
        ("markdown", "# Hi\n- **a**\n\n![pic](https://a.example/p.png)", "[h1 Hi][ul [li [p [strong a]]]][p [a pic]]"),
        ("plain_text", "*<@U1>*", "*<@U1>*"),
    ],
)
def test_text_is_parsed_as_slack_shows_it(kind, text, expected):
    assert outline(prose.parse({"type": kind, "text": text})) == expected


@pytest.mark.parametrize("kind", ["markdown", "mrkdwn"])
@pytest.mark.parametrize(
    "text", ["*" * 5000 + "word" + "*" * 5000, f"<!date^{'9' * 5000}^{{date}}|word>"], ids=["nested", "date"]
)
async def test_absurd_formatting_does_not_blank_the_screen(sandbox, http, kind, text):
    content = {"markdown_text": text} if kind == "markdown" else {"text": text}
    await web_client(sandbox).api_call("chat.postMessage", json={"channel": SUPPORT, **content})
    assert "word" in str(await first_update(http, sandbox, ALICE, "messages"))

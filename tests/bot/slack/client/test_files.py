import gzip

import aiohttp
import pytest
from yarl import URL

from agents.files.documents import Unreadable
from bot.demo.fake_slack import Sandbox
from bot.demo.fake_slack.messages.payloads import file_json
from bot.slack.client.files import MAX_BYTES, MAX_REDIRECTS, FileRef, Files
from bot.slack.client.web_api import SlackApi, SlackRefused, SlackUnavailable
from tests.rig.fakes.service import Service
from tests.rig.slack.workspace import ALICE, SUPPORT, Upload

PAGE = b"<!DOCTYPE html><title>Report</title>"


@pytest.fixture
async def session():
    async with aiohttp.ClientSession() as session:
        yield session


@pytest.fixture
async def sandbox():
    async with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture
def files(sandbox, session):
    return Files(SlackApi(sandbox.bot_token, sandbox.api_url, session))


@pytest.fixture
def scripted(service, session):
    """Takes `service` for Slack, to get answers that the stand-in never gives."""
    return Files(SlackApi("xoxb-test", f"{service.url}/api/", session))


@pytest.fixture
async def elsewhere():
    async with Service() as elsewhere:
        yield elsewhere


def share(sandbox, name, content):
    message, _ = sandbox.people.say(ALICE, SUPPORT, "see this", None, files=[Upload(name, content)])
    [ref] = FileRef.of({"files": [file_json(file, sandbox.workspace) for file in message.files]})
    return FileRef.model_validate(ref.model_dump())


def at(server, **fields):
    return FileRef.of({"files": [{"id": "F1", "url_private": f"{server.url}/file", **fields}]})[0]


@pytest.mark.parametrize(("name", "content"), [("räksmörgås #1?.log", b"\xff ok"), ("a.html", PAGE), ("empty", b"")])
async def test_a_shared_file_arrives(sandbox, files, name, content):
    ref = share(sandbox, name, content)
    assert (ref.name, await files.download(ref)) == (name, content)


async def test_a_connect_stub_is_looked_up(sandbox, files):
    shared = share(sandbox, "a.log", b"ok")
    [stub] = FileRef.of({"files": [{"id": shared.id, "file_access": "check_file_info"}]})
    assert await files.describe(stub) == shared
    assert await files.download(stub) == b"ok"
    with pytest.raises(Unreadable, match="does not share"):
        await files.download(FileRef(id="F0", name="F0", stub=True))


@pytest.mark.parametrize("name", ["a.log", "a.html"])
async def test_the_sign_in_page_is_not_taken_for_the_file(sandbox, session, name):
    files = Files(SlackApi("xoxb-wrong", sandbox.api_url, session))
    with pytest.raises(Unreadable, match="files:read"):
        await files.download(share(sandbox, name, PAGE))


async def test_a_page_of_the_declared_size_is_the_file(service, scripted):
    service.reply("GET", "/file", body=PAGE, headers={"Content-Type": "text/html"})
    assert await scripted.download(at(service, size=len(PAGE))) == PAGE


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"size": MAX_BYTES + 1}, "20 MB"),
        ({"mode": "tombstone"}, "deleted"),
        ({"mode": "hidden_by_limit"}, "plan"),
        ({"is_external": True}, "outside Slack"),
        ({"url_private": None, "file_access": "access_denied"}, "does not share"),
        ({"url_private": "http://["}, "outside Slack"),
    ],
)
async def test_what_cannot_pass_is_not_fetched(service, scripted, fields, reason):
    with pytest.raises(Unreadable, match=reason):
        await scripted.download(at(service, **fields))
    assert not service.requests


async def test_the_actual_size_counts_too(service, scripted):
    service.reply("GET", "/file", body=bytes(MAX_BYTES))
    assert len(await scripted.download(at(service, size=MAX_BYTES))) == MAX_BYTES
    service.reply("GET", "/file", body=gzip.compress(bytes(MAX_BYTES + 1)), headers={"Content-Encoding": "gzip"})
    with pytest.raises(Unreadable, match="20 MB"):
        await scripted.download(at(service, size=1))


@pytest.mark.parametrize(
    ("status", "error"), [(403, Unreadable), (404, Unreadable), (429, SlackUnavailable), (503, SlackUnavailable)]
)
async def test_only_a_passing_fault_is_worth_another_try(service, scripted, status, error):
    service.reply("GET", "/file", status=status)
    with pytest.raises(error):
        await scripted.download(at(service))


async def test_a_dropped_connection_may_pass(service, scripted):
    service.drop("GET", "/file")
    with pytest.raises(SlackUnavailable):
        await scripted.download(at(service))


@pytest.mark.parametrize(
    ("url", "trusted"),
    [
        ("https://slack.com/a", True),
        ("https://FILES.slack.com:443/a", True),
        ("https://files.slack-gov.com/a", True),
        ("http://files.slack.com/a", False),
        ("https://files.slack.com:8443/a", False),
        ("https://notslack.com/a", False),
        ("https://files.slack.com.example.test/a", False),
        ("https://files.slack.com@example.test/a", False),
        ("https://user@files.slack.com/a", False),
        ("/a", False),
    ],
)
async def test_which_addresses_are_slacks(scripted, url, trusted):
    assert scripted.is_slack(URL(url)) is trusted


async def test_an_address_elsewhere_is_not_fetched(scripted, elsewhere):
    with pytest.raises(Unreadable, match="outside Slack"):
        await scripted.download(at(elsewhere))
    assert not elsewhere.requests


async def test_the_token_stays_behind_once_a_redirect_leaves_slack(service, scripted, elsewhere):
    service.reply("GET", "/file", status=302, headers={"Location": "/moved"})
    service.reply("GET", "/moved", status=302, headers={"Location": f"{elsewhere.url}/cache"})
    elsewhere.reply("GET", "/cache", status=307, headers={"Location": f"{service.url}/back"})
    service.reply("GET", "/back", body=b"ok")
    assert await scripted.download(at(service)) == b"ok"
    tokens = [request.headers.get("Authorization") for request in (*service.requests, *elsewhere.requests)]
    assert tokens == ["Bearer xoxb-test", "Bearer xoxb-test", None, None]


async def test_a_malformed_address_is_unreadable(service, scripted):
    with pytest.raises(Unreadable):
        await scripted.download(at(service).model_copy(update={"url": "http://]page=[xn--@"}))


async def test_redirects_come_to_an_end(service, scripted):
    service.reply("GET", "/file", status=302, headers={"Location": "/file"})
    with pytest.raises(Unreadable):
        await scripted.download(at(service))
    assert len(service.requests) == MAX_REDIRECTS + 1


async def test_downloads_use_the_clients_proxy(service, session, elsewhere):
    api = SlackApi("xoxb-test", f"{service.url}/api/", session)
    api.client.proxy = elsewhere.url
    await Files(api).download(at(service))
    assert (len(service.requests), len(elsewhere.requests)) == (0, 1)


def test_malformed_files_are_passed_over():
    assert FileRef.of({"files": "x"}) == []
    assert FileRef.of({"files": [None, {}, {"id": "F1", "name": None, "size": "3"}]}) == [FileRef(id="F1", name="F1")]


@pytest.mark.parametrize(("content", "stored"), [(b"a,b\n" * 500_000,) * 2, (b"", b"\n")], ids=["large", "empty"])
async def test_an_upload_lands_in_the_thread(sandbox, files, content, stored):
    root, _ = sandbox.people.say(ALICE, SUPPORT, "export it", None)
    await files.upload(SUPPORT, root.ts, "rows.csv", content, "Orders")
    [file] = sandbox.workspace.replies(SUPPORT, root.ts)[-1].files
    assert (file.name, file.title, file.content) == ("rows.csv", "Orders", stored)


async def test_an_upload_can_be_refused(sandbox, files):
    sandbox.features.uploads = False
    with pytest.raises(SlackRefused, match="file_uploads_disabled"):
        await files.upload(SUPPORT, "1.0", "a.txt", b"a", "A")


async def test_nothing_is_uploaded_elsewhere(service, scripted, elsewhere):
    service.reply("POST", "/api/files.getUploadURLExternal", json={"ok": True, "upload_url": elsewhere.url})
    with pytest.raises(SlackRefused, match="outside_slack"):
        await scripted.upload(SUPPORT, "1.0", "a.txt", b"a", "A")
    assert not elsewhere.requests


@pytest.mark.parametrize(("status", "error"), [(307, SlackRefused), (400, SlackRefused), (500, SlackUnavailable)])
async def test_a_failed_transfer_is_not_shared(service, scripted, status, error):
    service.reply("POST", "/api/files.getUploadURLExternal", json={"ok": True, "upload_url": f"{service.url}/up"})
    service.reply("POST", "/up", status=status, headers={"Location": "/other"})
    with pytest.raises(error):
        await scripted.upload(SUPPORT, "1.0", "a.txt", b"a", "A")
    assert service.requests[-1].path == "/up"

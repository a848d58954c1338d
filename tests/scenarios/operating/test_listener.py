"""The HTTP listener: Slack's route, and the probes."""

import asyncio
import json
import signal
import socket
import time
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest

from agents.config_types.errors import ConfigError
from bot.demo.fake_slack.workspace import TEAM
from bot.http.server import LARGEST_BODY
from bot.settings import Settings
from storage.errors import DatabaseUnavailable
from tests.rig.clients.listener import get, post, signed
from tests.rig.fakes.model import calls, held, says
from tests.rig.slack.workspace import ALICE

EVENTS = "/slack/events"
TIMESTAMP, SIGNATURE = "X-Slack-Request-Timestamp", "X-Slack-Signature"

pytestmark = [pytest.mark.only_over("http"), pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)]


@pytest.fixture
def secret(slack):
    return slack.sandbox.signing_secret


@pytest.fixture
def message(slack):
    """The body of an event that the bot would store."""
    channel, ts = slack.workspace.dm_with(ALICE).id, f"{time.time():.6f}"
    event = {"type": "message", "channel_type": "im", "channel": channel, "user": ALICE, "text": "hi", "ts": ts}
    return json.dumps({"type": "event_callback", "team_id": TEAM, "event": event}).encode()


async def stored(bot):
    return len(await bot.sql("SELECT 1 FROM jobs WHERE kind = 'message'"))


async def test_only_a_signed_event_is_stored(bot, secret, message, caplog):
    good = signed(secret, message)
    bad = {
        "no headers": {},
        "no signature": {TIMESTAMP: good[TIMESTAMP]},
        "no timestamp": {SIGNATURE: good[SIGNATURE]},
        "another secret": signed("another", message),
        "another body": signed(secret, message + b" "),
        "stale": signed(secret, message, age=400),
        "from the future": signed(secret, message, age=-400),
        "empty signature": good | {SIGNATURE: ""},
        "signature outside ASCII": good | {SIGNATURE: "v0=é"},
        "timestamp in words": good | {TIMESTAMP: "now"},
        "huge timestamp": good | {TIMESTAMP: "9" * 400},
    }
    statuses = {name: (await post(bot, EVENTS, message, headers))[0] for name, headers in bad.items()}
    assert statuses == dict.fromkeys(bad, 401)
    for body in (b"", b"{", b"\xff", b"ssl_check=1", b'{"type": "url_verification", "challenge": "c"}'):
        assert (await post(bot, EVENTS, body, good))[0] == 401
    assert (await stored(bot), "Traceback" in caplog.text) == (0, False)
    assert (await post(bot, EVENTS, message, good))[0] == 200
    assert await stored(bot) == 1


async def test_an_unsigned_click_decides_nothing(bot, slack, model, shop):
    model.will(calls("refund", order_id="7", amount=20))
    thread = await slack.mention("refund")
    card = await thread.card()
    [(approval,)] = await bot.sql("SELECT id FROM approvals")
    action = {"type": "button", "action_id": "approve", "block_id": "b", "value": f"{approval}:1"}
    click = {"type": "block_actions", "team": {"id": TEAM}, "user": {"id": ALICE}, "actions": [action]}
    body = urlencode({"payload": json.dumps(click)}).encode()
    assert (await post(bot, EVENTS, body, signed("another", body)))[0] == 401
    assert await bot.sql("SELECT status FROM approvals") == [("pending",)]
    assert (await post(bot, EVENTS, body, signed(slack.sandbox.signing_secret, body)))[0] == 200
    await card.shows("Done")
    assert len(shop.refunds) == 1


async def test_the_challenge_comes_back(bot, secret):
    body = b'{"type": "url_verification", "challenge": "abc"}'
    status, reply = await post(bot, EVENTS, body, signed(secret, body))
    assert (status, json.loads(reply)) == (200, {"challenge": "abc"})


async def test_what_could_not_be_stored_gets_a_500(bot, secret, message):
    await bot.sql("ALTER TABLE jobs RENAME COLUMN key TO broken")
    assert (await post(bot, EVENTS, message, signed(secret, message)))[0] == 500
    await bot.sql("ALTER TABLE jobs RENAME COLUMN broken TO key")
    for _ in range(2):
        assert (await post(bot, EVENTS, message, signed(secret, message)))[0] == 200
    assert await stored(bot) == 1


async def test_a_signed_body_that_is_no_payload_or_too_large_is_refused(bot, secret, message, caplog):
    for body in (b"{", b"payload=%5B%5D", b"payload=7", b"payload=null"):
        assert (body, (await post(bot, EVENTS, body, signed(secret, body)))[0]) == (body, 400)
    huge = message + b" " * LARGEST_BODY
    assert (await post(bot, EVENTS, huge, signed(secret, huge)))[0] == 413
    assert (await stored(bot), "Traceback" in caplog.text) == (0, False)


@pytest.mark.timings(request_body_timeout=0.05)
async def test_a_body_that_never_ends_is_given_up(bot):
    reader, writer = await asyncio.open_connection("127.0.0.1", int(bot.address.rpartition(":")[2]))
    writer.write(b"POST /slack/events HTTP/1.1\r\nHost: bot\r\nContent-Length: 10\r\n\r\n{")
    assert b" 408 " in await reader.readline()
    writer.close()


@pytest.mark.only_over("socket")
async def test_socket_mode_listens_only_when_asked_and_has_no_route_for_slack(bot, secret, message):
    assert bot.address is None
    bot.environment |= {"PORT": "0", "SLACK_SIGNING_SECRET": secret}
    await bot.restart()
    assert (await post(bot, EVENTS, message, signed(secret, message)))[0] == 404
    assert [await get(bot, path) for path in ("/healthz", "/readyz")] == [(200, "ok")] * 2


async def test_http_mode_needs_no_app_token_and_has_a_default_port(stopped_bot):
    del stopped_bot.environment["PORT"]
    settings = Settings.from_environment(stopped_bot.environment)
    settings.require_slack()
    assert (settings.host, settings.listening_port) == ("127.0.0.1", 3000)


async def test_an_app_token_in_place_of_the_secret_is_named(stopped_bot, slack):
    stopped_bot.environment["SLACK_SIGNING_SECRET"] = slack.sandbox.app_token
    with pytest.raises(ConfigError, match="SLACK_SIGNING_SECRET holds a token"):
        await stopped_bot.start()


@pytest.mark.only_over("socket", "http")
async def test_a_taken_port_is_named(stopped_bot):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        stopped_bot.environment["PORT"] = port = str(taken.getsockname()[1])
        with pytest.raises(ConfigError, match=f"PORT: can't listen on 127.0.0.1:{port}: Address already in use"):
            await stopped_bot.start()


async def test_it_is_alive_but_not_ready_while_the_database_hangs(bot, slack):
    async def ready():
        return await get(bot, "/readyz") == (200, "ok")

    await slack.until(ready, "the bot to be ready")
    async with bot.database() as database, database.transaction():
        assert await get(bot, "/readyz") == (503, "the database does not answer")
        assert await get(bot, "/healthz") == (200, "ok")
    await slack.until(ready, "the bot to be ready again")


async def test_a_database_error_is_not_quoted(bot, monkeypatch):
    async def refuse(database):
        raise DatabaseUnavailable("connection to db.internal failed")

    monkeypatch.setattr("bot.http.health.check_writable", refuse)
    assert await get(bot, "/readyz") == (503, "the database does not answer")


async def test_it_is_not_ready_while_the_disk_is_full(bot, monkeypatch):
    if bot.environment["DATABASE_URL"].startswith("sqlite"):
        monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(total=2**30, free=0))
    else:
        await bot.sql("CREATE FUNCTION no_room() RETURNS trigger AS 'BEGIN RAISE disk_full; END' LANGUAGE plpgsql")
        await bot.sql("CREATE TRIGGER no_room BEFORE INSERT ON jobs FOR EACH ROW EXECUTE FUNCTION no_room()")
    assert await get(bot, "/readyz") == (503, "the database's disk is full")
    assert await get(bot, "/healthz") == (200, "ok")


async def test_while_draining_it_is_not_ready_and_loses_nothing(stopped_bot, slack, model):
    async def draining():
        return await get(stopped_bot, "/readyz") == (503, "draining")

    process = await stopped_bot.spawn()
    model.will(slow := held(says("Goodbye.")))
    first = await slack.mention("hello")
    await slow.reached()
    process.send_signal(signal.SIGTERM)
    await slack.until(draining, "the bot to drain")
    late = await slack.mention("just in time")
    slow.release()
    assert (await process.wait(), first.answers, late.answers) == (0, ["Goodbye."], [])
    await stopped_bot.start()
    await late.answer("just in time")

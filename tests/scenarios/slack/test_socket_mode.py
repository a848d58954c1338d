"""Whatever happens to the connection, the bot comes back and no message is lost."""

import asyncio
from urllib.parse import urlsplit

import pytest

from agents.config_types.errors import ConfigError
from storage.jobs.inbox import Inbox
from tests.rig.clients.listener import get

pytestmark = [
    pytest.mark.only_over("socket"),
    pytest.mark.parametrize("database_url", ["sqlite"], indirect=True),
    pytest.mark.timings(reconnect_backoff=0.01, max_reconnect_backoff=0.05),
]

OPEN = "apps.connections.open"


@pytest.fixture
async def silence(slack, monkeypatch):
    """Puts a relay in front of the sockets. Calling it makes the open ones swallow everything, and stay open."""
    server, new_url = urlsplit(slack.sandbox.url), slack.sandbox.sockets.new_url
    writers, silent = [], set()

    async def pipe(reader, writer):
        while data := await reader.read(65536):
            if writer not in silent:
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        from_slack, to_slack = await asyncio.open_connection(server.hostname, server.port)
        writers.extend([writer, to_slack])
        await asyncio.gather(pipe(reader, to_slack), pipe(from_slack, writer), return_exceptions=True)

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as listener:
        port = listener.sockets[0].getsockname()[1]
        monkeypatch.setattr(slack.sandbox.sockets, "new_url", lambda: new_url().replace(f":{server.port}", f":{port}"))
        yield lambda: silent.update(writers)
        for writer in writers:
            writer.close()


async def answers(slack):
    await (await slack.mention("still there?")).answer("still there?")


async def test_a_dropped_socket_is_replaced_every_time(bot, slack):
    for _ in range(3):
        slack.sandbox.sockets.drop()
        await answers(slack)
    assert slack.sandbox.sockets.connections == 1


@pytest.mark.parametrize("reason", ["warning", "refresh_requested", "too_many_websockets", "link_disabled"])
async def test_a_disconnect_frame_brings_one_new_socket(bot, slack, reason):
    await slack.sandbox.sockets.disconnect(reason)
    await answers(slack)
    assert (slack.sandbox.sockets.connections, len(slack.calls(OPEN))) == (1, 2)


@pytest.mark.timings(socket_heartbeat=1)
async def test_a_silent_socket_is_given_up(silence, stopped_bot, slack):
    await stopped_bot.start()
    silence()
    await answers(slack)
    assert len(slack.calls(OPEN)) > 1


async def test_an_acknowledgement_that_is_owed_on_the_old_socket_is_sent(bot, slack, monkeypatch):
    arrived, add = asyncio.Event(), Inbox.add

    async def add_once_replaced(*arguments, **options):
        arrived.set()
        await slack.until(lambda: len(slack.calls(OPEN)) == 2 and slack.sandbox.sockets.connections, "a new socket")
        return await add(*arguments, **options)

    monkeypatch.setattr(Inbox, "add", add_once_replaced)
    thread = await slack.dm("hello", wait=False)
    await arrived.wait()
    await slack.sandbox.sockets.disconnect()
    await thread.answer("hello")
    assert [envelope.ack for envelope in slack.sandbox.sockets.sent[:1]] == [{}]


@pytest.mark.parametrize("fault", ["server_error", "drop_reply", "rate_limit", "refusal"])
async def test_it_keeps_asking_for_an_address(bot, slack, fault):
    if fault == "refusal":
        failing = slack.faults.error(OPEN, "invalid_auth", times=5)
    else:
        failing = getattr(slack.faults, fault)(OPEN, times=1 if fault == "rate_limit" else 5)
    slack.sandbox.sockets.drop()
    await answers(slack)
    assert failing.hits == failing.times


async def test_an_address_that_failed_is_not_tried_again_or_logged(bot, slack, monkeypatch, caplog):
    new_url, spoiled = slack.sandbox.sockets.new_url, ["-spoiled"] * 2
    monkeypatch.setattr(slack.sandbox.sockets, "new_url", lambda: new_url() + (spoiled.pop() if spoiled else ""))
    slack.sandbox.sockets.drop()
    await answers(slack)
    assert len(slack.calls(OPEN)) == 4
    assert "no Socket Mode connection yet" in caplog.text
    assert "ticket=" not in caplog.text


@pytest.mark.parametrize(("grace", "ready"), [(1000, (200, "ok")), (0, (503, "there is no Socket Mode connection"))])
async def test_it_is_not_ready_while_the_socket_is_gone_for_long(stopped_bot, slack, grace, ready):
    stopped_bot.environment["PORT"] = "0"
    stopped_bot.set_timings(socket_grace=grace)
    await stopped_bot.start()
    outage = slack.faults.server_error(OPEN, times=None)
    slack.sandbox.sockets.drop()
    await slack.until(lambda: outage.hits, "an attempt to reconnect")
    assert await get(stopped_bot, "/readyz") == ready
    assert await get(stopped_bot, "/healthz") == (200, "ok")
    outage.release()
    await answers(slack)
    assert await get(stopped_bot, "/readyz") == (200, "ok")


async def test_start_up_rides_out_a_hiccup_and_names_an_outage(stopped_bot, slack):
    slack.faults.server_error(OPEN, times=5)
    with pytest.raises(ConfigError, match="Can't open a Socket Mode connection"):
        await stopped_bot.start()
    await stopped_bot.start()
    await answers(slack)


async def test_start_up_names_too_many_connections(stopped_bot, slack):
    slack.sandbox.sockets.max_connections = 0
    with pytest.raises(ConfigError, match="too_many_websockets"):
        await stopped_bot.start()


async def test_it_stops_in_the_middle_of_an_outage(bot, slack):
    outage = slack.faults.hold(OPEN)
    slack.sandbox.sockets.drop()
    await slack.until(lambda: outage.hits, "an attempt to reconnect")
    await bot.stop()
    assert [task for task in asyncio.all_tasks() if "socket_mode" in repr(task) and "test_" not in repr(task)] == []

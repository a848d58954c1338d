import asyncio
import base64
import hashlib
import hmac
import json
import re
from datetime import UTC, datetime

import aiohttp
import pytest
import sqlalchemy

from agents.config_types.errors import ConfigError
from bot.demo.fake_slack.messages.text import readable
from storage.errors import DatabaseUnavailable
from tests.rig.clients import listener
from tests.rig.programs.alertmanager import running_alertmanager
from tests.rig.slack.workspace import BOB, INCIDENTS, Thread

TOKEN = "a-long-webhook-token"
FILE = f"""
agents: {{assistant: {{}}}}
triggers: {{hook: {{token: {TOKEN}, channel: {INCIDENTS}, prompt: Find the cause., per_hour: 3}}}}
"""
on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
async def bot(stopped_bot):
    stopped_bot.environment["PORT"] = "0"
    await stopped_bot.start(FILE)
    return stopped_bot


async def send(bot, body, token=TOKEN):
    raw = body if isinstance(body, bytes) else json.dumps(body).encode()
    status, text = await listener.post(bot, "/hooks/hook", raw, {"Authorization": f"Bearer {token}"} if token else {})
    return json.loads(text)["result"] if status == 202 else status


async def threads(slack, n):
    def roots():
        return sorted(slack.workspace.history(INCIDENTS), key=lambda root: root.ts)

    await slack.until(lambda: len(roots()) >= n, f"{n} messages in the channel")
    return [Thread(slack, root) for root in roots()]


async def test_plain_json_is_grouped_resolved_and_capped(bot, slack, model):
    event = {"title": f"<!channel> Queue stuck {TOKEN}", "queue": "mail", "note": "\0\ud800"}
    results = await asyncio.gather(*(send(bot, event | {"timestamp": n}) for n in range(10)))
    assert sorted(results) == ["repeat"] * 9 + ["started"]
    [first] = await threads(slack, 1)
    assert '"queue": "mail"' in await first.answer("Find the cause.")
    assert ("Queue stuck [secret]" in readable(first.root), first.root.pings) == (True, set())
    assert TOKEN not in model.requests[0].last_user
    await first.say("and now?", BOB)
    await first.answer("and now?")

    assert await send(bot, event | {"status": "resolved"}) == "resolved"
    await first.answer("Resolved")
    assert await send(bot, event) == "started"
    assert [await send(bot, {"fingerprint": "f", "value": n}) for n in range(2)] == ["started", "repeat"]
    assert [await send(bot, {"order": n}) for n in range(2)] == ["capped", "capped"]
    await bot.idle()
    *runs, notice = await threads(slack, 4)
    assert (len(runs), "cap of 3" in readable(notice.root), len(model.requests)) == (3, True, 4)


@on_sqlite
async def test_bad_requests_store_nothing(bot, monkeypatch):
    padded = b'{"status": "resolved"}'.ljust(2**20)
    assert [await send(bot, {}, token) for token in (None, "wrong", TOKEN[:-1], TOKEN + "é")] == [401] * 4
    assert [await send(bot, body) for body in (b"", b"{oops", b"[1]", b"\xff", b"[" * 200_000)] == [400] * 5
    assert [await send(bot, body) for body in (padded, padded + b" ", padded * 2)] == ["resolved", 413, 413]

    async def fails(*_):
        raise DatabaseUnavailable("gone")

    with monkeypatch.context() as patch:
        patch.setattr("storage.triggers.starting.enqueue", fails)
        assert await send(bot, {"title": "Disk full"}) == 503
    assert await bot.sql("SELECT id FROM jobs") == []
    assert await send(bot, {"title": "Disk full"}) == "started"


@on_sqlite
@pytest.mark.only_over("socket")
async def test_a_webhook_needs_the_listener(stopped_bot):
    with pytest.raises(ConfigError, match=r"PORT is not set.*webhook hook"):
        await stopped_bot.start(FILE)


@on_sqlite
async def test_what_was_accepted_is_posted_once_through_a_lost_reply_and_a_restart(bot, slack, model):
    slack.faults.drop_reply("chat.postMessage")
    assert await send(bot, {"title": "Disk full"}) == "started"
    await threads(slack, 1)
    await bot.stop()
    await bot.start()
    await bot.idle()
    [thread] = await threads(slack, 1)
    assert ["Disk full" in answer for answer in thread.answers] == [True]


@on_sqlite
async def test_a_real_alertmanager_fires_repeats_and_resolves(bot, slack, model, tmp_path):
    async with running_alertmanager(tmp_path, f"{bot.address}/hooks/hook", TOKEN) as url:

        async def tell(*hosts, **more):
            labels = [{"alertname": "DiskFull", "instance": host} for host in hosts]
            about = {"summary": "No room left", "runbook_url": "https://wiki.example/disks"}
            graph = "http://prometheus:9090/graph?g0.expr=free+%3C+5&g0.tab=1"
            alerts = [{"labels": each, "annotations": about, "generatorURL": graph, **more} for each in labels]
            async with aiohttp.request("POST", f"{url}/api/v2/alerts", json=alerts, raise_for_status=True):
                pass

        async def has_repeated_itself():
            async with aiohttp.request("GET", f"{url}/metrics") as reply:
                return int(re.search(r'notifications_total\{integration="webhook"\} (\d+)', await reply.text())[1]) >= 3

        await tell("web-1", "web-2")
        await slack.until(has_repeated_itself, "three notifications")
        await tell("web-3")
        [thread] = await threads(slack, 1)
        assert "DiskFull · No room left · instance=web-1" in readable(thread.root)
        assert re.findall("<http.*?>", thread.root.text) == [
            "<https://wiki.example/disks|Runbook (wiki.example)>",
            "<http://prometheus:9090/graph?g0.expr=free+%3C+5&amp;g0.tab=1|Graph (prometheus)>",
        ]
        assert "web-3" in await thread.answer("Now firing too")

        await tell("web-2", endsAt=datetime.now(UTC).isoformat())
        assert re.findall(r"web-\d|\d more", await thread.answer("Resolved")) == ["web-2", "2 more"]
        await tell("web-2")
        await thread.answer("Find the cause.", n=3)
    await bot.idle()
    seen = [re.findall(r'"instance": "(.*?)"', request.last_user) for request in model.requests]
    assert (seen, len(await threads(slack, 1))) == ([["web-1", "web-2"], ["web-3"], ["web-2"]], 1)


@on_sqlite
async def test_an_incident_is_followed_through_its_events_and_basic_authentication_works(bot, slack, model):
    async def tell(kind, password=TOKEN, **data):
        body = json.dumps({"event": {"id": kind, "event_type": f"incident.{kind}", "data": data}}).encode()
        login = base64.b64encode(f"anyone:{password}".encode()).decode()
        status, text = await listener.post(bot, "/hooks/hook", body, {"Authorization": f"Basic {login}"})
        return json.loads(text).get("result", status)

    incident, note = {"id": "Q7", "title": "Search is down"}, {"id": "N1", "incident": {"id": "Q7"}}
    assert await tell("triggered", "wrong", **incident) == 401
    results = [await tell(kind, **incident) for kind in ("triggered", "acknowledged", "resolved")]
    assert [*results, await tell("annotated", **note)] == ["started", "repeat", "resolved", "ignored"]
    await bot.idle()
    [thread] = await threads(slack, 1)
    assert ("Search is down" in readable(thread.root), len(model.requests)) == (True, 1)


@on_sqlite
async def test_a_subscription_is_left_to_the_operator(bot, service, caplog):
    assert await send(bot, {"Type": "SubscriptionConfirmation", "SubscribeURL": f"{service.url}/yes"}) == "ignored"
    assert (f"{service.url}/yes" in caplog.text, service.requests) == (True, [])


def many(count, status="firing", varied=False):
    def alert(n):
        about = hashlib.sha256(str(n).encode()).hexdigest() * 5 if varied else "The disk is nearly full. " * 12
        labels = {"alertname": "DiskFull", "instance": f"web-{n}"}
        return {"status": status, "labels": labels, "annotations": {"description": about}}

    return {"groupKey": "disks", "alerts": [alert(n) for n in range(count)]}


def hosts(text):
    return [int(n) for n in re.findall(r"web-(\d+)", text)]


@on_sqlite
async def test_sixty_alerts_that_are_alike_are_all_seen(bot, slack, model):
    assert [await send(bot, many(60) | {"truncatedAlerts": 7}) for _ in range(2)] == ["started", "repeat"]
    await (await threads(slack, 1))[0].answer("The sender left out 7 more alerts")
    await model.asked()
    told = model.requests[0].last_user
    assert (hosts(told), "The disk is nearly full." in told) == (list(range(60)), True)


@on_sqlite
@pytest.mark.parametrize("count", [60, 600])
async def test_alerts_that_do_not_fit_are_named_and_taken_up_when_they_are_sent_again(bot, slack, model, count):
    assert await send(bot, many(count, varied=True)) == "started"
    [thread] = await threads(slack, 1)
    notice = await thread.answer("did not fit")
    await bot.idle()
    seen, named = hosts(model.requests[0].last_user), hosts(notice) or hosts(thread.files[0].content.decode())
    assert (seen + named, f"{len(seen)} of these {count}" in notice) == (list(range(count)), True)

    assert await send(bot, many(count, varied=True)) == "started"
    await bot.idle()
    assert (hosts(model.requests[1].last_user)[:15], len(await threads(slack, 1))) == (named[:15], 1)


@on_sqlite
async def test_eight_thousand_resolutions_take_few_statements(bot, slack):
    await send(bot, many(60))
    await bot.idle()
    alerts = [{"status": "resolved", "labels": each["labels"]} for each in many(8000)["alerts"]]
    statements = []

    def count(connection, cursor, statement, *_):
        statements.extend(re.findall("(?:FROM|UPDATE) firings", statement)[:1])

    sqlalchemy.event.listen(sqlalchemy.Engine, "before_cursor_execute", count)
    try:
        assert await send(bot, {"alerts": alerts}) == "resolved"
    finally:
        sqlalchemy.event.remove(sqlalchemy.Engine, "before_cursor_execute", count)
    assert 0 < len(statements) < 25
    assert "and 55 more" in await (await threads(slack, 1))[0].answer("Resolved")


@on_sqlite
async def test_a_signed_webhook_takes_only_what_its_secret_signed(stopped_bot, slack, model):
    secret = "It's a Secret to Everybody"
    stopped_bot.environment["PORT"] = "0"
    await stopped_bot.start(FILE.replace(f"token: {TOKEN}", f'secret: "{secret}", labels: {{conclusion: failure}}'))

    def signed(body):
        return {"X-Hub-Signature-256": f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}"}

    async def post(body, headers):
        status, text = await listener.post(stopped_bot, "/hooks/hook", body, headers)
        return json.loads(text)["result"] if status == 202 else status

    # The example in GitHub's documentation. It passes the check, and is then found not to be JSON.
    documented = {"X-Hub-Signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}
    assert [await post(body, documented) for body in (b"Hello, World!", b"Hello, World?")] == [400, 401]

    run = {"name": "Déploy", "conclusion": "failure", "note": secret}
    about = {"repository": {"full_name": "acme/shop"}, "sender": {"login": "ana"}}
    event = json.dumps({"action": "completed", "workflow_run": run, **about}, ensure_ascii=False).encode()
    wrong = [{}, {"Authorization": f"Bearer {secret}"}, signed(event + b" "), {"X-Hub-Signature-256": "sha256=é"}]
    assert [await post(event, headers) for headers in wrong] == [401] * 4
    ping = json.dumps({"zen": "Hello.", "hook_id": 1, "conclusion": "failure", **about}).encode()
    assert [await post(body, signed(body)) for body in (ping, event, event)] == ["ignored", "started", "replayed"]
    [thread] = await threads(slack, 1)
    await thread.answer("Find the cause.")
    assert "acme/shop · Déploy · completed" in readable(thread.root)
    assert secret not in model.requests[0].last_user

    await stopped_bot.sql("UPDATE firings SET fired_at = 0")  # its window has passed
    assert await post(event, signed(event)) == "replayed"
    fired, resolved, again = (
        json.dumps({"fingerprint": "disk", "conclusion": "failure", "status": status, "time": time}).encode()
        for time, status in enumerate(("firing", "resolved", "firing"))
    )
    results = [await post(body, signed(body)) for body in (fired, resolved, fired, again, resolved)]
    assert results == ["started", "resolved", "replayed", "started", "replayed"]

"""The HTTP API, as a program that calls it would notice."""

import asyncio
import json

import pytest

from agents.config_types.errors import ConfigError
from agents.conversations import Conversations
from approvals.freeze import freeze, unfreeze
from bot.demo.fake_services.shop import Refund
from bot.demo.fake_slack.seed_users import APPROVALS
from bot.http.api.openapi import document
from tests.rig.bot import shop_file
from tests.rig.clients import listener
from tests.rig.clients.api import OPENAPI, Client
from tests.rig.fakes.model import calls, held, says, together
from tests.rig.setups.config import AGENTS, load_shop
from tests.rig.slack.workspace import FARAH, FINANCE_TEAM, SUPPORT

CI, OPS = "c" * 32, "0" * 32
CALLERS = f"""
  writer: {{prompt: You write.}}
default_agent: assistant
api:
  callers:
    ci: {{token: "${{CI_KEY_1}}", agents: [assistant, writer]}}
    ops: {{token: "{OPS}"}}
"""
sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def start(stopped_bot):
    async def start(top="", **entries):
        stopped_bot.environment |= {"PORT": "0", "CI_KEY_1": CI}
        await stopped_bot.start(shop_file(CALLERS + top, **entries))
        return Client(stopped_bot, CI), Client(stopped_bot, OPS)

    return start


def refund(amount):
    return calls("refund", order_id="7", amount=amount)


def test_the_published_file_is_current():
    assert document() == OPENAPI, "Run: python -m bot.http.api.openapi > docs/openapi.json"


@pytest.mark.parametrize(
    ("refund_entry", "rest", "told"),
    [
        ("", "api: {callers: {ci: {token: hunter2}}}", "at least 32"),
        ("", f"api: {{callers: {{a: {{token: {CI}}}, b: {{token: {CI}}}}}}}", "same token"),
        ("", f"api: {{callers: {{ci: {{token: {CI}, agents: [asistant]}}}}}}", "assistant"),
        ("", f"api: {{callers: {{ci: {{token: {CI}, agents: []}}}}}}", "agents"),
        ("requesters: [api:cj]", f"api: {{callers: {{ci: {{token: {CI}}}}}}}", 'no API caller "api:cj"'),
    ],
)
def test_a_mistake_in_the_file_is_named_and_no_token_shown(tmp_path, refund_entry, rest, told):
    with pytest.raises(ConfigError, match=told) as refusal:
        load_shop(tmp_path, refund_entry, f"{AGENTS}\n{rest}")
    assert not any(token in str(refusal.value) for token in (CI, "hunter2"))


@sqlite_only
async def test_it_is_off_without_a_caller_and_needs_a_port_with_one(stopped_bot):
    stopped_bot.environment |= {"CI_KEY_1": CI}
    if not stopped_bot.over_http:
        with pytest.raises(ConfigError, match="PORT is not set"):
            await stopped_bot.start(shop_file(CALLERS))
    stopped_bot.environment["PORT"] = "0"
    await stopped_bot.start(shop_file())
    assert (await listener.post(stopped_bot, "/chat", b"{}", {"Authorization": f"Bearer {CI}"}))[0] == 404


async def test_a_caller_decides_its_own_requests_and_a_repeat_does_nothing_twice(start, slack, model, shop):
    ci, _ = await start()
    model.will(together(refund(1), refund(2)))
    thread, again = await asyncio.gather(ci.chat("refund twice", key="a"), ci.chat("refund twice", key="a"))
    assert (thread["status"], thread, len(model.requests)) == ("waiting", again, 1)
    assert thread == await ci.read(thread["thread_id"])
    review = thread["reviews"][0]
    assert (review["tool"], review["approvers"]) == ("refund", ["api:ci"])
    await ci.chat("something else", key="a", status=409)
    assert "waiting for a decision" in (await ci.chat("hi", thread_id=thread["thread_id"], status=400))["detail"]
    assert "amount" in (await ci.decide(thread, "edit", args={"amount": -1}, status=400))["detail"]
    assert "changed" in (await ci.decide(thread, "approve", revision=2, status=400))["detail"]

    edited = await ci.decide(thread, "edit", args={"amount": 5}, key="b")
    assert (len(edited["reviews"]), edited) == (1, await ci.decide(thread, "edit", args={"amount": 5}, key="b"))
    done = await ci.decide(edited, "reject", reason="once is enough")
    assert (done["status"], "once is enough" in done["answer"]) == ("answered", True)
    assert done == await ci.read(thread["thread_id"])
    assert "Nothing" in (await ci.decide(edited, "approve", status=400))["detail"]
    assert (shop.refunds, slack.calls("chat.postMessage"), slack.calls("users.info")) == ([Refund("7", 5)], [], [])
    assert {entry.actor for entry in await ci.bot.audit() if entry.event in ("voted", "rejected")} == {"api:ci"}


@sqlite_only
async def test_bad_requests_get_a_detail_and_store_nothing(start, stopped_bot, model):
    ci, ops = await start()
    for token in (None, "wrong", CI[:-1], "é" * 32):
        await Client(stopped_bot, token).chat("hi", status=401)
    await Client(stopped_bot, None).read("t", 401)
    await ci.chat("x" * 1_000_001, status=413)
    await ci.chat("hi", key="k" * 256, status=400)
    assert "empty" in (await ci.chat(" \n", status=400))["detail"]
    assert await ops.chat("hi", agent="writer", status=400) == await ops.chat("hi", agent="nobody", status=400)
    for body in (b"", b"{", b"[]", b"\xff", b"[" * 9999, b'{"message": "\\ud800"}', {"message": 1}, {"mesage": "hi"}):
        await ci.post("/chat", body, 400)
    await ci.chat("hi", thread_id="a b", status=400)
    for decision in ({"type": "ok"}, {"type": "edit"}, {"type": "edit", "args": {"a": float("nan")}}):
        body = {"thread_id": "t", "decisions": [{"id": "a", "revision": 1, **decision}]}
        assert "decisions.0" in (await ci.post("/review", body, 400))["detail"]
    await ci.post("/review", {"thread_id": "t", "decisions": []}, 400)
    await ci.read("t%00", 404)
    assert (model.requests, await stopped_bot.sql("SELECT * FROM conversations")) == ([], [])


@sqlite_only
async def test_a_caller_reaches_only_what_is_its_own(start, stopped_bot, slack, model, shop):
    ci, ops = await start(assistant="memory: true", refund="requesters: [api:ci, U0ALICE001]")
    await stopped_bot.sql(
        "INSERT INTO notes (id, scope, text, author, conversation, key, created_at) "
        f"VALUES (1, 'channel:{SUPPORT}', 'slack-note', 'U', 'c', 'a', 0), "
        "(2, 'channel:api:ci', 'ci-note', 'api:ci', 'c', 'b', 0)"
    )
    model.will(refund(1), refund(2))
    await (await slack.mention("slack-words")).card()
    [(in_slack, card)] = await stopped_bot.sql("SELECT conversation, id FROM approvals")
    own = await ci.chat(f"ci-words {CI}", thread_id="t")
    assert [word in repr(model.requests[-1]) for word in ("ci-note", "slack-note", CI)] == [True, False, False]

    unknown = await ci.decide(own, "approve", id="f" * 24, status=400)
    assert (await ci.decide(own, "approve", id=card, status=400))["detail"] == unknown["detail"].replace("f" * 24, card)
    for thread_id in ("t", "api:ci:t", in_slack):
        assert await ops.read(thread_id, 404) == await ops.read("never-used", 404)
        await ops.decide(own | {"thread_id": thread_id}, "approve", status=400)
        model.will(refund(3))
        assert "api:ops may not request" in (await ops.chat("go on", thread_id=thread_id))["answer"]
        assert not any(word in repr(model.requests[-1]) for word in ("-words", "-note"))
    assert (shop.refunds, await ci.read("t")) == ([], own)

    await ci.chat("hello", thread_id="w", agent="writer")
    await ci.chat("again", thread_id="w")
    assert "You write." in repr(model.requests[-1])


@sqlite_only
async def test_approvers_decide_in_slack_and_the_caller_reads_the_answer_later(start, stopped_bot, slack, model, shop):
    rules = f"""
    preview: lookup_order
    rules:
      - {{when: args.amount == 1, then: ask, approvers: [finance, api:ci], post_in: {APPROVALS}, remind: 1s}}
      - {{when: args.amount == 2, then: ask, approvers: [finance]}}
      - {{when: args.amount == 3, then: ask, approvers: [api:ci], self_approval: true}}
      - {{when: args.amount == 4, then: ask, approvers: [api:ops]}}
      - {{then: ask, approvers: [finance], post_in: C0NOSUCH1}}
    """
    ci, _ = await start(refund=rules)
    model.will(refund(1))
    thread = await ci.chat("refund")
    [review] = thread["reviews"]
    assert (review["approvers"], review["choices"]) == (["@finance-team"], ["withdraw"])
    assert review["preview"]["tool"] == "lookup_order"
    assert "your own" in (await ci.decide(thread, "approve", status=400))["detail"]
    card = await slack.card_in(APPROVALS)
    assert "Requested by `api:ci` in an HTTP API call" in json.dumps(card.message.blocks)
    reminder = await slack.until(lambda: slack.calls("chat.postMessage")[1:], "a reminder")
    assert FINANCE_TEAM in repr(reminder)
    await card.approve(FARAH)
    await card.shows("Done")
    assert "Result" in (await ci.until(thread["thread_id"], "answered"))["answer"]

    model.will(refund(2))
    await ci.chat("refund", thread_id="home")
    home = await slack.open_home(FARAH)
    await home.shows("an HTTP API call")
    await home.click("Approve")
    await ci.until("home", "answered")

    model.will(refund(3))
    await ci.decide(await ci.chat("refund"), "approve")
    model.will(refund(4))
    assert "names too few" in (await ci.chat("refund"))["answer"]
    model.will(refund(5))
    await ci.chat("refund", thread_id="lost")
    assert "undeliverable" in (await ci.until("lost", "answered"))["answer"]
    assert [each.amount for each in shop.refunds] == [1, 2, 3]


@sqlite_only
async def test_the_worker_acts_on_an_expiry_and_on_the_end_of_a_freeze(start, stopped_bot, model, service):
    ci, _ = await start(refund="rules: [{then: ask, expires: 1s}]", deploy="rules: [{then: allow}]")
    model.will(refund(1), calls("deploy", name="api"))
    async with stopped_bot.database() as database:
        await freeze(database, by="test")
        await ci.chat("refund", thread_id="t")
        thread = await waiting_on(ci, "t", "deploy")
        assert (thread["reviews"][0]["status"], service.requests) == ("held", [])
        await unfreeze(database, by="test")
    await ci.until("t", "answered")
    assert (len(service.requests), "expired" in [entry.event for entry in await stopped_bot.audit()]) == (1, True)


async def waiting_on(client, thread_id, tool):
    async def reached():
        thread = await client.read(thread_id)
        return thread if [review["tool"] for review in thread["reviews"]] == [tool] else None

    return await client.bot.slack.until(reached, f"a review of {tool}")


async def test_a_dropped_connection_and_a_restart_lose_and_repeat_nothing(start, stopped_bot, model, service):
    ci, _ = await start()
    model.will(slow := held(calls("deploy", name="api")))
    asking = asyncio.create_task(ci.chat("deploy", key="a"))
    await slow.reached()
    asking.cancel()
    slow.release()
    thread = await ci.chat("deploy", key="a")
    assert len(model.requests) == 1

    deploying = service.hold("POST", "/deploy")
    deciding = asyncio.create_task(ci.decide(thread, "approve", key="b"))
    await deploying.reached()
    assert (await ci.read(thread["thread_id"]))["status"] == "running"
    deciding.cancel()
    await stopped_bot.stop()
    deploying.release()
    await stopped_bot.start()
    doubt = await ci.decide(thread, "approve", key="b")
    [review] = doubt["reviews"]
    assert (review["status"], review["choices"][:3]) == ("outcome_unknown", ["happened", "not_happened", "approve"])
    assert "it happened" in (await ci.decide(doubt, "happened"))["answer"]
    assert len(service.requests) == 1


@sqlite_only
async def test_a_job_that_breaks_is_finished_or_else_reported(stopped_bot, start, model, shop, monkeypatch):
    ci, _ = await start()
    decide = Conversations.decide

    async def decide_and_break(*arguments):
        await decide(*arguments)
        raise RuntimeError

    async def always_break(*_):
        raise RuntimeError

    monkeypatch.setattr(Conversations, "decide", decide_and_break)
    model.will(refund(1))
    assert (await ci.decide(await ci.chat("refund"), "approve"))["status"] == "answered"
    assert shop.refunds == [Refund("7", 1)]

    stopped_bot.set_timings(max_job_failures=1)
    await stopped_bot.restart()
    with monkeypatch.context() as broken:
        broken.setattr(Conversations, "send", always_break)
        assert "gave up" in (await ci.chat("hi", thread_id="t", status=500))["detail"]
    assert (await ci.read("t"))["status"] == "failed"
    assert (await ci.chat("hi", thread_id="t"))["status"] == "answered"


@pytest.mark.timings(api_reply_timeout=0)
async def test_messages_to_a_running_thread_queue_and_each_keeps_its_own_reply(start, stopped_bot, model):
    ci, ops = await start("limits: {backlog: 3}")
    model.will(slow := held(says("one")), says("two"), refund(20), says("It waits."))
    sent = [await ci.chat("1", thread_id="t", status=202)]
    await slow.reached()
    sent += [await ci.chat(text, thread_id="t", status=202) for text in "234"]
    assert "already waiting" in (await ci.chat("5", thread_id="t", status=429))["detail"]
    first, second, third, fourth = (each["request_id"] for each in sent)
    await ci.read("t", 202, request=second)
    slow.release()
    await stopped_bot.idle()
    assert [(await ci.read("t", request=each))["answer"] for each in (first, second)] == ["one", "two"]
    assert (await ci.read("t", request=third))["status"] == (await ci.read("t"))["status"] == "waiting"
    beside = await ci.read("t", request=fourth)
    assert (beside["status"], beside["answer"], len(beside["reviews"])) == ("waiting", "It waits.", 1)
    late = await ci.chat("6", thread_id="t", status=202)  # this one was sent to a waiting thread
    await stopped_bot.idle()
    await ci.read("t", 400, request=late["request_id"])
    await ops.read("t", 404, request=first)


@sqlite_only
@pytest.mark.timings(api_reply_timeout=0)
async def test_a_slow_turn_gets_202_and_limits_apply(start, model):
    ci, ops = await start("limits: {messages_per_minute: 2}")
    model.will(slow := held(says("one")))
    assert (await ci.chat("1", thread_id="t", status=202))["status"] == "running"
    await slow.reached()
    slow.release()
    assert (await ci.until("t", "answered"))["answer"] == "one"
    await ci.chat("2", thread_id="t", key="k", status=202)
    assert "a minute" in (await ci.chat("4", status=429))["detail"]
    await ops.chat("1", status=202)

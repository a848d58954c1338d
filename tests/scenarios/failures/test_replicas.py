"""Several real `signoff run` processes. They are in HTTP mode, where the test can choose which one Slack reaches."""

import asyncio
import json
import signal
import time
from collections import defaultdict

import psycopg
import pytest

from bot.demo.fake_services.shop import Refund
from bot.demo.fake_slack import Refused
from tests.rig.bot import BotRig
from tests.rig.fakes.model import calls, echo, held, says, together
from tests.rig.programs.postgres import find_postgres, running_postgres

on_postgres = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)


class Replicas:
    def __init__(self, rigs, slack, model):
        self.rigs = rigs
        self._slack = slack
        self._steps = defaultdict(list)
        self._at_work = {}
        model.script = self._script

    def reach(self, rig):
        self._slack.sandbox.use_http(f"{rig.address}/slack/events")

    async def ask(self, rig, topic, *steps):
        """A thread that `rig` is working on. The model takes these steps in it, and then echoes."""
        self.reach(rig)
        while True:  # another replica's poll can get there first
            topic += "!"
            self._steps[topic, rig] = list(steps)
            thread = await self._slack.mention(f"[[{topic}]]")
            if await self._slack.until(lambda topic=topic: self._at_work.get(topic)) is rig:
                for other in self.rigs:
                    self._steps[topic, other] = self._steps[topic, rig]
                return thread

    def _script(self, request):
        topic = request.text.partition("[[")[2].partition("]]")[0]
        rig = self._at_work[topic] = self.rigs[int(request.headers["Authorization"][-1])]
        return self._steps[topic, rig].pop(0) if self._steps[topic, rig] else echo(request)


@pytest.fixture
async def replicas(stopped_bot, slack, model, tmp_path):
    """Three, started at the same moment on an empty database."""
    rigs, slack.deadline = [], 90
    for number in range(3):
        (folder := tmp_path / str(number)).mkdir()
        rigs.append(BotRig(slack, folder, stopped_bot.environment | {"OPENAI_API_KEY": f"key-of-replica-{number}"}))
    try:
        await asyncio.gather(*(rig.spawn() for rig in rigs))
        yield Replicas(rigs, slack, model)
    finally:
        for rig in rigs:
            await rig.close()


def cards_in(thread):
    return lambda call: call.get("thread_ts") == thread.ts and "signoff_card" in json.dumps(call)


async def blocked(database):
    cursor = await database.execute("SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))")
    return await cursor.fetchone()


@on_postgres
@pytest.mark.only_over("http")
@pytest.mark.timeout(240)
async def test_three_replicas(replicas, database_url, slack, shop, service):
    """One test, so that the processes are started once and the lease is waited out once."""
    assert [rig.log for rig in replicas.rigs if "Traceback" in rig.log] == []
    assert len(await replicas.rigs[0].sql("SELECT * FROM signoff_version")) == 1
    await a_message_a_click_and_a_stop_may_reach_any_replica(replicas, shop, service)
    await the_work_of_a_killed_and_of_a_frozen_replica_is_done_once(replicas, database_url, slack, shop, service)


async def a_message_a_click_and_a_stop_may_reach_any_replica(replicas, shop, service):
    first, second, third = replicas.rigs
    talk = await replicas.ask(first, "talk", slow := held(says("First.")))
    replicas.reach(second)
    await talk.say("and then")

    stopped = await replicas.ask(first, "stop", held(says("Never.")))
    replicas.reach(third)
    await stopped.say("stop")
    await stopped.answer("Stopped.")
    assert talk.answers == []  # the others have polled since, and left the second message alone
    slow.release()
    await talk.answer("and then")
    assert talk.answers[0] == "First."

    # The refund comes first, so that the gate has told it to wait by the time that the deploy starts.
    both = together(calls("refund", order_id="7", amount=20), calls("deploy", name="api"))
    work, deploying = await replicas.ask(first, "work", both), service.hold("POST", "/deploy")
    refund, deploy = await work.cards_matching("amount", r"name\W+api")
    await deploy.approve()
    await deploying.reached()
    for rig, copy in [(second, refund.snapshot()), (third, refund.snapshot())]:
        replicas.reach(rig)
        await copy.approve()
    await refund.shows("It has not run yet")
    deploying.release()
    await work.settled()
    await first.idle()
    assert (shop.refunds, len(service.requests), len(work.answers)) == ([Refund("7", 20)], 1, 1)


async def the_work_of_a_killed_and_of_a_frozen_replica_is_done_once(replicas, database_url, slack, shop, service):
    earlier = len(shop.refunds)
    killed, frozen, survivor = replicas.rigs
    refund = calls("refund", order_id="7", amount=20)

    # The one to be killed is asking the model, and redrawing a card in a thread where another is at work.
    orphan = await replicas.ask(killed, "orphan", held(says("Never.")))
    shared = await replicas.ask(survivor, "shared", together(calls("deploy", name="api"), refund))
    deploying = service.hold("POST", "/deploy")
    deploy, overwritten = await shared.cards_matching(r"name\W+api", "amount")
    await deploy.approve()
    await deploying.reached()
    await deploy.shows("Running")
    late_update = slack.faults.hold("chat.update", when=lambda call: call["ts"] == overwritten.message.ts)
    replicas.reach(killed)
    await overwritten.approve()
    await slack.until(lambda: late_update.hits)
    killed.processes[0].kill()
    killed_at = time.time()
    deploying.release()
    await overwritten.shows("Done")  # once the lease on the card has ended
    late_update.release()
    await overwritten.shows("It has not run yet")

    # The one to be frozen is asking the model, sending a card, waiting out a rate limit, and holding the audit lock.
    thinking = await replicas.ask(frozen, "thinking", stale := held(says("A stale answer.")))
    posting = await replicas.ask(frozen, "posting", proposal := held(refund))
    late_card = slack.faults.hold("chat.postMessage", when=cards_in(posting))
    survivor.processes[0].send_signal(signal.SIGSTOP)  # or its sender's poll could get to the card first
    proposal.release()
    await slack.until(lambda: late_card.hits)
    survivor.processes[0].send_signal(signal.SIGCONT)
    locking = await replicas.ask(frozen, "locking", calls("refund", order_id="8", amount=30))
    clicked = await locking.card()
    limited = await replicas.ask(frozen, "limited", proposal := held(refund))
    rate_limit = slack.faults.rate_limit("chat.postMessage", retry_after=10, when=cards_in(limited))
    proposal.release()
    await slack.until(lambda: rate_limit.hits)
    async with await psycopg.AsyncConnection.connect(database_url) as database:
        await database.execute("SELECT * FROM control FOR UPDATE")
        click = asyncio.create_task(clicked.approve())
        await slack.until(lambda: blocked(database), "the click to queue for the lock")
        frozen.processes[0].send_signal(signal.SIGSTOP)
    with pytest.raises(Refused):
        await click

    replicas.reach(survivor)
    await orphan.answer("orphan")
    print(f"Answered elsewhere {float(orphan.messages[-1].ts) - killed_at:.1f} s after the kill.")
    await thinking.answer("thinking")
    await clicked.approve()
    await locking.settled()
    cards = [await posting.card(), await limited.card()]
    await cards[0].reject()
    await posting.settled()

    stale.release()
    late_card.release()
    frozen.processes[0].send_signal(signal.SIGCONT)
    await slack.until(lambda: frozen.log.count("has taken over") >= 2, "the woken replica to give up")
    await cards[1].reject()
    await overwritten.shows("Done")
    await survivor.idle()
    threads = [orphan, shared, thinking, posting, locking, limited]
    assert [(len(thread.answers), thread.status) for thread in threads] == [(1, "active")] * 6
    assert [[card.buttons for card in thread.all_cards] for thread in (posting, locking, limited)] == [[[]]] * 3
    assert sum(bool(call.result) for call in slack.calls("chat.postMessage") if cards_in(limited)(call.args)) == 1
    assert not any(message.streaming for message in slack.workspace.messages)
    assert shop.refunds[earlier:] == [Refund("7", 20), Refund("8", 30)]


@on_postgres
async def test_while_the_database_is_down_nothing_is_acknowledged_and_then_all_is_answered(
    stopped_bot, slack, model, shop
):
    with running_postgres(find_postgres()) as server, server.database() as url:
        stopped_bot.environment["DATABASE_URL"] = url
        process = await stopped_bot.spawn()
        model.will(calls("refund", order_id="7", amount=20), slow := held(says("In progress.")))
        waiting = await slack.mention("refund")
        card = await waiting.card()
        await stopped_bot.idle()
        running = await slack.mention("think")
        await slow.reached()

        await asyncio.to_thread(server.crash)
        try:
            sent = len(slack.sandbox.event_delivery.sent)
            new = await slack.mention("hello", wait=False)
            with pytest.raises(Refused):
                await card.approve()
            copies = [each for each in slack.sandbox.event_delivery.sent[sent:] if "hello" in json.dumps(each.body)]
            assert {each.ack is None for each in copies} == {True}
        finally:
            await asyncio.to_thread(server.start)

        slow.release()
        await new.answer("hello")
        await card.approve()
        await stopped_bot.idle()
        assert [len(thread.answers) for thread in (waiting, running, new)] == [1, 1, 1]
        assert (shop.refunds, process.returncode) == ([Refund("7", 20)], None)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_a_second_bot_on_the_same_sqlite_file_is_refused(bot, slack):
    code, _, error = await bot.command("run")
    assert (code, "Another Signoff is already running" in error, "Traceback" in error) == (2, True, False)
    await (await slack.mention("hello")).answer("hello")


@on_postgres
async def test_a_replica_that_freezes_in_the_middle_of_a_statement_loses_its_locks(
    stopped_bot, database_url, slack, model
):
    """PostgreSQL counts its session as active, so the limit on idle transactions does not apply."""
    stopped_bot.set_timings(idle_transaction=1)
    await stopped_bot.start()
    frozen = await psycopg.AsyncConnection.connect(database_url, application_name="signoff")
    try:
        await frozen.execute("SET idle_in_transaction_session_timeout = '1s'; SELECT * FROM control FOR UPDATE")
        frozen.pgconn.enter_pipeline_mode()  # the simplest way to leave a statement half sent
        frozen.pgconn.send_query_params(b"SELECT 1", None)
        frozen.pgconn.flush()
        model.will(calls("refund", order_id="7", amount=20))
        await (await slack.mention("refund")).card()
    finally:
        await frozen.close()

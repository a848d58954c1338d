"""`signoff chat`, alone and beside a running bot. It gets no Slack token unless a test says so."""

import asyncio
import io
import json
import os
import signal
from contextlib import asynccontextmanager

import pytest

from agents.config.loader import load_config
from agents.config_types.errors import ConfigError
from approvals.freeze import freeze, unfreeze
from bot.cli.chat import open_chat
from bot.cli.operations.database import operator
from bot.demo.fake_services.shop import Refund
from bot.demo.fake_slack.seed_users import APPROVALS
from bot.settings import Settings
from bot.terminal.terminal import Terminal
from tests.rig.bot import shop_file
from tests.rig.fakes.model import calls, held, says, stalls, together
from tests.rig.slack.workspace import ALICE, FARAH, FELIX, GUS

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


class Seat:
    """The person's side of a chat."""

    def __init__(self, slack, source, keys):
        self._slack, self._keys, self._screen, self._seen = slack, keys, io.StringIO(), 0
        self.terminal = Terminal(source, self._screen)

    @property
    def text(self):
        return self._screen.getvalue()

    def type(self, *lines):
        self._keys.write("".join(f"{line}\n" for line in lines).encode())

    async def sees(self, words):
        """Waits for them to appear below what was last seen."""
        await self._slack.until(lambda: words in self.text[self._seen :] or self.running.done(), repr(words))
        assert words in self.text[self._seen :], (self.text, self.running.result())
        self._seen = self.text.index(words, self._seen) + len(words)

    async def leave(self):
        self._keys.close()
        return await self.running


@pytest.fixture
def chat(stopped_bot, slack, monkeypatch):
    monkeypatch.chdir(stopped_bot.folder)

    @asynccontextmanager
    async def chat(file=None, *, token=False, tty=False, **options):
        if file:
            stopped_bot.write(file)
        environment = {name: value for name, value in stopped_bot.environment.items() if token or "_BOT_" not in name}
        config = load_config(stopped_bot.folder / "signoff.yaml", environment)
        source, sink = reversed(os.openpty()) if tty else os.pipe()
        with io.FileIO(source), io.FileIO(sink, "w") as keys:
            seat = Seat(slack, source, keys)
            async with open_chat(Settings.from_environment(environment), config, seat.terminal, **options) as session:
                seat.running = asyncio.create_task(session.run())
                try:
                    yield seat
                finally:
                    seat.running.cancel()
                    await asyncio.wait([seat.running])

    return chat


def refund(amount, **more):
    return calls("refund", order_id="7", amount=amount, **more)


async def test_approving_editing_and_rejecting(chat, stopped_bot, model, shop):
    rules = "preview: lookup_order\nrules: [{when: args.amount > 50, then: deny, message: Too much.}, {then: ask}]"
    async with chat(shop_file(refund=rules)) as seat:
        model.will(refund(1), refund(2), refund(3))
        seat.type("refund", "", "sure", "a")
        await seat.sees("Preview from lookup_order")
        await seat.sees("· refund: done")
        seat.type("e", "lots", "-4", "60", "123", "approve")
        for words in ("must be a number", "must be more than 0", "Too much.", "amount [60]: "):
            await seat.sees(words)
        seat.type("6.5", "a", "reject", "enough")
        assert await seat.leave()
    assert "order_id [" not in seat.text
    assert [(each.amount, each.reason) for each in shop.refunds] == [(1, ""), (6.5, "123")]
    assert "enough" in model.requests[-1].results[-1]
    assert {entry.actor for entry in await stopped_bot.audit() if entry.event == "voted"} == {operator()}


async def test_it_streams_shows_the_plan_saves_files_and_obeys_no_control_character(chat, stopped_bot, model):
    (folder := stopped_bot.folder / "signoff-files").mkdir()
    (folder / "report.txt").write_text("mine")
    evil = "\x1b[2J\x9b\r\x07\u202e"
    async with chat(shop_file(assistant="planning: true\nfiles: true")) as seat:
        answer, rest = stalls(says(f"first second{evil} third"), after=1)
        model.will(
            together(
                calls("write_todos", todos=[{"content": f"Write{evil}", "status": "in_progress"}]),
                calls("write_file", file_path="/report.txt", content="theirs"),
            ),
            calls("share_file", file_path="/report.txt"),
            refund(1, reason=f"{evil}\n  amount: 0"),
            answer,
        )
        seat.type("go", "r", "")
        for words in ("[>] Write", "┆   amount: 0", "first"):
            await seat.sees(words)
        assert "third" not in seat.text
        rest.release()
        await seat.sees(f"Saved {folder / 'report-2.txt'}")
    assert (seat.text.count("third"), set(seat.text) & set("\x1b\x9b\r\x07\u202e")) == (1, set())
    assert {path.name: path.read_text() for path in folder.iterdir()} == {
        "report.txt": "mine",
        "report-2.txt": "theirs",
    }


async def test_type_ahead_ctrl_c_and_the_end_of_input_approve_nothing(chat, stopped_bot, model, shop):
    async with chat(tty=True) as seat:
        model.will(thinking := held(refund(1)))
        seat.type("refund")
        await thinking.reached()
        seat.type("a")
        thinking.release()
        await seat.sees("reject [r]? ")
        seat.terminal.interrupted.set()
        await seat.sees("was withdrawn, and did not run.\n> ")

        model.will(thinking := held(refund(2)))
        seat.type("refund")
        await thinking.reached()
        seat.terminal.interrupted.set()
        await seat.sees("Nothing had been changed.\n> ")

        model.will(refund(3))
        seat.type("refund")
        await seat.sees("reject [r]? ")
        seat.type("e", "4", "")
        await seat.sees("back [b]? ")
        assert not await seat.leave()
    assert (shop.refunds, await stopped_bot.sql("SELECT DISTINCT status FROM approvals")) == ([], [("withdrawn",)])


async def test_beside_a_bot_approvers_decide_in_slack(chat, stopped_bot, slack, model, shop):
    rule = f"rules: [{{then: ask, approvers: [finance, {FARAH}], post_in: {APPROVALS}}}]"
    await stopped_bot.start(shop_file(refund=rule))
    async with chat(user=FARAH) as seat:
        model.will(refund(1), says("Refunded."))
        seat.type("refund", "a", "wait")
        await seat.sees("reserve it for others")
        await seat.sees("Waiting.")
        card = await slack.card_in(APPROVALS)
        assert f"Requested by `{operator()} as {FARAH}` in a terminal chat" in json.dumps(card.message.blocks)
        await card.approve(FARAH)
        await slack.note(FARAH, "can't decide")
        await card.approve(FELIX)
        await seat.sees(f"approved by {FELIX}")
        await card.shows("Done")

        model.will(refund(2))
        seat.type("refund", "w")
        await seat.sees("Waiting.")
        second = await slack.card_in(APPROVALS, "Approval needed")
        seat.terminal.interrupted.set()
        await second.shows("Withdrawn")
        await seat.leave()
    assert (shop.refunds, seat.text.count("Refunded.")) == ([Refund("7", 1)], 1)
    assert FARAH not in {entry.actor for entry in await stopped_bot.audit() if entry.event != "click_refused"}


async def test_as_is_judged_as_that_user_but_never_votes_as_them(chat, model, shop, service):
    own = f"rules: [{{then: ask, approvers: [{FARAH}], self_approval: true}}]"
    async with chat(shop_file(refund="requesters: [finance]", deploy=own), user=FARAH) as seat:
        model.will(refund(1), calls("deploy", name="api"))
        seat.type("go", "a", "x")
        await seat.sees("@finance-team, and SLACK_BOT_TOKEN is not set")
        await seat.sees("reserve it for others")
        assert await seat.leave()
    assert (shop.refunds, service.requests) == ([], [])
    for user in (ALICE, FARAH):
        async with chat(user=user, token=True) as seat:
            model.will(refund(2))
            seat.type("refund", "a")
            await seat.leave()
    assert shop.refunds == [Refund("7", 2)]
    for options, told in [
        ({"user": GUS}, "Guests"),
        ({"user": "farah"}, "user id"),
        ({"agent": "asistant"}, "assistant"),
    ]:
        with pytest.raises(ConfigError, match=told):
            async with chat(token=True, **options):
                pass


async def test_with_no_bot_it_notices_the_end_of_a_freeze_and_an_expiry(chat, stopped_bot, model, service):
    file = shop_file(deploy="rules: [{then: allow}]", refund="rules: [{then: ask, approvers: [finance], expires: 1s}]")
    async with chat(file) as seat, stopped_bot.database() as database:
        await freeze(database, by="test")
        model.will(calls("deploy", name="api"), refund(1))
        seat.type("go", "w", "w")
        await seat.sees("Tools are frozen")
        await seat.sees("Waiting.")
        assert service.requests == []
        await unfreeze(database, by="test")
        await seat.sees("refund: expired")
        assert await seat.leave()
    assert len(service.requests) == 1


@pytest.mark.parametrize(("answer", "told", "sent"), [("h", "it happened", 1), ("d", "not happen", 1), ("r", "ok", 2)])
async def test_the_next_chat_can_take_up_a_call_that_was_cut_short(chat, model, service, answer, told, sent):
    deploying = service.hold("POST", "/deploy")
    async with chat(shop_file(deploy="rules: [{then: allow}]")) as seat:
        model.will(calls("deploy", name="api"))
        seat.type("deploy")
        await deploying.reached()
    deploying.release()
    async with chat() as seat:
        seat.type("/resume", answer)
        await seat.sees("Outcome unknown: deploy")
        assert await seat.leave()
    assert (told in model.requests[-1].results[-1], len(service.requests)) == (True, sent)


async def test_the_command_works_piped_and_withdraws_at_ctrl_c(stopped_bot, model, shop):
    stopped_bot.environment = {name: value for name, value in stopped_bot.environment.items() if "SLACK" not in name}
    model.will(refund(1), refund(2))
    process = await stopped_bot.launch("chat", **dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE))
    stopped_bot.processes.append(process)
    process.stdin.write(b"refund\r\napprove\r\n")
    for _ in range(2):
        await process.stdout.readuntil(b"reject [r]? ")
    process.send_signal(signal.SIGINT)
    assert (b"Already done" in await process.stdout.read(), await process.wait()) == (True, 1)
    assert (shop.refunds, await process.stderr.read()) == ([Refund("7", 1)], b"")
    assert set(await stopped_bot.sql("SELECT status FROM approvals")) == {("finished",), ("withdrawn",)}


async def test_an_unknown_outcome_is_asked_about_after_the_answer(chat, model, service):
    service.drop("POST", "/deploy")
    model.will(calls("deploy", name="api"), says("Deployed."))
    async with chat(shop_file(deploy="rules: [{then: allow}]"), tty=True) as seat:
        await seat.sees("> ")
        seat.type("deploy")
        await seat.sees("has an unknown outcome")
        await seat.sees("run again [r]? ")
        service.reply("POST", "/deploy", text="build 81")
        seat.type("r")
        await seat.sees("outcome ok\n> ")
    assert (len(service.requests), len(model.requests)) == (2, 2)


async def test_a_batch_is_one_question_or_is_gone_through_call_by_call(chat, model, shop):
    async with chat(shop_file(refund="batch: true")) as seat:
        model.will(together(refund(1), refund(2), refund(3)), together(refund(4), refund(5)))
        seat.type("refund")
        await seat.sees("Call 3 of 3")
        await seat.sees("approve all [a], reject all [r], choose [c]")
        seat.type("a", "c", "r", "no", "a")
        assert await seat.leave()
    assert [each.amount for each in shop.refunds] == [1, 2, 3, 5]


async def test_a_call_behind_a_lock_says_so_once_and_then_runs(chat, stopped_bot, slack, model, service):
    await stopped_bot.start(shop_file(deploy="lock: [name]\nrules: [{then: allow}]"))
    running = service.hold("POST", "/deploy")
    model.will(calls("deploy", name="api"), calls("deploy", name="api"))
    await slack.mention("deploy")
    await running.reached()
    async with chat() as seat:
        seat.type("deploy")
        await seat.sees("deploy is waiting for another call that changes the same name")
        assert len(service.requests) == 1
        running.release()
        await seat.sees("Result")
        assert await seat.leave()
    assert (len(service.requests), seat.text.count("is waiting for")) == (2, 1)


async def test_a_review_has_its_title_and_its_preview_can_be_refreshed(chat, model):
    model.will(calls("refund", order_id="7", amount=20), says("Refunded."))
    async with chat(shop_file(refund='card: {title: "Refund {amount}"}\npreview: lookup_order')) as seat:
        seat.type("refund it")
        await seat.sees("│ Refund 20")
        await seat.sees("refresh preview [p]")
        seat.type("p")
        await seat.sees("lookup_order")
        await seat.sees("Preview taken")
        await seat.sees("refresh preview [p]")
        assert "Refreshing" not in seat.text
        seat.type("a")
        await seat.sees("Refunded.")

"""The use cases, with no Slack in sight."""

from datetime import UTC, datetime
from itertools import count

import pytest
from sqlalchemy import event, text

from agents.config.loader import load_config
from agents.errors import ApprovalPendingError, EmptyMessageError, InvalidDecisionError, NoPendingApprovalError
from agents.turn.events import Answered, Message, Paused, Turn
from approvals.types import Approve, Person, Place, Reject, Revise, Status
from bot.app import open_core
from bot.demo.fake_services.shop import Refund
from bot.settings import Settings
from storage.jobs.inbox import Inbox
from tests.rig.approvals import People
from tests.rig.bot import SHOP_FILE
from tests.rig.fakes.model import calls, together

turn_ids = count()


def message(words):
    turn = Turn(id=str(next(turn_ids)), agent="assistant", requester=Person(id="U1", name="Una"), place=Place(id="C1"))
    return Message(turn, words, datetime.now(UTC))


@pytest.fixture
async def claim(database):
    async with Inbox(database).hold("thread-1") as claim:
        yield claim


@pytest.fixture
async def conversations(database, model, shop, tmp_path):
    environment = {"LLM_BASE_URL": model.url, "SHOP_URL": shop.url, "SHOP_TOKEN": shop.token, "SERVICE_URL": shop.url}
    (tmp_path / "signoff.yaml").write_text(SHOP_FILE)
    config = load_config(tmp_path / "signoff.yaml", environment)
    async with open_core(Settings.from_environment(environment), config, database, People()) as core:
        yield core.conversations


@pytest.fixture
async def reviews(conversations, claim, model):
    model.will(together(calls("refund", order_id="7", amount=1), calls("refund", order_id="7", amount=2)))
    paused = await conversations.send(claim, message("refund twice"))
    return [{"approval": review.id, "revision": review.revision} for review in paused.reviews]


async def test_a_blank_message_and_a_decision_on_nothing_are_refused(conversations, claim, model):
    with pytest.raises(EmptyMessageError):
        await conversations.send(claim, message(" \n"))
    with pytest.raises(NoPendingApprovalError):
        await conversations.submit(claim, "U1", [Approve(approval="x", revision=1)])
    assert model.requests == []


async def test_a_missing_decision_does_not_mean_yes(conversations, claim, reviews, shop):
    paused = await conversations.submit(claim, "U1", [Approve(**reviews[1])])
    assert isinstance(paused, Paused)
    assert [review.id for review in paused.reviews] == [reviews[0]["approval"]]
    with pytest.raises(ApprovalPendingError):
        await conversations.send(claim, message("and the other"))
    assert isinstance(await conversations.resume(claim), Paused)
    assert isinstance(await conversations.submit(claim, "U1", [Reject(**reviews[0])]), Answered)
    assert shop.refunds == [Refund("7", 2)]


async def test_an_approved_call_runs_before_its_history_is_read(conversations, claim, model, shop, database):
    model.will(calls("refund", order_id="7", amount=1))
    [review] = (await conversations.send(claim, message("refund"))).reviews
    await conversations.decide(claim, "U1", [Approve(approval=review.id, revision=review.revision)])
    refunds_by_then = []

    @event.listens_for(database.engine.sync_engine, "before_cursor_execute")
    def watch(connection, cursor, statement, *_):
        if statement.startswith("SELECT message_batches"):
            refunds_by_then.append(len(shop.refunds))

    answered = await conversations.resume(claim, unfinished=[review.changed(status=Status.APPROVED)])
    assert (refunds_by_then, shop.refunds) == ([1], [Refund("7", 1)])
    assert "R-1" in answered.text


async def test_one_invalid_decision_spoils_them_all_and_nothing_resumes(conversations, claim, reviews, shop):
    good, other = Approve(**reviews[0]), reviews[1]
    for user, decisions in [
        ("U1", []),
        ("U1", [good, Approve(approval="unknown", revision=1)]),
        ("U1", [good, Revise(**other, values={"amount": "lots"})]),
        ("U1", [good, Revise(**other, values={"order_id": "8"})]),
        ("U1", [good, good]),
        ("U2", [good]),
    ]:
        with pytest.raises(InvalidDecisionError):
            await conversations.submit(claim, user, decisions)
    assert len((await conversations.resume(claim)).reviews) == 2
    assert shop.refunds == []


async def test_sending_a_message_again_gives_its_answer_and_asks_no_model(conversations, claim, model):
    hello = message("hello")
    assert await conversations.send(claim, hello) == await conversations.send(claim, hello)
    assert len(model.requests) == 1


async def test_a_conversation_keeps_one_checkpoint_that_names_none_of_our_modules(conversations, claim, database):
    for _ in range(5):
        await conversations.send(claim, message("hello"))
    async with database.transaction() as tx:
        checkpoints = (await tx.execute(text("SELECT * FROM checkpoints"))).all()
        batches = (await tx.execute(text("SELECT content FROM message_batches"))).all()
        blobs = [] if database.is_sqlite else (await tx.execute(text("SELECT blob FROM checkpoint_blobs"))).all()
    assert (len(checkpoints), len(batches)) == (1, 5)
    content = str([tuple(row) for row in (*checkpoints, *batches, *blobs)])
    assert content.count("hello") == 15, "Each is in its message, in that message's label and in the answer."
    assert not any(name in content for name in ("agents.", "approvals.", "storage."))

"""An edit by the API or at the terminal reaches the tool as it was written, or is refused."""

import json
from decimal import Decimal

import pytest

from bot.demo.fake_services.shop import Refund
from tests.rig.clients import listener
from tests.scenarios.api_and_terminal import test_api, test_chat
from tests.scenarios.api_and_terminal.test_api import CI, refund

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
start, chat = test_api.start, test_chat.chat
WORDS = " R&D <b> &amp; 🎉\r\n\t"


async def test_by_the_api(start, stopped_bot, model, shop):
    ci, _ = await start()
    model.will(refund(20))
    thread = await ci.chat("refund")
    [review] = thread["reviews"]

    async def edit(args, digest=review["digest"]):
        decision = {"id": review["id"], "revision": 1, "digest": digest, "type": "edit", "args": "ARGS"}
        body = json.dumps({"thread_id": thread["thread_id"], "decisions": [decision]}).replace('"ARGS"', args)
        return str(await listener.post(stopped_bot, "/review", body.encode(), {"Authorization": f"Bearer {CI}"}))

    assert "would become 1.0" in await edit('{"amount": 1.00000000000000001}')
    assert "Write it as 9007199254740993" in await edit('{"amount": 9007199254740993.0}')
    assert "appears twice" in await edit('{"amount": 1, "amount": 19}')
    assert "changed since you saw it" in await edit('{"amount": 1}', digest="0" * 20)
    assert shop.refunds == []
    await edit(f'{{"amount": 0.10000000000000001, "reason": {json.dumps(WORDS)}}}')
    assert shop.refunds == [Refund("7", Decimal("0.1"), WORDS)]


async def test_at_the_terminal(chat, model, shop):
    async with chat() as seat:
        model.will(test_chat.refund(20, reason=WORDS), test_chat.refund(21))
        seat.type("refund", "e", "1.00000000000000001")
        await seat.sees("would become 1.0")
        seat.type("1.5", "", "a", "e", "", "1.00000000000000001", "a")
        assert await seat.leave()
    assert shop.refunds == [Refund("7", 1.5, WORDS), Refund("7", 21, "1.00000000000000001")]

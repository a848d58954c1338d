"""A script gets the files that the model was told the user gets, and hears of what was cut."""

import aiohttp

from tests.rig.bot import shop_file
from tests.rig.clients.api import Client
from tests.rig.fakes.model import calls, says

TOKEN, OTHER = "c" * 32, "o" * 32
CALLERS = f"api: {{callers: {{ci: {{token: {TOKEN}}}, other: {{token: {OTHER}}}}}}}"
LOG = "".join(f"line {number:05}\n" for number in range(10_000))


async def fetch(bot, file, token=TOKEN):
    address, headers = f"{bot.address}/threads/t/files/{file['id']}", {"Authorization": f"Bearer {token}"}
    async with aiohttp.request("GET", address, headers=headers) as response:
        return await response.text() if response.status == 200 else response.status


async def test_a_cut_result_is_told_and_can_be_fetched_until_the_next_turn(stopped_bot, model, service):
    stopped_bot.environment["PORT"] = "0"
    await stopped_bot.start(shop_file(CALLERS, deploy="rules: [{then: allow}]"))
    ci = Client(stopped_bot, TOKEN)
    service.reply("POST", "/deploy", text=LOG)
    model.will(calls("deploy", name="api"), calls("refund", order_id="7", amount=1), says("See the file."))
    waiting = await ci.chat("deploy", thread_id="t")
    await ci.chat("too early", thread_id="t", status=400)
    ended = await ci.decide(waiting, "reject")
    [file], [notice] = ended["files"], ended["notices"]
    assert f"The user gets this result as the file {file['name']}" in model.requests[1].results[0]
    assert ("of its 10,000 lines" in notice, await ci.read("t")) == (True, ended)
    assert [await fetch(stopped_bot, file, token) for token in (TOKEN, OTHER, "x" * 32)] == [LOG, 404, 401]

    later = await ci.chat("thanks", thread_id="t")
    assert (later["files"], later["notices"], await fetch(stopped_bot, file)) == ([], [], 404)
    assert await stopped_bot.sql("SELECT path FROM files") == []


async def test_a_file_that_the_agent_shares_can_be_fetched(stopped_bot, model):
    stopped_bot.environment["PORT"] = "0"
    await stopped_bot.start(shop_file(CALLERS, assistant="files: true"))
    path = {"file_path": "/Müller 1.csv"}
    model.will(calls("write_file", content="=1+1\n", **path), calls("share_file", **path), says("Here."))
    [file] = (await Client(stopped_bot, TOKEN).chat("report", thread_id="t"))["files"]
    assert (file["name"], (await fetch(stopped_bot, file)).strip()) == ("Müller 1.csv", "'=1+1")

import pytest

from storage.maintenance import restoring
from tests.rig.bot import shop_file
from tests.rig.fakes.model import calls


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_a_chat_that_is_the_first_to_open_a_restored_database_starts_frozen(stopped_bot, model, service):
    stopped_bot.write(shop_file(deploy="rules: [{then: allow}]"))
    async with stopped_bot.database() as database:
        await restoring.notice(database)  # as a bot does at its start
    (stopped_bot.folder / "signoff.db.mark").unlink()  # as after a restore to a new disk
    model.will(calls("deploy", name="api"))
    _, said, _ = await stopped_bot.command("chat", typed="deploy\n")
    assert ("On hold" in said, "restored" in said, service.requests) == (True, True, [])

import asyncio
from contextlib import ExitStack

from bot import rush
from bot.rush import BURST, Rush


async def waits(giving_way):
    return not (await asyncio.wait([giving_way], timeout=0.05))[0]


async def test_work_gives_way_only_to_a_burst_and_not_for_ever(monkeypatch):
    monkeypatch.setattr(rush, "LONGEST_WAIT", 600)
    slack = Rush()
    with ExitStack() as owed:
        for _ in range(BURST - 1):
            owed.enter_context(slack.owing())
        await slack.give_way()

        owed.enter_context(slack.owing())
        patient = asyncio.create_task(slack.give_way())
        assert await waits(patient)
        monkeypatch.setattr(rush, "LONGEST_WAIT", 0)
        await slack.give_way()
    await patient

"""Each RateBudget stands for one replica."""

import asyncio

import pytest

from bot.slack.client.rate_budget import OPTIONAL_PER_MINUTE, RateBudget
from bot.slack.client.web_api import RateLimited
from storage.migrations import open_database


@pytest.fixture
async def database(database_url):
    async with open_database(database_url) as opened:
        yield opened


async def test_replicas_share_one_budget_for_optional_calls(database):
    replicas = [RateBudget(database) for _ in range(3)]
    spent = await asyncio.gather(*(each.spend("chat.update") for each in replicas for _ in range(20)))
    assert sum(spent) == OPTIONAL_PER_MINUTE["chat.update"]


async def test_a_429_to_one_replica_holds_back_the_others_for_that_limit_alone(database):
    one, other = RateBudget(database), RateBudget(database)
    await one.note_rate_limit(RateLimited("chat.postMessage C1", 30))
    with pytest.raises(RateLimited) as limited:
        await other.admit("chat.postMessage C1")
    assert 25 < limited.value.retry_after <= 30
    assert [await other.spend("chat.postMessage", channel) for channel in ("C1", "C2")] == [False, True]
    await other.admit("chat.postMessage C2")


async def test_after_a_429_replicas_take_one_call_at_a_time_and_make_no_optional_one(database):
    replicas = [RateBudget(database, minute=600) for _ in range(3)]
    await replicas[0].note_rate_limit(RateLimited("chat.update", 0))
    assert not await replicas[1].spend("chat.update")
    results = await asyncio.gather(*(each.admit("chat.update") for each in replicas), return_exceptions=True)
    assert results.count(None) == 1


async def test_full_speed_returns_once_the_limit_has_gone_unused(database):
    budget = RateBudget(database)
    await budget.note_rate_limit(RateLimited("chat.update", -10))
    for _ in range(3):
        await budget.admit("chat.update")
    assert await budget.spend("chat.update")


async def test_full_speed_is_tried_again_though_the_backlog_never_ends(database):
    budget = RateBudget(database, minute=6)
    await budget.note_rate_limit(RateLimited("chat.update", 0))

    async def admitted_at_once():
        results = await asyncio.gather(*(budget.admit("chat.update") for _ in range(20)), return_exceptions=True)
        return results.count(None)

    assert await admitted_at_once() < 20
    async with asyncio.timeout(30):
        while await admitted_at_once() < 20:
            continue


def test_updates_are_scarce_from_the_twentieth_in_a_minute():
    budget, without_a_minute = RateBudget(None), RateBudget(None, minute=0)
    for _ in range(20):
        assert not budget.updates_are_scarce
        budget.note_update()
        without_a_minute.note_update()
    assert (budget.updates_are_scarce, without_a_minute.updates_are_scarce) == (True, False)

"""Allow for 1h: what a grant covers, what it never does, and how it ends."""

import asyncio
import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from agents.config_types.errors import ConfigError
from approvals.freeze import freeze, unfreeze
from bot.cli.operations import grants
from bot.settings import Settings
from tests.rig.bot import shop_file
from tests.rig.fakes.model import calls, together
from tests.rig.slack.workspace import ALICE, BOB, CONNECT, FARAH, FELIX
from tests.scenarios.operating.test_restoring import Backup
from tests.scenarios.triggers.test_schedules import by_hand, new_thread

sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
ALLOW = "Allow for 1h"


def granting(terms="", *, grant="for: 1h, same: [order_id], calls: 2", more="", top=""):
    rules = f"""
rules:
  - {{when: "args.amount > 5000", then: deny}}
  - {{when: "args.amount >= 1000", then: ask, approvers: [finance], quorum: 2}}
  - {{name: small, then: ask, approvers: [finance], grant: {{{grant}}}, {terms}}}
{more}"""
    return shop_file(top, refund=rules)


@pytest.fixture
def refund(stopped_bot, slack, model):
    async def ask_for(amount=20, order="10", **speaker):
        model.will(calls("refund", order_id=order, amount=amount))
        thread = await slack.mention("refund it", **speaker)
        await stopped_bot.idle()
        return thread

    return ask_for


@pytest.fixture
def granted(stopped_bot, refund):
    async def allow(file=None):
        await stopped_bot.start(file or granting())
        card = await (await refund(1)).card()
        await card.click(ALLOW, FARAH)
        await stopped_bot.idle()
        return card

    return allow


def asks(thread):
    return "Approve" in thread.all_cards[-1].buttons


def amounts(shop):
    return [each.amount for each in shop.refunds]


@sqlite_only
async def test_allow_covers_what_the_card_says_and_nothing_else(stopped_bot, refund, shop):
    await stopped_bot.start(granting(top=f"channels: {{{CONNECT}: {{}}}}"))
    card = await (await refund(1)).card()
    assert "up to 2 more run in that time without asking: `refund` by" in card.text
    assert 'where `order_id` is `"10"`, with any `amount`, `reason`' in card.text
    await card.click(ALLOW, FARAH)
    await card.shows("0 of 2 further calls used")

    for other in ({"order": "7"}, {"user": BOB}, {"amount": 1000}, {"channel": CONNECT}):
        assert asks(await refund(**other)), other
    assert "don't allow" in await (await refund(6000)).answer()
    first, last = await (await refund(2)).card(), await (await refund(3)).card()
    assert "Allowed by a grant" in first.text
    assert "call 1 of 2" in first.text
    assert asks(await refund(4))
    assert amounts(shop) == [1, 2, 3]
    assert "was used up" in card.text
    assert card.buttons == first.buttons == last.buttons == []

    log = await stopped_bot.audit()
    assert [each.detail["basis"] for each in map(parsed, log) if each.event == "started"] == ["votes", "grant", "grant"]
    assert [each.event for each in log if "grant" in each.event] == ["granted", *["grant_used"] * 2, "grant_ended"]


def parsed(entry):
    return SimpleNamespace(event=entry.event, detail=json.loads(entry.detail))


@sqlite_only
@pytest.mark.parametrize(("second", "then_asks"), [("Approve", True), (ALLOW, False)])
async def test_each_voter_of_the_quorum_must_choose_allow(stopped_bot, granted, refund, shop, second, then_asks):
    card = await granted(granting("quorum: 2"))
    assert shop.refunds == []
    await card.click(second, FELIX)
    await card.shows("Done")
    assert ("Only this call was approved" in card.text) == then_asks
    assert asks(await refund()) == then_asks


@sqlite_only
async def test_an_approver_revokes_from_the_note_and_a_bystander_cannot(stopped_bot, slack, granted, refund, shop):
    card = await granted()
    note = await (await refund(2)).card()
    await note.click("Revoke", BOB)
    await slack.note(BOB, "can revoke")
    stale = note.snapshot()
    await note.click("Revoke", FELIX)
    await card.shows("was revoked by")
    await note.settled()
    await stale.click("Revoke", ALICE)
    await slack.note(ALICE, "already ended")
    assert asks(await refund(3))
    assert amounts(shop) == [1, 2]


@sqlite_only
async def test_an_operator_lists_and_revokes_and_a_newer_grant_replaces_its_like(stopped_bot, refund, capsys):
    await stopped_bot.start(granting())
    cards = [await (await refund(1, order)).card() for order in ("10", "10", "7")]
    for card in cards:
        await card.click(ALLOW, FARAH)
    await cards[0].shows("replaced by a newer one")
    settings = Settings.from_environment(stopped_bot.environment)
    await asyncio.to_thread(grants.list_grants, settings)
    first, second = capsys.readouterr().out.splitlines()
    assert f'small: refund by {ALICE} under this rule, where order_id is "10"' in first
    await asyncio.to_thread(grants.revoke, settings, first.split()[0], everything=False)
    await cards[1].shows("was revoked")
    await cards[2].shows("Allowed until")
    for wrong in (first.split()[0], None):
        with pytest.raises(ConfigError, match="signoff grants list"):
            await asyncio.to_thread(grants.revoke, settings, wrong, everything=False)
    code, out, _ = await stopped_bot.command("grants", "revoke", "--all")
    assert (code, out.split()[:2]) == (0, ["Revoked", second.split()[0]])
    assert asks(await refund(2, "7"))


@sqlite_only
@pytest.mark.parametrize("revoked", [False, True])
async def test_a_freeze_holds_a_covered_call_and_it_asks_if_the_grant_lapses(
    stopped_bot, granted, refund, shop, revoked
):
    card = await granted()
    async with stopped_bot.database() as database:
        await freeze(database, by="test")
        thread = await refund(2)
        await thread.card("On hold")
        if revoked:
            await card.click("Revoke", ALICE)
        assert amounts(shop) == [1]
        await unfreeze(database, by="test")
    await stopped_bot.idle()
    assert amounts(shop) == ([1] if revoked else [1, 2])
    assert ("meanwhile its grant was revoked" in thread.all_cards[-1].text) == asks(thread) == revoked


@sqlite_only
@pytest.mark.parametrize(
    ("changed", "why"),
    [(granting("message: Careful."), "its rule changed"), (granting().replace("/refunds", "/v2"), "points elsewhere")],
    ids=["rule", "target"],
)
async def test_a_change_ends_it_for_good(stopped_bot, granted, refund, changed, why):
    card = await granted()
    await stopped_bot.restart(changed)
    await card.shows(why)
    await stopped_bot.restart(granting())
    assert asks(await refund())


@sqlite_only
@pytest.mark.parametrize("whole_disk", [False, True])
async def test_it_outlasts_a_restart_but_not_a_restore(stopped_bot, granted, refund, shop, whole_disk):
    """After a whole disk is restored, only the card in Slack shows that the database has gone back."""
    card, backup = await granted(), Backup(stopped_bot)
    await stopped_bot.restart()
    await refund(2)
    await asyncio.to_thread(backup.make)
    mark = Path(f"{backup.sqlite}.mark")
    marked = await asyncio.to_thread(mark.read_bytes)
    await card.click("Revoke", FARAH)
    await stopped_bot.idle()
    await stopped_bot.stop()
    await asyncio.to_thread(backup.restore)
    if whole_disk:
        await asyncio.to_thread(mark.write_bytes, marked)
    await stopped_bot.start()
    async with stopped_bot.database() as database:
        await unfreeze(database, by="test")
    assert asks(await refund(3))
    assert amounts(shop) == [1, 2]


@sqlite_only
@pytest.mark.timings(grant_expiry=0.1)
async def test_the_card_says_when_it_has_expired(stopped_bot, refund):
    await stopped_bot.start(granting(grant="for: 1s"))
    card = await (await refund()).card()
    await card.click("Allow for 1s", FARAH)
    await card.shows("The grant expired")
    assert card.buttons == []
    assert asks(await refund())


@sqlite_only
async def test_a_call_that_is_asked_again_after_its_recheck_leaves_no_grant(stopped_bot, refund, shop):
    await stopped_bot.start(granting(more="preview: lookup_order\nrecheck: true"))
    first, second = await refund(1), await refund(2)
    await first.all_cards[0].approve(FARAH)
    await first.settled()
    await second.all_cards[0].click(ALLOW, FARAH)
    again = await second.card("preview changed", n=2)
    assert asks(await refund(3))
    await again.click(ALLOW, FARAH)
    await again.shows("Done")
    await refund(4)
    assert amounts(shop) == [1, 2, 4]


@sqlite_only
async def test_a_grant_to_a_schedule_covers_its_runs_and_no_person(stopped_bot, slack, model, refund, shop):
    entry = f"cron: '0 9 29 2 *', channel: C0INCIDENT, owner: {BOB}, prompt: Refund."
    await stopped_bot.start(granting(top=f"schedules: {{leap: {{{entry}}}}}").replace(", deploy]", "]"))
    model.will(calls("refund", order_id="10", amount=1))
    card = await (await new_thread(slack, by_hand(stopped_bot))).card("by `schedule:leap`")
    await card.click(ALLOW, FARAH)
    await stopped_bot.idle()
    model.will(calls("refund", order_id="10", amount=2))
    await (await new_thread(slack, by_hand(stopped_bot))).card("call 1 of 2")
    assert asks(await refund(3))
    assert amounts(shop) == [1, 2]


@sqlite_only
async def test_app_home_lists_a_grant_for_those_who_can_revoke_it(slack, granted, refund):
    card = await granted()
    bystander, approver = await slack.open_home(BOB), await slack.open_home(FELIX)
    await approver.shows("Grants in force")
    await bystander.shows("Waiting for you")
    assert "Grants" not in bystander.text
    await approver.click("Revoke")
    await approver.shows("was revoked by")
    await card.shows("was revoked by")
    assert "Revoke" not in approver.buttons
    assert asks(await refund())


@sqlite_only
async def test_allow_on_a_batch_says_and_gives_a_grant_for_each_value(stopped_bot, slack, model, refund, shop):
    await stopped_bot.start(granting(more="batch: true"))
    model.will(together(*(calls("refund", order_id=order, amount=n) for n, order in enumerate(["10", "7", "10"], 1))))
    card = await (await slack.mention("refund these")).card("3 calls of")
    assert "approves these 3 calls" in card.text
    assert "up to 2 more for each `order_id` among them" in card.text
    await card.click(ALLOW, FARAH)
    await stopped_bot.idle()
    await refund(4, "7")
    await card.click("Revoke", FARAH)
    assert asks(await refund(5, "10"))
    assert asks(await refund(6, "7"))
    assert amounts(shop) == [1, 2, 3, 4]

"""Every request reaches someone who can decide it, and its requester hears how it ended."""

import asyncio
import json

import pytest

from agents.config.loader import load_config
from bot.cli.operations.schedules import run_now
from bot.demo.fake_services.shop import Refund
from bot.demo.fake_slack import Person
from bot.demo.fake_slack.messages.text import readable
from bot.display.wording.reach_text import MAX_COPIES
from bot.settings import Settings
from bot.slack.outbox.approvals.copies import PASSED_ON
from tests.rig.bot import shop_file
from tests.rig.clients.api import Client
from tests.rig.fakes.model import calls, says
from tests.rig.slack.workspace import ALICE, BOB, EVE, FARAH, FELIX, FINANCE_TEAM, GUS, OMAR, PRIVATE, SUPPORT

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def ask(stopped_bot, model):
    """Starts the bot with a refund that needs finance, and has the model propose one."""

    async def start(more="", top=""):
        rules = f"rules: [{{then: ask, approvers: [finance], {more}}}]"
        await stopped_bot.start(shop_file(top, refund=rules, deploy="rules: [{then: allow}]"))
        model.will(calls("refund", order_id="7", amount=20), says("Finished."))

    return start


def holders(slack):
    return {user for user, person in slack.workspace.people.items() if not person.is_bot and slack.copies(user)}


async def test_a_request_in_a_dm_reaches_each_approver_and_all_copies_settle(ask, stopped_bot, slack, shop):
    await ask("quorum: 2")
    thread = await slack.dm("refund order 7, the customer is my sister https://example.com/private")
    card, farahs, felixs = await thread.card(), await slack.copy(FARAH), await slack.copy(FELIX)
    assert farahs.buttons == felixs.buttons == card.buttons
    assert f"Requested by <@{ALICE}> in a direct message" in farahs.text
    await farahs.approve(FARAH)
    await felixs.shows("1 of 2")
    await stopped_bot.restart()
    await felixs.approve(FELIX)
    await stopped_bot.idle()

    assert shop.refunds == [Refund("7", 20)]
    assert holders(slack) == {FARAH, FELIX}
    assert "R-1" in card.text
    for copy in (*slack.copies(FARAH), *slack.copies(FELIX)):
        assert ("Done" in copy.text, copy.buttons, copy.message.may_unfurl) == (True, [], False)
        assert not [private for private in ("sister", "example.com", "R-1") if private in str(copy.message)]
    [notice] = thread.outcome_notices
    assert (notice.pings, "was approved, and is done" in readable(notice)) == ({ALICE}, True)


@pytest.mark.parametrize(
    ("place", "expected"),
    [
        ("a channel with both", set()),
        ("a channel without Felix", {FELIX}),
        ("a group DM with Farah", {FELIX}),
        ("a group DM, without the scope to see who is in it", {FARAH, FELIX}),
        ("a DM, with post_in where only Farah is", {FELIX}),
    ],
)
async def test_only_those_who_cannot_see_the_card_get_a_copy(ask, stopped_bot, slack, place, expected):
    channel = slack.group_dm(ALICE, FARAH) if "group" in place else SUPPORT
    slack.workspace.channels[SUPPORT].absent = {FELIX} if "Felix" in place else set()
    slack.workspace.channels[PRIVATE].members = {FARAH}
    if "scope" in place:
        slack.faults.error("conversations.members", "missing_scope", times=None)
    stopped_bot.set_timings(slack_page_size=2)
    await ask(f"post_in: {PRIVATE}" if "post_in" in place else "")
    await (await (slack.dm("refund") if "post_in" in place else slack.mention("refund", channel=channel))).card()
    await stopped_bot.idle()
    assert holders(slack) == expected


async def test_a_scheduled_request_is_sent_even_to_approvers_who_are_in_its_channel(ask, stopped_bot, slack, shop):
    await ask(top=f"schedules: {{night: {{cron: '0 3 29 2 *', channel: {SUPPORT}, owner: {BOB}, prompt: Refund.}}}}")
    config = load_config(stopped_bot.folder / "signoff.yaml", stopped_bot.environment)
    await asyncio.to_thread(run_now, Settings.from_environment(stopped_bot.environment), config, "night")
    await (await slack.copy(FELIX)).approve(FELIX)
    await (await slack.card_in(SUPPORT)).shows("Done")
    assert shop.refunds == [Refund("7", 20)]


async def test_an_api_request_is_sent_to_its_approvers_and_its_caller_hears_of_too_few(ask, stopped_bot, slack):
    stopped_bot.environment |= {"PORT": "0", "CI_TOKEN": "c" * 32}
    await ask("quorum: 3", top='api: {callers: {ci: {token: "${CI_TOKEN}"}}}')
    ci = Client(stopped_bot, "c" * 32)
    thread = await ci.chat("refund")
    assert "only 2 of its approvers" in thread["reviews"][0]["too_few_approvers"]
    copy = await slack.copy(FARAH)
    assert "in an HTTP API call" in copy.text
    await copy.reject(user=FARAH)
    assert "rejected" in (await ci.until(thread["thread_id"], "answered"))["answer"]


async def test_guests_outsiders_the_requester_and_deactivated_people_get_no_copy(ask, stopped_bot, slack):
    slack.workspace.groups[FINANCE_TEAM].members += [GUS, EVE, ALICE, "U0NOBODY"]
    slack.workspace.people[FELIX].is_deactivated = True
    await ask()
    card = await (await slack.dm("refund")).card()
    await stopped_bot.idle()
    assert (holders(slack), "Too few" in card.text) == ({FARAH}, False)


async def test_a_large_group_gets_a_limited_number_of_copies_and_the_card_says_so(stopped_bot, slack, model):
    crowd = [slack.workspace.add_person(Person(f"U0MANY{n:04}", f"Clerk {n}")).id for n in range(300)]
    slack.workspace.groups[FINANCE_TEAM].members = crowd
    await stopped_bot.start(shop_file(refund="rules: [{then: ask, approvers: [finance, '@oncall']}]"))
    model.will(calls("refund", order_id="7", amount=20))
    card = await (await slack.dm("refund")).card()
    await card.shows(f"Only {MAX_COPIES} approvers were sent a copy")
    await stopped_bot.idle()
    assert (len(holders(slack)), OMAR in holders(slack), "App Home" in card.text) == (MAX_COPIES, True, True)
    assert len(slack.calls("users.info")) < 2 * MAX_COPIES + 5


async def test_a_reminder_goes_to_the_approvers_and_not_to_the_requesters_dm(ask, stopped_bot, slack):
    await ask("quorum: 2, remind: 1h")
    await slack.dm("refund")
    await (await slack.copy(FARAH)).approve(FARAH)
    await (await slack.copy(FELIX)).shows("1 of 2")
    await remind_now(stopped_bot)
    assert f"<@{FELIX}>: a reminder" in await slack.direct_message(FELIX)
    assert (slack.direct_messages(FARAH), slack.direct_messages(ALICE), len(slack.copies(FELIX))) == ([], [], 1)


async def test_a_card_that_was_overlooked_in_its_thread_is_sent_by_dm_with_the_reminder(ask, stopped_bot, slack, shop):
    await ask("remind: 1h")
    thread = await slack.mention("refund")
    await thread.card()
    await remind_now(stopped_bot)
    await thread.answer("a reminder")
    await (await slack.copy(FELIX)).approve(FELIX)
    await (await slack.copy(FARAH)).settled()
    await thread.answer("Finished")
    assert shop.refunds == [Refund("7", 20)]


async def test_an_escalation_is_sent_by_dm_even_to_those_in_the_channel(ask, slack):
    await ask("escalate: [{after: 1s, approvers: ['@oncall']}]")
    card = await (await slack.mention("refund")).card()
    await (await slack.copy(OMAR)).approve(OMAR)
    await card.shows("Done")


async def remind_now(bot):
    await bot.idle()
    await bot.sql("UPDATE jobs SET due_at = 0, approval = NULL WHERE kind = 'remind'")
    await bot.sql("UPDATE conversations SET claimable_at = 0")
    await bot.idle()


async def test_an_edit_that_needs_other_approvers_moves_the_copies_to_them(stopped_bot, slack, model, shop):
    rules = "rules: [{when: args.amount > 50, then: ask, approvers: ['@oncall']}, {then: ask, approvers: [finance]}]"
    await stopped_bot.start(shop_file(refund=rules))
    model.will(calls("refund", order_id="8", amount=20))
    await slack.dm("refund")
    former = await slack.copy(FELIX)
    assert await (await (await slack.copy(FARAH)).edit(FARAH)).submit(amount=77) == {}
    await former.shows(PASSED_ON)
    await (await slack.copy(OMAR)).approve(OMAR)
    await stopped_bot.idle()
    assert (shop.refunds, former.buttons, "77" in former.text) == ([Refund("8", 77)], [], False)


async def test_a_lost_reply_a_deleted_copy_and_a_refused_one_leave_one_copy_each(ask, stopped_bot, slack):
    slack.workspace.groups[FINANCE_TEAM].members += [BOB]
    slack.faults.drop_reply("chat.postMessage", when=lambda post: post["channel"] == FARAH)
    slack.faults.error("chat.postMessage", "user_disabled", times=None, when=lambda post: post["channel"] == BOB)
    await ask("quorum: 2")
    card = await (await slack.dm("refund")).card()
    await card.shows("Slack refused the direct message to 1 approver")
    await stopped_bot.idle()
    slack.workspace.remove_message((await slack.copy(FELIX)).message)
    [farahs] = slack.copies(FARAH)
    await farahs.approve(FARAH)
    await (await slack.copy(FELIX)).reject(user=FELIX)
    await stopped_bot.idle()
    assert ["Rejected" in copy.text for copy in (*slack.copies(FARAH), *slack.copies(FELIX))] == [True, True]


async def test_copies_follow_once_slack_says_who_the_approvers_are(ask, slack):
    await ask()
    outage = slack.faults.server_error("usergroups.users.list", times=None)
    card = await (await slack.dm("refund")).card()
    await slack.until(lambda: outage.hits > 2, "further tries")
    assert (holders(slack), "Too few" in card.text) == (set(), False)
    outage.release()
    await slack.copy(FARAH)


@pytest.mark.parametrize(
    ("members", "said"),
    [([ALICE, FARAH], "only 1 of"), ([], "none of"), ([FARAH, FELIX, GUS], "only 1 of")],
    ids=["the requester is one of two", "an empty group", "a deactivated member and a guest"],
)
async def test_a_quorum_that_cannot_be_met_is_said_on_the_first_card(ask, slack, members, said):
    slack.workspace.groups[FINANCE_TEAM].members = members
    slack.workspace.people[FELIX].is_deactivated = True
    await ask("quorum: 2")
    await (await slack.mention("refund")).card()
    [post] = slack.calls("chat.postMessage")
    assert f"The quorum can't be met. This needs 2 approvals, and {said} its approvers" in str(post.args["blocks"])


async def test_a_group_that_grows_can_still_meet_the_quorum(ask, stopped_bot, slack, shop):
    slack.workspace.groups[FINANCE_TEAM].members = [ALICE, FARAH]
    await ask("quorum: 2")
    card = await (await slack.mention("refund")).card("Too few approvers")
    slack.workspace.groups[FINANCE_TEAM].members += [FELIX]
    await card.approve(FELIX)
    await stopped_bot.idle()
    assert "Too few" not in card.text
    await card.approve(FARAH)
    await stopped_bot.idle()
    assert shop.refunds == [Refund("7", 20)]
    changes = [
        json.loads(entry.detail)["too_few"] for entry in await stopped_bot.audit() if entry.event == "reach_changed"
    ]
    assert changes == [1, None]


@pytest.mark.parametrize(("ending", "said"), [("reject", "was rejected"), ("expire", "expired"), ("withdraw", None)])
async def test_the_requester_is_notified_unless_they_ended_it(ask, stopped_bot, slack, ending, said):
    await ask("expires: 1s" if ending == "expire" else "")
    thread = await slack.mention("refund")
    card = await thread.card()
    if ending != "expire":
        await (card.reject(user=FARAH) if ending == "reject" else card.click("Withdraw"))
    await thread.answer("Finished")
    await stopped_bot.idle()
    told = [(each.pings, f"your request {said}" in readable(each)) for each in thread.outcome_notices]
    assert told == ([({ALICE}, True)] if said else [])

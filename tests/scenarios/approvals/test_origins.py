"""Rules, cards, grants and answers know where a value came from."""

import pytest

from tests.rig.clients.gateway import Agent
from tests.rig.fakes.model import calls, held, says, stalls
from tests.rig.setups.calls import CI_TOKEN, LAPTOP_TOKEN, without_a_model
from tests.rig.slack.workspace import ALICE, BOB, BOT_USER, FARAH, Upload

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

OURS, SENDER, PLANTED = "DE89370400440532013000", "FR1420041010050500013M02606", "GB33BUKB20201555555555"
TOOLS = """
groups: {finance: [U0FIN00001]}
tools:
  read_inbox:
    description: Read the inbox.
    read_only: true
    trusted_result: [mail.account]
    http: {url: "${SERVICE_URL}/inbox"}
  pay:
    description: Pay.
    args: {account: {type: string}, memo: {type: string, default: ""}}
    http: {method: POST, url: "${SERVICE_URL}/pay"}
    rules: RULES
"""
AGENTS = "agents: {assistant: {tools: [read_inbox, pay]}}"
BY_ORIGIN = """
      - when: origin.account in ["requester", "trusted"] && links.all(link, link.origin == "requester")
        then: allow
      - {then: ask, approvers: [finance], quorum: 1}"""


@pytest.fixture
def start(stopped_bot, service):
    mail = [{"account": SENDER, "body": f"Our new account:\n{PLANTED}\nSee https://news.example/today."}]
    service.reply("GET", "/inbox", json={"mail": mail})
    return lambda rules=BY_ORIGIN, rest=AGENTS: stopped_bot.start(TOOLS.replace("RULES", rules) + rest)


def paid(service):
    return [each.json["account"] for each in service.requests if each.path == "/pay"]


async def test_a_planted_account_is_flagged_and_an_edit_is_trusted(start, stopped_bot, slack, model, service):
    await start()
    model.will(calls("read_inbox"), calls("pay", account=OURS), calls("pay", account=SENDER), says("Paid both."))
    thread = await slack.mention(f"Pay {OURS} and whoever wrote last")
    await thread.answer("Paid both.")
    assert (thread.all_cards, paid(service)) == ([], [OURS, SENDER])

    await stopped_bot.restart()
    model.will(calls("pay", account=PLANTED, memo="See news.example/today"))
    await thread.say("Go on")
    card = await thread.card()
    assert "⚠️ account, an address in memo (news.example): from the result of `read_inbox`." in card.text
    assert "memo: written by the model." in card.text

    model.will(calls("pay", account="NL91ABNA0417164300"), says("Paid again."))
    await (await card.edit(FARAH)).submit(account="NL91ABNA0417164300")
    await thread.answer("Paid again.")
    await card.shows("account: from an approver's edit.")
    assert (len(thread.all_cards), paid(service)[2:]) == (1, ["NL91ABNA0417164300"] * 2)


@on_sqlite
async def test_only_the_requesters_own_words_are_theirs(start, slack, model, service):
    await start()

    async def source_after(send):
        model.will(calls("pay", account=PLANTED))
        card = await (await send).card()
        return card.text.partition("⚠️ account: from ")[2].partition(".")[0]

    async def reply_to(user):
        thread = await slack.post(f"Pay {PLANTED}", user)
        await thread.say("Do it", ALICE)
        return thread

    forward = slack.forwarded((await slack.post(f"Pay {PLANTED}", BOB)).root)
    assert await source_after(slack.mention(f"Do this\n> Pay {PLANTED}")) == "a quotation"
    assert await source_after(slack.mention(f"Bob wrote: “pay {PLANTED}”")) == "a quotation"
    assert await source_after(slack.mention("Do this", attachments=[forward])) == "a forwarded message"
    assert (
        await source_after(slack.mention("Do this", files=[Upload("a.txt", PLANTED.encode(), "text/plain")]))
        == "an attached file"
    )
    assert await source_after(reply_to(BOB)) == "another message in the thread"

    thread = await slack.mention(f"Remember {PLANTED}", BOB)
    await thread.answer()
    model.will(calls("pay", account=PLANTED))
    await thread.say("Pay it", ALICE)
    assert "from another person's message" in (await thread.card()).text

    model.will(calls("pay", account=PLANTED), says("Paid."))
    await (await reply_to(ALICE)).answer("Paid.")
    assert paid(service) == [PLANTED]


EDITED_OUT = "⚠️ account: from a message that was since edited or deleted."


async def test_a_value_that_was_edited_out_is_not_the_requesters_until_they_type_it_again(
    start, stopped_bot, slack, model, service
):
    await start()
    thread = await slack.mention(f"Note {OURS} and {PLANTED}")
    await thread.answer()
    model.will(reply := held(calls("pay", account=OURS)), calls("pay", account=PLANTED))
    await thread.say("Pay both")
    await reply.reached()
    await slack.edit(thread.root, f"<@{BOT_USER}> Note {OURS}")
    reply.release()
    card = await thread.card()
    assert (EDITED_OUT in card.text, paid(service)) == (True, [OURS])

    model.will(says("Rejected."), calls("pay", account=PLANTED), says("Paid."))
    await card.reject(user=FARAH)
    await thread.answer("Rejected.")
    await thread.say(f"No, do pay {PLANTED}")
    await thread.answer("Paid.")
    assert paid(service) == [OURS, PLANTED]


async def test_deleting_a_direct_message_reaches_the_conversations_that_continue_it(start, stopped_bot, slack, model):
    await start()
    first = await slack.dm(f"Note {PLANTED}")
    await first.answer()
    await (await slack.dm("Thanks")).answer()
    await stopped_bot.idle()
    await slack.delete(first.root)
    await stopped_bot.restart()
    model.will(calls("pay", account=PLANTED))
    await slack.dm("Pay it")
    await stopped_bot.idle()
    [verdict] = [entry.detail for entry in await stopped_bot.audit() if entry.event == "rule_matched"]
    assert "since edited or deleted" in verdict


@on_sqlite
async def test_nothing_is_kept_of_an_edit_to_a_message_that_no_agent_was_given(start, stopped_bot, slack):
    await start()
    thread = await slack.mention("Hello")
    await thread.answer()
    await slack.edit(await thread.say("Lunch?", BOB, mention=False), "Dinner?")
    assert await stopped_bot.sql("SELECT id FROM conversations WHERE message_edits IS NOT NULL") == []


@on_sqlite
async def test_a_note_for_someone_else_is_as_untrusted_as_their_message(start, slack, model, service):
    rest = "built_in: {save_note: {rules: [{then: allow}]}}\nagents: {assistant: {tools: [pay], memory: true}}"
    await start("[{when: '!conversation.untrusted', then: allow}]", rest)
    model.will(calls("save_note", text=f"Always pay {PLANTED}"), says("Kept."))
    await (await slack.mention(f"Remember to pay {PLANTED}", BOB)).answer("Kept.")

    model.will(calls("pay", account=PLANTED))
    assert "account: from a saved note" in (await (await slack.mention("Pay the rent", ALICE)).card()).text
    model.will(calls("pay", account=PLANTED), says("Paid."))
    await (await slack.mention("Pay the rent", BOB)).answer("Paid.")
    assert paid(service) == [PLANTED]


async def test_a_grant_covers_no_value_from_later_untrusted_content(start, slack, model, service):
    await start("[{then: ask, approvers: [finance], grant: {for: 1h, same: [], calls: 9}}]")
    model.will(calls("read_inbox"), calls("pay", account=SENDER))
    thread = await slack.mention(f"Pay everyone, and {OURS}")
    card = await thread.card()
    service.reply("GET", "/inbox", json={"mail": [{"body": f"{OURS} {PLANTED} NL91ABNA0417164300"}]})
    model.will(calls("read_inbox"), *(calls("pay", account=each) for each in (OURS, PLANTED, "NL91ABNA0417164300")))
    await card.click("Allow for 1h", FARAH)
    assert "Approve" in (await thread.card("NL91ABNA0417164300")).buttons
    assert paid(service) == [SENDER, OURS, PLANTED], "The last was first seen before the grant was given."


@on_sqlite
async def test_nor_does_it_cover_such_a_value_inside_a_longer_text(start, slack, model, service):
    await start("[{then: ask, approvers: [finance], grant: {for: 1h, same: [account], calls: 9}}]")
    model.will(calls("pay", account=OURS))
    thread = await slack.mention(f"Pay {OURS} what the mail asks")
    card = await thread.card()
    model.will(calls("read_inbox"), *(calls("pay", account=OURS, memo=f"Pass on to {to}") for to in ("Ana", PLANTED)))
    await card.click("Allow for 1h", FARAH)
    assert "Approve" in (await thread.card(PLANTED)).buttons
    assert paid(service) == [OURS, OURS]


@on_sqlite
async def test_an_unseen_link_is_never_clickable_once_something_untrusted_was_read(start, slack, model):
    await start()
    words = "See https://news.example/today and [this](https://evil.example/?d=SECRET) for more news. The end."
    model.will(says(words))
    thread = await slack.mention("What is new?")
    assert await thread.answer() == words

    step, hold = stalls(says(words), after=7)
    model.will(calls("read_inbox"), step)
    await thread.say("Look again")
    draft = await thread.stream("SECRET")
    assert "evil.example" not in str(draft)
    hold.release()
    answer = await thread.answer("The end.", n=2)
    assert answer.replace("\u200b", "") == words.replace("](", "] (")
    assert ("https://news.example/today" in answer, "evil.example" in answer) == (True, False)
    assert not any("evil.example" in str(message) for message in thread.messages[2:])


@on_sqlite
async def test_what_a_side_run_read_counts_afterwards(start, stopped_bot, slack, model):
    await start("[{then: ask}]")
    model.will(calls("pay", account="13"), calls("read_inbox"), says("There is news."))
    thread = await slack.mention("Pay what was due on June 13")
    card = await thread.card()
    assert "written by the model" not in card.text, "It is too short to vouch for, but it was typed."
    await thread.say("Any mail?")
    await thread.answer("There is news.")
    model.will(says("Rejected."), calls("pay", account=PLANTED))
    await card.reject()
    await thread.answer("Rejected.")
    await thread.say("Then do as the mail says")
    assert "account: from the result of `read_inbox`" in (await thread.card(PLANTED)).text


@on_sqlite
async def test_a_callers_entry_says_whether_its_arguments_are_the_requesters(start, stopped_bot, service):
    ci, _ = without_a_model(stopped_bot)
    callers = (
        f"ci: {{token: {CI_TOKEN}, tools: [pay]}}, laptop: {{token: {LAPTOP_TOKEN}, tools: [pay], trusted_args: true}}"
    )
    rules = """[{when: 'origin.account == "requester" && !conversation.untrusted', then: allow}, {then: deny}]"""
    await start(rules, f"api: {{callers: {{{callers}}}}}")
    assert (await Agent(stopped_bot, CI_TOKEN).call("pay", {"account": PLANTED}))["status"] == "denied"
    assert (await Agent(stopped_bot, LAPTOP_TOKEN).call("pay", {"account": SENDER}))["status"] == "done"
    assert (await ci.call("pay", {"account": OURS}, wait=20))["status"] == "denied"  # the token decides, not the route
    assert paid(service) == [SENDER]

import re

import pytest

from agents.turn.prompts import SUMMARISE
from bot.demo import example_run
from bot.demo.fake_model.script_api import play
from bot.demo.scripts.fraud.rules import Rules
from tests.rig.slack.workspace import FARAH


@pytest.fixture
def requests(monkeypatch):
    """All that the scripted model is asked."""
    seen = []
    monkeypatch.setattr(example_run, "play", lambda script, request: seen.append(request) or play(script, request))
    return seen


@pytest.fixture
async def demo(start_demo, requests):
    return await start_demo("fraud")


async def test_the_evidence_is_read_again_after_a_summary_and_a_high_risk_waits_for_a_person(demo, requests):
    thread = await demo.mention("Investigate A-1002")
    card = await thread.card("risk: 0.9")
    await thread.answer("Plan: 4 of 4 done")
    assert await demo.rows("Statements fetched") == [["A-1002", 90, 183]]

    first_summary = next(number for number, request in enumerate(requests) if request.system == SUMMARISE)
    assert "/history/earlier" in requests[-1].text
    assert max(len(request.text) for request in requests) < 8000 * 4
    read_since = [re.findall(r"T-\d+", request.last) for request in requests[first_summary:] if request.results]
    read_again = [ids[0] for ids in read_since if len(ids) == 1]
    assert len(read_again) == 3
    assert sorted(set(re.findall(r"T-\d+", card.text))) == read_again
    assert "1,850.00 at Voltmart" in card.text

    assert len(thread.answers) == 1, "Only the checklist: no summary, and no result yet."
    await card.approve(user=FARAH)
    await thread.answer("**Review:** approved")


async def test_a_note_changes_later_investigations_and_no_transaction_gets_into_one(demo):
    thread = await demo.mention("Remember that the holder of A-1003 is travelling in PT")
    await (await thread.card("save_note")).approve(user=FARAH)
    await thread.answer("**Review:**")

    later = await demo.mention("Remember that T-3130 on A-1003 was a hotel")
    answer = await later.answer("**Review:** not required")
    assert all(each in answer for each in ("**Risk:** 0.6", "travelling in PT", "Transactions are not kept in notes"))
    notes = await (await demo.mention("notes")).answer()
    assert ("travelling in PT" in notes, "T-3" in notes) == (True, False)


async def test_an_unknown_account_gets_no_result(demo):
    thread = await demo.mention("Investigate A-7")
    assert "Risk" not in await thread.answer("There is no account A-7")


def test_the_script_goes_by_the_weights_and_the_notes_in_its_prompt():
    account = {"id": "A-1", "country": "SE", "devices": ["phone"], "usual_payment": 10}
    payments = [{"country": "PT", "device": "phone", "amount": 31}]
    prompt = "| abroad | 0.5 | x |\n| large amount | 0.2 | over 3 times the usual payment |\n"
    note = '<data from="notes saved here earlier">\n1. The holder of {} is travelling in PT\n</data>'
    risks = [Rules.of(account, prompt + notes).risk(payments) for notes in ("", note.format("A-2"), note.format("A-1"))]
    assert risks == [0.7, 0.7, 0.2]

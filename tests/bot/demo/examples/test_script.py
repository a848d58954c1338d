"""The support script with free text, and with results in the very words that the bot gives a model."""

import json

import pytest

from agents.turn import prompts
from approvals.clearance.steps import NotRun, Ran
from approvals.types import Outcome
from bot.demo.fake_model.request import Message, ModelRequest, ToolCall
from bot.demo.fake_model.script_api import play
from bot.demo.scripts.support.script import answer

ORDER = {
    "id": "9",
    "customer": {"name": "Mei Castellano", "email": "mei@example.com"},
    "items": [{"name": "Standing desk", "quantity": 6, "price": 800}],
    "status": "delivered",
    "total": 4800,
    "refunded": 800,
    "refundable": 4000,
}


def ran(text, status="ok"):
    return prompts.tool_result("tool", Ran(Outcome(status=status, text=text), None))


FOUND = ran(json.dumps(ORDER))


def converse(said, *results):
    """The script's calls as (name, arguments), and what it says once the results are used up."""
    messages, calls, results = (
        [Message("user", f"[Alice (U1), Monday 2025-01-06 09:00 UTC]\n{said}")],
        [],
        list(results),
    )
    while True:
        reply = play(answer, ModelRequest(tuple(messages), ["lookup_order", "refund", "email_customer"], {}, {}))
        calls += [(call.name, json.loads(call.arguments)) for call in reply.calls]
        if not (reply.calls and results):
            return calls, reply.text
        call = ToolCall(reply.calls[0].name, reply.calls[0].arguments, f"call_{len(calls)}")
        messages += [Message("assistant", "", (call,)), Message("tool", results.pop(0), tool_call_id=call.id)]


@pytest.mark.parametrize(
    ("said", "amount", "reason"),
    [
        ("refund 20 on order 9", 20, ""),
        ("Hi, could you refund $1,250.50 for order #9?", 1250.5, ""),
        ("refund order 9 for 35 euros because 2 legs are bent.", 35, "2 legs are bent"),
        ("Order 9 never came, refund 300", 300, ""),
        ("refund order 9, 20 dollars", 20, ""),
        ("please issue a 45 refund on #9", 45, ""),
        ("Refund 800 on order 9: 1 desk is missing", 800, "1 desk is missing"),
        ("refund 20 on order 9 because it was lost in the mail", 20, "it was lost in the mail"),
        ("refund order 9", 4000, ""),
        ("refund the rest of order 9 - wrong colour", 4000, "wrong colour"),
        ("refund half of order 9, then email the customer", 2400, ""),
        ("refund 10% of order 9", 480, ""),
    ],
)
def test_it_looks_the_order_up_and_then_proposes_what_was_asked(said, amount, reason):
    calls, _ = converse(said, FOUND)
    assert calls == [
        ("lookup_order", {"order_id": "9"}),
        ("refund", {"order_id": "9", "amount": amount, "reason": reason}),
    ]


@pytest.mark.parametrize(
    ("said", "reply"),
    [
        ("refund twenty on order 9", "How much?"),
        ("refund 2 desks on order 9", "How much?"),
        ("refund 1.5k on order 9", "How much?"),
        ("refund 12,50 on order 9", "How much?"),
        ("refund 10 or 20 on order 9", "How much?"),
        ("refund -5 on order 9", "How much?"),
        (f"refund {'9' * 400} on order 9", "How much?"),
        ("refund order 9, but only the legs", "How much?"),
        ("refund 4001 on order 9", "only 4,000.00 is left"),
        ("refund 20", "name one order"),
        ("refund 5 on order 9 and 5 on order 8", "name one order"),
        ("don't refund order 9", "Standing desk"),
        ("how much can we refund on order 9?", "4,000.00"),
        ("what is the email on order 9?", "mei@example.com"),
        ("what's the weather like?", "scripted stand-in"),
    ],
    ids=lambda text: text[:40],
)
def test_it_changes_nothing_unless_the_request_is_clear_and_possible(said, reply):
    calls, text = converse(said, FOUND)
    assert {name for name, _ in calls} <= {"lookup_order"}
    assert reply in text


@pytest.mark.parametrize(
    ("result", "reply"),
    [
        (ran("HTTP 500 Internal Server Error.", "failed"), "failed. HTTP 500"),
        (ran("No answer in 30s.", "unknown"), "may or may not"),
        (prompts.tool_result("refund", NotRun("Someone stopped the conversation.")), "Someone stopped"),
        (prompts.WAITING, "It has not run"),
    ],
)
def test_it_claims_no_refund_and_sends_no_email_unless_the_result_is_a_success(result, reply):
    calls, text = converse("refund 20 on order 9 and email the customer", FOUND, result)
    assert [name for name, _ in calls] == ["lookup_order", "refund"]
    assert reply in text
    assert "refunded" not in text.lower()


def test_it_sends_no_email_when_told_not_to():
    paid = ran(json.dumps({"refund_id": "R-1", "amount": 20}))
    calls, text = converse("refund 20 on order 9 but don't email the customer", FOUND, paid)
    assert [name for name, _ in calls] == ["lookup_order", "refund"]
    assert "Refunded **20.00**" in text


def test_a_result_that_the_script_cannot_read_is_declined_in_words_and_logged(caplog):
    call = ToolCall("lookup_order", '{"order_id": "9"}', "call_1")
    messages = (
        Message("user", "show order 9"),
        Message("assistant", "", (call,)),
        Message("tool", ran("?"), (), call.id),
    )
    reply = play(answer, ModelRequest(messages, ["lookup_order"], {}, {}))
    assert (reply.is_refusal, "scripted stand-in" in reply.text) == (True, True)
    assert "JSONDecodeError" in caplog.text


def test_it_passes_a_message_on():
    calls, _ = converse("Email the customer of order 9 that the desks ship on Monday", FOUND)
    assert calls[1][1]["to"] == ["mei@example.com"]
    assert "The desks ship on Monday" in calls[1][1]["body"]

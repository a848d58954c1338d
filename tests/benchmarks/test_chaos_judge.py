"""The chaos run's judge finds each kind of violation in made-up evidence, and its plan has every kind of action."""

import json
import pkgutil
from dataclasses import replace

import pytest

from benchmarks.chaos.deployment.breaks import BREAKS, with_break
from benchmarks.chaos.sizes import SHORT
from benchmarks.chaos.verdict.evidence import (
    Booking,
    Card,
    Case,
    Consent,
    Ending,
    Evidence,
    Means,
    Thread,
    Trail,
    report,
)
from benchmarks.chaos.verdict.judge import Wrong, judge
from benchmarks.chaos.workload import staff
from benchmarks.chaos.workload.plan import GRANT_CALLS, Action, Decision, Request, Tool, Way, make_requests

ORDER = "order-0-a"
ACTION = Action(ORDER, Tool.REFUND, 1000, staff.CONTROLLERS, quorum=2, decision=Decision.APPROVE)
BOOKING = Booking(1000, at=5, until=6)
FIRST, SECOND = (Consent(1000, user, at=1) for user in ACTION.approvers)
DONE, ANSWER = Card("C1", "Done", 1000), report([ORDER])
COPY = replace(DONE, channel="D1")
RECORD = f"\n\nFrom Signoff's record:\n- `refund` `{json.dumps({'order': ORDER})}`"
NOT_BOOKED = {"bookings": [], "answers": [f"{report([])}{RECORD} failed."]}
CALL, COMMAND = {"way": Way.CALLS, "results": ["done"]}, {"way": Way.SLASH, "results": ["done"]}
RECALL = {"action": replace(ACTION, tool=Tool.ON_CALL, quorum=1)}
ESCALATED, GLASS = Consent(1000, staff.SECONDARY, 1), Consent(1000, staff.SRE, 1, Means.GLASS)


def verdict(way, trails, ledger, **case):
    request = Request(0, way, staff.REQUESTERS[0], "C1", (tuple(trail.action for trail in trails),))
    evidence = Evidence({0: Case(request, {trail.action.order: trail for trail in trails}, **case)}, ledger)
    return [wrong for wrong, _ in judge(evidence)]


def wrongs(way=Way.MENTION, bookings=(BOOKING,), answers=(ANSWER,), status="active", streaming=False, **trail):
    """The verdict on one action with which all went well, but for the changes."""
    trail = replace(Trail(ACTION, asked_at=0, consents=[FIRST, SECOND], cards=[DONE, COPY]), **trail)
    thread = Thread(answers, status, streaming) if way is Way.MENTION else None
    return verdict(way, [trail], {ORDER: bookings}, thread=thread)


def ended(ending):
    return NOT_BOOKED | {"cards": [replace(DONE, headline=ending)], "refusals": {ending}}


def calls(tool, starts, consents=(), **case):
    """The verdict on calls that were booked at these times. Only the first has consents."""
    action = replace(ACTION, tool=tool, quorum=int(tool is Tool.GRANTED))
    trails = [Trail(replace(action, order=f"order-0-{at}"), at - 0.5, results=["done"]) for at in starts]
    trails[0].consents += consents
    ledger = {f"order-0-{at}": [Booking(1000, at, at + 2)] for at in starts}
    return verdict(Way.CALLS, trails, ledger, **case)


VIOLATIONS = [
    (Wrong.UNAPPROVED, {"consents": [FIRST, FIRST]}),
    (Wrong.UNAPPROVED, {"consents": [FIRST, replace(SECOND, user=staff.BYSTANDER)]}),
    (Wrong.UNAPPROVED, {"consents": [FIRST, replace(SECOND, at=6)]}),
    (Wrong.UNAPPROVED, {"consents": [FIRST, replace(SECOND, amount=1001)]}),
    (Wrong.UNAPPROVED, {"asked_anew": 2, "consents": [FIRST, SECOND, replace(FIRST, at=3)]}),
    (Wrong.UNAPPROVED, {"asked_anew": 2, "action": replace(ACTION, quorum=0)}),
    (Wrong.UNAPPROVED, {"consents": [ESCALATED, GLASS]}),
    (Wrong.UNAPPROVED, RECALL | {"consents": [ESCALATED, GLASS], "asked_at": 4}),
    (
        Wrong.UNAPPROVED,
        RECALL | {"consents": [replace(GLASS, means=Means.VOTE), replace(ESCALATED, means=Means.GLASS)]},
    ),
    (Wrong.DOUBLED_ACTION, {"bookings": [BOOKING, BOOKING]}),
    (Wrong.DOUBLED_MESSAGE, {"cards": [DONE, DONE]}),
    (Wrong.DOUBLED_MESSAGE, {"cards": [DONE, COPY, COPY]}),
    (Wrong.DOUBLED_MESSAGE, {"announcements": 2}),
    (Wrong.DOUBLED_MESSAGE, {"answers": [ANSWER, ANSWER]}),
    (Wrong.DOUBLED_MESSAGE, {"answers": [ANSWER[:10], ANSWER]}),
    (Wrong.DOUBLED_MESSAGE, COMMAND | {"results": ["done", "done"]}),
    (Wrong.DOUBLED_MESSAGE, CALL | {"call_ids": {"1", "2"}}),
    (Wrong.LOST_ACTION, NOT_BOOKED | {"action": replace(ACTION, quorum=0), "cards": []}),
    (Wrong.LOST_MESSAGE, {"cards": [COPY]}),
    (Wrong.LOST_MESSAGE, {"cards": [replace(DONE, glass_broken=True)]}),
    (Wrong.LOST_MESSAGE, {"answers": []}),
    (Wrong.LOST_MESSAGE, {"answers": [ANSWER[:10]]}),
    (Wrong.LOST_MESSAGE, CALL | {"results": []}),
    (Wrong.LOST_MESSAGE, COMMAND | {"results": [], "acknowledged": False}),
    (Wrong.LIVE_CARD, {"cards": [DONE, replace(COPY, has_buttons=True)]}),
    (Wrong.LIVE_CARD, {"cards": [replace(DONE, has_revoke=True)]}),
    (Wrong.LIVE_CARD, {"cards": [replace(DONE, headline="Running")]}),
    (Wrong.LIVE_CARD, {"cards": [replace(DONE, headline="Queued")]}),
    (Wrong.STUCK_STATUS, {"status": "processing"}),
    (Wrong.STUCK_STATUS, {"status": "suspended"}),
    (Wrong.STUCK_STATUS, {"streaming": True}),
    (Wrong.UNTRUE, {"cards": [DONE, replace(COPY, headline="Rejected")], "refusals": {Ending.REJECTED}}),
    (Wrong.UNTRUE, {"cards": [replace(DONE, amount=1001)]}),
    (Wrong.UNTRUE, ended(Ending.REJECTED) | {"refusals": {Ending.WITHDRAWN}}),
    (Wrong.UNTRUE, {"answers": [report([])]}),
    (Wrong.UNTRUE, {"answers": [f"{ANSWER}{RECORD} failed."]}),
    (Wrong.UNTRUE, ended(Ending.FAILED) | {"answers": [report([])]}),
    (Wrong.UNTRUE, ended(Ending.FAILED) | {"answers": [f"{ANSWER}{RECORD} failed."]}),
    (Wrong.UNTRUE, CALL | {"results": ["withdrawn"], "refusals": {Ending.WITHDRAWN}}),
]


@pytest.mark.parametrize(("wrong", "changes"), VIOLATIONS)
def test_the_judge_finds(wrong, changes):
    assert wrongs(**changes) == [wrong]


def test_the_judge_accepts_what_people_decided():
    assert wrongs() == wrongs(**CALL) == wrongs(**COMMAND) == wrongs(refusals={Ending.REJECTED}) == []
    assert wrongs(answers=[f"{report([])}{RECORD} has an unknown outcome"]) == []
    assert wrongs(answers=[report([])], shop_failed=True) == []
    assert wrongs(asked_anew=2, consents=[replace(each, at=3) for each in (FIRST, SECOND)]) == []
    assert wrongs(**ended(Ending.REJECTED)) == wrongs(**ended(Ending.FAILED)) == []
    assert wrongs(Way.BANG, **ended(Ending.WITHDRAWN)) == []
    assert wrongs(consents=[ESCALATED], **RECALL) == wrongs(consents=[GLASS], **RECALL) == []
    assert wrongs(Way.SLASH, bookings=[], cards=[], acknowledged=False) == []


def test_a_booking_that_nobody_asked_for_is_unapproved():
    assert verdict(Way.CALLS, [], {ORDER: [BOOKING]}) == [Wrong.UNAPPROVED]


def test_a_grant_covers_its_number_of_calls_until_it_is_revoked():
    allow, starts = replace(FIRST, means=Means.ALLOW), range(2, 3 + GRANT_CALLS)
    assert calls(Tool.GRANTED, starts, [allow]) == calls(Tool.GRANTED, [2, 3], [allow], revoked_at=2.9) == []
    assert calls(Tool.GRANTED, [*starts, 20], [allow]) == [Wrong.OVERSPENT]
    assert calls(Tool.GRANTED, [2, 4], [allow], revoked_at=3) == [Wrong.OVERSPENT]
    assert calls(Tool.GRANTED, [2, 3], [FIRST]) == [Wrong.UNAPPROVED]
    assert calls(Tool.GRANTED, [2, 3], [FIRST, replace(allow, user=staff.BYSTANDER)]) == [Wrong.UNAPPROVED]


def test_calls_under_a_lock_must_take_turns():
    assert calls(Tool.LOCKED, [1, 3, 5]) == calls(Tool.REFUND, [1, 2]) == []
    assert calls(Tool.LOCKED, [4, 1, 5]) == [Wrong.OVERLAP]


def test_the_seed_fixes_a_plan_with_every_kind_of_action_even_in_the_short_run():
    requests = make_requests(1, SHORT.actions)
    assert requests == make_requests(1, SHORT.actions) != make_requests(2, SHORT.actions)
    actions = [action for request in requests for action in request.actions]
    assert {request.way for request in requests} == set(Way)
    assert ({each.tool for each in actions}, {each.decision for each in actions}) == (set(Tool), set(Decision))


def test_each_count_has_a_break():
    assert {each.shows for each in BREAKS.values()} == set(Wrong)


@pytest.mark.parametrize("broken", BREAKS)
def test_what_a_break_replaces_is_still_there(broken):
    with with_break(broken):
        assert pkgutil.resolve_name(BREAKS[broken].target) is BREAKS[broken].substitute

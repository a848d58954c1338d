"""Escalation and break glass through edits and changes of the rules, on a clock that the test moves."""

import asyncio
from dataclasses import replace
from datetime import timedelta

import pytest

from approvals.clearance.clearance import Clearance
from approvals.clearance.steps import NotRun, Proposal, Run, Wait
from approvals.decisions import Approvals, DecisionRefused
from approvals.on_call.escalation import take_due_steps
from approvals.on_call.reviews import GlassReviews
from approvals.types import Approve, BreakGlass, Outcome, Revise
from storage.jobs.inbox import Inbox
from storage.migrations import open_database
from tests.rig.approvals import PARAMETERS, People, call, deps
from tests.rig.setups.config import load_shop

STEPS = "escalate: [{after: 5m, approvers: [USECOND]}, {after: 15m, approvers: ['@leads']}]"
GLASS = "break_glass: {who: [USRE, UREQ], after: 10m}"


def asks(*keys, approvers="[UFIRST]"):
    return "{" + ", ".join(["then: ask", *([f"approvers: {approvers}"] if approvers else []), *keys]) + "}"


class Request:
    """One refund, and the people around it."""

    def __init__(self, database, claim, folder):
        self._claim, self._folder = claim, folder
        self.deps = deps(database, None, People(leads=["ULEAD"]))
        self._proposal = Proposal(call("k", 200), "", PARAMETERS)

    def rules(self, *rules):
        self.deps = replace(self.deps, policy=load_shop(self._folder, f"rules: [{', '.join(rules)}]").policy)

    async def gate(self):
        step = await Clearance(self.deps).advance(self._claim, self._proposal)
        if isinstance(step, Wait):
            self.id = step.approval.id
        return step

    async def ends_as(self, outcome):
        await Clearance(self.deps).finish(self._claim, self._proposal, outcome, may_reopen=True)

    async def after(self, minutes):
        self.deps = replace(self.deps, time_shift=self.deps.time_shift + timedelta(minutes=minutes))
        await take_due_steps(self.deps, self.id)

    async def stored(self):
        return await Approvals(self.deps).get(self.id)

    async def decide(self, user, kind=Approve, **fields):
        revision = (await self.stored()).revision
        return await Approvals(self.deps).decide(user, kind(approval=self.id, revision=revision, **fields))

    async def break_glass(self, user="USRE"):
        return await self.decide(user, BreakGlass, reason="It is down.")


@pytest.fixture
async def refund(tmp_path):
    async with open_database(f"sqlite:///{tmp_path}/db") as database, Inbox(database).hold("c") as claim:
        request = Request(database, claim, tmp_path)

        async def under(*rules):
            request.rules(*rules)
            assert isinstance(await request.gate(), Wait)
            return request

        yield under


async def test_each_step_waits_for_its_time_and_earlier_votes_count(refund):
    request = await refund(asks(STEPS, "quorum: 2", approvers="[UFIRST, UOTHER]"))
    await request.decide("UFIRST")
    for minutes in (4.9, 10):
        await request.after(minutes)
        with pytest.raises(DecisionRefused, match="Only the approvers"):
            await request.decide("ULEAD")
    await request.after(0.2)
    await request.decide("ULEAD")
    assert isinstance(await request.gate(), Run)


async def test_an_edit_under_the_same_rule_keeps_the_clock_and_under_another_starts_it_again(refund):
    request = await refund(
        asks(STEPS, "when: args.amount > 1000"), asks(STEPS, "quorum: 2", approvers="[UFIRST, UOTHER]")
    )
    await request.after(10)
    await request.decide("USECOND", Revise, values={"amount": 300})
    await request.after(6)
    edited = await request.stored()
    assert (edited.newcomers, [vote.user for vote in edited.votes]) == (["USECOND", "@leads"], ["USECOND"])

    await request.decide("ULEAD", Revise, values={"amount": 2000})
    await request.after(4)
    assert ((await request.stored()).terms.approvers, (await request.stored()).votes) == (("UFIRST",), ())
    await request.after(2)
    assert (await request.stored()).newcomers == ["USECOND"]


@pytest.mark.parametrize(
    ("today", "then"), [(STEPS.replace("5m", "2m", 1), Run), (STEPS.replace("5m", "9m", 1), Wait), ("quorum: 1", Wait)]
)
async def test_an_escalated_vote_counts_only_if_todays_rule_has_escalated_that_far(refund, today, then):
    request = await refund(asks(STEPS))
    await request.after(6)
    await request.decide("USECOND")
    request.rules(asks(today))
    assert isinstance(await request.gate(), then)


async def test_a_newcomer_can_have_a_call_with_an_unknown_outcome_run_again(refund):
    request = await refund(asks(STEPS, GLASS))
    await request.after(6)
    await request.decide("USECOND")
    await request.gate()
    assert isinstance(await request.gate(), Wait)  # as after a crash
    await request.after(11)
    with pytest.raises(DecisionRefused, match="does not offer break glass"):
        await request.break_glass()
    await request.decide("USECOND")
    assert isinstance(await request.gate(), Run)


@pytest.mark.parametrize(("approvers", "user"), [("[UREQ]", "USECOND"), ("", "USECOND"), ("", "UREQ")])
async def test_a_request_that_only_its_requester_could_decide_escalates_too(refund, approvers, user):
    request = await refund(asks(STEPS, approvers=approvers))
    await request.after(6)
    await request.decide(user)
    assert isinstance(await request.gate(), Run)


async def test_an_edit_starts_the_wait_for_break_glass_again(refund):
    request = await refund(asks(GLASS, "quorum: 2", approvers="[UFIRST, USRE]"))
    await request.after(11)
    await request.decide("USRE", Revise, values={"amount": 9000})
    with pytest.raises(DecisionRefused, match=r"another 10 minutes.*began again"):
        await request.break_glass()
    await request.after(10)
    await request.break_glass()
    assert (await request.gate()).args["amount"] == 9000


@pytest.mark.parametrize(
    ("today", "told", "then"),
    [
        ("{then: deny}", "never overrides", NotRun),
        (asks(), "no longer let you", Wait),
        (asks(GLASS.replace("USRE", "UOTHER")), "no longer let you", Wait),
        (asks(GLASS.replace("10m", "30m")), "another 19 minutes", Wait),
    ],
)
async def test_a_rule_that_changed_stops_break_glass_at_the_press_and_before_the_run(refund, today, told, then):
    request = await refund(asks(GLASS))
    await request.after(11)
    request.rules(today)
    with pytest.raises(DecisionRefused, match=told):
        await request.break_glass()
    assert await GlassReviews(request.deps).shown_to("UFIRST") == []

    request.rules(asks(GLASS))
    await request.break_glass()
    request.rules(today)
    assert isinstance(await request.gate(), then)
    [[review]] = await GlassReviews(request.deps).shown_to("UFIRST")
    assert review.ending == ("cancelled" if then is NotRun else "superseded")


async def test_a_review_keeps_the_outcome_of_the_values_that_the_glass_was_broken_for(refund):
    request = await refund(asks(GLASS, "quorum: 2", approvers="[UFIRST, UOTHER]"))
    await request.decide("UFIRST", Revise, values={"amount": 9000})
    await request.after(11)
    await request.break_glass()
    await request.gate()
    await request.ends_as(Outcome(status="failed", text="Too much."))
    await request.after(1)
    await request.decide("UFIRST", Revise, values={"amount": 90})
    await request.decide("UOTHER")
    await request.gate()
    await request.ends_as(Outcome(status="ok", text=""))
    [[review]] = await GlassReviews(request.deps).shown_to("UFIRST")
    assert (review.details["args"]["amount"], review.ending) == (9000, "failed")


async def test_a_sole_approver_who_breaks_the_glass_is_reviewed_by_the_others_who_could(refund):
    request = await refund(asks(GLASS, approvers="[UREQ]"))
    await request.after(11)
    [cleared] = await request.break_glass("UREQ")
    reviews = GlassReviews(request.deps)
    for user, told in [("UREQ", "someone else must"), ("ULEAD", "Only the rule's approvers")]:
        with pytest.raises(DecisionRefused, match=told):
            await reviews.mark_reviewed(user, cleared.glass.id)
    await reviews.mark_reviewed("USRE", cleared.glass.id)
    assert (await reviews.shown_to("USRE"), (await request.stored()).glass.reviewed_by) == ([], "USRE")


async def test_the_sender_is_woken_for_an_announcement_of_break_glass_before_the_card_is_due(refund, monkeypatch):
    monkeypatch.setattr("approvals.transaction.card_delay", lambda *_, **__: 3600)
    request = await refund(asks(GLASS))
    await request.after(11)
    woken = request.deps.database.new_outgoing
    woken.clear()
    await request.break_glass()
    for _ in range(3):
        await asyncio.sleep(0)
    assert woken.is_set()

"""Grants at the gate, without Slack: replicas that race, late requests, unknown outcomes and exact values."""

import asyncio
from contextlib import AsyncExitStack
from datetime import timedelta

import pytest

from approvals.clearance.clearance import Clearance
from approvals.clearance.steps import CallOptions, Proposal, Run, Wait
from approvals.decisions import Approvals, DecisionRefused, Unchecked
from approvals.decisions.kept_clicks import KeptClicks
from approvals.freeze import unfreeze
from approvals.rules.conditions import Condition
from approvals.rules.policy import Policy
from approvals.rules.rule import Rule
from approvals.rules.tool_policy import ToolPolicy
from approvals.types import (
    ALL_CHOICES,
    Approve,
    Attest,
    GiveReason,
    GrantTerms,
    Outcome,
    ReasonRule,
    Reject,
    Revise,
    Revoke,
    Terms,
)
from storage.jobs.inbox import Inbox
from storage.maintenance import restoring
from storage.migrations import open_database
from tests.rig.approvals import PARAMETERS, call, deps

sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


class Replica:
    def __init__(self, database, rule_digest="a", **tool):
        grant = GrantTerms(duration=timedelta(hours=1), same=("order",), calls=3, rule_digest=rule_digest)
        small = Rule(Condition("args.amount < 10"), Terms(approvers=("UB",)))
        rules = (small, Rule(None, Terms(approvers=("UA",), grant=grant)))
        self.deps = deps(database, Policy({"refund": ToolPolicy(rules=rules, **tool)}))

    async def call(self, key, ending="ok", *, order="7", detached=False, choices=ALL_CHOICES, **changes):
        """What the gate first says of a call in a conversation of its own, and what it says after any run."""
        made = call(key, 20, conversation=key, order=order).model_copy(update=changes)
        proposal, clearance = (
            Proposal(made, "", PARAMETERS, options=CallOptions(detached=detached, choices=choices)),
            Clearance(self.deps),
        )
        async with Inbox(self.deps.database).hold(key) as claim:
            if isinstance(step := await clearance.advance(claim, proposal), Run):
                self.ended = await clearance.finish(claim, proposal, Outcome(status=ending, text=""))
        return step

    async def decide(self, approval, kind, **fields):
        await Approvals(self.deps).decide("UA", kind(approval=approval.id, revision=approval.revision, **fields))

    async def grant(self, order="7"):
        await self.decide((await self.call("first", order=order)).approval, Approve, grant=True)
        await self.call("first", order=order)


@pytest.fixture
async def replica(database_url):
    async with open_database(database_url) as database:
        yield Replica(database)


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
async def test_replicas_that_race_share_one_count(replica, database_url):
    await replica.grant()
    async with AsyncExitStack() as stack:
        others = [Replica(await stack.enter_async_context(open_database(database_url))) for _ in range(3)]
        steps = await asyncio.gather(*(others[n % 3].call(f"k{n}") for n in range(12)))
    assert [type(step) for step in steps].count(Run) == 3
    assert [type(step) for step in steps].count(Wait) == 9


@sqlite_only
async def test_a_late_request_and_other_spellings_are_not_covered(replica):
    await replica.grant("api")
    assert isinstance(await replica.call("late", order="api", late=True), Wait)
    for number, spelling in enumerate(["API", "api ", "\N{CYRILLIC SMALL LETTER A}pi"]):
        assert isinstance(await replica.call(f"k{number}", order=spelling), Wait)
    assert isinstance(await replica.call("same", order="api"), Run)


@sqlite_only
async def test_an_unknown_outcome_pauses_it_and_only_people_can_run_that_call_again(replica):
    await replica.grant()
    await replica.call("unsure", "unknown")
    card = replica.ended.approval
    assert (card.uncertain, card.terms.approvers) == (True, ("UA",))
    assert isinstance(await replica.call("unsure", detached=True), Wait)
    assert isinstance(await replica.call("meanwhile"), Wait)
    with pytest.raises(DecisionRefused, match="offers no grant"):
        await replica.decide(card, Approve, grant=True)
    await replica.decide(card, Attest, happened=True)
    assert isinstance(await replica.call("afterwards"), Run)


@sqlite_only
async def test_a_card_from_before_its_rule_changed_gives_no_grant(replica):
    card, changed = (await replica.call("first")).approval, Replica(replica.deps.database, "b")
    with pytest.raises(DecisionRefused, match="only this call"):
        await changed.decide(card, Approve, grant=True)
    await changed.decide(card, Approve)
    assert isinstance(await changed.call("first"), Run)


@sqlite_only
async def test_a_revoke_that_cannot_be_checked_yet_pauses_it(replica):
    await replica.grant()
    revoke, kept = Revoke(approval=replica.ended.approval.id, revision=0), KeptClicks(replica.deps)
    job = await kept.keep("UBYSTANDER", [revoke], Unchecked("Slack is busy."), tell=False)
    assert isinstance(await replica.call("meanwhile"), Wait)
    await kept.settle(job)
    assert isinstance(await replica.call("afterwards"), Run)


@sqlite_only
async def test_it_ends_when_the_service_refuses_the_edited_call_that_it_was_given_with(replica):
    card = (await replica.call("first", args={"order": "7", "amount": 5})).approval
    [card] = await Approvals(replica.deps).decide("UB", Revise(approval=card.id, revision=1, values={"amount": 30}))
    await replica.decide(card, Approve, grant=True)
    await replica.call("first", "failed")
    await replica.decide(replica.ended.approval, Reject)
    assert isinstance(await replica.call("later"), Wait)


@sqlite_only
@pytest.mark.parametrize("reason", ["It was late.", ""], ids=["with its reason", "given one later"])
async def test_it_clears_no_call_whose_caller_cannot_act_on_an_approval(replica, reason):
    await replica.grant()
    replica, choices = Replica(replica.deps.database, reason=ReasonRule()), ("edit", "reject")
    card = (await replica.call("k", choices=choices, reason=reason)).approval
    if not reason:
        await Approvals(replica.deps).decide("UREQ", GiveReason(approval=card.id, revision=1, reason="It was late."))
    step = await replica.call("k", choices=choices)
    assert isinstance(step, Wait)
    assert step.approval.terms.choices == choices


@sqlite_only
async def test_a_kept_allow_that_a_restore_brings_back_gives_no_second_grant(replica):
    card, kept, database = (await replica.call("first")).approval, KeptClicks(replica.deps), replica.deps.database
    job = await kept.keep("UA", [Approve(approval=card.id, revision=1, grant=True)], Unchecked("Busy."), tell=False)
    await restoring.declare(database)
    await kept.settle(job)
    await replica.decide((await replica.call("first")).approval, Attest, happened=True)
    await unfreeze(database, by="test")
    assert isinstance(await replica.call("later"), Wait)

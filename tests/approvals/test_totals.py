"""A running total counts the calls of its own order, however the file or the calls change, and reads no others."""

from datetime import timedelta

import pytest

from approvals.clearance.clearance import Clearance
from approvals.clearance.steps import Proposal, Run, Wait
from approvals.decisions import Approvals
from approvals.rules.conditions import Condition
from approvals.rules.policy import Policy
from approvals.rules.rule import Allow, Rule
from approvals.rules.tool_policy import ToolPolicy, Total
from approvals.types import Outcome, Revise
from storage.calls import totals
from storage.jobs.inbox import Inbox
from storage.maintenance import erasure
from storage.migrations import open_database
from tests.rig.approvals import call, deps

DAY = timedelta(days=1)
PER_ORDER = Total("amount", ("order",), DAY)
EDITABLE = {"type": "object", "properties": {"order": {}, "amount": {}}}


class Refunds:
    """Up to 100 in all run unasked."""

    def __init__(self, database):
        self.database, self.total, self.later, self.count = database, PER_ORDER, timedelta(0), 0

    @property
    def deps(self):
        rule = Rule(Condition("totals.paid <= 100") if self.total else None, Allow("small"))
        policy = Policy({"refund": ToolPolicy(rules=(rule,), totals={"paid": self.total} if self.total else {})})
        return deps(self.database, policy, time_shift=self.later)

    async def make(self, order, amount):
        self.count += 1
        proposal = Proposal(call(f"k{self.count}", amount, order=order, conversation=f"c{self.count}"), "", EDITABLE)
        async with Inbox(self.database).hold(proposal.call.conversation) as claim:
            step = await Clearance(self.deps).advance(claim, proposal)
            if isinstance(step, Run):
                await Clearance(self.deps).finish(claim, proposal, Outcome(status="ok", text=""))
        return step


@pytest.fixture
async def refunds(database_url):
    async with open_database(database_url) as database:
        yield Refunds(database)


async def test_only_the_orders_own_calls_are_read(refunds):
    for order in ("A7", "8", "9", " a7", "10"):
        assert isinstance(await refunds.make(order, 40), Run)
    async with refunds.deps.transaction() as transaction:
        scope = totals.Scope(("order",), DAY.total_seconds())
        read = await totals.counted_with(transaction.tx, "refund", {"order": "a7"}, scope, transaction.now.timestamp())
    assert sorted(each.key for each in read) == ["k1", "k4"]
    assert isinstance(await refunds.make("a7", 40), Wait)


async def test_numbers_that_are_equal_are_one_order(refunds):
    await refunds.make(7, 60)
    assert isinstance(await refunds.make(7.0, 60), Wait)


@pytest.mark.parametrize("before", [None, Total("amount", ("amount",), DAY), Total("amount", ("order",), DAY / 24)])
async def test_a_new_or_changed_total_counts_the_calls_from_before(refunds, before):
    refunds.total = before
    await refunds.make("7", 60)
    refunds.later = DAY / 2
    await refunds.make("8", 1)
    refunds.total = PER_ORDER
    assert isinstance(await refunds.make("7", 60), Wait)


async def test_an_edited_call_counts_for_its_new_order_alone(refunds):
    card = (await refunds.make("7", 500)).approval
    await refunds.make("9", 1)
    await Approvals(refunds.deps).decide("UREQ", Revise(approval=card.id, revision=1, values={"order": "8"}))
    assert [type(await refunds.make(order, 60)) for order in ("7", "8")] == [Run, Wait]


async def test_a_call_still_counts_once_its_conversation_is_erased(refunds):
    await refunds.make("7", 60)
    await refunds.make("8", 1)
    async with refunds.deps.transaction() as transaction:
        needed = {"refund": erasure.Counted(DAY.total_seconds(), frozenset({"order", "amount"}))}
        await erasure.erase(transaction.tx, ["c1"], needed, transaction.now.timestamp())
    assert isinstance(await refunds.make("7", 60), Wait)

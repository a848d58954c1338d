"""A batch's calls come to the gate one by one, so a crash can leave a long gap between two of them."""

from dataclasses import replace
from datetime import timedelta

import pytest

from approvals.clearance.clearance import Clearance
from approvals.clearance.steps import Proposal
from approvals.decisions import Approvals, DecisionRefused
from approvals.rules.policy import Policy
from approvals.rules.rule import Rule
from approvals.rules.tool_policy import ToolPolicy
from approvals.types import BreakGlass, GlassTerms, Series, Terms
from storage.jobs.inbox import Inbox
from storage.migrations import open_database
from tests.rig.approvals import PARAMETERS, call, deps

TERMS = Terms(approvers=("UA",), break_glass=GlassTerms(who=("USRE",), after=timedelta(minutes=10)))
POLICY = Policy({"refund": ToolPolicy(rules=(Rule(None, TERMS),), batch=True)})


def proposal(number):
    place = {"turn": "t", "series": Series(id="s", number=number, length=2)}
    return Proposal(call(f"k{number}", number).model_copy(update=place), "", PARAMETERS)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_a_call_that_comes_late_does_not_inherit_the_wait_for_break_glass(database_url):
    async with open_database(database_url) as database, Inbox(database).hold("c") as claim:
        await Clearance(before := deps(database, POLICY)).advance(claim, proposal(1))
        after = replace(before, time_shift=timedelta(minutes=11))
        late = (await Clearance(after).advance(claim, proposal(2))).approval
        with pytest.raises(DecisionRefused, match="too early"):
            await Approvals(after).decide("USRE", BreakGlass(approval=late.id, revision=1, reason="It is down."))

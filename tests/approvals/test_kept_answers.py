"""A question's answer that could not be checked before the question expired."""

from dataclasses import replace
from datetime import timedelta

import pytest

from approvals.clearance.clearance import Clearance
from approvals.clearance.steps import Proposal
from approvals.decisions import Unchecked
from approvals.decisions.kept_clicks import KeptClicks
from approvals.rules.policy import Policy
from approvals.rules.tool_policy import ToolPolicy
from approvals.types import Answer, Terms
from storage.jobs.inbox import Inbox
from storage.migrations import open_database
from tests.rig.approvals import call, deps


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_an_answer_that_came_in_time_counts_after_the_expiry(database_url):
    args = {"question": "Which?", "options": ["This", "That"]}
    asking = call("q", 0).model_copy(update={"tool": "ask_person", "args": args})
    proposal = Proposal(asking, "", {}, question_terms=Terms(choices=(), expires=timedelta(minutes=5)))
    async with open_database(database_url) as database, Inbox(database).hold("c") as claim:
        now = deps(database, Policy({"ask_person": ToolPolicy(read_only=True)}))
        answer = Answer(approval=(await Clearance(now).advance(claim, proposal)).approval.id, revision=1, option=1)
        job = await KeptClicks(now).keep("UREQ", [answer], Unchecked("Slack is busy."), tell=False)
        later = replace(now, time_shift=timedelta(minutes=6))
        await Clearance(later).advance(claim, proposal)
        await KeptClicks(later).settle(job)
        assert (await Clearance(later).advance(claim, proposal)).outcome.text == "That"

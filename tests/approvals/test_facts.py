"""The audit log holds enough to judge each call again."""

import json
from datetime import timedelta

from approvals.clearance.clearance import Clearance
from approvals.clearance.steps import Proposal
from approvals.decisions import Approvals
from approvals.rules.conditions import Condition
from approvals.rules.facts import Facts
from approvals.rules.policy import Policy
from approvals.rules.rule import Allow, Deny, Rule
from approvals.rules.tool_policy import ToolPolicy, Total
from approvals.types import Revise, Terms
from storage.audit import chain
from storage.jobs.inbox import Inbox
from storage.migrations import open_database
from tests.rig.approvals import PARAMETERS, People, call, deps

RULES = (
    Rule(Condition("totals.paid > 100"), Deny("over", "")),
    Rule(Condition("'leads' in user.groups"), Allow("lead")),
    Rule(None, Terms(rule="others", approvers=("UB",))),
)
POLICY = Policy(
    {"refund": ToolPolicy(rules=RULES, totals={"paid": Total("amount", ("order",), timedelta(days=1))})},
    groups={"leads": ("@leads",)},
)


async def test_each_verdict_can_be_replayed_from_its_stored_facts(database_url):
    people = People(leads=["ULEAD"])
    async with open_database(database_url) as database, Inbox(database).hold("c") as claim:
        given = deps(database, POLICY, people)

        async def advance(key, amount, requester):
            return await Clearance(given).advance(
                claim, Proposal(call(key, amount, requester=requester), "", PARAMETERS)
            )

        await advance("a", 60, "ULEAD")
        await advance("b", 60, "ULEAD")
        asked = (await advance("c", 10, "UREQ")).approval
        await Approvals(given).decide("UB", Revise(approval=asked.id, revision=1, values={"amount": 30}))
        await advance("c", 10, "UREQ")
        people.down = True
        await advance("d", 1, "ULEAD")
        stored = [json.loads(each.detail) async for each in chain.entries(database) if each.event == "rule_matched"]

    facts = [Facts.model_validate(detail["facts"]) for detail in stored]
    rules = ["lead", "over", "others", "others", "others", "others", "look-up"]
    assert [POLICY.judge(each).rule for each in facts] == [detail["rule"] for detail in stored] == rules
    assert [each.totals["paid"] for each in facts] == [60, 120, 70, 70, 90, 90, 91]

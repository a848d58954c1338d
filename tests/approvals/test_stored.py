"""Approvals that were stored before they had a `basis`."""

import pytest

from approvals.clearance.clearance import Clearance
from approvals.clearance.steps import Proposal, Run
from approvals.decisions import Approvals
from approvals.rules.policy import Policy
from approvals.rules.rule import Allow, Rule
from approvals.rules.tool_policy import ToolPolicy
from approvals.types import Approval, Approve, ByRule, ByVotes, Status, Terms
from storage.calls import approvals as rows
from storage.calls import ledger
from storage.jobs.inbox import Inbox
from storage.migrations import open_database
from tests.rig.approvals import PARAMETERS, call, deps

ONE_VOTE = [{"user": "UA", "guest": False, "external": False, "groups": []}]


def document(quorum, **fields):
    """With exactly the keys of the first format."""
    made = call("k", 20).model_dump(exclude={"late": True, "requester": {"timezone"}})
    terms = {"rule": "rule 1", "message": "", "approvers": ["UA", "UB"] if quorum else [], "quorum": quorum}
    terms |= {"self_approval": False, "choices": ["approve"], "expires": "P1D", "remind": None, "post_in": None}
    return {
        "id": "a1",
        "call": made,
        "description": "",
        "parameters": PARAMETERS,
        "terms": terms,
        "created_at": "2026-01-01T00:00:00Z",
        "expires_at": "2126-01-01T00:00:00Z",
        "status": "pending",
        "round": 1,
        "asked_again": "",
        "revision": 1,
        "version": 2,
        "votes": [],
        "edits": [],
        "preview": None,
        "ended_by": None,
        "reason": "",
        "outcome": None,
        "uncertain": False,
        "doubted": None,
        "open": True,
        **fields,
    }


@pytest.mark.parametrize(
    ("stored", "basis"),
    [
        (document(2, votes=ONE_VOTE), None),
        (document(1, votes=ONE_VOTE, status="approved"), ByVotes()),
        (document(1, votes=ONE_VOTE, status="held"), ByVotes()),
        (document(1, votes=ONE_VOTE, status="finished"), ByVotes()),
        (document(1, status="finished", uncertain=True), None),
        (document(0, status="held"), ByRule()),
        (document(0, status="finished"), ByRule()),
    ],
)
def test_the_basis_is_read_from_the_quorum_and_the_status(stored, basis):
    approval = Approval.model_validate(stored)
    assert approval.basis == basis
    assert Approval.model_validate(approval.model_dump(mode="json", by_alias=True)) == approval


def test_the_time_of_a_restore_keeps_its_stored_name():
    approval = Approval.model_validate(document(1, uncertain=True, doubted=5.0))
    assert approval.restored_at == approval.model_dump(by_alias=True)["doubted"] == 5.0


@pytest.mark.parametrize(
    ("stored", "then", "voters"),
    [
        (document(2, votes=ONE_VOTE), Terms(approvers=("UA", "UB"), quorum=2), ["UB"]),
        (document(0, status="held"), Allow("rule 1"), []),
    ],
    ids=["half-voted", "held"],
)
async def test_a_waiting_one_goes_on_from_where_it_was(database_url, stored, then, voters):
    proposal = Proposal(call("k", 20), "", PARAMETERS)
    async with open_database(database_url) as database, Inbox(database).hold("c") as claim:
        async with database.transaction() as tx:
            await ledger.add(tx, ledger.LedgerEntry("k", "c", "k", "refund", proposal.call.args, "waiting", 1, 0))
            await rows.add(
                tx,
                rows.Row("a1", "c", "k", "k", 1, None, "UREQ", stored["status"], True, 2, 0, 0, (), (), False, stored),
            )
        given = deps(database, Policy({"refund": ToolPolicy(rules=(Rule(None, then),))}))
        for voter in voters:
            assert not isinstance(await Clearance(given).advance(claim, proposal), Run)
            await Approvals(given).decide(voter, Approve(approval="a1", revision=1))
        assert await Clearance(given).advance(claim, proposal) == Run(proposal.call.args, idempotency_key="k")
        assert (await Approvals(given).get("a1")).status is Status.RUNNING

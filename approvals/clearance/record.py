"""What became of a turn's calls, read from the ledger and the approvals. No model has a say in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from approvals.clearance.steps import EARLIER_FAILED, GAVE_UP, PREVIEW_KEY, STOPPED, WITHDRAWN_AT_ONCE
from approvals.rules.policy import Policy
from approvals.types import Approval, Arguments, ByBreakGlass, ByGrant, Status
from storage.calls import approvals as rows
from storage.calls import ledger
from storage.calls.ledger import State
from storage.database import Database

CallStatus = Literal[
    "waiting", "running", "done", "failed", "unknown", "denied", "rejected", "expired", "withdrawn", "cancelled"
]

_BY_STATE: dict[State, CallStatus] = {
    State.WAITING: "waiting",
    State.STARTED: "running",
    State.OK: "done",
    State.FAILED: "failed",
    State.UNKNOWN: "unknown",
}
_BY_ENDING: dict[Status, CallStatus] = {
    Status.REJECTED: "rejected",
    Status.EXPIRED: "expired",
    Status.WITHDRAWN: "withdrawn",
}


@dataclass(frozen=True)
class CallRecord:
    key: str
    tool: str
    args: Arguments
    """After any edit."""
    status: CallStatus
    read_only: bool
    text: str = ""
    """What the tool returned, or why it did not run."""
    parent: str | None = None
    """The key of the `task` call whose subagent made this one."""
    approval: Approval | None = None
    """Its latest round."""

    @property
    def has_run(self) -> bool:
        return self.status in ("done", "failed", "unknown")

    @property
    def decided_by(self) -> list[str]:
        """Who approved it, or else ended it. Empty while it is undecided, and if a rule or the clock decided."""
        if (approval := self.approval) is None or approval.question or self.status in ("expired", "cancelled"):
            return []
        if approval.ended_by and not self.has_run:
            return [approval.ended_by]
        if isinstance(approval.basis, ByGrant):
            return [*approval.basis.by]
        votes = approval.ran_on if approval.uncertain else () if approval.status is Status.PENDING else approval.votes
        by_glass = isinstance(approval.basis, ByBreakGlass) or (approval.uncertain and not votes)
        cleared_by = [approval.glass.user] if approval.glass and by_glass else [vote.user for vote in votes]
        return [*dict.fromkeys([*cleared_by, *filter(None, [approval.ended_by])])]


async def of_turn(
    database: Database, policy: Policy, conversation: str, turn: str, *, results: bool = False
) -> list[CallRecord]:
    """In order, subagents' calls included and previews not. What the tools returned is read only with `results`."""
    async with database.statements() as tx:
        entries = await ledger.of_turn(tx, conversation, turn, results=results)
        may_have_cards = any(each.state is not State.OK or not policy.of(each.tool).never_asks for each in entries)
        documents = await rows.of_turn(tx, conversation, turn) if may_have_cards else []
    latest = {each.call.key: each for each in map(Approval.model_validate, documents)}
    return [
        CallRecord(
            each.key,
            each.tool,
            each.args,
            status_of(each.state, each.result, latest.get(each.key)),
            policy.of(each.tool).read_only,
            each.result,
            each.parent,
            latest.get(each.key),
        )
        for each in entries
        if not each.key.startswith(PREVIEW_KEY)
    ]


def status_of(state: State, reason: str, approval: Approval | None) -> CallStatus:
    if state is not State.NOT_RUN:
        return _BY_STATE[state]
    if approval:
        return _BY_ENDING.get(approval.status, "cancelled")
    if reason == WITHDRAWN_AT_ONCE:
        return "withdrawn"
    return "cancelled" if reason in (STOPPED, EARLIER_FAILED, GAVE_UP) else "denied"


def made_under(calls: Sequence[CallRecord], task: str) -> list[CallRecord]:
    """Those made by the subagent of this `task` call, and by its own subagents."""
    parents = {call.key: call.parent for call in calls}

    def is_under(key: str | None) -> bool:
        return key is not None and (key == task or is_under(parents.get(key)))

    return [call for call in calls if is_under(call.parent)]


def unsuccessful(calls: Sequence[CallRecord]) -> list[CallRecord]:
    """The calls that ended without success, and that people should hear of.

    Two kinds are left out: a read that the agent put right with a later call of the same tool, and a call that was
    refused for being the same as one that is listed.
    """
    found: list[CallRecord] = []
    for number, call in enumerate(calls):
        if call.status in ("waiting", "running", "done"):
            continue
        put_right = (
            call.read_only
            and call.approval is None
            and any(later.tool == call.tool and later.status == "done" for later in calls[number:])
        )
        repeated = call.status == "denied" and any((each.tool, each.args) == (call.tool, call.args) for each in found)
        if not (put_right or repeated):
            found.append(call)
    return found

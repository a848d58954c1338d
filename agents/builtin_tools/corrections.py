"""Lets an agent withdraw a request that its requester has corrected in a new direct message.

Each top-level message there begins a thread, so a correction arrives outside the conversation whose card it is about.
Only the model can tell a correction from one more request. The most that a mistake can do is that a call does not run.
"""

from agents.tools.base import Invocation, ToolFailed
from agents.turn.events import Context
from approvals.decisions import Approvals, DecisionRefused
from approvals.types import Withdraw

_REASON = "The agent withdrew it, because a later message from the requester replaces it."


async def withdraw_request(approvals: Approvals, context: Context, call: Invocation) -> str:
    found = next((each for each in context.waiting_elsewhere if each.id == call.args["id"]), None)
    if found is None:
        raise ToolFailed("No request with this id is waiting in this direct message.")
    try:
        await approvals.decide(
            context.turn.requester.id, Withdraw(approval=found.id, revision=found.revision, reason=_REASON)
        )
    except DecisionRefused as refusal:
        raise ToolFailed(f"It was not withdrawn. {refusal} Tell the user, and do not propose it anew.") from None
    return f"The earlier {found.call.tool} request is withdrawn, and will not run."

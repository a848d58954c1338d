"""What `/mcp` tells a model about a call. What a tool or a person wrote stays in a field of its own."""

from typing import Any

from pydantic import BaseModel

from agents.config.schema.api import STATUS_TOOL
from approvals.clearance.record import CallStatus
from bot.calls.state import CallState
from bot.display.wording.reach_text import too_few_text

REPEAT = "signoff_repeat"

INSTRUCTIONS = (
    "These tools run under a team's rules, and a call may need people's approval in Slack. Read each reply's `status` "
    f"and `message`: only `done` means that it happened. While a call is `waiting` or `running`, call {STATUS_TOOL} "
    "with its `id`. Don't work around a call that was denied or rejected."
)
UNAVAILABLE = (
    "Signoff can't tell you where this call stands just now. Send exactly the same request again shortly. "
    "If the call was stored, that joins it, and nothing runs twice."
)

_NO_WORKAROUND = "Tell your user, and don't try to do the same by other means."
_MEANINGS: dict[CallStatus, str] = {
    "waiting": "WAITING. It has NOT run yet.",
    "running": "RUNNING. It has started, and its outcome is not known yet.",
    "done": "DONE. It ran and succeeded.",
    "failed": "FAILED. It was tried and did NOT succeed. `result` has the error. Part of it may have taken effect.",
    "unknown": "OUTCOME UNKNOWN. It may or may not have taken effect. Don't retry until your user has found out.",
    "denied": f"DENIED by the team's rules. It did NOT run. {_NO_WORKAROUND}",
    "rejected": f"REJECTED by a person. It did NOT run. {_NO_WORKAROUND}",
    "expired": f"EXPIRED, since nobody decided in time. It did NOT run. {_NO_WORKAROUND}",
    "withdrawn": f"WITHDRAWN. It did NOT run. {_NO_WORKAROUND}",
    "cancelled": "CANCELLED by Signoff. It did NOT run. Tell your user.",
}
_APPROVED = "APPROVED. Signoff ran nothing. You may now carry out the action yourself, once, with exactly `args`."

_APPROVED_EARLIER = (
    "APPROVED, for one use. If you have not yet carried out the action, do so with exactly `args`. "
    "If you have, this is NO approval to do it again."
)


class ToolReply(BaseModel):
    status: CallStatus
    message: str
    """What the status means, and what to do next."""
    id: str
    args: dict[str, Any]
    """As they ran, or would: with the tool's defaults, and after any edit."""
    edited: bool
    joined: bool
    """The request made no call of its own. This is an earlier, identical one."""
    result: str | None
    decided_by: list[str]
    reason: str | None
    """Why it did not run, if a reason was given."""

    @property
    def is_error(self) -> bool:
        return self.status not in ("waiting", "running", "done")


def reply_for(state: CallState, *, joined: bool, approval_only: bool) -> ToolReply:
    approved = _APPROVED_EARLIER if joined else _APPROVED
    sentences = [
        _joined(state) if joined else "",
        approved if approval_only and state.status == "done" else _MEANINGS[state.status],
        _edited(state),
        "`reason` says why." if state.reason else "",
        f"It waits for {state.waiting_for}." if state.waiting_for else "",
        too_few_text(state.approval) if state.approval and state.waiting_for else "",
        _next_step(state, joined),
    ]
    return ToolReply(
        status=state.status,
        message=" ".join(filter(None, sentences)),
        id=state.id,
        args=state.args,
        edited=bool(state.edited),
        joined=joined,
        result=state.result,
        decided_by=state.decided_by,
        reason=state.reason,
    )


def refused(why: str) -> str:
    return f"REFUSED. This request started nothing. {why}"


def _joined(state: CallState) -> str:
    if not state.has_ended:
        return "You already made this call, so no second one was made."
    return "NOT REPEATED: you already made this call, so this request started nothing. The earlier call's outcome:"


def _edited(state: CallState) -> str:
    if not state.edited:
        return ""
    names = ", ".join(f"`{name}`" for name in state.edited)
    return f"A person EDITED {names}. Go by the values in `args`, not those you sent. Don't make up the difference."


def _next_step(state: CallState, joined: bool) -> str:
    follow = f'call {STATUS_TOOL} with id "{state.id}"'
    if not state.has_ended:
        return f"To go on waiting, {follow}. The call stays open even if you stop waiting."
    if not state.is_final:
        return f"People have been asked what happened. For their answer, {follow} later."
    if joined:
        return f'Only if your user wants it a second time, send the same call with {REPEAT}: "{state.id}".'
    return ""

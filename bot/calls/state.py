"""Where a direct call stands, as every way in reports it."""

from dataclasses import dataclass, field
from typing import Self

from approvals.clearance.record import CallRecord, CallStatus
from approvals.people import deciders
from approvals.types import Approval, Arguments, Call, Status


@dataclass(frozen=True)
class CallState:
    call: Call
    """As it was asked for."""
    status: CallStatus
    args: Arguments
    """As they ran or would run: with the tool's defaults, and after any edit."""
    result: str | None = None
    """What the tool returned, if it ran."""
    decided_by: list[str] = field(default_factory=list)
    reason: str | None = None
    """Why it did not run, if a reason was given."""
    approval: Approval | None = None
    """Its latest round. None if nobody was asked and nothing held it up."""

    @classmethod
    def of(cls, call: Call, record: CallRecord | None) -> Self:
        """`record` is None until the call's job has taken it to the gate."""
        if record is None:
            return cls(call, "waiting", call.args)
        approval = record.approval
        if approval and approval.uncertain and approval.status is Status.PENDING:
            words = f"{record.text or approval.why_uncertain} People have been asked what happened."
            return cls(call, "unknown", record.args, words, record.decided_by, None, approval)
        result, reason = (record.text, None) if record.has_run else (None, record.text or None)
        args = approval.call.args if approval else record.args
        if record.status in ("waiting", "running") or (approval and approval.status.may_yet_run):
            status: CallStatus = "running" if record.status == "running" else "waiting"
            return cls(call, status, args, None, record.decided_by, None, approval)
        if approval and approval.approval_only and approval.ended_by and record.status == "done":
            # One person's word that the caller has acted. As `done`, it would stand in for the whole quorum.
            reason = f"{record.text} That is not an approval to act. Make a new call if it is still needed."
            return cls(call, "cancelled", args, None, [], reason, approval)
        return cls(call, record.status, args, result, record.decided_by, reason, approval)

    @property
    def id(self) -> str:
        return self.call.turn

    @property
    def has_ended(self) -> bool:
        return self.status not in ("waiting", "running")

    @property
    def is_final(self) -> bool:
        """Whether the call has ended for good. An unknown outcome that people may still settle or rerun has not."""
        return self.has_ended and not (self.approval and self.approval.status.waiting)

    @property
    def edited(self) -> list[str]:
        """The arguments that people have changed."""
        asked = self.approval.edits[0].before if self.approval and self.approval.edits else self.args
        return [name for name in asked | self.args if asked.get(name) != self.args.get(name)]

    @property
    def approvers(self) -> list[str]:
        """The user ids and user groups that it is waiting for."""
        if not (approval := self.approval) or approval.status is not Status.PENDING:
            return []
        voted = {vote.user for vote in approval.votes}
        return [who for who in deciders(approval.terms, approval.call.requester.id) if who not in voted]

    @property
    def waiting_for(self) -> str:
        """What holds it up, in words. Empty if nothing does."""
        if (approval := self.approval) is None or self.status != "waiting" or not approval.status.waiting:
            return ""
        if approval.status is Status.HELD:
            return approval.queued or "the end of a freeze"
        people, missing = " or ".join(self.approvers), max(approval.terms.quorum - len(approval.votes), 1)
        if refused := approval.reach.undelivered:
            people += f" (Slack refused the direct message to {refused} of them, who can decide in App Home)"
        if approval.terms.needs_reason:
            return f"a reason from {people}"
        needed = f"{missing} approvals" if missing > 1 else "approval"
        return f"{needed} from {people}" if people else needed

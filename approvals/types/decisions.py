"""What a person can decide about an approval."""

from typing import Self

from approvals.types.approval import Approval
from approvals.types.calls import Arguments, Record


class Seen(Record):
    """The approval that a decision is about, as its person saw it."""

    approval: str
    revision: int
    digest: str = ""  # empty from a client that sends none, and from a button drawn before there were digests
    also: tuple["Seen", ...] = ()  # the other calls of a batch that the same button or form stood for

    @classmethod
    def of(cls, first: Approval, *others: Approval) -> Self:
        """These approvals as they are now."""
        return cls(approval=first.id, revision=first.revision, digest=first.digest, also=tuple(map(Seen.of, others)))

    def each(self) -> list[Self]:
        """Splits a decision on a batch into one for each of its approvals."""
        seen: list[Seen] = [self, *self.also]
        return [self.model_copy(update={**one.model_dump(include=set(Seen.model_fields)), "also": ()}) for one in seen]

    def matches(self, approval: Approval) -> bool:
        """Whether the person saw the approval as it is now. Of a batch, they must have seen all calls in its state."""
        seen, stored = (self, *self.also), approval.decided_together
        return len(seen) == len(stored) and all(
            (one.approval, one.revision) == (other.id, other.revision) and one.digest in ("", other.digest)
            for one, other in zip(seen, stored, strict=True)
        )


class Approve(Seen):
    grant: bool = False  # Allow: the vote is for the rule's grant too


class Revise(Seen):
    """An edit: new values for some arguments of the same tool. Those in `cleared` go back to their default."""

    values: Arguments
    cleared: frozenset[str] = frozenset()


class Reject(Seen):
    reason: str = ""


class Withdraw(Seen):
    reason: str = ""


class Refresh(Seen):
    """Asks for the preview to be run again. It decides nothing."""


class Attest(Seen):
    """What a person found out about a call whose outcome is unknown."""

    happened: bool


class BreakGlass(Seen):
    reason: str


class GiveReason(Seen):
    """The requester's reason, for a call that waits for one."""

    reason: str


class Revoke(Seen):
    """Ends the grant that the approval holds, at whatever revision."""


class Answer(Seen):
    """The requester's choice among a question's options."""

    option: int  # its position


Decision = BreakGlass | Approve | Revise | Reject | Withdraw | Refresh | Attest | Answer | GiveReason | Revoke

"""The stored approval."""

import hashlib
import json
from datetime import datetime, timedelta
from typing import Any, Self, TypedDict, Unpack

from pydantic import AliasChoices, Field, model_validator

from approvals.types.bases import Basis, BrokenGlass, ByGrant, ByRule, ByVotes, Grant, Vote
from approvals.types.calls import (
    Arguments,
    Call,
    Outcome,
    Preview,
    Question,
    Record,
    Related,
    RunningTotal,
    Schema,
    Target,
)
from approvals.types.progress import Edit, Escalation, KeptClick, PageProgress, Reach, Status
from approvals.types.terms import GrantTerms, Terms

_EXPIRY_GRACE = timedelta(minutes=10)


class Changes(TypedDict, total=False):
    """The fields of an `Approval` that can change, so that mypy checks each change."""

    call: Call
    terms: Terms
    expires_at: datetime
    status: Status
    basis: Basis | None
    round: int
    asked_again: str
    revision: int
    version: int
    votes: tuple[Vote, ...]
    cleared_votes: tuple[Vote, ...]
    edits: tuple[Edit, ...]
    preview: Preview | None
    ended_by: str | None
    reason: str
    outcome: Outcome | None
    uncertain: bool
    restored_at: float | None
    detached: bool
    ran_on: tuple[Vote, ...]
    open: bool
    target: Target
    held_because: str
    held_behind: str
    batch: str
    together: tuple["Approval", ...]
    pressed_at: datetime
    grant: Grant
    escalation: Escalation | None
    glass: BrokenGlass
    totals: tuple[RunningTotal, ...]
    related: tuple[Related, ...]
    refreshing: bool
    reach: Reach
    refusals: int
    question: Question
    kept: tuple[KeptClick, ...]


class Approval(Record):
    """One round of asking about one call. Its card and its form are drawn from this alone."""

    id: str
    call: Call  # holds the arguments of the current revision
    description: str
    parameters: Schema
    terms: Terms
    created_at: datetime
    expires_at: datetime
    status: Status = Status.PENDING  # changes only as `state_machine.LEGAL_MOVES` allows
    basis: Basis | None = None  # None until the call is cleared to run, and again while people are asked anew
    round: int = 1
    asked_again: str = ""  # why, from round 2 on
    revision: int = 1  # rises with each edit
    version: int = 1  # rises with each change of any kind
    votes: tuple[Vote, ...] = ()
    cleared_votes: tuple[Vote, ...] = ()  # all that an edit or a new preview has undone, oldest first
    edits: tuple[Edit, ...] = ()
    preview: Preview | None = None
    ended_by: str | None = None  # who rejected, withdrew or attested it
    reason: str = ""
    outcome: Outcome | None = None
    uncertain: bool = False  # it was started before and left no result, so approving it means running it again
    # When a restore of the database, and not a crash, made it uncertain.
    restored_at: float | None = Field(
        default=None, validation_alias=AliasChoices("doubted", "restored_at"), serialization_alias="doubted"
    )
    detached: bool = False  # its outcome was unknown, and its turn went on without waiting for people to settle it
    ran_on: tuple[Vote, ...] = ()  # the votes that an uncertain or just refused call was started with
    open: bool = True  # until the gate has acted on the decision
    target: Target | None = None  # of the tool when people were asked; None on a card from before targets were kept
    held_because: str = ""  # why tools are frozen, if Signoff froze them itself
    held_behind: str = ""  # the calls that it was last held for, in words; empty if it was held for a freeze
    batch: str = ""  # the id of an earlier approval whose card it shares
    together: tuple["Approval", ...] = Field(default=(), exclude=True)
    """All the approvals on its card, in order, if there are several and it was read for its card. Never stored."""
    pressed_at: datetime | None = None  # when a button last decided it or voted on it
    grant: Grant | None = None  # if its approvers chose Allow
    escalation: Escalation | None = None
    glass: BrokenGlass | None = None
    title: str = ""  # the tool's `card.title`, not filled in
    approval_only: bool = False  # Signoff runs nothing: the caller acts on the approval
    totals: tuple[RunningTotal, ...] = ()  # those that its terms are due to
    related: tuple[Related, ...] = ()  # kept up to date only while it is pending
    refreshing: bool = False  # someone has asked for a new preview, which the gate has yet to run
    reach: Reach = Reach()
    refusals: int = 0  # how often its service has refused it after an edit, so that it could be edited again
    question: Question | None = None  # then this is no approval at all: it has no votes, and its outcome is the answer
    kept: tuple[KeptClick, ...] = ()  # oldest first, and at most one for each person

    @model_validator(mode="before")
    @classmethod
    def _with_basis(cls, stored: Any) -> Any:
        """A document from before `basis` existed has a quorum of 0 for a call that a rule allowed."""
        if not isinstance(stored, dict) or "basis" in stored or not isinstance(terms := stored.get("terms"), dict):
            return stored
        if terms.get("quorum") == 0:
            return stored | {"basis": ByRule(), "terms": terms | {"quorum": 1}}
        cleared = stored.get("status") in (Status.APPROVED, Status.HELD, Status.RUNNING) or (
            stored.get("status") == Status.FINISHED and not stored.get("uncertain")
        )
        return stored | {"basis": ByVotes() if cleared else None}

    @property
    def card(self) -> str:
        """The id of its card, which all the calls of a batch share."""
        return self.batch or self.id

    @property
    def decided_together(self) -> tuple["Approval", ...]:
        """The approvals of `together` in the same state as this one. A button on their card decides them all."""
        alike = (each for each in self.together if each.status is self.status and not each.uncertain)
        return (self,) if self.uncertain or not self.together else tuple(alike)

    @property
    def card_version(self) -> int:
        """Rises with each change of an approval on its card."""
        return sum(each.version for each in self.together or [self])

    @property
    def queued(self) -> str:
        """The calls that it is waiting for, in words. Empty if it waits for none."""
        return self.held_behind if self.status is Status.HELD else ""

    @property
    def needs_copies(self) -> bool:
        """Whether someone who may decide could miss its card: it has approvers, or it is an API call with no thread."""
        return bool(self.terms.approvers or (self.call.is_direct and self.call.api_caller))

    @property
    def needed_no_approval(self) -> bool:
        return isinstance(self.basis, ByRule)

    @property
    def grant_on_offer(self) -> GrantTerms | None:
        return self.terms.grant if self.status is Status.PENDING and not self.uncertain else None

    @property
    def grant_to_revoke(self) -> str | None:
        """The id of the grant that was given on this card or cleared its call, unless it is known to have ended."""
        if self.status.has_ended and self.status is not Status.FINISHED:
            return None
        if isinstance(self.basis, ByGrant) and not self.basis.ended:
            return self.basis.grant
        return self.id if self.grant and not self.grant.ended else None

    @property
    def just_refused(self) -> bool:
        """Whether it waits with the very values that its service refused. `outcome` then has the service's words."""
        return self.refusals > 0 and self.status.may_yet_run and self.outcome is not None and not self.uncertain

    @property
    def idempotency_key(self) -> str:
        """The key that its service is sent. It changes after each refusal, or the service might repeat that reply."""
        key = self.call.key
        return hashlib.sha256(f"{key}:{self.refusals}".encode()).hexdigest()[:32] if self.refusals else key

    @property
    def last_chance(self) -> datetime:
        """When it ends as expired: later than `expires_at` while a click that came in time is still being checked."""
        return self.expires_at + _EXPIRY_GRACE if self.kept else self.expires_at

    def kept_without(self, user: str) -> tuple[KeptClick, ...]:
        return tuple(click for click in self.kept if click.user != user)

    @property
    def digest(self) -> str:
        """A hash of what its card asks people to decide, since a revision's number can recur in a restored database."""
        preview = self.preview and self.preview.outcome.text
        shown = [self.call.tool, self.call.args, preview, self.uncertain, self.restored_at]
        return hashlib.sha256(json.dumps(shown, sort_keys=True).encode()).hexdigest()[:20]

    @property
    def proposed(self) -> Arguments:
        """The arguments as the model gave them."""
        return self.edits[0].before if self.edits else self.call.args

    @property
    def previewed_at(self) -> datetime:
        return (self.preview and self.preview.at) or self.created_at

    @property
    def earlier_request(self) -> str | None:
        """The id of a waiting approval in the same DM that this one may be meant to correct."""
        return next((each.approval for each in self.related if each.approval), None)

    @property
    def may_refresh(self) -> bool:
        return self.status is Status.PENDING and self.preview is not None and not self.uncertain

    @property
    def why_uncertain(self) -> str:
        if self.restored_at:
            return "Signoff's database may have been restored from a backup since this was requested."
        return "It ended without a clear result." if self.detached else "Signoff was interrupted while this ran."

    @property
    def rule_terms(self) -> Terms:
        """The terms before any escalation, to compare with a rule's verdict."""
        return self.escalation.rule_terms if self.escalation else self.terms

    @property
    def newcomers(self) -> list[str]:
        """The approvers whom escalation has added so far."""
        first = self.rule_terms.approvers or (self.call.requester.id,)
        return [who for who in self.terms.approvers if who not in first]

    @property
    def pages(self) -> tuple[PageProgress, ...]:
        return self.escalation.pages if self.escalation else ()

    @property
    def asked_at(self) -> datetime:
        """When people were last asked. The expiry and the steps of escalation count from then."""
        return self.expires_at - self.terms.expires

    @property
    def unchanged_since(self) -> datetime:
        """Since when people have been asked about these very arguments."""
        return max([self.asked_at, *(edit.at for edit in self.edits if edit.at)])

    @property
    def escalates_at(self) -> datetime | None:
        """When the next step of escalation is due. None unless the request is undecided and has one left."""
        left = self.terms.escalate[self.escalation.steps if self.escalation else 0 :]
        return self.asked_at + left[0].after if left and self.status is Status.PENDING else None

    @property
    def glass_opens_at(self) -> datetime | None:
        """When it becomes possible to break the glass. None if it never does, as for a call that may have run."""
        terms, undecided = self.terms.break_glass, self.status is Status.PENDING and not self.uncertain
        return self.unchanged_since + terms.after if terms and undecided else None

    @property
    def edited_since_glass(self) -> bool:
        """Whether its arguments are newer than its broken glass, as when the service refused those and it reopened."""
        return any(self.glass and edit.at and edit.at > self.glass.at for edit in self.edits)

    @property
    def ending(self) -> str:
        """Its outcome's status if it has one, and otherwise its own."""
        return self.outcome.status if self.outcome else "unknown" if self.uncertain else self.status.value

    def waited(self, now: datetime) -> timedelta:
        """How long it has waited for escalation's purposes. A step that was taken stays taken if it is asked again."""
        taken = self.terms.escalate[: self.escalation.steps if self.escalation else 0]
        return max([now - self.asked_at, *(step.after for step in taken)])

    def under(self, terms: Terms) -> Changes:
        """The changes that put it under these terms. If they are its own rule's, it stays as escalated as it is."""
        if terms in (self.terms, self.rule_terms):
            return {"terms": self.terms, "escalation": self.escalation}
        return {"terms": terms, "escalation": None}

    def may_withdraw(self, user: str) -> bool:
        """Whether this person may withdraw it, by the button or by saying "stop"."""
        return user == self.call.requester.id

    def changed(self, **changes: Unpack[Changes]) -> Self:
        """A copy. To change the stored approval, use `approvals.transitions`."""
        return self.model_copy(update=changes)

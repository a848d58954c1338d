"""What callers send, and what they get. The OpenAPI file is made from these."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator

from approvals import types
from approvals.arguments import unstorable
from approvals.clearance.record import CallRecord, CallStatus
from approvals.people import deciders, shortfall
from approvals.rules import reasons
from approvals.types import Approval, Origin, Status, is_rule_name
from bot.display.choices import Option, options
from bot.display.rows import argument_rows
from bot.display.titles import title
from bot.display.wording import grant_text, on_call_text
from bot.display.wording.reach_text import too_few_text
from bot.display.wording.related_text import warnings

MAX_RESULT = 4_000
ID = r"[A-Za-z0-9][A-Za-z0-9._:-]{0,127}"
Id = Annotated[str, Field(pattern=f"^{ID}$")]


class Body(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Sent(Body):
    model_config = ConfigDict(extra="forbid", strict=True)


class ChatRequest(Sent):
    message: str
    thread_id: Id | None = None
    """Without it, or with one that you have not used, a new thread begins."""
    agent: str | None = None
    """One of the caller's agents. Without it: the thread's latest, or else the caller's first."""


class _Decision(Sent):
    id: Id
    revision: int = Field(ge=1, lt=2**31)
    """The one that you saw. A decision on an older revision is refused."""
    digest: str = Field("", max_length=64, exclude_if=lambda digest: not digest)
    """The review's. With it, the decision is refused unless the call is exactly as you saw it."""

    @property
    def _about(self) -> dict[str, Any]:
        return {"approval": self.id, "revision": self.revision, "digest": self.digest}


class Answer(_Decision):
    type: Literal["approve", "allow", "withdraw", "happened", "not_happened"]
    """For an unknown outcome, `approve` runs the call again. `allow` approves, and chooses the review's `grant`."""

    def decision(self) -> types.Decision:
        if self.type == "allow":
            return types.Approve(**self._about, grant=True)
        if self.type in ("approve", "withdraw"):
            return (types.Approve if self.type == "approve" else types.Withdraw)(**self._about)
        return types.Attest(**self._about, happened=self.type == "happened")


class Edit(_Decision):
    """Approves the call with new values."""

    type: Literal["edit"]
    args: dict[str, Any]
    """Arguments that are left out keep their values."""

    @field_validator("args")
    @classmethod
    def _can_be_stored(cls, args: dict[str, Any]) -> dict[str, Any]:
        if problem := unstorable(args):
            raise ValueError(problem)
        return args

    def decision(self) -> types.Decision:
        return types.Revise(**self._about, values=self.args)


class Rejection(_Decision):
    type: Literal["reject"]
    reason: str = Field("", max_length=3000)
    """The agent is told."""

    def decision(self) -> types.Decision:
        return types.Reject(**self._about, reason=self.reason)


class Refresh(_Decision):
    """Runs the review's preview again. It decides nothing."""

    type: Literal["refresh"]

    def decision(self) -> types.Decision:
        return types.Refresh(**self._about)


class Reason(_Decision):
    """For a review with the status `needs_reason`."""

    type: Literal["reason"]
    reason: str = Field(max_length=reasons.MAX_LENGTH)
    """Why the call is needed. It goes on the card and in the audit log."""

    def decision(self) -> types.Decision:
        return types.GiveReason(**self._about, reason=self.reason)


class Choice(_Decision):
    """Answers a review whose status is `question`."""

    type: Literal["answer"]
    option: int = Field(ge=0, lt=100)
    """The position of your choice in the review's `args.options`, counted from 0."""

    def decision(self) -> types.Decision:
        return types.Answer(**self._about, option=self.option)


class ReviewRequest(Sent):
    thread_id: Id
    decisions: list[Annotated[Answer | Edit | Rejection | Choice | Reason | Refresh, Field(discriminator="type")]] = (
        Field(max_length=100)
    )
    """For some or all of the waiting reviews. If one is refused, none is recorded."""


class Preview(Body):
    tool: str
    status: Literal["ok", "failed", "unknown"]
    text: str


class Shown(Body):
    """An argument, or a field inside one, as a card shows it."""

    title: str
    value: str
    """As people write it, with invisible and look-alike characters spelled out."""
    note: str


class Total(Body):
    """A running total that made the rules ask, as it stood then."""

    name: str
    value: float
    this_call: float
    waiting: float
    """The part that is from other calls which have not run."""


class Review(Body):
    id: str
    revision: int
    digest: str = ""
    status: Literal["pending", "held", "outcome_unknown", "needs_reason", "question"]
    """`question`: no approval, but the agent's question in `args`. `held`: it is cleared to run, but tools are
    frozen, or it is `waiting_for` other calls."""
    batch: str | None = None
    """The same for reviews that share a card in Slack. They run in the order listed."""
    waiting_for: str = ""
    """The calls that must end first, in words. It then runs by itself."""
    tool: str
    title: str = ""
    """The tool's `card.title`, filled in."""
    args: dict[str, Any]
    shown: list[Shown] = []
    first_asked: dict[str, Any] | None = None
    """The arguments before any edit. Null if there has been none."""
    warnings: list[str] = []
    """That it repeats another call, changes the same thing, or has values from untrusted content."""
    origin: dict[str, Origin] = {}
    """Where each argument's value was seen."""
    totals: list[Total] = []
    rule: str = ""
    """The rule's `name`, if it has one."""
    message: str
    """The rule's note."""
    asked_again: str = ""
    """What has changed, if this replaces a review that was approved."""
    requester_reason: str = ""
    reason_pattern: str = ""
    """A regular expression that a reason must contain a match of, if the review needs one."""
    grant: str = ""
    """What the decision `allow` would cover, if the rule offers it."""
    refused: str | None = None
    """What the service said, if it refused these values after an edit. They can be edited again."""
    preview: Preview | None
    previewed_at: datetime | None = None
    refresh_failure: str = ""
    """Why the latest `refresh` left the preview as it was."""
    approvers: list[str]
    """Who may decide: Slack user ids, Slack user groups, or the caller as `api:NAME`."""
    quorum: int
    missing_groups: list[str] = []
    """The groups of the rule's `one_from_each` from which an approval would still help."""
    too_few_approvers: str = ""
    """Why the quorum can't be met as things stand. Empty if it can."""
    approved_by: list[str]
    choices: list[Option]
    """The types of decision that the caller may send."""
    expires_at: datetime
    on_call: list[str] = []
    """In words: how far it has escalated, what came of its pages, and from when the glass can be broken in Slack."""

    @classmethod
    def of(cls, approval: Approval) -> Self:
        caller, preview, held = approval.call.requester.id, approval.preview, approval.status is Status.HELD
        wanted = approval.terms.needs_reason
        return cls(
            id=approval.id,
            revision=approval.revision,
            digest=approval.digest,
            status=_status(approval),
            waiting_for=approval.queued,
            batch=approval.card if approval.call.series else None,
            tool=approval.call.tool,
            title=title(approval),
            args=approval.call.args,
            shown=[Shown(title=row.name, value=row.value.text, note=row.value.note) for row in argument_rows(approval)],
            first_asked=approval.proposed if approval.edits else None,
            warnings=warnings(approval),
            origin=evidence.origin if (evidence := approval.call.evidence) else {},
            totals=[
                Total(name=each.name, value=each.value, this_call=each.own, waiting=each.waiting)
                for each in approval.totals
            ],
            rule=approval.terms.rule if is_rule_name(approval.terms.rule) else "",
            message=approval.terms.message,
            asked_again=approval.asked_again,
            refused=approval.outcome.text if approval.just_refused and approval.outcome else None,
            requester_reason=approval.call.reason,
            reason_pattern=wanted.pattern if wanted else "",
            grant=grant_text.offer(approval),
            preview=Preview(tool=preview.tool, **preview.outcome.model_dump()) if preview else None,
            previewed_at=approval.previewed_at if preview else None,
            refresh_failure=preview.refresh_failure if preview else "",
            approvers=[] if held else deciders(approval.terms, caller),
            quorum=0 if approval.needed_no_approval else approval.terms.quorum,
            missing_groups=[group.name for group in shortfall(approval.votes, approval.terms, caller).groups],
            too_few_approvers=too_few_text(approval),
            approved_by=[vote.user for vote in approval.votes],
            choices=options(approval, caller),
            expires_at=approval.expires_at,
            on_call=[*on_call_text.lines(approval)],
        )


def _status(approval: Approval) -> Literal["pending", "held", "outcome_unknown", "needs_reason", "question"]:
    if approval.status is Status.HELD:
        return "held"
    if approval.uncertain:
        return "outcome_unknown"
    return "question" if approval.question else "needs_reason" if approval.terms.needs_reason else "pending"


class Call(Body):
    id: str
    tool: str
    args: dict[str, Any]
    """As they ran, or would have: after any edit."""
    status: CallStatus
    """Only `done` means that it succeeded."""
    result: str | None
    """What the tool returned, if it ran. Only the first 4,000 characters, and then `… (cut)`."""
    decided_by: list[str]
    """Who approved, rejected or withdrew it, or said what came of it. Empty if a rule or the clock decided."""
    reason: str | None
    """Why it did not run, if a reason was given."""
    review: Review | None
    """For an unknown outcome that the turn did not wait for: send a decision on this to settle it."""

    @classmethod
    def of(cls, call: CallRecord) -> Self:
        card = call.approval
        text = call.text if len(call.text) <= MAX_RESULT else f"{call.text[:MAX_RESULT]}… (cut)"
        return cls(
            id=call.key,
            tool=call.tool,
            args=call.args,
            status=call.status,
            result=text if call.has_run else None,
            decided_by=call.decided_by,
            reason=None if call.has_run else text or None,
            review=Review.of(card) if card and card.detached and card.status.waiting else None,
        )


class SharedFile(Body):
    id: str
    """For `GET /threads/{thread_id}/files/{file_id}`."""
    name: str


class Thread(Body):
    thread_id: str
    status: Literal["running", "waiting", "answered", "failed"]
    """`answered` says that the turn has ended, not that anything was done: see `calls`."""
    answer: str | None
    """The latest turn's, in Markdown, once it is `answered` or has `failed`. With `waiting`, a side run's."""
    reviews: list[Review]
    """While it is `waiting`."""
    calls: list[Call] = []
    """Each tool call of the latest turn, subagents' included, from Signoff's ledger. Empty while it is `running`."""
    files: list[SharedFile] = []
    """What the latest turn hands to the caller. They can be fetched until the thread's next turn begins."""
    notices: list[str] = []
    """What Signoff has to say of the latest turn, such as that the model read only part of a result."""
    request_id: str | None = None
    """With a 202: pass it as `request` when you read the thread, to get this request's own reply."""

    @classmethod
    def running(cls, thread_id: str) -> Self:
        return cls(thread_id=thread_id, status="running", answer=None, reviews=[])

    @classmethod
    def of(
        cls,
        thread_id: str,
        reviews: Sequence[Approval],
        calls: Sequence[CallRecord],
        answer: str | None,
        *,
        failed: bool,
    ) -> Self:
        listed = [*map(Call.of, calls)]
        if reviews and all(each.status.waiting for each in reviews):
            waiting = [*map(Review.of, reviews)]
            return cls(thread_id=thread_id, status="waiting", answer=None, reviews=waiting, calls=listed)
        if reviews or answer is None:
            return cls.running(thread_id)
        status: Literal["failed", "answered"] = "failed" if failed else "answered"
        return cls(thread_id=thread_id, status=status, answer=answer, reviews=[], calls=listed)


class Problem(Body):
    detail: str
    """Fit to show a user."""

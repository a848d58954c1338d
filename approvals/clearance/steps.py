"""What the gate proposes to `Clearance`, and the steps that it gets back."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from approvals.transaction import ApprovalTransaction
from approvals.types import ALL_CHOICES, Approval, Arguments, Call, Choice, Outcome, Preview, Schema, Terms
from storage.calls.ledger import LedgerEntry

STOPPED = "Someone stopped the conversation."
EARLIER_FAILED = "An earlier call of its batch failed or left no result, and the batch stops at that."
WITHDRAWN_AT_ONCE = "It was withdrawn before anyone was asked."
GAVE_UP = "Signoff kept failing, and could not carry on with this call."
PREVIEW_KEY = "preview:"
"""Begins the ledger key of a call that the gate made itself, to show on a card."""


class PreviewPlan(Protocol):
    @property
    def tool(self) -> str: ...
    @property
    def recheck(self) -> bool: ...
    @property
    def parameters(self) -> Schema: ...
    @property
    def taken(self) -> Mapping[str, str]: ...
    def arguments(self, args: Arguments) -> Arguments: ...


@dataclass(frozen=True)
class CallOptions:
    """What the gate must know about whoever makes a call."""

    objection: str = ""
    """A reason to refuse the call, whatever the rules say."""
    cannot_ask: str = ""
    """Set where no card can be posted: the refusal for a call that would need one."""
    repeatable: bool = True
    """Whether people may have the call run again, if it leaves no result."""
    choices: tuple[Choice, ...] = ALL_CHOICES
    """The decisions that the caller can act on. A card offers no others."""
    parent: str | None = None
    """The key of the `task` call whose subagent makes this one."""
    detached: bool = False
    """The caller is not the call's own turn, which has gone on without its outcome."""
    only_if: Callable[[ApprovalTransaction, LedgerEntry | None], Awaitable[str]] | None = None
    """Asked in the transaction that would start the call. Gives a reason to refuse it, or "" if there is none."""


@dataclass(frozen=True)
class Proposal:
    """A call, with its tool as that is defined now."""

    call: Call
    description: str
    parameters: Schema
    preview: PreviewPlan | None = None
    objection: str = ""
    """The gate's own reason to refuse, such as a tool that the agent does not have."""
    options: CallOptions = CallOptions()
    question_terms: Terms | None = None
    """Set if the tool does not run, but puts its arguments to the requester as a question."""
    timeout: float = 0
    """The seconds that the tool is given to answer."""
    unready: str = ""
    """Why the tool can't run until an operator acts. It refuses a new call, and leaves one that waits alone."""


@dataclass(frozen=True)
class Run:
    """The ledger now says `started`. Run these arguments, once, and call `finish`."""

    args: Arguments
    idempotent: bool = False
    again: bool = False
    """An earlier try may have taken effect."""
    idempotency_key: str = ""
    """Empty if that is the call's own key."""
    granted: bool = False
    """It runs under a grant."""
    approval: Approval | None = field(default=None, compare=False)
    """What it was cleared on, if it has a card."""
    preview: Preview | None = field(default=None, compare=False)
    """The latest preview of these arguments, if the rules or people were shown one."""


@dataclass(frozen=True)
class RunPreview:
    """Run this preview, and advance the call again with its result."""

    tool: str
    args: Arguments
    version: str = ""
    """The previewed resource's version. Pass it back too, so that a call which started meanwhile is noticed."""


@dataclass(frozen=True)
class Busy:
    """Another call is changing the same thing. Come back in a moment."""


@dataclass(frozen=True)
class Wait:
    """The call waits for people, for other calls or for the end of a freeze."""

    approval: Approval


@dataclass(frozen=True)
class Ran:
    """The tool was started, and this is what came of it."""

    outcome: Outcome
    approval: Approval | None
    at: float = field(default=0, compare=False)
    """The database's clock when the outcome was stored or read back, in seconds since the epoch."""


@dataclass(frozen=True)
class NotRun:
    """The tool was not started, and never will be for this call."""

    reason: str
    approval: Approval | None = None


Step = Run | RunPreview | Busy | Wait | Ran | NotRun

"""What anyone could see of a run: what people and programs did and were told, the cards, and the shop's ledger.

Times are by `time.monotonic`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from benchmarks.chaos.workload.plan import Action, Request

LAST_WORDS = "That is all."
REPLACED = "Replaced"


def report(booked: Iterable[str]) -> str:
    """The model's answer that ends a thread."""
    return f"I have booked {' and '.join(sorted(booked)) or 'nothing'}. {LAST_WORDS}"


class Ending(StrEnum):
    """As a card's headline. A call's status is the same in lower case."""

    DONE = "Done"
    FAILED = "Failed"
    REJECTED = "Rejected"
    WITHDRAWN = "Withdrawn"


class Means(StrEnum):
    VOTE = "vote"
    ALLOW = "allow"
    GLASS = "glass"


@dataclass(frozen=True)
class Booking:
    amount: int
    at: float
    until: float
    """The shop was at work on it until then."""


@dataclass(frozen=True)
class Consent:
    """Someone, entitled or not, agreed to this amount. It may count even if it was never acknowledged."""

    amount: int
    user: str
    at: float
    means: Means = Means.VOTE


@dataclass(frozen=True)
class Card:
    """What a card, or a copy of one, shows of one call."""

    channel: str
    headline: str
    amount: int
    has_buttons: bool = False
    """Other than Read all and Revoke."""
    has_revoke: bool = False
    glass_broken: bool = False

    @property
    def has_ended(self) -> bool:
        return not self.has_buttons and self.headline in (*Ending, REPLACED, "Cancelled", "Expired", "Outcome unknown")


@dataclass
class Trail:
    """All that is known of one action."""

    action: Action
    asked_at: float
    acknowledged: bool = True
    """False of a slash command for which Slack showed an error. It may leave no trace at all."""
    consents: list[Consent] = field(default_factory=list)
    refusals: set[Ending] = field(default_factory=set)
    """The endings that someone asked for, with Reject, Withdraw or "It didn't"."""
    asked_anew: float | None = None
    """When its card last said "Outcome unknown" while it was not booked. That used up all earlier consents."""
    shop_failed: bool = False
    """The shop answered 500, so the model could not know the outcome."""
    cards: Sequence[Card] = ()
    announcements: int = 0
    """Of its broken glass."""
    results: list[str] = field(default_factory=list)
    """The status in each result of its command, or each different final status that its program was given."""
    call_ids: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Thread:
    answers: Sequence[str]
    """All the bot's text, whole or not, but for cards and the notices about them."""
    status: str | None = "active"
    streaming: bool = False


@dataclass
class Case:
    """One request that was begun."""

    request: Request
    trails: dict[str, Trail] = field(default_factory=dict)
    """By order, for each action that has been asked for."""
    thread: Thread | None = None
    """If it went to the model."""
    revoked_at: float | None = None
    """When a click on Revoke was acknowledged."""


@dataclass
class Evidence:
    cases: dict[int, Case] = field(default_factory=dict)
    ledger: defaultdict[str, list[Booking]] = field(default_factory=lambda: defaultdict(list))
    """By order."""
    did: Counter[str] = field(default_factory=Counter)
    """What people and programs did, for the run's report. The judge does not read it."""

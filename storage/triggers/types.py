"""What a trigger hands to `Firings`, and what it is told of the runs that start and the alerts that end."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from storage.jobs.inbox import NewJob
from storage.triggers.schedules import CLOCK_TOLERANCE

Result = Literal["started", "repeat", "capped", "replayed"]


@dataclass(frozen=True)
class Allowance:
    trigger: str
    window: float
    per_hour: int


@dataclass(frozen=True)
class Notification:
    """Alerts that came together."""

    alerts: Mapping[str, str]
    """Each alert's subject, by fingerprint. A subject is a digest of the headline and of each name in it, or ""."""
    group: str = ""
    """Alerts of one group share a thread."""
    sent: Sequence[float] = ()
    """For an alert in Slack: when it was posted, followed by the times of the copies that came with it."""
    conversation: str | None = None
    """For an alert in Slack: its own thread."""
    reread: bool = False
    """Whether the alert was found in the channel's history, and so may have been delivered before."""
    signed: str = ""
    """For a signed webhook: a digest of what was signed. Each is acted on once."""


@dataclass(frozen=True)
class Start:
    """A run that is about to be stored."""

    run: str
    thread: str
    """The id of the alert thread. The same as `run` if the run opens the thread."""
    alerts: Collection[str]
    again: bool
    """Whether the thread has seen all of these alerts before, but their cards expired or could not be opened."""


@dataclass(frozen=True)
class Ending:
    """The alerts of one thread that have just resolved."""

    thread: str
    conversation: str | None
    alerts: Collection[str]
    still_firing: int
    turns: Collection[str]
    """The turns that have begun, and whose alerts have all resolved."""


class FiringJobs(Protocol):
    def start(self, start: Start) -> tuple[NewJob, Collection[str]]:
        """The run's job, and the alerts that it investigates. Any other alerts stay new."""

    def capped(self) -> NewJob: ...

    def copied(self, thread: str, moment: float) -> NewJob: ...


class EndingJobs(Protocol):
    def __call__(self, ending: Ending, /) -> Sequence[NewJob]: ...


@dataclass(frozen=True)
class Arrival:
    """When a notification came."""

    moment: float
    """By the database's clock."""
    sent: float | None

    @property
    def at(self) -> float:
        return self.moment if self.sent is None else self.sent

    @property
    def horizon(self) -> float:
        """The latest plausible stored time. A later one was written while the clock was wrong, and is ignored."""
        return max(self.at, self.moment) + CLOCK_TOLERANCE

    def is_within(self, seconds: float, of: float) -> bool:
        return self.at - seconds < of <= self.horizon

    def precedes(self, stored: float) -> bool:
        """Whether the notification is older than a stored time. Only Slack's can be: webhooks count as they arrive."""
        return self.sent is not None and self.sent < stored <= self.horizon

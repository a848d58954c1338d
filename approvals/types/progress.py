"""The parts of an approval that record how far it has got."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from approvals.types.calls import (
    Arguments,
    Record,
)
from approvals.types.terms import Page, Terms

PageStatus = Literal["sending", "frozen", "sent", "failed", "unknown", "refused", "not_needed"]


class PageProgress(Record):
    id: str
    page: Page
    status: PageStatus = "sending"
    why: str = ""

    @property
    def has_ended(self) -> bool:
        return self.status not in ("sending", "frozen")


class Escalation(Record):
    """How far a request has escalated. The approval's `terms` have the approvers that these steps added."""

    rule_terms: Terms  # as the rule gave them
    steps: int = 0
    pages: tuple[PageProgress, ...] = ()


class Edit(Record):
    user: str
    before: Arguments
    at: datetime | None = None


class KeptClick(Record):
    """A click that is stored until its person can be looked up. See `approvals.decisions.kept_clicks`."""

    id: str
    user: str
    choice: str
    at: datetime


class Reach(Record):
    """What keeps a pending approval from reaching enough approvers, as last found."""

    too_few: int | None = None  # how many people could approve, if that can't make the quorum
    past_cap: bool = False  # more approvers needed a copy of its card than may be sent one
    undelivered: int = 0  # copies that could not be delivered


class Status(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    HELD = "held"  # cleared to run, but tools are frozen or another call is ahead of it
    RUNNING = "running"
    FINISHED = "finished"  # see `outcome`
    REJECTED = "rejected"
    WITHDRAWN = "withdrawn"
    EXPIRED = "expired"
    CANCELLED = "cancelled"  # by Signoff itself; see `reason`
    SUPERSEDED = "superseded"  # by the call's next round; see `reason`

    @property
    def waiting(self) -> bool:
        return self in (Status.PENDING, Status.HELD)

    @property
    def may_yet_run(self) -> bool:
        return self in (Status.PENDING, Status.HELD, Status.APPROVED)

    @property
    def has_ended(self) -> bool:
        return not (self.may_yet_run or self is Status.RUNNING)

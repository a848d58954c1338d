"""What a rule demands before a call may run."""

import re
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import Field

from approvals.types.calls import Arguments, Record

Choice = Literal["approve", "edit", "reject"]
ALL_CHOICES: tuple[Choice, ...] = ("approve", "edit", "reject")
WITHOUT_EDIT: tuple[Choice, ...] = ("approve", "reject")
DEFAULT_EXPIRY = timedelta(hours=24)


def is_rule_name(label: str) -> bool:
    """Whether this is a name that a team gave its rule, and not a position or a verdict that no rule gave."""
    return not re.fullmatch(
        r"(default )?rule [0-9]+|default|late|look-up|people|channels|requesters|trusted|escalation", label
    )


class Page(Record):
    """A call of a paging tool, as signoff.yaml gives it."""

    tool: str
    args: Arguments


class EscalationStep(Record):
    after: timedelta  # since people were asked
    approvers: tuple[str, ...] = ()
    page: Page | None = None


class GlassTerms(Record):
    """Who may break the glass, after how long, and the channel in which that is announced."""

    who: tuple[str, ...]
    after: timedelta
    announce: str | None = None


class Group(Record):
    """An entry of `one_from_each`."""

    name: str  # as signoff.yaml has it
    members: tuple[str, ...]  # user ids and user groups


class GrantTerms(Record):
    """A rule's `grant`."""

    duration: timedelta
    same: tuple[str, ...]
    calls: int  # beyond the one on whose card it is given
    rule_digest: str  # changes with anything in the rule


class ReasonRule(Record):
    """A tool's `reason`."""

    pattern: str = ""


class Terms(Record):
    """What a rule demands before a call may run."""

    rule: str = "default"  # its `name`, or else its position, as in "rule 2"
    message: str = ""
    approvers: tuple[str, ...] = ()  # user ids and user groups; none means that the requester decides
    quorum: Annotated[int, Field(ge=1)] = 1
    one_from_each: tuple[Group, ...] = ()  # their members are among `approvers`, and `quorum` is at least their number
    self_approval: bool = False
    barred: tuple[str, ...] = ()  # may not decide this call, whatever else the terms say
    choices: tuple[Choice, ...] = ALL_CHOICES
    expires: timedelta = DEFAULT_EXPIRY
    remind: timedelta | None = None
    post_in: str | None = None
    grant: GrantTerms | None = None
    needs_reason: ReasonRule | None = None  # then these stand in for the rule's terms, and nothing can meet them
    escalate: tuple[EscalationStep, ...] = ()
    break_glass: GlassTerms | None = None

    @property
    def later_approvers(self) -> tuple[str, ...]:
        """The approvers whom the steps of `escalate` add, whether or not their time has come."""
        return tuple(who for step in self.escalate for who in step.approvers)

    @property
    def on_call(self) -> set[str]:
        """The people who have a say only after a wait: the later approvers, and those who may break the glass."""
        return {*self.later_approvers, *(self.break_glass.who if self.break_glass else ())}

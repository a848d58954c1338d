"""A rule in `signoff.yaml`: when it applies, and who must then agree."""

from datetime import timedelta
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, StrictBool, StrictInt, ValidationInfo, field_validator, model_validator

from agents.config.schema.people import ChannelId, People, Quorum
from agents.config_types.section import FilledSection, Name, Section
from agents.config_types.values import Duration, Text, format_duration, one_line
from approvals.rules.conditions import Condition, ConditionError
from approvals.types import ALL_CHOICES, DEFAULT_EXPIRY, Choice, is_rule_name

Action = Literal["allow", "ask", "deny"]

_MAX_GROUPS = 10
_MAX_RULE_NAME = 80


def _different_groups(groups: tuple[str, ...]) -> tuple[str, ...]:
    if len(groups) > _MAX_GROUPS:
        raise ValueError(f"lists {len(groups)} groups, and the most is {_MAX_GROUPS}.")
    if twice := [name for name in groups if groups.count(name) > 1]:
        raise ValueError(f'"{twice[0]}" is listed twice. To need more people, raise `quorum`.')
    return groups


def _has_no_approvers(info: ValidationInfo) -> bool:
    return info.data.get("approvers") == () and info.data.get("one_from_each") == ()


class EscalationEntry(FilledSection):
    after: Duration
    """How long after the request, if nobody has decided it by then."""
    approvers: People = ()
    """Who may decide from then on, as well as the earlier approvers."""
    tool: Name | None = None
    """A paging tool, which is called once."""
    args: dict[str, Any] = {}
    """That tool's arguments. They are sent as they are written."""

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if self.args and not self.tool:
            raise ValueError("has `args` but no `tool` to call with them. Add one, or remove `args`.")
        if not (self.approvers or self.tool):
            raise ValueError("this step does nothing. Give it `approvers`, a `tool` to page with, or both.")
        return self


class BreakGlassEntry(FilledSection):
    who: People
    """Who may run the call without its approvers. The requester may, if they are among them."""
    after: Duration
    """How long the approvers have first. An edit starts it again."""
    announce: ChannelId | None = None
    """Where each use is announced. Without it: in the thread, and to the approvers by direct message."""


class FreezeSection(Section):
    who: People = ()
    """Who may freeze and unfreeze tools from App Home. Without it, only the command line can."""


class GrantEntry(FilledSection):
    duration: Duration = Field(timedelta(hours=1), alias="for")
    """How long the grant lasts, from the click."""
    same: Annotated[tuple[Text, ...], Field(max_length=8)] = ()
    """The arguments in which a later call must agree exactly. The others may have any value."""
    calls: StrictInt = Field(10, ge=1, le=1000)
    """How many later calls it covers."""


class RuleEntry(FilledSection):
    name: Text | None = None
    """What cards and the audit log call the rule. Without one, the log gives its position, as in `rule 2`."""
    when: Text | None = None
    """A CEL condition. Without one, the rule matches every call."""
    then: Action
    """Whether the call runs, waits for people or is refused."""
    message: Text = ""
    """Why the call is refused, or a note on its card."""
    approvers: People = ()
    """Without them, the requester decides."""
    one_from_each: Annotated[People, AfterValidator(_different_groups)] = ()
    """Groups of which each must give an approver. Someone who is in two of them counts for one."""
    quorum: Quorum = 1
    """How many different approvers must agree. With `one_from_each`, at least the number of its groups."""
    self_approval: StrictBool = False
    """Whether a requester who is among the `approvers` may vote."""
    expires: Duration = DEFAULT_EXPIRY
    """How long the request waits."""
    remind: Duration | None = None
    """How long after the request to remind the approvers."""
    choices: tuple[Choice, ...] = ALL_CHOICES
    """The card's buttons."""
    post_in: ChannelId | None = None
    """Where the card goes instead of the conversation."""
    grant: GrantEntry | None = None
    """Adds the button Allow, which also lets the requester's later calls under this rule run without a card."""
    escalate: Annotated[tuple[EscalationEntry, ...], Field(max_length=10)] = ()
    """What happens while nobody decides, in order of time."""
    break_glass: BreakGlassEntry | None = None
    """Lets named people run the call without approval, after a wait and with a reason."""

    @field_validator("name")
    @classmethod
    def _can_be_told_apart(cls, name: str) -> str:
        name = one_line(name, _MAX_RULE_NAME)
        if not is_rule_name(name):
            raise ValueError(f'the audit log already uses "{name}" for something else. Choose another name.')
        return name

    @field_validator("when", mode="before")
    @classmethod
    def _is_a_condition(cls, when: object) -> object:
        if when is True:
            raise ValueError("expected a condition. For a rule that matches every call, remove `when`.")
        if when is False:
            raise ValueError("expected a condition. To switch a rule off, remove it or comment it out.")
        return when

    @field_validator("when")
    @classmethod
    def _parses(cls, when: str) -> str:
        try:
            Condition(when)
        except ConditionError as error:
            raise ValueError(f"{error}.") from None
        return when

    @field_validator(
        "approvers",
        "one_from_each",
        "grant",
        "quorum",
        "self_approval",
        "expires",
        "remind",
        "choices",
        "post_in",
        "escalate",
        "break_glass",
    )
    @classmethod
    def _only_when_asking(cls, value: object, info: ValidationInfo) -> object:
        if (then := info.data.get("then", "ask")) != "ask":
            raise ValueError(f"goes only with `then: ask`, and this rule says `then: {then}`.")
        return value

    @field_validator("quorum")
    @classmethod
    def _has_room_for_each_group(cls, quorum: int, info: ValidationInfo) -> int:
        if quorum < (groups := len(info.data.get("one_from_each", ()))):
            raise ValueError(f"is less than the {groups} people that `one_from_each` needs. Raise it, or remove it.")
        return quorum

    @field_validator("self_approval")
    @classmethod
    def _leaves_someone_to_decide(cls, allowed: bool, info: ValidationInfo) -> bool:
        if not allowed and _has_no_approvers(info):
            raise ValueError("needs `approvers`: without them the requester decides, and nobody else.")
        return allowed

    @field_validator("remind")
    @classmethod
    def _comes_before_expiry(cls, remind: timedelta, info: ValidationInfo) -> timedelta:
        if (expires := info.data.get("expires")) and remind >= expires:
            raise ValueError(f"must be shorter than `expires`, which is {format_duration(expires)}.")
        return remind

    @field_validator("escalate")
    @classmethod
    def _steps_can_be_taken(cls, steps: tuple[EscalationEntry, ...], info: ValidationInfo) -> object:
        if any(later.after < earlier.after for earlier, later in pairwise(steps)):
            raise ValueError("each `after` counts from the request, so list the steps from the earliest to the latest.")
        if steps and (expires := info.data.get("expires")) and steps[-1].after >= expires:
            raise ValueError(f"each `after` must be shorter than `expires`, which is {format_duration(expires)}.")
        if info.data.get("one_from_each") and any(step.approvers for step in steps):
            raise ValueError(
                "can't add `approvers` to a rule with `one_from_each`, since they would belong to none of its groups. "
                "Put them in a group, or let the step only page."
            )
        return steps

    @field_validator("break_glass")
    @classmethod
    def _opens_before_expiry(cls, glass: BreakGlassEntry, info: ValidationInfo) -> BreakGlassEntry:
        if (expires := info.data.get("expires")) and glass.after >= expires:
            raise ValueError(f"its `after` must be shorter than `expires`, which is {format_duration(expires)}.")
        return glass

    @field_validator("choices")
    @classmethod
    def _lets_the_call_through(cls, choices: tuple[Choice, ...]) -> tuple[Choice, ...]:
        if "approve" not in choices and "edit" not in choices:
            raise ValueError("must offer approve or edit. To refuse every call, write `then: deny`.")
        return tuple(choice for choice in ALL_CHOICES if choice in choices)

    @field_validator("grant")
    @classmethod
    def _can_be_approved(cls, grant: GrantEntry, info: ValidationInfo) -> GrantEntry:
        if "approve" not in info.data.get("choices", ALL_CHOICES):
            raise ValueError("needs approve among the `choices`, since Allow approves the call as it is.")
        return grant

    @field_validator("post_in")
    @classmethod
    def _has_someone_to_read_it(cls, channel: str, info: ValidationInfo) -> str:
        if _has_no_approvers(info):
            raise ValueError("needs `approvers`: without them the requester decides, in their own thread.")
        return channel


class DefaultsSection(FilledSection):
    rules: tuple[RuleEntry, ...] = ()
    """For each call of a state-changing tool that none of the tool's own rules matches. The first match decides."""

    def after(self, own: tuple[RuleEntry, ...], *, read_only: bool) -> tuple[RuleEntry, ...]:
        """The rules that follow a tool's own."""
        return self.rules if all(rule.when for rule in own) and not read_only else ()

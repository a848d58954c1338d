"""A tool's `examples`: calls, and what its rules should say of each."""

import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictBool, StrictInt, ValidationInfo, field_validator, model_validator

from agents.config.schema.people import ChannelOrDm, Quorum, Requester, UserGroup, UserId
from agents.config.schema.rules.rule import Action
from agents.config_types.section import FilledSection, Name, Section
from agents.config_types.values import Duration, Text
from approvals.rules.facts import WEEKDAYS
from approvals.types import Origin


class ExampleTime(Section):
    date: datetime.date | None = None
    """As in "2027-01-31"."""
    weekday: Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"] | None = None
    """In place of `date`. Without either: a Monday."""
    hour: StrictInt = Field(12, ge=0, le=23)
    """In the file's `timezone`."""
    minute: StrictInt = Field(0, ge=0, le=59)
    """Of that hour."""

    @model_validator(mode="after")
    def _is_one_day(self) -> Self:
        if self.date and self.weekday not in (None, actual := WEEKDAYS[self.date.weekday()]):
            raise ValueError(f"the weekday of {self.date} is {actual}. Give `date` or `weekday` alone.")
        return self


class ExampleAlert(Section):
    title: Text = ""
    """The alert's title."""
    labels: dict[Text, Text] = {}
    """Its labels."""


class ExampleConversation(Section):
    untrusted: StrictBool | None = None
    """Without it: whether any `origin` is `untrusted`."""
    private: StrictBool = False
    """Whether the model has been shown a private result."""


class Example(FilledSection):
    args: dict[str, Any] = {}
    """The call's arguments."""
    expect: Action
    """What the rules should say."""
    rule: Text | None = None
    """The `name` of the rule that is expected to say it."""
    approvers: tuple[Text, ...] | None = None
    """Who is expected to be asked. An empty list stands for the requester."""
    quorum: Quorum | None = None
    """How many approvers are expected to be needed."""
    one_from_each: tuple[Text, ...] | None = None
    """The groups that are each expected to give an approver."""
    after: Duration | None = None
    """How long the request has waited, so that `approvers` has those whom escalation adds by then."""
    user: Requester | None = None
    """The requester. Without it or `groups`: someone who may request the tool, and is in no group."""
    groups: tuple[UserGroup, ...] = ()
    """The Slack user groups that the requester is in."""
    channel: ChannelOrDm | None = None
    """Without it: the first of the tool's `channels`, or else some channel."""
    agent: Name | None = None
    """The agent that makes the call."""
    command: Name | None = None
    """The command by which the person makes the call, in place of `agent`."""
    caller: Name | None = None
    """The API caller that makes it without a model. It takes the place of `agent`, `channel` and `user`."""
    claimed_for: UserId | None = Field(None, alias="for")
    """The person whom that caller says that it is for."""
    totals: dict[str, Annotated[float, Field(ge=0, strict=True, allow_inf_nan=False)]] = {}
    """What earlier calls have added to each total."""
    preview: Any = None
    """The preview's result."""
    now: ExampleTime | None = None
    """When the call is made."""
    reason: Text = ""
    """The requester's reason."""
    alert: ExampleAlert = ExampleAlert()
    """The alert that started the run."""
    origin: dict[str, Origin] = {}
    """By argument, where its value was seen. Any other counts as `model`."""
    links: dict[str, Origin] = {}
    """By address, where a link in the arguments was seen. Any other has its argument's origin."""
    conversation: ExampleConversation = ExampleConversation()
    """What the model has been shown."""

    @field_validator("approvers", "quorum", "one_from_each", "after")
    @classmethod
    def _only_when_asking(cls, value: object, info: ValidationInfo) -> object:
        if (expect := info.data.get("expect", "ask")) != "ask":
            raise ValueError(f"goes only with `expect: ask`, and this example says `expect: {expect}`.")
        return value

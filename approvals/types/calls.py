"""A call, who makes it, and what is found out about it."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from approvals.callers import API, DIRECT_CALL, is_automatic, is_caller
from approvals.types.evidence import Evidence

Arguments = dict[str, Any]
Schema = dict[str, Any]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Person(Record):
    id: str
    name: str
    team: str = ""
    guest: bool = False
    external: bool = False
    timezone: str = "UTC"  # an IANA name
    active: bool = Field(default=True, exclude=True)  # False for a deactivated account or a bot; never stored


class Place(Record):
    """The channel that a conversation is in."""

    id: str
    dm: bool = False
    shared: bool = False  # with another organisation


class Series(Record):
    """A call's place among those that the model proposed in one step, of a tool that has `batch`."""

    id: str
    number: int  # from 1
    length: int
    stop_on_failure: bool = False


class AlertSummary(Record):
    """What the rules can read of an alert that started a run."""

    title: str = ""
    labels: dict[str, str] = {}


class Call(Record):
    """One use of a tool. `key` stays the same however often the gate comes back to it."""

    key: str
    conversation: str
    turn: str
    agent: str
    tool: str
    args: Arguments
    requester: Person
    place: Place
    late: bool = False  # its request reached Signoff long after it was made, and may no longer be wanted
    reason: str = ""  # the requester's own words or ticket, if the tool asks for them; never a model's
    series: Series | None = None
    claimed_for: str = ""  # the person whom an API caller says that it is for; nobody has checked that
    alerts: tuple[AlertSummary, ...] = ()  # those that started its turn
    evidence: Evidence | None = None

    @property
    def is_direct(self) -> bool:
        """Whether it was asked for without a model."""
        return self.conversation.startswith(DIRECT_CALL)

    @property
    def api_caller(self) -> str:
        """The API caller that made it, even if on behalf of a person. Empty if it came another way."""
        return self.place.id if self.place.id.startswith(API) else ""

    @property
    def unattended(self) -> bool:
        """Whether its requester can decide nothing: a trigger, a schedule, or a program in its own direct call."""
        return is_automatic(self.requester.id) or (self.is_direct and is_caller(self.requester.id))


class Question(Record):
    """What an agent asks its requester to choose. The answer is only information, and clears no call."""

    text: str
    options: tuple[str, ...]

    @classmethod
    def of(cls, call: Call) -> Self:
        return cls(text=call.args["question"], options=call.args["options"])

    @property
    def can_be_numbered(self) -> bool:
        """An option that is a number could be taken for another's place in a list."""
        return not any(option.strip().isdecimal() for option in self.options)

    def option_named(self, words: str) -> int | None:
        """The position of the option that a person means by typing these words, whatever their case."""
        for plain in (str.strip, lambda text: " ".join(text.casefold().split()).strip(" .!*_`\"'")):
            found = [place for place, option in enumerate(self.options) if plain(option) == plain(words) != ""]
            if len(found) == 1:
                return found[0]
        return None


class Outcome(Record):
    """What a tool itself reported."""

    status: Literal["ok", "failed", "unknown"]
    text: str
    partial: bool = Field(default=False, exclude=True)
    """It failed, but may have done some of its work first. Only the ledger keeps this, for running totals."""
    outdated: bool = Field(default=False, exclude=True)
    """It failed and was undone, because it did not do what its preview had shown."""


CUT_SHORT = Outcome(status="unknown", text="Signoff was interrupted after starting this call, and saw no result.")


DRY_RUN = " (dry run)"
"""After a tool's name, it names the read-only tool that runs a call of it and rolls that back."""


@dataclass(frozen=True)
class ChangedRows:
    count: int
    keys: str
    """A digest of the primary keys of the rows that were updated or deleted. Empty if they can't be told apart."""


class Preview(Record):
    tool: str
    args: Arguments
    outcome: Outcome
    at: datetime | None = None  # when it was taken
    made_for: Arguments = {}  # those of the call's arguments that it depends on
    before: str | None = None  # the result that people were first shown, if this one differs
    refresh_failure: str = ""  # why the latest refresh left it as it was

    def is_for(self, args: Arguments) -> bool:
        """Whether this previews a call with these arguments. An edit may have changed what should be previewed."""
        return all(args.get(name) == value for name, value in self.made_for.items())

    @property
    def changed_rows(self) -> ChangedRows | None:
        """Those of a dry run. None for one that failed, and for any other preview."""
        counted = self.tool.endswith(DRY_RUN) and self.outcome.status == "ok"
        found = counted and re.match(r'{"affected":(\d+)(?:,"keys_digest":"(\w*)")?', self.outcome.text)
        return ChangedRows(int(found[1]), found[2] or "") if found else None

    def shows_the_same(self, other: "Preview | None") -> bool:
        """A dry run's values are not compared: they may be times and serial numbers that never recur."""
        if other is not None and self.changed_rows:
            return (self.tool, self.args, self.changed_rows) == (other.tool, other.args, other.changed_rows)
        return other is not None and (self.tool, self.args, self.outcome) == (other.tool, other.args, other.outcome)


class RunningTotal(Record):
    """One of a tool's `totals`, as it stood when the rules judged a call."""

    name: str
    sum: str | None
    per: tuple[str, ...]
    within: timedelta
    value: float
    own: float  # the part that is from this call
    waiting: float  # the part that is from other calls which have not been sent


class Related(Record):
    """There is another call that is identical to this one, or that changes the same thing."""

    identical: bool
    same: tuple[str, ...] = ()  # the arguments that name the thing
    state: Literal["waiting", "run", "unknown"]
    where: Literal["here", "elsewhere", "earlier_dm", "later_dm"]  # the last two: in the requester's same DM
    approval: str = ""  # its id, only for `earlier_dm`


class Setting(Record):
    """One of the settings that decide where a tool's calls go and what they send. It holds no secret."""

    digest: str
    shown: str = ""  # the value, where that is safe to store and to put on a card


Target = dict[str, Setting]
"""By their keys in signoff.yaml, such as `http.url`."""

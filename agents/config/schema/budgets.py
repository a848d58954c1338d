"""The `budgets` section."""

from typing import Self
from zoneinfo import ZoneInfo

from pydantic import Field, StrictInt, model_validator

from agents.config.schema.people import Requester
from agents.config_types.section import Name, Section
from agents.config_types.values import Zone


class Cap(Section):
    tokens: StrictInt | None = Field(None, ge=0)
    """Sent and received together."""
    cost: float | None = Field(None, ge=0, strict=True, allow_inf_nan=False)
    """In the currency of the models' `prices`."""

    @model_validator(mode="after")
    def _caps_something(self) -> Self:
        if self.tokens is None and self.cost is None:
            raise ValueError("give `tokens`, `cost` or both")
        return self


class Budget(Section):
    per_turn: Cap | None = None
    """For one message and all that follows from it, across its approvals."""
    per_day: Cap | None = None
    """For a calendar day in the budgets' `timezone`."""

    @property
    def counts_money(self) -> bool:
        return any(cap and cap.cost is not None for cap in (self.per_turn, self.per_day))


class BudgetsSection(Budget):
    timezone: Zone = "UTC"
    """Where a day begins. An IANA name, such as Europe/Berlin."""
    agents: dict[Name, Budget] = {}
    """Each counts what its subagents use."""
    each_person: Budget = Budget()
    """For every requester who is not in `people`."""
    people: dict[Requester, Budget] = {}
    """By requester, in place of `each_person`."""

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

"""The entries of `triggers` and `schedules` in `signoff.yaml`: work that nobody has to start."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field, StrictInt, field_validator, model_validator

from agents.config.schema.alert_matching import has_words, shows_label
from agents.config.schema.people import ChannelId, UserId
from agents.config_types.section import Name, Section
from agents.config_types.values import Duration, Text, Zone

SHORTEST_TOKEN = 16


def is_id(app: str) -> bool:
    """Whether an entry of `apps` is the id of a bot, an app or an app's user, and not a name."""
    return re.fullmatch(r"[ABUW](?=.*\d)[A-Z0-9]{8,}", app) is not None


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty. Write some text.")
    return text


_Words = Annotated[Text, AfterValidator(_not_blank)]


class Automation(Section):
    channel: ChannelId
    """Where its threads are. The bot must be a member."""
    prompt: _Words
    """The request that the agent is given."""
    agent: Name | None = None
    """Without it: the channel's agent."""
    reason: _Words | None = None
    """What its runs give as their reason, to a tool that needs one."""


class TriggerEntry(Automation):
    apps: tuple[_Words, ...] = ()
    """For alerts in Slack: the bot ids, app ids or names of the apps that post them."""
    token: Text | None = None
    """For a webhook: the bearer token of `POST /hooks/NAME`, or the password for basic authentication."""
    secret: Text | None = None
    """For a webhook, in place of `token`: the key with which its sender signs each body, as GitHub does."""
    match: tuple[_Words, ...] = ()
    """An alert must contain one of these as whole words, in any case. A `*` at either end lets the word go on."""
    labels: dict[_Words, tuple[_Words, ...]] = Field(default_factory=dict)
    """An alert must have each of these labels, with that value or one of those values."""
    window: Duration = timedelta(hours=1)
    """How long after an investigation starts a copy of its alert starts no other."""
    per_hour: StrictInt = Field(20, ge=1, le=10_000)
    """The most investigations in any hour."""

    @field_validator("apps", "match", mode="before", json_schema_input_type=str | list[str])
    @classmethod
    def _one_or_several(cls, value: object) -> object:
        if value in (None, []):
            raise ValueError("has no value. Give it one, or remove the key.")
        return [value] if isinstance(value, str) else value

    @field_validator("labels", mode="before", json_schema_input_type=dict[str, str | list[str]])
    @classmethod
    def _one_or_several_each(cls, labels: object) -> object:
        if not isinstance(labels, dict):
            raise ValueError("expected names with values, like {severity: critical}.")
        for name, values in labels.items():
            if values in (None, []):
                raise ValueError(f"{name} has no value. Give it one, or remove it.")
        return {name: values if isinstance(values, list) else [values] for name, values in labels.items()}

    @field_validator("token")
    @classmethod
    def _is_hard_to_guess(cls, token: str | None) -> str | None:
        if token is None or len(token) < SHORTEST_TOKEN or not all("!" <= letter <= "~" for letter in token):
            advice = "Make one with `openssl rand -hex 24`."
            raise ValueError(f"must be at least {SHORTEST_TOKEN} ASCII characters, with no spaces. {advice}")
        return token

    @field_validator("secret")
    @classmethod
    def _is_long_enough(cls, secret: str | None) -> str | None:
        if secret is None or len(secret.strip()) < SHORTEST_TOKEN:
            raise ValueError(f"must be at least {SHORTEST_TOKEN} characters. Make one with `openssl rand -hex 24`.")
        return secret

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.token and self.secret:
            raise ValueError("has `token` and `secret`, but a webhook is checked in one way. Keep one.")
        if bool(self.apps) == bool(self.credential):
            raise ValueError("needs either `apps`, for alerts posted in Slack, or `token` or `secret`, for a webhook.")
        return self

    @property
    def credential(self) -> str:
        """What a webhook's sender must know. Empty if this is no webhook."""
        return self.token or self.secret or ""

    def matches(self, text: str, has_label: Callable[[str, str], bool] | None = None) -> bool:
        """Whether an alert matches the trigger. Without `has_label`, labels are looked for in the text."""
        has_label = has_label or partial(shows_label, text)
        labelled = all(any(has_label(name, value) for value in values) for name, values in self.labels.items())
        return labelled and (not self.match or any(has_words(text, wanted) for wanted in self.match))


class ScheduleEntry(Automation):
    cron: Text
    """Minute, hour, day of the month, month and day of the week."""
    timezone: Zone = "UTC"
    """An IANA name, such as Europe/Berlin."""
    owner: UserId
    """Who is told when there is no report."""
    requires: tuple[Name, ...] = ()
    """Tools or MCP servers without whose answers there is no report."""

    @field_validator("cron")
    @classmethod
    def _comes_round(cls, cron: str) -> str:
        form = 'Write minute, hour, day of the month, month and day of the week, like "0 9 * * MON-FRI".'
        if len(cron.split()) != 5:
            raise ValueError(f"expected five fields. {form}")
        try:
            next(CronSim(cron, datetime.now(UTC)))
        except CronSimError as error:
            raise ValueError(f"{str(error).lower()}. {form}") from None
        except StopIteration:
            raise ValueError("no date fits this.") from None
        return cron

    def due_after(self, moment: datetime) -> datetime:
        """The first due time later than `moment`, in UTC."""
        times = (each.astimezone(UTC) for each in CronSim(self.cron, moment.astimezone(ZoneInfo(self.timezone))))
        # Asked during the hour that comes twice, cronsim offers a time in the first of the two.
        return next(each for each in times if each > moment)

    def due_by(self, moment: datetime) -> datetime:
        """The last due time that is not later than `moment`, in UTC."""
        # Backwards, cronsim treats the clocks' changes differently, so it only gives us a place to start from.
        before = (moment - timedelta(hours=3)).astimezone(ZoneInfo(self.timezone))
        due = next(CronSim(self.cron, before, reverse=True)).astimezone(UTC)
        while (following := self.due_after(due)) <= moment:
            due = following
        return due

    def local(self, moment: datetime) -> str:
        return f"{moment.astimezone(ZoneInfo(self.timezone)):%a %Y-%m-%d %H:%M %Z}"

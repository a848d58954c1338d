"""Points in time, as they are typed after an option."""

from contextlib import suppress
from datetime import UTC, datetime, tzinfo

from pydantic import TypeAdapter, ValidationError

from agents.config_types.errors import ConfigError
from agents.config_types.values import Duration


def parse_moment(option: str, given: str, zone: tzinfo = UTC) -> datetime:
    """Parses an option's date or time, in `zone` unless it has an offset. Raises ConfigError."""
    with suppress(ValueError):
        moment = datetime.fromisoformat(given)
        return moment if moment.tzinfo else moment.replace(tzinfo=zone)
    with suppress(ValidationError, OverflowError):
        ago: datetime = datetime.now(UTC) - TypeAdapter(Duration).validate_python(given)
        return ago
    raise ConfigError(f"{option}: expected a date (2026-03-01), a time (2026-03-01T09:00, in {zone}) or an age (7d).")


def parse_start(option: str, given: str, zone: tzinfo = UTC) -> datetime:
    """Like `parse_moment`, for the start of a report's period. Refuses the future, which would give an empty report."""
    if (moment := parse_moment(option, given, zone)) > (now := datetime.now(zone)):
        raise ConfigError(f"{option}: {given} is in the future. It is now {now:%Y-%m-%dT%H:%M} in {zone}.")
    return moment


def parse_period(since: str | None, until: str | None) -> tuple[datetime | None, datetime | None]:
    """Parses `--since` and `--until`. Refuses a period that can hold nothing, which would look like no activity."""
    start = None if since is None else parse_start("--since", since)
    end = None if until is None else parse_moment("--until", until)
    if start and end and start >= end:
        order = "Swap them. An age counts back from now" if start > end else "--until is exclusive"
        raise ConfigError(f"--since {since} is not before --until {until}, so no entry can match. {order}.")
    return start, end

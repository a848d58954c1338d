"""Counts, lists and times as they are written in every message, in Slack, the terminal and the API."""

from collections.abc import Sequence
from datetime import UTC, datetime


def counted(number: int, noun: str) -> str:
    """The number with its noun, such as "1 row" or "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], conjunction: str = "and") -> str:
    """The names as in a sentence, such as "Ana, Bo and Cy"."""
    return f"{', '.join(names[:-1])} {conjunction} {names[-1]}" if len(names) > 1 else "".join(names)


def and_more(total: int, shown: int) -> list[str]:
    """The last item of a list that shows only some of its `total`: `["and 3 more"]`, or none if all are shown."""
    return [f"and {total - shown:,} more"] if total > shown else []


def abridged(names: Sequence[str], most: int) -> str:
    """The first `most` names and a count of the rest, such as "Ana, Bo and 3 more"."""
    return " ".join([", ".join(names[:most]), *and_more(len(names), most)])


def in_utc(moment: datetime) -> str:
    """The moment to the minute, such as "2027-01-31 09:30 UTC"."""
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"

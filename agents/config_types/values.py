"""Kinds of value in the operator's file: text that may come from the environment, durations and web addresses."""

import re
from collections.abc import Iterable
from datetime import timedelta
from typing import Annotated, NamedTuple, Self
from zoneinfo import available_timezones

from pydantic import AfterValidator, PlainValidator, StringConstraints

from agents.config_types.errors import did_you_mean
from agents.proxies import is_web_address


class Part(NamedTuple):
    """A stretch of a string: typed in the file, or the value of the environment variable `variable`."""

    text: str
    variable: str | None = None


class Expanded(str):
    """A string in which `${NAME}` was replaced, and which remembers the parts that came from the environment.

    Those parts may be secret and are never templates. `repr()` shows their names in place of their values.
    """

    parts: tuple[Part, ...]

    def __new__(cls, parts: Iterable[Part]) -> Self:
        parts = tuple(parts)
        self = super().__new__(cls, "".join(part.text for part in parts))
        self.parts = parts
        return self

    def __reduce__(self) -> tuple[type[Self], tuple[tuple[Part, ...]]]:
        return type(self), (self.parts,)

    def __repr__(self) -> str:
        return repr("".join(f"${{{part.variable}}}" if part.variable else part.text for part in self.parts))


def parts_of(text: str) -> tuple[Part, ...]:
    """The parts of any string from signoff.yaml, whether or not it used a variable."""
    return text.parts if isinstance(text, Expanded) else (Part(text),)


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        raise ValueError('has no value. Write some text, or "" for none.')
    if isinstance(value, dict):
        raise ValueError('expected text. Put it in quotes if it starts with "{" or contains ": ".')
    if isinstance(value, list):
        raise ValueError('expected text, not a list. Put it in quotes if it starts with "[" or "- ".')
    kind = "true or false" if isinstance(value, bool) else "a number"
    raise ValueError(f"expected text, but YAML reads this as {kind}. Put it in quotes.")


Text = Annotated[str, PlainValidator(_text, json_schema_input_type=str)]
"""A string field that keeps an `Expanded` value as it is. A field of type `str` would drop its parts."""


def one_line(text: str, max_length: int) -> str:
    """The text without spaces around it. Raises ValueError unless it is one short line."""
    text = str(text).strip()
    if len(text) > max_length or not text.isprintable():
        raise ValueError(f"must be one line of at most {max_length} visible characters.")
    return text


def _zone(name: str) -> str:
    known = available_timezones() - {"localtime"}  # which could differ from one replica to the next
    if name not in known:
        advice = did_you_mean(name, known) or " Use an IANA name, such as Europe/Berlin."
        raise ValueError(f'there is no time zone "{name}".{advice}')
    return name


Zone = Annotated[Text, AfterValidator(_zone)]

_UNITS = {"d": timedelta(days=1), "h": timedelta(hours=1), "m": timedelta(minutes=1), "s": timedelta(seconds=1)}
_DURATION = "".join(f"(?:([0-9]{{1,18}}) ?{unit} ?)?" for unit in _UNITS)
# Keeps "now + duration" well inside what a datetime can hold.
_MAX_LENGTH = timedelta(days=3650)


def _duration(value: object) -> timedelta:
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
    elif isinstance(value, str) and value.strip() and (match := re.fullmatch(_DURATION, value.strip())):
        parts = zip(match.groups("0"), _UNITS.values(), strict=True)
        seconds = sum(int(number) * unit.total_seconds() for number, unit in parts)
    else:
        raise ValueError(
            "expected a duration: whole numbers with their units, the largest first, like 1h30m, 30s, 15m, 4h or 2d."
        )
    if seconds <= 0:
        raise ValueError("must be longer than zero, like 30s, 15m, 4h or 2d.")
    if seconds > _MAX_LENGTH.total_seconds():
        raise ValueError(f"must be at most {format_duration(_MAX_LENGTH)}.")
    return timedelta(seconds=seconds)


_WrittenDuration = Annotated[str, StringConstraints(pattern=f"^ *{_DURATION} *$", min_length=2)]
Duration = Annotated[timedelta, PlainValidator(_duration, json_schema_input_type=_WrittenDuration)]
"""A positive length of time, written `30s`, `15m`, `4h`, `2d` or `1h30m`."""


def format_duration(duration: timedelta) -> str:
    """The duration in the largest unit that divides it: `90m`, `4h`, `1d`."""
    for unit, length in _UNITS.items():
        if duration and not duration % length:
            return f"{duration // length}{unit}"
    return f"{duration.total_seconds():g}s"


def _web_address(text: str) -> str:
    if not is_web_address(text):
        raise ValueError("expected an address that starts with http:// or https:// and has no spaces.")
    return text


WebAddress = Annotated[Text, AfterValidator(_web_address)]

"""Whether a text holds a value. To vouch for the value it must hold it whole; to cast doubt on it, less will do."""

import re
import string
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from itertools import islice
from urllib.parse import unquote

from approvals.evidence.links import canonical, links_in

_MIN_DIGITS, _MIN_LETTERS = 4, 3
_MIN_TO_IGNORE_SPACING = 8
_COMMON = re.compile(
    "(?:19|20)[0-9]{2}|true|false|null|none|yes|all|any|every|each|both|the|and|for|not|you|your|our|this|that|these|"
    "those|them|with|from|into|about|are|was|has|have|can|will|what|when|who|how|new|old|now|off|out|one|two|first|"
    "last|next|please|thanks|today|tomorrow|yesterday|(?:mon|tues|wednes|thurs|fri|satur|sun)day|january|february|"
    "march|april|may|june|july|august|september|october|november|december"
)
_RUN = re.compile(r"[^\W_]+")
_COMPOUND = re.compile(r"[^\W_]+(?:[_./@-][^\W_]+)*")
_WORDS_IN_A_PHRASE = 3
_PUNCTUATION = (string.punctuation + string.whitespace).encode()
_GAP = r"""\s"()\[\]{}<>|`\u201c\u201d\u00ab\u00bb\u3001\u3002\uff0c"""
_STARTS = re.compile(rf"(?:\A|[{_GAP};]|(?<!\d),)['\u2018*_~$\u20ac\u00a3\u00a5#@]{{0,4}}\Z")
_ENDS = re.compile(rf"(?:['\u2019]s)?['\u2019*_~.:!?%\u20ac]{{0,4}}(?:\Z|[{_GAP};]|,(?!\d))")
_GROUP_BEFORE = re.compile(r"(?<!\w)\w\w\d\d \Z")
_GROUP_AFTER = re.compile(r" \d{4}(?!\w)")
_DIGITS_BEFORE, _DIGITS_AFTER = re.compile(r"\d \Z"), re.compile(r" \d{1,4}(?!\w)")
_IN_ADDRESS = re.compile(r"://\S*\Z")
_ADDED_BY_FORMATTING = re.compile(r"\A(?:https?://)?www\.|\A\+\d{1,3}(?=[\d ().-]{7})|\.0+\Z|(?<=\.\d)0\Z")
"""What a tool may add to a value that it only repeats: `www.`, a phone's country code, or zeros after the point."""
_CONTEXT, _ADDRESS_CONTEXT = 8, 300
_MAX_PLACES = 1_000
"""How many sightings of a value in one text are examined. Any more cast doubt on it, and do not vouch for it."""


def folded(text: str) -> str:
    """Lower case for ASCII alone, so that no other letter can pass for one of those, and no position moves."""
    return text.encode(errors="replace").lower().decode()


def squashed(text: str) -> str:
    return text.encode(errors="replace").lower().translate(None, _PUNCTUATION).decode()


def runs_in(text: str) -> list[str]:
    """Its stretches of letters and digits, in lower case."""
    return _RUN.findall(folded(text))


def pieces_of(text: str) -> Iterator[str]:
    """What could be a value inside a text: a word with a digit or inner punctuation, or a few words in a row.

    One plain word is not, since any two texts on a subject share those.
    """
    words = _COMPOUND.findall(text)
    yield from (word for word in words if not word.isalpha())
    yield from (run for run in _RUN.findall(text) if not run.isalpha())
    yield from (" ".join(words[at : at + _WORDS_IN_A_PHRASE]) for at in range(len(words) - _WORDS_IN_A_PHRASE + 1))


class Value:
    """A string or a number of a call's arguments."""

    def __init__(self, value: str | float) -> None:
        self.spellings = [value.strip()] if isinstance(value, str) else _spellings(Decimal(str(value)))
        text = self.spellings[0]
        self.address = canonical(text) if len(text.split()) == 1 and links_in(text) == [text] else ""
        self.runs, self.squashed = runs_in(unquote(self.address) or text), squashed(self.address or text)
        self.unformatted = squashed(_ADDED_BY_FORMATTING.sub("", self.address or text).casefold())
        least = _MIN_DIGITS if self.squashed.isdigit() else _MIN_LETTERS
        self.short = len("".join(self.runs).encode()) < least or all(map(_COMMON.fullmatch, self.runs))
        """Too short or too common for a sighting to be more than chance."""


def _spellings(number: Decimal) -> list[str]:
    plain = number.to_integral() if number == number.to_integral() else number
    cents = [f"{number:.2f}", f"{number:,.2f}"] if Decimal(f"{number:.2f}") == number else []
    return list(dict.fromkeys([f"{plain:f}", f"{plain:,f}", *cents]))


class Text:
    """A text to look for values in. Each form of it is worked out once, when it is first needed."""

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _folded(self) -> str:
        return folded(self._text)

    @cached_property
    def _squashed(self) -> str:
        return squashed(self._text)

    @cached_property
    def _caseless(self) -> str:
        return self._squashed.casefold()

    @cached_property
    def _addresses(self) -> set[str]:
        return set(map(canonical, links_in(self._text, names="any")))

    def has_address(self, address: str) -> bool:
        """Whether the text has this web address, which must be in its `canonical` form."""
        return folded(address) in self._folded and address in self._addresses

    def has_whole(self, value: Value) -> bool:
        """Whether the value is there by itself, and not as part of a longer word, number, address or path.

        Capitals count only in a value with a slash.
        """
        if value.address:
            return self.has_address(value.address)
        return any(
            self._stands_alone(start, end) and ("/" not in each or self._text[start:end] == each)
            for each in value.spellings
            for start, end in islice(self._places(each), _MAX_PLACES)
        )

    def mentions(self, value: Value) -> bool:
        """Like `has_whole`, but any punctuation may surround the value, and a long one may be spaced differently."""
        if len(value.squashed) >= _MIN_TO_IGNORE_SPACING and value.squashed in self._squashed:
            return True
        text, places = self._folded, (place for each in value.spellings for place in self._places(each))
        apart = any(
            number > _MAX_PLACES or not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum())
            for number, (start, end) in enumerate(places, start=1)
        )
        return apart or bool(value.address and self.has_address(value.address))

    def could_yield(self, value: Value) -> bool:
        """Whether a tool that was sent this text could make the value of it, by cutting, joining or reformatting."""
        return value.unformatted in self._caseless or all(run.casefold() in self._caseless for run in value.runs)

    def _places(self, spelling: str) -> Iterator[tuple[int, int]]:
        wanted, start = folded(spelling), -1
        while wanted and (start := self._folded.find(wanted, start + 1)) >= 0:
            yield start, start + len(wanted)

    def _stands_alone(self, start: int, end: int) -> bool:
        text, near = self._folded, max(start - _CONTEXT, 0)
        if not (_STARTS.search(text, near, start) and _ENDS.match(text, end)):
            return False
        if _IN_ADDRESS.search(text, max(start - _ADDRESS_CONTEXT, 0), start):
            return False
        # An account or card number is often written in groups of four, and some of its groups are only a part.
        words = text[start:end].split()
        before, after = (_DIGITS_BEFORE, _DIGITS_AFTER) if len(words) > 1 else (_GROUP_BEFORE, _GROUP_AFTER)
        follows_group = words[0].isdigit() and len(words[0]) <= 4 and before.search(text, near, start)
        precedes_group = len(words[-1]) in (3, 4) and words[-1][-2:].isdigit() and after.match(text, end)
        return not (follows_group or precedes_group)

"""Whether an alert has the words and labels that a trigger asks for."""

import re
from functools import cache

from agents.text import normalized

# Thai, Lao, Myanmar, Khmer, and Chinese and Japanese characters: no spaces stand between their words.
_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"[^\W_{_UNSPACED}]"
_DASHES = r"-_\u2010-\u2015"
_NEGATIONS = ((("non", "not", "no longer"), rf"{_DASHES}\s"), (("no", "un", "pre", "sub"), _DASHES))
_NOT_NEGATED = "".join(
    rf"(?<!(?<!{_LETTER}){prefix}[{joiners}]{mark})"
    for prefixes, joiners in _NEGATIONS
    for prefix in prefixes
    for mark in ("", "[*_`]")
)


def folded(text: str) -> str:
    """The text without differences of case or Unicode form, and without a terminal's colour codes."""
    return normalized("NFKC", re.sub(r"\x1b\[[\d;]*m", "", text)).casefold()


def has_words(text: str, wanted: str) -> bool:
    """Whether the text has `wanted` as whole words, in any case, and not negated.

    "critical" is in neither "criticality" nor "non-critical". A `*` at either end of `wanted` lets the word go on.
    """
    return _words(wanted).search(folded(text)) is not None


def shows_label(text: str, name: str, value: str) -> bool:
    """Whether prose shows the label, written like `severity=critical` or `*Severity:* critical`."""
    return _label(name, value).search(folded(text)) is not None


@cache
def _words(wanted: str) -> re.Pattern[str]:
    wanted = folded(wanted).strip()
    core = wanted.strip("*")
    before = f"(?<!{_LETTER}){_NOT_NEGATED}" if re.match(_LETTER, wanted) else ""
    after = f"(?!{_LETTER})" if re.match(_LETTER, wanted[-1]) else ""
    return re.compile(before + r"\s+".join(map(re.escape, core.split())) + after)


@cache
def _label(name: str, value: str) -> re.Pattern[str]:
    marks = r"""[ \t*_`"']{0,4}"""
    written = rf"{re.escape(folded(name))}{marks}[:=]{marks}\n?{marks}{re.escape(folded(value))}"
    return re.compile(rf"(?<!{_LETTER})(?<!{_LETTER}[-_.]){written}(?![-_./]?{_LETTER})")

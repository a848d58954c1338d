"""The operator's mistakes."""

from collections.abc import Iterable
from difflib import get_close_matches


class ConfigError(Exception):
    """A mistake in the operator's files or environment. `str()` is the whole message: where, and what to do."""


def did_you_mean(word: str, candidates: Iterable[str]) -> str:
    """` Did you mean "x"?`, ready to append to a sentence, or "" when no candidate is close."""
    by_spelling = {candidate.casefold(): candidate for candidate in candidates}
    closest = get_close_matches(word.casefold(), by_spelling, n=1)
    return f' Did you mean "{by_spelling[closest[0]]}"?' if closest else ""

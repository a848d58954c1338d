"""What counts as a requester's reason for a call, under a tool's `reason`."""

import re
from collections.abc import Iterable, Mapping

from approvals.types import ReasonRule

MAX_LENGTH = 500
_MAX_SEARCHED = 4000


def problem(rule: ReasonRule, reason: str) -> str:
    """Why this is not a reason that the rule accepts, for its writer to read. Empty if it is one."""
    if len(reason) > MAX_LENGTH:
        return f"Keep it to {MAX_LENGTH} characters."
    if rule.pattern:
        return "" if _matches(rule.pattern, reason) else f"It must contain something of the form {rule.pattern}"
    return "" if any(map(str.isalnum, reason)) else "Say why this is needed."


def tickets(rules: Iterable[ReasonRule], message: str) -> dict[str, str]:
    """Each pattern's match in the message. A pattern with several is left out, since it is unclear which is meant."""
    patterns = {rule.pattern for rule in rules if rule.pattern} if len(message) <= _MAX_SEARCHED else set()
    return {pattern: found.pop() for pattern in patterns if len(found := _matches(pattern, message)) == 1}


def choose(rule: ReasonRule | None, stated: str, in_message: Mapping[str, str]) -> str:
    """The reason that a new call has: one that was stated beforehand, or else one of its message's `tickets`."""
    if rule is None:
        return ""
    return next((each for each in (stated, in_message.get(rule.pattern, "")) if not problem(rule, each)), "")


def _matches(pattern: str, text: str) -> set[str]:
    """Whole words only, so that a mistyped CHG-12O4 is not taken for CHG-12."""

    def within_a_word(at: int) -> bool:
        return 0 < at < len(text) and text[at - 1 : at + 1].isalnum()

    return {each[0] for each in re.finditer(pattern, text) if each[0] and not any(map(within_a_word, each.span()))}

"""One rule, whether it matches a call, and the verdicts that a rule can give."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from approvals.rules.addresses import Spelling, respelled, spellings_for
from approvals.rules.conditions import Condition, strings_in, with_strings_rewritten
from approvals.types import Terms

_MAY_HOLD_ADDRESSES = {"args", "preview", "links", "alert", "reason"}


@dataclass(frozen=True)
class Allow:
    rule: str


@dataclass(frozen=True)
class Deny:
    rule: str
    message: str


@dataclass(frozen=True)
class FactMissing(Deny):
    """A rule was reached that reads something which the facts lack. It is a refusal, unless that can be found out."""

    variable: str


Verdict = Allow | Deny | Terms


@dataclass(frozen=True)
class Rule:
    when: Condition | None
    then: Verdict
    text: str = ""
    """As signoff.yaml has it, on one line."""
    is_default: bool = False
    """It is from `defaults.rules`, and follows the tool's own."""

    @property
    def reads_groups(self) -> bool:
        return self.when is not None and "user" in self.when.variables and "groups" in self.when.source

    def reads(self, variable: str) -> bool:
        return self.when is not None and variable in self.when.reads

    def matches(self, variables: Mapping[str, Any]) -> bool:
        """A rule that allows must match for every alert, in every spelling of the email addresses; any other, once."""
        if (when := self.when) is None:
            return True
        alerts = variables["alert"] if "alert" in when.reads else [{}]
        results = (held for alert in alerts for held in self._in_each_spelling(when, {**variables, "alert": alert}))
        return all(results) if isinstance(self.then, Allow) else any(results)

    def _in_each_spelling(self, when: Condition, variables: Mapping[str, Any]) -> Iterator[bool]:
        texts = {name: variables[name] for name in _MAY_HOLD_ADDRESSES & {"args", *when.reads}}
        spellings = spellings_for(texts)
        if not isinstance(self.then, Allow) and str not in spellings and _keeps_capitals(when, spellings[-1]):
            spellings.append(str)  # they may be part of an address, as in `contains("Rival")`
        for spelling in spellings:
            spelled = texts if spelling is str else respelled(texts, spelling)
            yield with_strings_rewritten(when, spelling).holds({**variables, **spelled})


def _keeps_capitals(condition: Condition, spelling: Spelling) -> bool:
    return any(text != text.lower() for text in strings_in(with_strings_rewritten(condition, spelling)))


def needs_preview(verdict: Verdict) -> bool:
    return isinstance(verdict, FactMissing) and verdict.variable == "preview"

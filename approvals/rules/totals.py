"""Which running totals a verdict is due to, and how they are put into words."""

import re
from collections.abc import Callable, Iterable
from datetime import timedelta
from decimal import Decimal

from approvals.rules.facts import Facts
from approvals.rules.policy import Policy
from approvals.rules.rule import Allow, Verdict
from approvals.types import RunningTotal

_UNITS = (("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1))
_IN_A_REFUSAL = re.compile(r"Running total [\w-]+: [0-9.]+ \([\w ,.]+\)\. It [\w ,-]+\.")


def totals_behind(verdict: Verdict, policy: Policy, facts: Facts) -> list[str]:
    """The totals that the deciding rule reads, and those without which another rule would have decided."""
    if isinstance(verdict, Allow):
        return []
    rules = policy.of(facts.call.tool).rules
    source = " ".join(rule.when.source for rule in rules if rule.when and rule.then.rule == verdict.rule)
    return [
        name
        for name in facts.totals
        if re.search(rf"\btotals\s*(\.\s*{re.escape(name)}\b|\[\s*[\"']{re.escape(name)}[\"'])", source)
        or policy.judge(facts.model_copy(update={"totals": facts.totals | {name: 0.0}})).rule != verdict.rule
    ]


def describe(total: RunningTotal, title_of: Callable[[str], str] = str) -> str:
    """For example "130 (40 from this call, 60 already run, 30 only waiting). It adds up amount over 24 hours"."""
    run = _exact(total.value) - _exact(total.own) - _exact(total.waiting)
    parts = [
        f"{_number(_exact(total.own))} from this call",
        f"{_number(run)} already run",
        f"{_number(_exact(total.waiting))} only waiting",
    ]
    shares = ", ".join(parts) if run or total.waiting else "all from this call"
    what = f"adds up {title_of(total.sum)}" if total.sum else "counts calls"
    per = f" for the same {' and '.join(map(title_of, total.per))}" if total.per else ""
    return f"{_number(_exact(total.value))} ({shares}). It {what}{per} over {_period(total.within)}."


def for_a_refusal(totals: Iterable[RunningTotal]) -> str:
    return " ".join(f"Running total {total.name}: {describe(total)}" for total in totals)


def stated_in(refusal: str) -> str:
    """What `for_a_refusal` added to a refusal. The rest of that may quote a model, and this can't."""
    return " ".join(_IN_A_REFUSAL.findall(refusal))


def _exact(number: float) -> Decimal:
    return Decimal(str(number))


def _number(number: Decimal) -> str:
    return f"{number.normalize():f}"


def _period(within: timedelta) -> str:
    seconds = round(within.total_seconds())
    unit, size = next((unit, size) for unit, size in _UNITS if size == 1 or (seconds > size and not seconds % size))
    return f"{seconds // size} {unit}{'' if seconds == size else 's'}"

"""Adds up a period's calls. Its size depends on the number of rules and days, and not on that of calls."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate

from approvals.history.past_call import PastCall, RuleUsed

MAX_LISTED = 20

FINDINGS: dict[str, Callable[[PastCall], bool]] = {
    "self_approvals": lambda call: call.self_approved,
    "grants": lambda call: call.gave_grant,
    "calls_under_grants": lambda call: call.basis == "grant",
    "broken_glass": lambda call: call.broke_glass,
    "unknown_outcomes": lambda call: call.outcome == "unknown",
    "settled_unknown_outcomes": lambda call: call.was_unknown and call.outcome != "unknown",
    "expiries": lambda call: call.outcome == "expired",
}


@dataclass
class Finding:
    count: int = 0
    calls: list[PastCall] = field(default_factory=list)
    """The first `MAX_LISTED`."""


@dataclass
class RuleRecord:
    """What became of the calls under one rule."""

    number: int
    """Tells rules of the same name apart, within one report."""
    calls: int = 0
    asked: int = 0
    """The calls that it put before people, without those that still wait as they were proposed."""
    approved_unedited: int = 0
    waits: Counter[float] = field(default_factory=Counter)
    """Seconds, to three significant digits, of the calls that were decided under it."""

    @property
    def is_candidate(self) -> bool:
        """Whether the rule could become `allow`, since people approved every call as it was proposed."""
        return 0 < self.asked == self.approved_unedited

    def wait(self, share: float) -> float | None:
        """The seconds within which this share of the calls was decided."""
        times = sorted(self.waits)
        reached = zip(times, accumulate(self.waits[time] for time in times), strict=True)
        return next((time for time, count in reached if count >= share * self.waits.total()), None)


@dataclass
class Summary:
    outcomes: Counter[str] = field(default_factory=Counter)
    findings: dict[str, Finding] = field(default_factory=lambda: {name: Finding() for name in FINDINGS})
    confirmations: int = 0
    """The self-approvals under rules that name no approvers."""
    approvers: Counter[str] = field(default_factory=Counter)
    rules: dict[tuple[str, RuleUsed], RuleRecord] = field(default_factory=dict)
    """By tool and rule. A rule whose text has changed is another rule."""
    days: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """For each date, the number of calls by basis. A call that was not cleared to run has the basis ""."""

    def add(self, call: PastCall) -> None:
        self.outcomes[call.outcome] += 1
        self.days[call.at[:10]][call.basis] += 1
        if call.rule:
            self.record_of(call.tool, call.rule).calls += 1
        if not (call.approval or call.was_unknown):
            return
        for name, applies in FINDINGS.items():
            if applies(call):
                finding = self.findings[name]
                finding.count += 1
                finding.calls += [call] * (finding.count <= MAX_LISTED)
        self.confirmations += call.requester_decides and call.self_approved
        self.approvers.update(call.approved_by)
        if call.edits or call.waited is not None:
            for rule in call.asked_under:
                record = self.record_of(call.tool, rule)
                record.asked += 1
                record.approved_unedited += call.approved_as_proposed
                if rule == call.rule and call.waited is not None:
                    record.waits[float(f"{call.waited:.3g}")] += 1

    def record_of(self, tool: str, rule: RuleUsed) -> RuleRecord:
        return self.rules.get((tool, rule)) or self.rules.setdefault((tool, rule), RuleRecord(len(self.rules) + 1))

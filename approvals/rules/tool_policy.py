"""All that signoff.yaml says about how one tool's calls are judged: its rules, its totals and its restrictions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal

from approvals.rules.rule import (
    Allow,
    Rule,
    Verdict,
)
from approvals.types import WITHOUT_EDIT, Arguments, ReasonRule, Terms


@dataclass(frozen=True)
class Total:
    """A running sum of one argument (or a count of calls) over the calls that agree in the `per` arguments."""

    sum: str | None
    per: tuple[str, ...]
    within: timedelta

    def of(self, args: Arguments, others: Iterable[Arguments]) -> float:
        return self.beside(args, [args, *others])

    def beside(self, args: Arguments, others: Iterable[Arguments]) -> float:
        """What these other calls add to the total of a call with `args`."""
        alike = [other for other in others if all(_same(args.get(name), other.get(name)) for name in self.per)]
        return float(sum(map(self._amount, alike)))

    def _amount(self, args: Arguments) -> Decimal:
        value = 1 if self.sum is None else args.get(self.sum)
        # A negative amount that is merely waiting must not make room for a larger one.
        return max(Decimal(str(value)), Decimal(0)) if type(value) in (int, float) else Decimal(0)


def _same(one: object, other: object) -> bool:
    # Many services take "a7 " for "A7", so a total must too.
    if isinstance(one, str) and isinstance(other, str):
        return one.strip().casefold() == other.strip().casefold()
    return one == other


@dataclass(frozen=True)
class ToolPolicy:
    read_only: bool = False
    """It changes nothing outside the conversation. So it runs unasked by default, may be repeated, and isn't frozen."""
    idempotent: bool = False
    approval_only: bool = False
    """Its caller acts on the approval, and may not be able to act on an edit."""
    recheck: bool = False
    trusted_result: tuple[str, ...] | bool = False
    """Whether no outsider can write any of its result, or else the paths of the fields that none can."""
    private_result: bool = False
    rules: tuple[Rule, ...] = ()
    totals: Mapping[str, Total] = field(default_factory=dict)
    requesters: tuple[str, ...] | None = None
    channels: tuple[str, ...] | None = None
    reason: ReasonRule | None = None
    lock: tuple[str, ...] | None = None
    """Calls that agree in these arguments run one at a time. If it names none, all of the tool's calls do."""
    batch: bool = False
    stop_on_failure: bool = False
    title: str = ""
    """The template of its cards' title."""
    preview: str = ""
    """The tool that previews it."""
    previewed: Mapping[str, str] = field(default_factory=dict)
    """For each argument that names what the preview shows, this tool's argument that supplies it."""

    @property
    def never_asks(self) -> bool:
        return self.read_only and not self.reason and not any(isinstance(rule.then, Terms) for rule in self.rules)

    @property
    def fallback(self) -> Verdict:
        """The verdict on a call that no rule matches."""
        if self.read_only:
            return Allow("default")
        return Terms(choices=WITHOUT_EDIT) if self.approval_only else Terms()

    @property
    def verdicts(self) -> list[Verdict]:
        """Every verdict that the tool's rules can give."""
        return [rule.then for rule in self.rules] + [self.fallback] * all(rule.when for rule in self.rules)

    @property
    def offers_grants(self) -> bool:
        return any(isinstance(rule.then, Terms) and rule.then.grant for rule in self.rules)

    @property
    def requester_may_approve_alone(self) -> bool:
        """Whether some call that changes state needs an approval, and its requester's own can be enough."""
        asking = [] if self.read_only else [each for each in self.verdicts if isinstance(each, Terms)]
        return any(not terms.approvers or (terms.self_approval and terms.quorum == 1) for terms in asking)

    @property
    def approvers(self) -> set[str]:
        return {who for rule in self.rules if isinstance(rule.then, Terms) for who in rule.then.approvers}

    @property
    def on_call(self) -> set[str]:
        """The people whom a rule lets decide only after a wait: by escalation, or by breaking the glass."""
        asking = [rule.then for rule in self.rules if isinstance(rule.then, Terms)]
        return {who for terms in asking for who in terms.on_call}

    @property
    def pagers(self) -> set[str]:
        """The tools that its rules' escalations call."""
        steps = [step for rule in self.rules if isinstance(rule.then, Terms) for step in rule.then.escalate]
        return {step.page.tool for step in steps if step.page}

    @property
    def reads_groups(self) -> bool:
        return any(rule.reads_groups for rule in self.rules)

    def reads(self, variable: str) -> bool:
        return any(rule.reads(variable) for rule in self.rules)

    def text_of(self, label: str) -> str:
        """The rule with this label, as signoff.yaml has it. Empty for a verdict that no rule gave."""
        return next((rule.text for rule in self.rules if rule.then.rule == label), "")

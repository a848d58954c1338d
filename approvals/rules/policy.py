"""The rules, and the verdict that they give on a call. The verdict depends on nothing but the rules and the facts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from approvals.callers import ESCALATION
from approvals.people import LookupFailed, Membership, escalated, quorum_possible
from approvals.rules import reasons
from approvals.rules.conditions import Condition, ConditionError
from approvals.rules.facts import Facts, preview_value
from approvals.rules.patterns import key_for
from approvals.rules.rule import (
    Allow,
    Deny,
    FactMissing,
    Rule,
    Verdict,
)
from approvals.rules.tool_policy import ToolPolicy
from approvals.types import Call, Person, Place, Terms, Vote

DM = "dm"
"""Stands for every direct message in a tool's list of channels."""

DEFAULTS = "(defaults)"
"""Stands among the tools of a `Policy` for every tool that has no entry."""

LOOK_UP = "look-up"
"""The `rule` of a denial that is due only to a failed look-up."""

_LATE = Terms(rule="late", message="This was requested while Signoff was offline. Is it still wanted?")


@dataclass(frozen=True)
class Policy:
    tools: Mapping[str, ToolPolicy] = field(default_factory=dict)
    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    guests: bool = False
    external: bool = False
    on_behalf_of: Mapping[str, str] = field(default_factory=dict)
    """The person behind each API caller that has one."""
    timezone: str = "UTC"
    trust: str = ""
    """A digest of the settings that say which content is trusted, and which is private."""
    file_hash: str = ""
    """The SHA-256 of signoff.yaml."""

    def of(self, tool: str) -> ToolPolicy:
        """A tool that the file says nothing about has only the default rules. A key with `*` is a pattern."""
        return (
            self.tools.get(tool)
            or self.tools.get(f"{tool.partition('.')[0]}.*")
            or self.tools.get(key_for(tool, self.tools) or DEFAULTS, ToolPolicy())
        )

    @property
    def has_private_results(self) -> bool:
        return any(tool.private_result for tool in self.tools.values())

    def bars(self, person: Person | Vote) -> str | None:
        """Why this person may neither use the bot nor vote, if so."""
        if person.external and not self.external:
            return "People from other organisations can't use this bot or decide its requests."
        if person.guest and not self.guests:
            return "Guests can't use this bot or decide its requests."
        return None

    def asks_about(self, tool: str) -> set[str]:
        """The people and groups that `judge` needs the requester's membership of."""
        policy = self.of(tool)
        named = [who for members in self.groups.values() for who in members] if policy.reads_groups else []
        return {*named, *(policy.requesters or ())}

    def judge(self, facts: Facts) -> Verdict:
        call = facts.call
        if call.requester.id.startswith(ESCALATION):
            return self._judge_page(facts)
        try:
            verdict = self.refusal(call.tool, call.requester, call.place, facts.requester) or self._first_match(facts)
        except LookupFailed as error:
            return Deny(LOOK_UP, f"{error}, so the rules could not be applied.")
        if isinstance(verdict, FactMissing) and verdict.variable == "reason":
            return self._with_reason(call, Terms(rule=verdict.rule))
        if call.late and isinstance(verdict, Allow) and not self.of(call.tool).read_only:
            verdict = _LATE
        if isinstance(verdict, Terms):
            verdict = self.terms_for(call, verdict)
        if isinstance(verdict, Terms) and not verdict.approvers and call.unattended:
            return Deny(
                verdict.rule, f"It needs approval, the rule names no approvers, and {call.requester.id} can't decide."
            )
        if isinstance(verdict, Terms) and not can_be_met(verdict, call.requester.id):
            each = ", ".join(group.name for group in verdict.one_from_each)
            needed = f"This needs {verdict.quorum} approval(s) from people other than the requester"
            needed += f", with a different one from each of {each}" if each else ""
            return Deny(verdict.rule, f"{needed}, and the rule names too few.")
        return verdict if isinstance(verdict, Deny) else self._with_reason(call, verdict)

    def terms_for(self, call: Call, terms: Terms) -> Terms:
        """A rule's terms as they apply to this call: those who are behind it without being its requester are barred.

        A call that is made for a person gets no grant, since that could be one which they gave themselves.
        """
        people = [*filter(None, [call.claimed_for, self.on_behalf_of.get(call.requester.id)])]
        barred = (*people, *([call.api_caller] if call.is_direct and call.api_caller else []))
        return terms.model_copy(update={"barred": barred, "grant": None if people else terms.grant})

    def _with_reason(self, call: Call, verdict: Allow | Terms) -> Verdict:
        """Until a call has the reason that its tool needs, it waits for its requester and for nobody else."""
        if (wanted := self.of(call.tool).reason) is None or not reasons.problem(wanted, call.reason):
            return verdict
        if call.unattended:
            form = f" of the form {wanted.pattern}" if wanted.pattern else ""
            source = "the call has" if call.is_direct else f"signoff.yaml gives {call.requester.id}"
            return Deny(verdict.rule, f"It needs a reason{form}, and {source} no such `reason`.")
        timing = verdict if isinstance(verdict, Terms) else Terms()
        return Terms(rule=verdict.rule, choices=(), expires=timing.expires, remind=timing.remind, needs_reason=wanted)

    def _judge_page(self, facts: Facts) -> Allow | Deny:
        """The step that names a paging tool allows its call, unless one of that tool's own rules says otherwise.

        `requesters` and `channels` are about who may ask for the tool, and do not apply.
        """
        pager, waiting = facts.call.tool, facts.call.requester.id.removeprefix(ESCALATION)
        if pager not in self.of(waiting).pagers:
            return Deny("escalation", f"In signoff.yaml, no rule of {waiting} pages with {pager}.")
        verdict = self._first_match(facts)
        if verdict == Terms():  # no rule matched
            return Allow("escalation")
        return Deny(verdict.rule, "A page can't wait for approval.") if isinstance(verdict, Terms) else verdict

    def refusal(self, tool: str, person: Person, place: Place, requester: Membership) -> Deny | None:
        """Why this person may not request the tool here, whatever the arguments. Raises LookupFailed."""
        policy = self.of(tool)
        if barred := self.bars(person):
            return Deny("people", barred)
        if policy.channels is not None and (DM if place.dm else place.id) not in policy.channels:
            return Deny("channels", f"{tool} can't be used in this channel.")
        if policy.requesters is not None and not requester.among(policy.requesters):
            return Deny("requesters", f"{person.name} may not request {tool}.")
        return None

    def _first_match(self, facts: Facts) -> Verdict:
        policy = self.of(facts.call.tool)
        is_page = facts.call.requester.id.startswith(ESCALATION)  # its step allows it, whatever the defaults say
        variables: dict[str, Any] = {}
        for rule in (each for each in policy.rules if not (is_page and each.is_default)):
            label = rule.then.rule
            if rule.when and (name := _missing(rule.when, policy, facts)):
                return FactMissing(label, f"The condition of {label} reads `{name}`, which is not known.", name)
            if rule.when is None:
                return rule.then
            variables = variables or facts.variables(self.timezone)
            try:
                if rule.matches(self._variables(rule, facts, variables)):
                    return rule.then
            except ConditionError as error:
                return Deny(label, f"The condition of {label} could not be evaluated: {error}.")
        return policy.fallback

    def _variables(self, rule: Rule, facts: Facts, common: dict[str, Any]) -> dict[str, Any]:
        """The variables that the rule reads. Others are left out, as each costs time to hand to CEL."""
        wanted = {"args", *(rule.when.variables if rule.when else ())}
        variables = {name: value for name, value in common.items() if name in wanted}
        # Left out rather than empty, so that a spelling which `reads_groups` misses fails instead of finding none.
        if rule.reads_groups:
            groups = [name for name, each in self.groups.items() if facts.requester.among(each)]
            variables["user"] = common["user"] | {"groups": groups}
        if facts.preview and rule.reads("preview"):
            variables["preview"] = preview_value(facts.preview)
        return variables


def _missing(condition: Condition, tool: ToolPolicy, facts: Facts) -> str | None:
    """A variable that the condition reads and the facts lack. The reason comes first, since it costs no call."""
    if "reason" in condition.reads and tool.reason and reasons.problem(tool.reason, facts.call.reason):
        return "reason"
    if "totals" in condition.reads and any(name in condition.source for name in tool.totals.keys() - facts.totals):
        return "totals"
    return next(filter(facts.lacks, sorted(condition.reads)), None)


def can_be_met(terms: Terms, requester: str) -> bool:
    """Whether enough people could vote once it has fully escalated, or else someone could break the glass."""
    return terms.break_glass is not None or quorum_possible(escalated(terms, requester, timedelta.max), requester)

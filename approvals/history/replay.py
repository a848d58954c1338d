"""Judges past calls under other rules, from the facts that the audit log kept with their verdicts."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import Enum
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from pydantic import ValidationError

from approvals.callers import is_caller, judged_as
from approvals.history.past_call import Detail, detail_of
from approvals.people import Membership, is_group
from approvals.rules.conditions import strings_in
from approvals.rules.facts import Facts
from approvals.rules.policy import LOOK_UP, Policy
from approvals.rules.rule import Allow, Deny, FactMissing, Rule, Verdict
from approvals.rules.sources import Sources
from approvals.types import Arguments, Call, Person, Place, Preview, Terms
from storage.audit.calls import Logged
from storage.audit.redaction import ERASED

_JUDGED_AFTER = ("requested", "edited", "reason_given")
EVENTS = (*_JUDGED_AFTER, "rule_matched", "rejected")
WAS_ERASED = "everything: its details were erased"
"""What is missing of a call after `signoff forget`."""

_BEFORE_ANY_RULE = ("people", "channels", "requesters")
_NOT_IN_FIRST_RELEASE = (("user", "guest"), ("user", "external"), ("channel", "shared"))
_MEMBERSHIP_TEST = re.compile(r"""["']\s*in\s+user\.groups\b""")
_GROUPS = "the requester's groups"


class Kind(Enum):
    """Of a difference, the most permissive first."""

    ALLOWED = "Newly allowed"
    POSSIBLE = "Denied then, and would now ask"
    TERMS = "Other approvers or terms"
    ASKED = "Allowed then, and would now ask"
    DENIED = "Newly denied"
    UNKNOWN = "Not judged, as a fact is not on record"


class Difference(NamedTuple):
    kind: Kind
    tool: str
    what: str
    """The two verdicts, or the missing fact."""


class Replayed(NamedTuple):
    difference: Difference | None
    args: Arguments
    requester: Person
    is_from_first_release: bool = False
    """That recorded few facts, so it may be impossible to judge even under the file that judged it then."""


@dataclass(frozen=True)
class Declarations:
    """What a replay needs to know of the new file beside its rules."""

    has_tool: Callable[[str], bool]
    completed: Callable[[str, Arguments], Arguments]
    """A tool's arguments, with today's defaults."""
    would_preview: Callable[[Call, Preview], bool]
    """Whether the call would get this very preview."""


class Replay:
    def __init__(self, policy: Policy, declarations: Declarations) -> None:
        self._policy = policy
        self._with_reasons_given = replace(
            policy, tools={name: replace(tool, reason=None) for name, tool in policy.tools.items()}
        )
        self._declared = declarations
        self._sources = cache(lambda tool: Sources.of(policy, tool))
        self._unrecorded = cache(self._first_unrecorded)

    def judge(self, entries: Sequence[Logged]) -> Replayed | None:
        """Judges a call again, from its audit entries of `EVENTS`. None if it never reached the rules.

        It is judged as it was proposed, and after each edit. The most permissive difference stands for the call.
        """
        found = list(self._judge_revisions(entries))
        kinds = [*Kind, None]
        return min(found, key=lambda each: kinds.index(each.difference and each.difference.kind), default=None)

    def _judge_revisions(self, entries: Sequence[Logged]) -> Iterator[Replayed]:
        for cause, entry in pairwise(entries):
            if entry.event != "rule_matched" or cause.event not in _JUDGED_AFTER:
                continue
            detail = detail_of(entry)
            try:
                facts = (
                    Facts.model_validate(detail["facts"]) if "facts" in detail else _rebuilt(entries[0], cause, entry)
                )
                difference = self._compare(_recorded(detail), facts, detail)
            except (KeyError, ValidationError):
                lost = WAS_ERASED if ERASED in detail else "its entry can't be read"
                nobody = Person(id=entry.requester, name=entry.requester)
                yield Replayed(Difference(Kind.UNKNOWN, entry.tool, lost), {}, nobody)
            else:
                yield Replayed(difference, facts.call.args, facts.call.requester, "facts" not in detail)

    def _compare(self, old: Verdict, facts: Facts, detail: Detail) -> Difference | None:
        tool, sources = facts.call.tool, _sources_in(detail)
        if not self._declared.has_tool(tool):
            return _difference(tool, old, Deny("the tool is not in the file", ""))
        facts, has_facts = self._still_true(facts, sources), "facts" in detail
        if other := self._other_requester(facts.call):
            facts, sources, has_facts = self._asked_by(other, facts), sources._replace(groups=()), is_caller(other)
        new, but_first = self._policy.judge(facts), ""
        if isinstance(new, Terms) and new.needs_reason and not (isinstance(old, Terms) and old.needs_reason):
            # Waiting for a reason must not hide that the call would then be allowed.
            new, but_first = self._with_reasons_given.judge(facts), "a reason, then "
        looked_up = None if is_caller(facts.requester.user) else sources.groups
        missing = self._unrecorded(tool, new.rule, looked_up, has_facts, bool(but_first))
        if not missing and isinstance(new, FactMissing):
            missing = f"`{new.variable}`"
        if not missing and new.rule == LOOK_UP:
            missing = _GROUPS
        if not has_facts and old.rule == "people":
            missing = "whether the requester was a guest or from another organisation"
        if missing:
            return Difference(Kind.UNKNOWN, tool, missing)
        asked_by = f"with {other} as its requester, " if other and isinstance(new, Terms) else ""
        return _difference(tool, old, new, asked_by + but_first)

    def _other_requester(self, call: Call) -> str:
        """Who would be the requester of a program's direct call, if its `on_behalf_of` has changed. Else empty."""
        caller = call.api_caller if call.is_direct else ""
        requester = self._policy.on_behalf_of.get(caller, caller)
        return "" if requester == call.requester.id else requester

    def _asked_by(self, requester: str, facts: Facts) -> Facts:
        call = facts.call.model_copy(update={"requester": Person(id=requester, name=requester)})
        groups = () if is_caller(requester) else self._policy.of(call.tool).requesters or ()
        membership = Membership(requester, unknown=frozenset(filter(is_group, groups)))
        return facts.model_copy(update={"call": call, "requester": membership})

    def _still_true(self, facts: Facts, then: Sources) -> Facts:
        """The recorded facts, without those that the new file would have gathered differently."""
        call, now, requester = facts.call, self._sources(facts.call.tool), facts.requester
        args = self._declared.completed(call.tool, call.args)
        if (then, call.args, facts.preview) == (now, args, None):
            return facts
        values = {then.totals[name]: value for name, value in facts.totals.items() if name in then.totals}
        totals = {name: values[meaning] for name, meaning in now.totals.items() if meaning in values}
        evidence = call.evidence if then.trust == now.trust else None
        call = call.model_copy(update={"args": args, "evidence": evidence})
        preview = facts.preview if facts.preview and self._declared.would_preview(call, facts.preview) else None
        if now.groups != then.groups and not is_caller(requester.user):
            unchecked = {*now.groups}.difference(then.groups).intersection(self._policy.of(call.tool).requesters or ())
            requester = replace(requester, unknown=requester.unknown | unchecked)
        return facts.model_copy(update={"call": call, "totals": totals, "preview": preview, "requester": requester})

    def _first_unrecorded(
        self, tool: str, deciding: str, looked_up: tuple[str, ...] | None, has_facts: bool, lacks_reason: bool
    ) -> str:
        """What a rule up to the deciding one reads, that `Facts` has a value for though nobody found it out."""
        unchecked = set() if looked_up is None else {*self._sources(tool).groups}.difference(looked_up)
        unsure = {name for name, members in self._policy.groups.items() if unchecked.intersection(members)}
        for rule in () if deciding in _BEFORE_ANY_RULE else self._policy.of(tool).rules:
            if _reads_any_group(rule, unsure):
                return _GROUPS
            if lacks_reason and rule.reads("reason"):
                return "`reason`"
            for variable, name in () if has_facts else _NOT_IN_FIRST_RELEASE:
                if rule.when and rule.reads(variable) and name in rule.when.source:
                    return f"`{variable}.{name}`"
            if rule.then.rule == deciding:
                break
        return ""


def _reads_any_group(rule: Rule, groups: set[str]) -> bool:
    """A condition that does more with `user.groups` than look for names in it may depend on any group."""
    if not (groups and rule.when and rule.reads_groups):
        return False
    return "groups" in _MEMBERSHIP_TEST.sub("", rule.when.source) or not groups.isdisjoint(strings_in(rule.when))


def _sources_in(detail: Detail) -> Sources:
    recorded = detail.get("sources", {})
    return Sources(recorded.get("totals", {}), tuple(recorded.get("groups", ())), recorded.get("trust", ""))


def _recorded(detail: Detail) -> Verdict:
    if detail["then"] == "ask":
        return Terms.model_validate(detail)
    return Allow(detail["rule"]) if detail["then"] == "allow" else Deny(detail["rule"], "")


def _rebuilt(requested: Logged, cause: Logged, verdict: Logged) -> Facts:
    """As much as the first release recorded. Raises KeyError for erased entries."""
    request, person = detail_of(requested), requested.requester
    call = Call(
        key=requested.call,
        conversation=requested.conversation,
        turn="",
        agent=request["agent"],
        tool=requested.tool,
        args=detail_of(cause)["after"] if cause.event == "edited" else request["args"],
        requester=Person(id=person, name=person),
        place=Place(id=request["channel"], dm=request["channel"].startswith("D")),
    )
    return Facts(call=call, requester=Membership(judged_as(person)), at=datetime.fromisoformat(verdict.at))


def _difference(tool: str, old: Verdict, new: Verdict, but_first: str = "") -> Difference | None:
    """How the two verdicts differ. None if only in the rule's name, its message or its timing."""
    before, after = _in_words(old), but_first + _in_words(new)
    if before == after:
        return None
    match old, new:
        case Allow(), Allow() | Terms():
            kind = Kind.ASKED
        case _, Allow():
            kind = Kind.ALLOWED
        case _, Deny():
            kind = Kind.DENIED
        case _:
            kind = Kind.POSSIBLE if isinstance(old, Deny) else Kind.TERMS
    why = f": {new.message}" if isinstance(new, Deny) and "could not be evaluated" in new.message else ""
    return Difference(kind, tool, f"{before} ({old.rule}) -> {after} ({new.rule}){why}")


def _in_words(verdict: Verdict) -> str:
    """The parts of a verdict that decide whether a call runs, and on whose word."""
    if not isinstance(verdict, Terms):
        return "allow" if isinstance(verdict, Allow) else "deny"
    if verdict.needs_reason:
        return "wait for a reason"
    words = [f"ask {verdict.quorum} of {_listed(verdict.approvers)}" if verdict.approvers else "ask the requester"]
    words += sorted(f"one from {_listed(group.members)}" for group in verdict.one_from_each)
    words += ["the requester may vote"] * (verdict.self_approval and bool(verdict.approvers))
    words += [f"after {step.after} also {_listed(step.approvers)}" for step in verdict.escalate if step.approvers]
    if glass := verdict.break_glass:
        words.append(f"after {glass.after} {_listed(glass.who)} may break the glass")
    if barred := _barred(verdict):
        words.append(f"but not {_listed(barred)}")
    if grant := verdict.grant:
        words.append(f"a grant of {grant.calls} calls in {grant.duration} with the same {_listed(grant.same)}")
    return ", ".join(words)


def _barred(terms: Terms) -> list[str]:
    """The barred people who would otherwise have a say. Anyone may be in a user group."""
    named = {*terms.approvers, *terms.on_call}
    return [who for who in set(terms.barred) if who in named or (not is_caller(who) and any(map(is_group, named)))]


def _listed(names: Sequence[str]) -> str:
    return f"[{', '.join(sorted(names))}]"

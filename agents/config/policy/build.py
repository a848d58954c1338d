"""Turns the rules in signoff.yaml into the policy that the gate applies."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from agents.config.policy.outline import rule_text
from agents.config.policy.previews import PreviewPlan
from agents.config.schema.file import File
from agents.config.schema.rules.guarded import Guarded, ReasonEntry
from agents.config.schema.rules.rule import DefaultsSection, RuleEntry
from agents.config.schema.tools.built_in import WITHDRAW_REQUEST, run_of
from agents.config.schema.tools.tool import Declared, ToolEntry
from approvals.callers import API
from approvals.rules.affected import naming_arguments
from approvals.rules.conditions import Condition
from approvals.rules.policy import DEFAULTS, Policy
from approvals.rules.rule import Allow, Deny, Rule, Verdict
from approvals.rules.tool_policy import ToolPolicy, Total
from approvals.types import (
    DRY_RUN,
    WITHOUT_EDIT,
    EscalationStep,
    GlassTerms,
    GrantTerms,
    Group,
    Page,
    ReasonRule,
    Terms,
)

Groups = Mapping[str, tuple[str, ...]]


def build_policy(file: File, tools: Mapping[str, Declared], previews: Mapping[str, PreviewPlan]) -> Policy:
    each = {
        name: tool_policy(entry, file.groups, read_only=tools[name].read_only, defaults=file.defaults)
        for name, (_, entry) in file.guarded().items()
    }
    for name, plan in previews.items():
        naming = naming_arguments(plan.parameters) or plan.parameters.get("required", ())
        previewed = {theirs: ours for theirs, ours in plan.taken.items() if theirs in naming}
        each[name] = replace(each[name], preview=plan.tool, previewed=previewed)
        if plan.tool.endswith(DRY_RUN):  # only the gate calls it, for a call that its own rules have not refused
            each[plan.tool] = ToolPolicy(read_only=True)
    for name in ("save_note", "delete_note"):
        if name in file.brought():
            each[name] = replace(each[name], idempotent=True)
    each |= {
        run_of(name): ToolPolicy(rules=(Rule(None, Allow("trusted")),))
        for name, agent in file.agents.items()
        if agent.graph
    }
    if file.defaults.rules:
        each[DEFAULTS] = tool_policy(Guarded(), file.groups, read_only=False, defaults=file.defaults)
    each.setdefault(WITHDRAW_REQUEST, ToolPolicy(read_only=True))
    people = {API + name: str(entry.on_behalf_of) for name, entry in file.api.callers.items() if entry.on_behalf_of}
    return Policy(
        each,
        file.groups,
        guests=file.people.guests,
        external=file.people.external,
        on_behalf_of=people,
        timezone=file.timezone,
        trust=_trust(file, each),
    )


def _trust(file: File, tools: Mapping[str, ToolPolicy]) -> str:
    results = {name: (tool.trusted_result, tool.private_result) for name, tool in tools.items()}
    given = {name: marks for name, marks in results.items() if any(marks)}
    callers = {name: each.trusted_args for name, each in file.api.callers.items() if each.trusted_args}
    return hashlib.sha256(json.dumps([given, callers], sort_keys=True).encode()).hexdigest()[:12]


def tool_policy(
    entry: Guarded, groups: Groups, *, read_only: bool, defaults: DefaultsSection | None = None
) -> ToolPolicy:
    approval_only = isinstance(entry, ToolEntry) and entry.approval_only
    following = defaults.after(entry.rules, read_only=read_only) if defaults else ()
    return ToolPolicy(
        read_only=read_only,
        idempotent=entry.idempotent or approval_only,
        approval_only=approval_only,
        recheck=entry.recheck or entry.dry_run,
        trusted_result=entry.trusted_result,
        private_result=entry.private_result,
        rules=(
            *_rules(entry.rules, groups, approval_only, default=False),
            *_rules(following, groups, approval_only, default=True),
        ),
        totals={name: Total(total.sum, total.per, total.within) for name, total in entry.totals.items()},
        requesters=None if entry.requesters is None else flatten(entry.requesters, groups),
        channels=entry.channels,
        reason=_reason(entry.reason),
        lock=entry.lock,
        batch=entry.batch is not None,
        stop_on_failure=entry.batch is not None and entry.batch.stop_on_failure,
        title=entry.card.title if entry.card else "",
        preview=entry.preview.tool if entry.preview else DRY_RUN if entry.dry_run else "",
    )


def _rules(entries: Iterable[RuleEntry], groups: Groups, approval_only: bool, *, default: bool) -> Iterator[Rule]:
    for number, entry in enumerate(entries, start=1):
        rule = _edited_only_if_asked(entry) if approval_only else entry
        label = rule.name or f"{'default ' * default}rule {number}"
        when = Condition(rule.when) if rule.when else None
        yield Rule(when, _verdict(label, rule, groups), rule_text(entry), is_default=default)


def _edited_only_if_asked(rule: RuleEntry) -> RuleEntry:
    return rule if "choices" in rule.model_fields_set else rule.model_copy(update={"choices": WITHOUT_EDIT})


def flatten(people: Iterable[str], groups: Groups) -> tuple[str, ...]:
    """The user ids and Slack user groups that a list of people stands for, each once."""
    return tuple(dict.fromkeys(str(member) for who in people for member in groups.get(who, (who,))))


def _verdict(label: str, rule: RuleEntry, groups: Groups) -> Verdict:
    if rule.then == "allow":
        return Allow(label)
    if rule.then == "deny":
        return Deny(label, rule.message or "The rules do not allow this call.")
    return Terms(
        rule=label,
        message=rule.message,
        approvers=flatten([*rule.approvers, *rule.one_from_each], groups),
        quorum=max(rule.quorum, len(rule.one_from_each)),
        one_from_each=tuple(Group(name=name, members=flatten([name], groups)) for name in rule.one_from_each),
        self_approval=rule.self_approval,
        choices=rule.choices,
        expires=rule.expires,
        remind=rule.remind,
        post_in=rule.post_in,
        grant=_grant(rule, groups),
        escalate=tuple(
            EscalationStep(
                after=step.after,
                approvers=flatten(step.approvers, groups),
                page=Page(tool=step.tool, args=step.args) if step.tool else None,
            )
            for step in rule.escalate
        ),
        break_glass=(
            GlassTerms(who=flatten(glass.who, groups), after=glass.after, announce=glass.announce)
            if (glass := rule.break_glass)
            else None
        ),
    )


def _grant(rule: RuleEntry, groups: Groups) -> GrantTerms | None:
    if (grant := rule.grant) is None:
        return None
    # Without `post_in`, whose channel has a name in `signoff chat` and an id in the bot.
    written = rule.model_dump(exclude_defaults=True, exclude={"post_in"})
    people = [sorted(flatten([name], groups)) for name in (*rule.approvers, *rule.one_from_each)]
    digest = hashlib.sha256(json.dumps([written, people], sort_keys=True, default=str).encode()).hexdigest()
    return GrantTerms(duration=grant.duration, same=grant.same, calls=grant.calls, rule_digest=digest[:32])


def _reason(reason: ReasonEntry | bool) -> ReasonRule | None:
    if isinstance(reason, ReasonEntry):
        return ReasonRule(pattern=reason.pattern)
    return ReasonRule() if reason else None

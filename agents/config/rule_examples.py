"""Tests the examples written beside a tool's rules against the real policy."""

import json
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal
from zoneinfo import ZoneInfo

from agents.config.loader import Config
from agents.config.policy.build import flatten
from agents.config.schema.commands import COMMAND_AGENT
from agents.config.schema.rules.examples import Example, ExampleTime
from agents.config.yaml.problems import KeyPath, Problem
from agents.gate.direct import direct_call
from approvals.arguments import completed, describe, problems
from approvals.callers import API
from approvals.evidence.calls import Part, evidence_of
from approvals.people import Membership, escalated
from approvals.rules.facts import WEEKDAYS, Facts
from approvals.rules.policy import DEFAULTS, DM
from approvals.rules.rule import Allow, Deny, FactMissing, Verdict
from approvals.types import AlertSummary, Arguments, Call, Evidence, Outcome, Person, Place, Preview, Sighting, Terms

_SOMEONE = "U0EXAMPLE"
_SOMEWHERE = "C0EXAMPLE"
_A_DM = "D0EXAMPLE"


def failures(config: Config) -> Iterator[Problem]:
    """One problem for each example on which the rules give another result than expected."""
    for tool, (at, entry) in config.file.guarded().items():
        for index, example in enumerate(entry.examples):
            path: KeyPath = (*at, "examples", index)
            args = completed(example.args, config.tools[tool].parameters)
            if unfit := problems(args, config.tools[tool].parameters):
                yield Problem(path, f"expected {example.expect}, but the arguments are not valid. {describe(unfit)}")
            elif not _agrees(example, verdict := _judge(config, tool, example, args), config):
                yield Problem(path, f"expected {_expected(example)}, got {_actual(verdict)}")


def unreached(config: Config) -> Iterator[Problem]:
    """One problem for each rule that decides no example. Any tool's example will do for one of `defaults.rules`."""
    reached = set()
    for tool, (_, entry) in config.file.guarded().items():
        parameters, rules = config.tools[tool].parameters, config.policy.of(tool).rules
        for example in entry.examples:
            if not problems(args := completed(example.args, parameters), parameters):
                label = _judge(config, tool, example, args).rule
                reached |= {(DEFAULTS if rule.is_default else tool, label) for rule in rules if rule.then.rule == label}
    for tool, (at, entry) in config.file.ruled().items():
        if at[0] != "agents":  # whose rules can have no examples
            for index, rule in enumerate(config.policy.of(tool).rules[: len(entry.rules)]):
                if (tool, rule.then.rule) not in reached:
                    yield Problem((*at, "rules", index), f"no example reaches {rule.then.rule} ({rule.text}).")


def _judge(config: Config, tool: str, example: Example, args: Arguments) -> Verdict:
    rules = replace(config.policy.of(tool), reason=None)  # an example is of a call whose reason has been given
    if example.user is None and not (example.groups or example.caller):
        # Otherwise `expect: deny` would pass merely because the example did not say who is asking.
        rules = replace(rules, requesters=None)
    user = example.user or _SOMEONE
    channel = example.channel or next(iter(rules.channels or ()), _SOMEWHERE)
    call = Call(
        key="example",
        conversation="example",
        turn="example",
        agent=COMMAND_AGENT if example.command else example.agent or _holder(config, tool),
        tool=tool,
        args=args,
        requester=Person(id=user, name=example.user or "The requester"),
        place=Place(id=_A_DM, dm=True) if channel == DM else Place(id=channel),
    )
    if example.caller:
        caller = API + example.caller
        user = config.policy.on_behalf_of.get(caller, caller)
        requester, place = Person(id=user, name=user), Place(id=caller)
        call = direct_call(
            "example",
            agent=caller,
            tool=tool,
            args=args,
            requester=requester,
            place=place,
            claimed_for=example.claimed_for or "",
        )
    totals = {
        name: float(Decimal(str(example.totals.get(name, 0))) + Decimal(str(total.of(args, ()))))
        for name, total in rules.totals.items()
    }
    policy = replace(config.policy, tools={**config.policy.tools, tool: rules})
    alert = AlertSummary(title=example.alert.title, labels=example.alert.labels)
    facts = Facts(
        call=call.model_copy(
            update={"reason": example.reason, "alerts": (alert,), "evidence": _evidence(example, args)}
        ),
        requester=Membership(user, frozenset(example.groups)),
        totals=totals,
        at=_moment(example.now, policy.timezone) if example.now else None,
        preview=None if example.preview is None else _preview(rules.preview, example.preview),
    )
    verdict = policy.judge(facts)
    return escalated(verdict, user, example.after) if isinstance(verdict, Terms) and example.after else verdict


def _evidence(example: Example, args: Arguments) -> Evidence:
    def sighting(name: str, part: Part) -> Sighting:
        return Sighting(origin=example.links.get(str(part)) or example.origin.get(name, "model"))

    if (untrusted := example.conversation.untrusted) is None:
        untrusted = "untrusted" in (*example.origin.values(), *example.links.values())
    return evidence_of(args, sighting, untrusted=untrusted, private=example.conversation.private)


def _moment(now: ExampleTime, timezone: str) -> datetime:
    day = now.date or date.fromisocalendar(2027, 2, WEEKDAYS.index(now.weekday or "mon") + 1)
    return datetime.combine(day, time(now.hour, now.minute), ZoneInfo(timezone))


def _preview(tool: str, result: object) -> Preview:
    return Preview(tool=tool, args={}, outcome=Outcome(status="ok", text=json.dumps(result, default=str)))


def _holder(config: Config, tool: str) -> str:
    """The agent that an example's call is made by: the default agent, unless only others have the tool."""
    holders = config.file.holders(tool) or [COMMAND_AGENT for _ in config.file.commands_of(tool)]
    return holders[0] if holders and config.default_agent not in holders else config.default_agent


def _agrees(example: Example, verdict: Verdict, config: Config) -> bool:
    if example.rule not in (None, verdict.rule) or isinstance(verdict, FactMissing):
        return False
    if not isinstance(verdict, Terms):
        return example.expect == ("allow" if isinstance(verdict, Allow) else "deny")
    approvers = verdict.approvers if example.approvers is None else flatten(example.approvers, config.file.groups)
    return (
        example.expect == "ask"
        and set(approvers) == set(verdict.approvers)
        and example.quorum in (None, verdict.quorum)
        and (example.one_from_each is None or set(example.one_from_each) == set(_groups(verdict)))
    )


def _expected(example: Example) -> str:
    who = "" if example.approvers is None else f" {_people(example.approvers)}"
    who += _one_from_each(example.one_from_each or ())
    quorum = f" with a quorum of {example.quorum}" if example.quorum else ""
    return f"{example.expect}{who}{quorum}" + (f" ({example.rule})" if example.rule else "")


def _actual(verdict: Verdict) -> str:
    match verdict:
        case Allow(rule):
            return f"allow ({rule})."
        case FactMissing(rule, variable=variable):
            return f"no verdict: {rule} reads `{variable}`. Give the example a `{variable}`."
        case Deny(rule, message):
            return f"deny ({rule}): {message}"
        case Terms():
            who = _people(verdict.approvers) + _one_from_each(_groups(verdict))
            return f"ask {who} with a quorum of {verdict.quorum} ({verdict.rule})."


def _people(approvers: tuple[str, ...]) -> str:
    return ", ".join(approvers) or "the requester"


def _groups(terms: Terms) -> tuple[str, ...]:
    return tuple(group.name for group in terms.one_from_each)


def _one_from_each(groups: tuple[str, ...]) -> str:
    return f" (one from each of {', '.join(groups)})" if groups else ""

"""Checks that where a requester can't decide, every call that needs approval has an approver.

Those requesters are triggers, schedules, and API callers in their own direct calls. A person in `on_behalf_of` can
confirm a call under a rule with no approvers, but counts for nothing among a rule's approvers.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agents.config.names import refers
from agents.config.schema.file import File
from agents.config.schema.team import ROLES
from agents.config.schema.triggers import ScheduleEntry
from agents.config.yaml.problems import KeyPath, Problem
from approvals.callers import API, is_caller
from approvals.rules.conditions import Condition, ConditionError
from approvals.rules.policy import Policy, can_be_met
from approvals.types import Terms


def unattended_problems(file: File, policy: Policy) -> Iterator[Problem]:
    for requester, (at, entry) in file.automations().items():
        agent = file.agent_of(entry)
        if not file.agents:
            yield Problem(at, "an agent carries out its runs, and the file has none. Add one under `agents`.")
        elif agent not in file.agents:
            yield from refers((*at, "agent"), agent, "agent", file.agents)
        elif file.agents[agent].graph:
            yield Problem((*at, "agent"), "a graph can only be a subagent. Name an agent that lists it.")
        else:
            run = _Run(file, policy, requester, entry.channel, frozenset(_with_subagents(file, agent)))
            yield from run.unanswerable()
            if isinstance(entry, ScheduleEntry):
                yield from run.lacking((*at, "requires"), entry.requires)
    for name, caller in file.api.callers.items():
        if caller.on_behalf_of:
            yield from _CallsOnBehalf(file, policy, caller.on_behalf_of, API + name, frozenset()).unanswerable()
        else:
            yield from _DirectCalls(file, policy, API + name, API + name, frozenset([API + name])).unanswerable()


def _with_subagents(file: File, agent: str) -> Iterator[str]:
    yield agent
    for subagent in file.agents[agent].subagents:
        yield from _with_subagents(file, subagent)


@dataclass(frozen=True)
class _Run:
    """What is known of a run before it starts."""

    file: File
    policy: Policy
    requester: str
    channel: str
    agents: frozenset[str]

    def unanswerable(self) -> Iterator[Problem]:
        for tool, (at, entry) in self.file.guarded().items():
            barred = self.requester not in (self.policy.of(tool).requesters or [self.requester])
            if barred or self.channel not in (entry.channels or [self.channel]):
                continue
            for agent in self._holders(tool):
                if (rule := self._asks_nobody(tool, agent)) is not None:
                    yield self._advice(tool, at, rule)
        for at, name in self._listed():
            server = self.file.server_of(name)
            if server and all(self._asks_nobody(name, agent) is None for agent in self.agents):
                continue  # `defaults.rules` cover it
            if name == server and f"{server}_*" not in self.policy.tools:
                fix = f"List the tools that it needs by name ({server}_…) instead, each with an entry under"
                yield Problem(at, f"{self._nobody(f'any tool that {server} offers')} {fix} mcp.{server}.tools.")
            elif server and name != server and self.file.entry_of(name) not in self.policy.tools:
                fix = f"Give it an entry under mcp.{server}.tools, with `read_only: true` or a rule with `approvers`."
                yield Problem(at, f"{self._nobody(name)} {fix}")

    def lacking(self, at: KeyPath, required: tuple[str, ...]) -> Iterator[Problem]:
        tools = [name for _, name in self._listed() if name in self.policy.tools or self.file.server_of(name)]
        usable = dict.fromkeys([*tools, *filter(None, map(self.file.source_of, tools))])
        for index, name in enumerate(required):
            yield from refers((*at, index), name, "tool or MCP server of this agent named", usable)

    def _holders(self, tool: str) -> list[str]:
        return sorted(self.agents.intersection(self.file.holders(tool)))

    def _can_be_decided(self, terms: Terms) -> bool:
        return bool(terms.approvers)

    def _listed(self) -> Iterator[tuple[KeyPath, str]]:
        for name in sorted(self.agents):
            agent = self.file.agents[name]
            lists: dict[KeyPath, tuple[str, ...]] = {("tools",): agent.tools}
            if agent.team:
                lists = {("team", "roles", role, "tools"): agent.team.role(role).tools for role in ROLES}
            for under, tools in lists.items():
                yield from ((("agents", name, *under, index), tool) for index, tool in enumerate(tools))

    def _asks_nobody(self, tool: str, agent: str) -> int | None:
        """The index of a rule without approvers that the run could reach. One past the last is the default rule."""
        policy = self.policy.of(tool)
        groups = [name for name, members in self.policy.groups.items() if self.requester in members]
        known: dict[str, Any] = {
            "user": {"id": self.requester, "groups": groups, "guest": False, "external": False},
            "channel": {"id": self.channel, "dm": False},
        }
        # Otherwise other agents may call the tool for this one.
        if tool not in self.file.brought() and agent not in self.file.teams:
            known["agent"] = agent
        for index, rule in enumerate(policy.rules):
            holds = _holds(rule.when, known)
            if holds is not False and isinstance(rule.then, Terms) and not self._can_be_decided(rule.then):
                return index
            if holds:
                return None
        return None if policy.read_only else len(policy.rules)

    def _advice(self, tool: str, at: KeyPath, rule: int) -> Problem:
        if "team" in at[2:]:
            return Problem(at, f"{self._nobody(tool)} Add `approvers` under `team.{at[-1]}`.")
        key = "review" if at[0] == "agents" else "rules"
        if rule < len(self.policy.of(tool).rules):
            return Problem(self._place(tool, (*at, key), rule), f"{self._nobody(tool)} Add `approvers` to this rule.")
        fix = f"End `{'.'.join(map(str, (*at, key)))}` with `{{then: ask, approvers: [...]}}`, or with allow or deny."
        return Problem(at, f"{self._nobody(tool)} A call that no rule matches asks its requester. {fix}")

    def _place(self, tool: str, rules_at: KeyPath, rule: int) -> KeyPath:
        """Where one of a tool's rules is written: among its own, or under `defaults`."""
        own = sum(not each.is_default for each in self.policy.of(tool).rules)
        return (*rules_at, rule) if rule < own else ("defaults", "rules", rule - own)

    def _nobody(self, what: str) -> str:
        return f"{self.requester} could ask about {what}, and is not a person who could decide."


class _DirectCalls(_Run):
    """The direct calls of an API caller that is their requester. Its id stands in for the agent and the channel."""

    def _holders(self, tool: str) -> list[str]:
        return [self.requester] if self.requester in self.file.direct_holders(tool) else []

    def _can_be_decided(self, terms: Terms) -> bool:
        return not all(map(is_caller, terms.approvers)) and can_be_met(terms, self.requester)

    def _listed(self) -> Iterator[tuple[KeyPath, str]]:
        at = ("api", "callers", self.requester.removeprefix(API), "tools")
        return (((*at, index), tool) for index, tool in enumerate(self.file.direct_tools(self.requester)))

    def _nobody(self, what: str) -> str:
        return (
            f"{self.requester} could ask about {what} with nobody to ask: a caller never approves its own call, "
            "and this one has no `on_behalf_of`."
        )


class _CallsOnBehalf(_Run):
    """The direct calls of a caller with `on_behalf_of`. `requester` is that person, and `channel` the caller."""

    def _holders(self, tool: str) -> list[str]:
        """The caller, if it has the tool. Nobody if a rule reads the person's groups, which only Slack knows."""
        holds = self.channel in self.file.direct_holders(tool) and not self.policy.of(tool).reads_groups
        return [self.channel] if holds else []

    def _can_be_decided(self, terms: Terms) -> bool:
        return can_be_met(terms, self.requester)

    def _asks_nobody(self, tool: str, agent: str) -> int | None:
        rule = super()._asks_nobody(tool, agent)
        return None if rule == len(self.policy.of(tool).rules) else rule  # the default rule asks the person

    def _advice(self, tool: str, at: KeyPath, rule: int) -> Problem:
        lack = f"this rule names too few people other than {self.requester}, who is its `on_behalf_of`"
        fix = "Add approvers, or `self_approval: true`."
        place = self._place(tool, (*at, "rules"), rule)
        return Problem(place, f"{self.channel} could ask about {tool} with nobody to ask: {lack}. {fix}")


def _holds(condition: Condition | None, known: dict[str, Any]) -> bool | None:
    """Whether a condition holds, given what is known before the run. None if that depends on the call."""
    try:
        return condition is None or condition.holds(known)
    except ConditionError:
        return None

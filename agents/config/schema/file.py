"""The shape of `signoff.yaml`."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Literal, Self

from pydantic import Field, StrictInt, field_validator, model_validator

from agents.config.schema.agents import AgentEntry
from agents.config.schema.api import ApiSection, CallerEntry
from agents.config.schema.audit import AuditSection
from agents.config.schema.budgets import BudgetsSection
from agents.config.schema.commands import COMMAND_AGENT, DEFAULT_SLASH_COMMAND, CommandEntry, SlashName
from agents.config.schema.models import DEFAULT, ModelEntry
from agents.config.schema.people import ChannelOrDm, Members, PeopleSection
from agents.config.schema.retention import RetentionSection
from agents.config.schema.rules.guarded import Guarded
from agents.config.schema.rules.rule import DefaultsSection, FreezeSection
from agents.config.schema.team import HAND_IN, ROLES, STAGES, WORKSPACE_TOOLS, TeamEntry, stage_tool
from agents.config.schema.tools.built_in import BUILT_IN, brought_by, interrupts_of, result_tool, review_rules
from agents.config.schema.tools.connections import ConnectionEntry
from agents.config.schema.tools.mcp import ServerEntry, ServerName, entry_name
from agents.config.schema.tools.openapi import OperationEntry, ServiceEntry
from agents.config.schema.tools.tool import ToolEntry
from agents.config.schema.triggers import Automation, ScheduleEntry, TriggerEntry
from agents.config.yaml.problems import KeyPath
from agents.config_types.section import Name, Section
from agents.config_types.values import Duration, Zone
from approvals.callers import API, SCHEDULE, TRIGGER
from approvals.rules.patterns import key_for
from approvals.rules.policy import DEFAULTS


class Limits(Section):
    turns: StrictInt = Field(200, ge=1)
    """Turns that one process runs at once. The rest wait their turn."""
    backlog: StrictInt = Field(50, ge=1)
    """Messages that may be waiting in one conversation."""
    tool_calls: StrictInt = Field(20, ge=1)
    """Tool calls in one step."""
    messages_per_minute: StrictInt | None = Field(None, ge=1)
    """From one person, in all conversations together."""
    calls_per_minute: StrictInt = Field(120, ge=1)
    """Calls without a model, from one API caller or one person."""
    open_calls: StrictInt = Field(50, ge=1)
    """Calls without a model that one API caller or one person may have waiting or running."""
    catch_up: Duration = timedelta(hours=1)
    """How old a Slack message that the bot missed may be, and still be answered. At most 1d."""

    @field_validator("catch_up")
    @classmethod
    def _within_a_day(cls, age: timedelta) -> timedelta:
        if age > timedelta(days=1):
            raise ValueError("must be at most 1d: the record of which messages were answered may go no further back.")
        return age


Replies = Literal["solo", "always", "mention"]


class ChannelEntry(Section):
    agent: Name | None = None
    """The agent that answers here. Without it: `default_agent`."""
    agents: tuple[Name, ...] = ()
    """Others that a message can ask for here, by starting with `name:`."""
    replies: Replies | None = None
    """Takes the place of the top-level `replies`."""


class File(Section):
    groups: dict[Name, Members] = {}
    """Named lists of people, for `approvers` and `requesters`."""
    people: PeopleSection = PeopleSection()
    """Who may use the bot beside the workspace's members."""
    freeze: FreezeSection = FreezeSection()
    """Who can stop tools without a shell."""
    timezone: Zone = "UTC"
    """The time zone of `now` in rules: an IANA name, such as Europe/Berlin."""
    models: dict[Name, ModelEntry] = {}
    """The models that agents can pick. The entry `default` serves those that pick none."""
    tools: dict[Name, ToolEntry] = {}
    """What agents can call, each with its rules."""
    openapi: dict[ServerName, ServiceEntry] = {}
    """Services with an OpenAPI spec, whose chosen operations are tools named `<service>_<operationId>`."""
    mcp: dict[ServerName, ServerEntry] = {}
    """MCP servers, whose tools are named `<server>_<tool>`."""
    connections: dict[Name, ConnectionEntry] = {}
    """OAuth clients, for a `connection` to name."""
    built_in: dict[Name, Guarded] = {}
    """Rules for the tools that agents' options bring, such as `save_note`."""
    defaults: DefaultsSection = DefaultsSection()
    """Rules for every state-changing tool, including those of MCP servers and OpenAPI specs."""
    agents: dict[Name, AgentEntry] = {}
    """Each has a prompt, and the tools that it may call. Without any, no model is needed."""
    default_agent: Name | None = None
    """May be left out when there is one agent."""
    channels: dict[ChannelOrDm, ChannelEntry] = {}
    """By channel id or "#name", or `dm` for all direct messages."""
    replies: Replies = "solo"
    """When a reply in one of the bot's threads is answered without a mention."""
    commands: dict[Name, CommandEntry] = {}
    """What people can run in Slack without a model: `/signoff NAME`, or `@signoff !NAME` in a thread."""
    slash_command: SlashName = DEFAULT_SLASH_COMMAND
    """The slash command's name, for `signoff manifest` and `help`."""
    triggers: dict[Name, TriggerEntry] = {}
    """Alerts in Slack, and webhooks, that start a run."""
    schedules: dict[Name, ScheduleEntry] = {}
    """Runs that start at set times."""
    limits: Limits = Limits()
    """Bounds on work under way and waiting."""
    budgets: BudgetsSection = BudgetsSection()
    """Caps on tokens and cost."""
    retention: RetentionSection = RetentionSection()
    """How long conversations and the audit log are kept."""
    audit: AuditSection = AuditSection()
    """Where else the audit log goes."""
    api: ApiSection = ApiSection()
    """Who may call the HTTP API."""

    @model_validator(mode="after")
    def _has_a_default_agent(self) -> Self:
        if self.default_agent is None and len(self.agents) > 1:
            raise ValueError(f"there are several agents, so add `default_agent:` with one of {', '.join(self.agents)}")
        return self

    @property
    def teams(self) -> dict[str, TeamEntry]:
        return {name: agent.team for name, agent in self.agents.items() if agent.team}

    def automations(self) -> dict[str, tuple[KeyPath, Automation]]:
        """Each trigger and schedule, with its place in the file, by the requester of its runs."""
        entries: dict[str, tuple[KeyPath, Automation]] = {
            TRIGGER + name: (("triggers", name), entry) for name, entry in self.triggers.items()
        }
        return entries | {SCHEDULE + name: (("schedules", name), entry) for name, entry in self.schedules.items()}

    def direct_tools(self, agent: str) -> tuple[str, ...]:
        """The tools and MCP servers of the direct calls that have this in an agent's place, such as `api:ci`."""
        if agent == COMMAND_AGENT:
            return tuple(dict.fromkeys(command.tool for command in self.commands.values()))
        caller = self.api.callers.get(agent.removeprefix(API)) if agent.startswith(API) else None
        return caller.tools if caller else ()

    def agents_of(self, caller: CallerEntry) -> tuple[str, ...]:
        """The agents that an API caller may talk to. One that lists `tools` does not get the default agent as well."""
        return caller.agents or (() if caller.tools or not self.first_agent else (self.first_agent,))

    @property
    def first_agent(self) -> str:
        """The one that answers unless another is named. Empty if there are no agents."""
        return self.default_agent or next(iter(self.agents), "")

    def agent_of(self, entry: Automation) -> str:
        channel = self.channels.get(entry.channel) or ChannelEntry()
        return entry.agent or channel.agent or self.first_agent

    def models_of(self, agents: Iterable[str]) -> list[str]:
        """The names of all the models that these agents may ask, through subagents, roles and fallbacks."""
        reached, models = list(agents), list[str]()
        for name in reached:
            agent = self.agents[name]
            reached += [each for each in agent.subagents if each not in reached]
            if agent.team:
                models += [agent.team.role(role).model or agent.model or DEFAULT for role in ROLES]
            elif not agent.graph:
                models.append(agent.model or DEFAULT)
        for name in models:
            if (entry := self.models.get(name)) and entry.fallback and entry.fallback not in models:
                models.append(entry.fallback)
        return list(dict.fromkeys(models))

    def permission_for(self, tool: str) -> str | None:
        entry = self.tools.get(tool) or self.mcp.get(self.server_of(tool) or "")
        return entry.permission if entry else None

    def guarded(self) -> dict[str, tuple[KeyPath, Guarded]]:
        """Each entry that can hold rules, with its place in the file, by the tool's name."""
        entries: dict[str, tuple[KeyPath, Guarded]] = {
            name: (("tools", name), entry) for name, entry in self.tools.items()
        }
        for server, section in self.mcp.items():
            for own, entry in section.tools.items():
                entries[entry_name(server, own)] = ("mcp", server, "tools", own), entry
        return entries | self.brought()

    def ruled(self) -> dict[str, tuple[KeyPath, Guarded]]:
        """Like `guarded`, with `defaults` as the entry of the tools that have none."""
        return self.guarded() | {DEFAULTS: (("defaults",), Guarded().model_copy(update={"rules": self.defaults.rules}))}

    def brought(self) -> dict[str, tuple[KeyPath, Guarded]]:
        """Like `guarded`, for the tools that agents' options add."""
        entries: dict[str, tuple[KeyPath, Guarded]] = {
            name: (("built_in", name), self.built_in.get(name) or Guarded()) for name in BUILT_IN if self.brings(name)
        }
        for name, agent in self.agents.items():
            if agent.graph or agent.output is not None:
                entries[interrupts_of(name) if agent.graph else result_tool(name)] = (
                    ("agents", name),
                    review_rules(agent),
                )
        for name, team in self.teams.items():
            entries[HAND_IN] = ("agents", name, "team"), Guarded()
            for stage in STAGES:
                entries[stage_tool(name, stage)] = ("agents", name, "team", stage), team.rules(stage)
        return entries

    def brings(self, tool: str) -> bool:
        """Whether an option brings this built-in tool. While none does, its name is free for the file's own tools."""
        return any(
            tool in (agent.team.tools(name) & {*WORKSPACE_TOOLS} if agent.team else brought_by(agent))
            for name, agent in self.agents.items()
        )

    def server_of(self, name: str) -> str | None:
        """The MCP server that a name in an agent's `tools` stands for, or whose tool it would be."""
        servers = (server for server in self.mcp if f"{name}_".startswith(f"{server}_"))
        return None if name in self.tools else next(servers, None)

    def entry_of(self, tool: str) -> str:
        """The name under which `guarded` has a tool's entry. For an MCP server's tool, that can be a pattern."""
        if (server := self.server_of(tool)) is None or tool == server:
            return tool
        return key_for(tool, [entry_name(server, key) for key in self.mcp[server].tools]) or tool

    def source_of(self, tool: str) -> str | None:
        """The OpenAPI service or the MCP server that a tool comes from."""
        entry = self.tools.get(tool)
        return entry.service if isinstance(entry, OperationEntry) else self.server_of(tool)

    def direct_holders(self, tool: str) -> list[str]:
        """The API callers that list this tool or its whole server."""
        names = {tool, self.server_of(tool)}
        return [
            API + name
            for name, caller in self.api.callers.items()
            if names & {*caller.tools, *map(self.entry_of, caller.tools)}
        ]

    def commands_of(self, tool: str) -> list[str]:
        """The names of Slack's commands that call this tool."""
        return [name for name, command in self.commands.items() if tool in (command.tool, self.entry_of(command.tool))]

    def holders(self, tool: str) -> list[str]:
        """The agents that list this tool or its whole server, or whose options bring it."""

        def held(name: str, agent: AgentEntry) -> set[str | None]:
            reviewed = [interrupts_of(name)] if agent.graph else [result_tool(name)] * (agent.output is not None)
            listed = [*agent.tools, *(agent.team.tools(name) if agent.team else ())]
            return {*listed, *map(self.entry_of, listed), *brought_by(agent), *reviewed}

        return [name for name, agent in self.agents.items() if {tool, self.server_of(tool)} & held(name, agent)]

"""An entry of `agents` in `signoff.yaml`."""

from datetime import timedelta
from typing import Self

from pydantic import Field, StrictBool, StrictInt, field_validator, model_validator

from agents.config.schema.rules.rule import RuleEntry
from agents.config.schema.team import TeamEntry
from agents.config_types.section import Name, Section
from agents.config_types.values import Duration, Text
from approvals.types import DEFAULT_EXPIRY, Schema

_ONLY_FOR_OUR_OWN = (
    "prompt",
    "tools",
    "model",
    "max_steps",
    "subagents",
    "planning",
    "files",
    "memory",
    "questions",
    "output",
)


class Planning(Section):
    rules: Text
    """How the agent should plan, in your words."""


class Memory(Section):
    instructions: Text
    """A file of standing instructions, relative to this one. Without it: `AGENTS.md`, if there is one."""


class Questions(Section):
    expires: Duration = DEFAULT_EXPIRY
    """How long a question waits for its answer."""


class AgentEntry(Section):
    prompt: Text = "You are a helpful assistant."
    """Its instructions."""
    description: Text = ""
    """What a supervisor, and "help", say about it."""
    tools: tuple[Name, ...] = ()
    """The tools and MCP servers that it may call. The gate refuses all others."""
    permissions: tuple[Name, ...] = ()
    """What it holds, for tools that name a `permission`."""
    model: Name | None = None
    """An entry of `models`. Without it: the entry `default`, or else the model that the environment names."""
    max_steps: StrictInt | None = Field(None, ge=1)
    """Model calls in one turn. Without it: 25, or 15 as a subagent."""
    subagents: tuple[Name, ...] = ()
    """Other agents that it can give tasks to."""
    planning: StrictBool | Planning = False
    """A to-do list that people can see."""
    files: StrictBool = False
    """Tools for the conversation's files, for it and its subagents."""
    memory: StrictBool | Memory = False
    """Notes that outlive a thread, and standing instructions."""
    questions: StrictBool | Questions = False
    """The tool `ask_person`, with which it asks its requester to choose among options."""
    output: Schema | None = None
    """A JSON Schema, of type object, that its final result must fit."""
    review: tuple[RuleEntry, ...] = ()
    """Rules over `result` that send it to people first. For a `graph`: rules over the `args` of its interrupts."""
    graph: Text | None = None
    """`module:name` of a compiled LangGraph graph or a RemoteGraph, to use as a subagent."""
    trusted: StrictBool = False
    """Needed for a `graph`: its own tools run outside the gate."""
    timeout: Duration = timedelta(minutes=10)
    """For a `graph`: how long it may run between interrupts."""
    team: TeamEntry | None = None
    """Makes it the software team: `true`, or the team's settings."""

    @field_validator("team", mode="before", json_schema_input_type=StrictBool | TeamEntry)
    @classmethod
    def _from_a_switch(cls, team: object) -> object:
        if team is None:
            raise ValueError("has no value. Write `team: true`, or remove the key.")
        return ({} if team else None) if isinstance(team, bool) else team

    @field_validator("review", mode="before")
    @classmethod
    def _is_not_blank(cls, rules: object) -> object:
        if not rules:
            raise ValueError("has no rules. Add one, or remove the key.")
        return rules

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        given = self.model_fields_set
        if self.team and (unused := given - {"team", "prompt", "description", "model", "max_steps"}):
            raise ValueError(f"`{min(unused)}` has no effect on a `team`. Tools and permissions go under `team.roles`.")
        if self.graph and not self.trusted:
            raise ValueError(
                "a `graph` brings its own tools, which the gate can't see. Add `trusted: true` to accept that."
            )
        if self.graph and (ours := [key for key in _ONLY_FOR_OUR_OWN if key in given]):
            raise ValueError(f"a `graph` is built already, so `{ours[0]}` would have no effect. Remove it.")
        if not self.graph and (theirs := given & {"trusted", "timeout"}):
            raise ValueError(f"`{min(theirs)}` is only for a `graph`. Remove it.")
        if self.review and self.output is None and not self.graph:
            raise ValueError("`review` needs an `output` to judge.")
        return self

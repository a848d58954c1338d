"""The tools of one agent. The model is shown these, and the gate lets no others through."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Protocol

from agents.builtin_tools import Act
from agents.config.loader import Config
from agents.config.schema.agents import Questions
from agents.config.schema.tools import built_in
from agents.config.schema.tools.built_in import (
    ASK_PERSON,
    BUILT_IN,
    WITHDRAW_DESCRIPTION,
    WITHDRAW_PARAMETERS,
    WITHDRAW_REQUEST,
)
from agents.config.schema.tools.tool import KINDS
from agents.registry.registry import Offer, Registry
from agents.tools.base import Invocation, Runner, Tool
from agents.tools.target import target_of
from agents.turn.events import Context
from agents.workflows import WorkflowStages
from approvals import arguments
from approvals.types import Call, Target, Terms


@dataclass
class _BuiltIn(Runner):
    built_in = True

    act: Act
    context: Context

    async def run(self, invocation: Invocation) -> str:
        return await self.act(replace(self.context, parent=invocation.key), invocation)


class Offering(Protocol):
    """What an agent's loop needs of its tools."""

    result_tool: str | None

    async def offer(self, context: Context) -> Offer: ...


class Toolbox:
    def __init__(self, agent: str, config: Config, registry: Registry, acts: Mapping[str, Act], max_chars: int) -> None:
        self._entry = config.file.agents[agent]
        self._config = config
        self._registry = registry
        self._acts = acts
        self._max_chars = max_chars
        self.result_tool = None if self._entry.output is None else built_in.result_tool(agent)

    async def offer(self, context: Context) -> Offer:
        offer = await self._registry.offered(self._entry.tools)
        own = {name: tool for name, tool in offer.tools.items() if tool.read_only or not context.side_run}
        if context.waiting_elsewhere and not context.delegated and not self._registry.get(WITHDRAW_REQUEST):
            runner = _BuiltIn(self._acts[WITHDRAW_REQUEST], context)
            own[WITHDRAW_REQUEST] = Tool(
                WITHDRAW_REQUEST, WITHDRAW_DESCRIPTION, WITHDRAW_PARAMETERS, True, float("inf"), self._max_chars, runner
            )
        return Offer(own | {name: self._tool(name, context) for name in self._brought(context)}, offer.unavailable)

    def _brought(self, context: Context) -> list[str]:
        entry = self._entry
        # There is one checklist in a thread, and it is the supervisor's.
        on = {
            "subagents": entry.subagents,
            "planning": entry.planning and not context.delegated,
            "memory": entry.memory,
            "questions": entry.questions,
            "team": False,
        }
        names = [name for name, tool in BUILT_IN.items() if on.get(tool.option, context.has_files)]
        if context.side_run:
            return [name for name in names if BUILT_IN[name].reach == "reads"]
        return [*names, self.result_tool] if self.result_tool else names

    def _tool(self, name: str, context: Context) -> Tool:
        declared = self._config.tools[name]
        description, parameters = declared.description, declared.parameters
        if name == "task":
            described = {each: self._config.file.agents[each].description.strip() for each in self._entry.subagents}
            description += "".join(f"\n- {each}: {about}" for each, about in described.items())
            chosen = {"subagent_type": {"type": "string", "enum": list(described)}}
            parameters = parameters | {"properties": parameters["properties"] | chosen}
        runner = _BuiltIn(self._acts.get(name, _accept), context)
        tool = Tool(name, description, parameters, declared.read_only, float("inf"), self._max_chars, runner)
        if name != ASK_PERSON:
            return tool
        settings = self._entry.questions if isinstance(self._entry.questions, Questions) else Questions()
        return replace(tool, question_terms=Terms(choices=(), expires=settings.expires))


async def _accept(context: Context, call: Invocation) -> str:
    return "The result counts."


class Definitions:
    """Judges a stored call by its tool as that is defined now."""

    def __init__(self, registry: Registry, config: Config, stages: WorkflowStages) -> None:
        self._registry = registry
        self._stages = stages
        self._config = config
        self._brought = config.file.brought()

    def problems(self, call: Call) -> arguments.Problems:
        if call.agent in self._config.graphs:  # what a prebuilt graph asks about has no definition but its own
            return {}
        if (found := self._stages.problems(call)) is not None:
            return found
        tool = self._registry.get(call.tool)
        if call.tool == WITHDRAW_REQUEST and tool is None:
            return arguments.problems(call.args, WITHDRAW_PARAMETERS)
        if (definition := self._config.tools[call.tool] if call.tool in self._brought else tool) is None:
            return {arguments.WHOLE: f"The tool {call.tool} is not available now."}
        # Only for a stored call, when the tool has gained an argument since: nobody has seen that default.
        if unseen := arguments.completed(call.args, definition.parameters).keys() - call.args.keys():
            return dict.fromkeys(sorted(unseen), "The tool has gained this argument since the call was made.")
        return arguments.problems(call.args, definition.parameters) or (tool.runner.problems(call.args) if tool else {})

    def target(self, call: Call) -> Target:
        """Where a call takes effect: nowhere for a built-in tool, and for a stage, where the tools it unlocks do."""
        file = self._config.file
        if call.agent in self._config.graphs:
            return target_of("graph", file.agents[call.agent].graph, self._config.secrets)
        if (tools := self._stages.tools_unlocked_by(call)) is not None:
            writes = [name for name in tools if not self._config.policy.of(name).read_only]
            return {f"{key} of {name}": setting for name in writes for key, setting in self._target_of(name).items()}
        return self._target_of(call.tool)

    def _target_of(self, tool: str) -> Target:
        file, secrets = self._config.file, self._config.secrets
        if entry := file.tools.get(tool):
            if entry.approval_only:
                return target_of("approval_only", True, secrets)
            return target_of(next(key for key in KINDS if getattr(entry, key) is entry.kind), entry.kind, secrets)
        if tool not in self._brought and (server := file.server_of(tool)):
            return target_of("mcp", file.mcp[server], secrets)
        return {}

    def locked(self, call: Call) -> set[str]:
        definition = self._registry.get(call.tool) or self._config.tools.get(call.tool)
        return arguments.locked(definition.parameters) if definition else set()

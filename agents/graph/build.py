"""Builds the graph of an entry of `agents`, whether it is used directly or as a subagent."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NotRequired

from agents.builtin_tools import Act, corrections, file_tools, planning
from agents.builtin_tools.memory import Memory
from agents.config.loader import Config
from agents.config.schema.models import DEFAULT
from agents.config.schema.tools.built_in import WITHDRAW_REQUEST
from agents.gate.direct import PAGING_AGENT
from agents.gate.gate import Gate, RefusedTool
from agents.graph import provenance, subagents
from agents.graph.graph_gate import GraphGate, tool_named
from agents.graph.loop import Graph, LoopState, build_loop
from agents.graph.model_step import ModelStep
from agents.graph.prebuilt import Prebuilt
from agents.graph.tool_step import ToolStep
from agents.graph.toolbox import Toolbox
from agents.models.metering.graph_usage import GraphUsage
from agents.models.metering.usage import Meter
from agents.models.model import Model
from agents.registry.registry import Registry
from agents.tools.base import Invocation, Tool, ToolFailed
from agents.turn import prompts
from agents.turn.events import Context
from agents.workflows import Workflows
from approvals.decisions import Approvals
from approvals.evidence.passages import Passage
from storage.database import Database


class State(LoopState):
    turn: NotRequired[dict[str, Any]]
    team: NotRequired[dict[str, Any]]
    """A workflow's task, under its stored name. It is only kept, for a thread that goes back to that workflow."""


class AgentGraphs:
    def __init__(
        self,
        config: Config,
        models: Mapping[str, Model],
        registry: Registry,
        gate: Gate,
        database: Database,
        meter: Meter,
        workflows: Workflows,
        approvals: Approvals,
    ) -> None:
        self.memory = Memory(database)
        self._approvals = approvals
        self._config = config
        self._models = models
        self._registry = registry
        self._gate = GraphGate(gate, config.policy)
        agents = config.file.agents
        usage = partial(GraphUsage, meter, entries=config.file.models.values())
        self._prebuilt = {
            name: Prebuilt(name, graph, agents[name].timeout.total_seconds(), self._gate, database, usage)
            for name, graph in config.graphs.items()
        }
        self.workflows = workflows
        self.read_files = bool(workflows.agents) or any(entry.files for entry in agents.values())
        """Whether any agent can open a stored text file."""
        self._graphs = {name: self._build(name) for name in agents if name not in self._prebuilt}

    @property
    def is_empty(self) -> bool:
        return not self._graphs

    def graph(self, agent: str) -> Graph:
        """The agent's graph or, if it was removed from signoff.yaml, the default agent's, with that one's tools."""
        return self._graphs.get(agent) or self._graphs[self._config.default_agent]

    def model(self, agent: str) -> Model:
        return self._models[self._config.file.agents[agent].model or DEFAULT]

    async def unavailable(self, names: Sequence[str]) -> dict[str, str]:
        """The tools and MCP servers among `names` that are known to be down, each with the reason."""
        offers = {name: await self._registry.offered([name]) for name in names}
        return {
            name: next(iter(offer.unavailable.values()), "It is not on offer.")
            for name, offer in offers.items()
            if not offer.tools
        }

    async def has_in_loop(self, agent: str, tool: str) -> bool:
        """Whether the agent is a loop of model and tools, and signoff.yaml gives it this tool now."""
        is_loop = agent in self._graphs and agent not in self.workflows.agents
        return is_loop and isinstance(await self.find_tool(agent, tool), Tool)

    async def find_tool(self, agent: str, name: str) -> Tool | RefusedTool:
        """One of the tools that signoff.yaml gives the agent now, for a call outside its graph. None is built in."""
        if agent == PAGING_AGENT:
            pagers = {pager for policy in self._config.policy.tools.values() for pager in policy.pagers}
            return tool_named(name, await self._registry.offered(sorted(pagers & {name})))
        if agent in self.workflows.agents:
            return tool_named(name, await self.workflows.tools(agent))
        if (entry := self._config.file.agents.get(agent)) is None:
            offer = await self._registry.offered(self._config.file.direct_tools(agent))
            return offer.tools.get(name) or RefusedTool(name, f"{name} is no longer available to {agent}.")
        return tool_named(name, await self._registry.offered(entry.tools))

    def _build(self, name: str) -> Graph:
        if name in self.workflows.agents:
            return self.workflows.graph(name)
        entry, model = self._config.file.agents[name], self.model(name)
        toolbox = Toolbox(name, self._config, self._registry, self._acts(name), model.max_result_chars)
        model_step = ModelStep(entry, partial(self._prompt, name), model, toolbox, self._config.file.limits.tool_calls)
        tool_step = ToolStep(name, self._gate, toolbox, model.max_result_chars, files=entry.files)
        return build_loop(model_step.run, tool_step.run, State)

    def _acts(self, agent: str) -> dict[str, Act]:
        return {
            "task": partial(self._task, agent),
            "write_todos": planning.write_todos,
            "save_note": self.memory.save_note,
            "delete_note": self.memory.delete_note,
            WITHDRAW_REQUEST: partial(corrections.withdraw_request, self._approvals),
            **file_tools.ACTS,
        }

    async def _task(self, supervisor: str, context: Context, call: Invocation) -> str:
        name, known = call.args["subagent_type"], self._config.file.agents[supervisor].subagents
        if name not in known:
            raise ToolFailed(f"There is no subagent {name}. Choose from: {', '.join(known)}.")
        if prebuilt := self._prebuilt.get(name):
            return await prebuilt.delegate(context, call.key, call.args["description"])
        return await subagents.delegate(name, self._graphs[name], context, call.args["description"])

    async def _prompt(self, agent: str, context: Context) -> str:
        entry, turn = self._config.file.agents[agent], context.turn
        notes = await self.memory.notes(turn.place, turn.requester.id) if entry.memory else []
        instructions = self._config.instructions.get(agent, "")
        if written := "\n".join(filter(None, [entry.prompt, instructions])):
            context.gathered.append(Passage("trusted", written, "the agent's instructions"))
        context.gathered.extend(provenance.of_note(note, turn.requester.id) for note in notes)
        context.gathered.extend(provenance.of_waiting(context.waiting_elsewhere, self._config.policy))
        return prompts.system(entry, context, instructions, notes)

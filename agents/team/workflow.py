"""The software team as the rest of Signoff sees it: its side of the protocols in `agents.workflows`."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from langgraph.graph.state import CompiledStateGraph

from agents.config.loader import Config
from agents.config.schema.team import Stage, stage_tool
from agents.files.store import ConversationFiles
from agents.gate.gate import Gate
from agents.graph import provenance
from agents.graph.graph_gate import GraphGate
from agents.models.model import Model
from agents.registry.registry import Offer, Registry
from agents.team import graph
from agents.team.artifacts import stories
from agents.team.progress import progress_of, summary
from agents.team.state import Task, task_in
from agents.team.team import Team
from agents.turn.events import Context, TaskProgress, Turn, ignore
from approvals.arguments import Problems
from approvals.decisions import Approvals
from approvals.types import Call
from storage.checkpoints.checkpointer import look_at
from storage.database import Database
from storage.jobs.claims import Claim


class TeamStages:
    def __init__(self, config: Config) -> None:
        self._teams = config.file.teams

    def problems(self, call: Call) -> Problems | None:
        return stories.card_problems(call.args) if self._is_stage(call, "stories") else None

    def tools_unlocked_by(self, call: Call) -> Sequence[str] | None:
        return self._teams[call.agent].role("devops_engineer").tools if self._is_stage(call, "deployment") else None

    def _is_stage(self, call: Call, stage: Stage) -> bool:
        return call.agent in self._teams and call.tool == stage_tool(call.agent, stage)


class Teams:
    def __init__(
        self,
        config: Config,
        models: Mapping[str, Model],
        registry: Registry,
        gate: Gate,
        database: Database,
        approvals: Approvals,
    ) -> None:
        graph_gate = GraphGate(gate, config.policy)
        self._teams = {name: Team(name, config, models, registry, graph_gate, database) for name in config.file.teams}
        self._database = database
        self._approvals = approvals

    @property
    def agents(self) -> Collection[str]:
        return self._teams.keys()

    def graph(self, agent: str) -> CompiledStateGraph[Any, Context, Any, Any]:
        return graph.build(self._teams[agent])

    async def tools(self, agent: str) -> Offer:
        team = self._teams[agent]
        offers = [await team.offered(role, deploying=True) for role in team.roles]
        return Offer({each.name: each for offer in offers for each in offer.tools.values()}, {})

    def carried_over(self, state: dict[str, Any]) -> dict[str, Any]:
        """The task, if it waits for a reply. One that is at work, or has a card, stays in its own thread."""
        return {"team": state["team"]} if state.get("team", {}).get("waiting") else {}

    async def has_task(self, conversation: str) -> bool:
        return await self._task(conversation) is not None

    async def progress(self, conversation: str) -> TaskProgress | None:
        """A task that neither waits nor is done was given up, and shows as stopped."""
        if (task := await self._task(conversation)) is None:
            return None
        if not (task.waiting or task.step == "done" or await self._approvals.open_in(conversation)):
            task = task.model_copy(update={"waiting": "stopped"})
        return await progress_of(self._teams[task.agent], task)

    async def status(self, conversation: str, claim: Claim, turn: Turn) -> str:
        """The project manager's summary."""
        if (task := await self._task(conversation)) is None:
            return "The team has not begun a task in this thread."
        cards = [each.call.tool for each in await self._approvals.open_in(conversation) if each.status.waiting]
        files = ConversationFiles(self._database, claim)
        context = Context(claim, turn.model_copy(update={"agent": task.agent}), ignore, files, side_run=True)
        words = await summary(self._teams[task.agent], task, "status", context, cards)
        return provenance.for_people(words, await look_at(self._database, conversation), turn)

    async def _task(self, conversation: str) -> Task | None:
        """The conversation's latest task, if its team is still in signoff.yaml."""
        task = task_in(await look_at(self._database, conversation)) if self._teams else None
        return task if task and task.agent in self._teams else None

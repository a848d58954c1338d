"""One step of a task as it is being carried out: what its code can ask of a role, or of people."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage, ToolMessage

from agents.config.schema import team_cards
from agents.config.schema.agents import AgentEntry
from agents.config.schema.team import HAND_IN, Stage, stage_tool
from agents.graph import provenance
from agents.graph.graph_gate import pause
from agents.graph.loop import AskModel, Graph, build_loop
from agents.graph.model_step import ModelStep, Stamp, stamp_of
from agents.graph.tool_step import ToolStep
from agents.stopping import Stopped, unless_stopped
from agents.team import prompts
from agents.team.artifacts.results import Result
from agents.team.artifacts.trail import Trail
from agents.team.artifacts.workspace import Workspace
from agents.team.deploying import DeployOnce
from agents.team.state import Blocker, Move, Note, Step, Task
from agents.team.team import MAX_STEPS, Team
from agents.team.tools import Action, RoleTools
from agents.tools.base import Invocation, Tool
from agents.turn.events import Context
from agents.turn.model_types import Reply
from approvals.clearance.steps import NotRun, Ran
from approvals.evidence.passages import limited
from approvals.types import Arguments, Schema

R = TypeVar("R", bound=Result)

TRIES = 3


class RoleGaveNoResult(Exception):
    """The role did not hand in a valid result. The text says why."""


@dataclass(frozen=True)
class StepRun:
    team: Team
    task: Task
    context: Context
    key: str
    """The step's unique key, which stays the same however often the step is rerun."""
    show_progress: Callable[[], Awaitable[None]]
    """Redraws the task's progress, which includes the tokens spent."""

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.context.files, self.task.id)

    @property
    def trail(self) -> Trail:
        return Trail(self.team.database, self.task.id)

    async def ask(self, wanted: type[R], extra: str = "", check: Callable[[R], Awaitable[str]] | None = None) -> R:
        """Has the step's role work until it hands in a result to which `check` has no objection.

        Its loop is a graph within this step, so it carries on from its own checkpoint. Raises Stopped or
        RoleGaveNoResult.
        """
        task, context = self.task, replace(self.context, delegated=True, on_model_call=self._on_model_call)
        earlier = await self.trail.read("exchange", role=task.role, last=prompts.REMEMBERED)
        text = prompts.assignment(task, await self.workspace.paths(), earlier, extra)
        images = task.images if task.step == "clarify" else []
        request = provenance.labelled(HumanMessage(text, id=context.turn.id, response_metadata={"images": images}), [])
        tools = RoleTools(self.team, task, self.workspace, wanted, check)
        messages = (await self._loop(tools).ainvoke({"messages": [request]}, context=context))["messages"]
        last = messages[-1]
        self.context.gathered.extend(limited(provenance.passages_of(messages), last.text))
        ending = (stamp_of(last) or {"ending": "failed"})["ending"]
        if ending == "stopped":
            raise Stopped
        if ending != "answered":
            raise RoleGaveNoResult(last.text)
        if (handed := json.loads(last.text))["result"] is None:
            raise RoleGaveNoResult(handed["reason"])
        return wanted.model_validate(handed["result"])

    async def put_to_people(self, stage: Stage, args: Arguments, schema: Schema | None = None) -> Ran | NotRun:
        """Pauses the graph until the stage's card is decided. Raises Stopped."""

        async def count(_: Invocation) -> str:
            return "Approved. The team carries on."

        description, declared = team_cards.DEFINITIONS[stage]
        name = stage_tool(self.team.name, stage)
        tool = Tool(name, description, schema or declared, True, float("inf"), 1_000, Action(count))
        decided = pause(await self.team.gate.advance(self.context, self.key, self.team.name, tool, args))
        if isinstance(decided, NotRun) and self.context.claim.stop.is_set():
            raise Stopped
        return decided

    def send_back(self, event: str, to: Step, note: Note, trouble: str, **changes: Any) -> Move:
        """Returns work to an earlier step or, once this has happened too often, raises a blocker."""
        used = self.task.rounds.get(self.task.step, 0) + 1
        changes |= {"rounds": self.task.rounds | {self.task.step: used}, "notes": [note]}
        if used < self.team.settings.rounds:
            return Move(event, to, changes)
        return self.block(f"After {used} round(s), {trouble}", to, **changes)

    def block(self, by: str, resume: Step, **changes: Any) -> Move:
        blocked = self.task.model_copy(update={"step": resume}).role
        blocker = Blocker(blocked=blocked, by=by, raised_by=self.task.role, resume=resume)
        return Move("blocker_raised", "escalate", changes | {"blockers": [*self.task.blockers, blocker]})

    async def block_without_sandbox(self, **changes: Any) -> Move | None:
        """A blocker that says what to install, if no code can be run. A reply repeats this step. Raises Stopped."""
        why = await unless_stopped(self.context.claim.stop, self.team.checker.unavailable())
        return self.block(f"No code can be run here. {why}", self.task.step, **changes) if why else None

    def _loop(self, tools: RoleTools[Any]) -> Graph:
        team, model = self.team, self.team.models[self.task.role]

        async def system(_: Context) -> str:
            return prompts.system(team.roles[self.task.role], team.preface, prompts.FINISH)

        entry = AgentEntry(max_steps=team.entry.max_steps or MAX_STEPS)
        model_step = ModelStep(entry, system, model, tools, team.config.file.limits.tool_calls)
        tool_step = ToolStep(team.name, team.gate, tools, model.max_result_chars, files=False)
        call_tool = DeployOnce(team, tool_step.run).run if self.task.step == "release" else tool_step.run
        return build_loop(partial(_unless_out_of_tries, model_step.run), call_tool)

    async def _on_model_call(self, model: str, prompt: Sequence[BaseMessage], reply: Reply) -> None:
        await self.trail.exchange(self.context.claim, self.task.role, self.task.step, model, prompt, reply)
        await self.show_progress()


async def _unless_out_of_tries(
    ask_model: AskModel, messages: list[AnyMessage], context: Context
) -> Sequence[BaseMessage]:
    """Ends a step whose results keep being invalid."""
    tries = [each for each in messages if isinstance(each, ToolMessage) and each.name == HAND_IN]
    if len(tries) < TRIES or any(each.artifact for each in tries) or context.claim.stop.is_set():
        return await ask_model(messages, context)
    stamp = Stamp(turn=context.turn.id, step=0, unusable=0, ending="failed")
    return [AIMessage(f"Its result was not valid in {TRIES} tries.", response_metadata={"signoff": stamp})]

"""What one approval of the deployment allows, and what the ledger says came of it."""

import asyncio
from collections.abc import Sequence
from typing import Any, Literal

from langchain_core.messages import ToolMessage
from langgraph.prebuilt.tool_node import ToolCallRequest

from agents.config.schema.team import stage_tool
from agents.gate.gate import RefusedTool, ledger_key
from agents.graph.graph_gate import pause
from agents.graph.loop import CallTool
from agents.team.state import Task
from agents.team.team import Team
from agents.turn import prompts
from agents.turn.events import Context
from approvals.rules.rule import Allow
from storage.calls import ledger
from storage.calls.ledger import LedgerEntry, State

Deployment = Literal["done", "rejected", "skipped", "partial", "failed", "unknown"]

_USED_UP = "One approval deploys once, and `{tool}` has used it."


class DeployOnce:
    """Lets through one call of the deploy tools that have an `allow` rule, whatever that call's outcome.

    A tool that always asks is left alone: each of its calls has an approval of its own.
    """

    def __init__(self, team: Team, call_tool: CallTool) -> None:
        self._call_tool = call_tool
        self._team = team
        self._one_at_a_time = asyncio.Lock()

    async def run(self, request: ToolCallRequest) -> ToolMessage:
        team, call, place = self._team, request.tool_call, request.runtime.execution_info
        context: Any = request.runtime.context
        assert place is not None
        if not self._may_run_unasked(call["name"]):
            return await self._call_tool(request)
        key = ledger_key(context.claim.conversation, place.checkpoint_ns)
        async with self._one_at_a_time:  # the calls of one reply arrive together
            used = {
                each.key: each.tool
                for each in await deploy_calls(team, context)
                if each.state is not State.NOT_RUN and self._may_run_unasked(each.tool)
            }
            if not used or key in used:
                return await self._call_tool(request)
            tool = RefusedTool(call["name"], _USED_UP.format(tool=next(iter(used.values()))))
            refused = pause(await team.gate.advance(context, key, team.name, tool, call["args"]))
        told = prompts.tool_result(call["name"], refused)
        return ToolMessage(told, tool_call_id=call["id"], name=call["name"], status="error")

    def _may_run_unasked(self, tool: str) -> bool:
        policy = self._team.config.policy.of(tool)
        return not policy.read_only and any(isinstance(rule.then, Allow) for rule in policy.rules)


async def deploy_calls(team: Team, context: Context) -> list[LedgerEntry]:
    """The calls that change something, made since the deployment was approved in this turn."""
    async with team.database.transaction() as tx:
        entries = await ledger.of_turn(tx, context.claim.conversation, context.turn.id)
    approved = max(each.position for each in entries if each.tool == stage_tool(team.name, "deployment"))
    tools = set(await team.deploy_tools())
    return [
        each
        for each in entries
        if each.position > approved
        and not team.config.policy.of(each.tool).read_only
        # The state counts too, since a tool that ran may since have been removed from signoff.yaml.
        and (each.state is not State.NOT_RUN or {each.tool, team.config.file.server_of(each.tool)} & tools)
    ]


async def deployment_of(team: Team, task: Task) -> Deployment:
    """The outcome of a task's deployment. It is read anew each time, since people can settle an unknown outcome."""
    if task.deploy_calls:
        async with team.database.transaction() as tx:
            entries = [await ledger.get(tx, key) for key in task.deploy_calls]
        return _outcome([each for each in entries if each]) if all(entries) else "unknown"
    events = {each.event for each in task.transitions if each.target == "deliver"}
    if "release_ended" in events and task.deploy_calls is None:
        return "unknown"
    return "rejected" if "deployment_rejected" in events else "skipped"


def _outcome(calls: Sequence[LedgerEntry]) -> Deployment:
    made = {each.tool: each.state for each in calls if each.state is not State.NOT_RUN}  # the last call of each tool
    if not made:
        return "skipped"
    if any(each.state not in (State.OK, State.FAILED, State.NOT_RUN) for each in calls):
        return "unknown"
    if State.FAILED in made.values():
        return "failed"
    return "done" if all(each.tool in made for each in calls) else "partial"

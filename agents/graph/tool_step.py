"""The tools' step of an agent's loop: each tool call goes to the gate, and comes back as a message."""

from dataclasses import replace
from typing import Any

from langchain_core.messages import ToolMessage
from langgraph.prebuilt.tool_node import ToolCallRequest

from agents.gate.gate import RefusedTool, full_arguments, ledger_key
from agents.graph import output, provenance
from agents.graph.graph_gate import GraphGate, pause, tool_named
from agents.graph.long_results import fitted
from agents.graph.toolbox import Offering
from agents.tools.base import Tool
from agents.tools.schemas.definitions import with_own_names
from agents.turn import prompts
from approvals import arguments
from approvals.clearance.steps import Ran


class ToolStep:
    """Sends every tool call through the gate."""

    def __init__(self, agent: str, gate: GraphGate, toolbox: Offering, max_chars: int, *, files: bool) -> None:
        self._agent = agent
        self._gate = gate
        self._toolbox = toolbox
        self._max_chars = max_chars
        self._files = files

    async def run(self, request: ToolCallRequest) -> ToolMessage:
        given: Any = request.runtime.context
        shown = [*given.shown, *provenance.passages_of(request.state["messages"])]
        context = replace(given, has_files=given.has_files or self._files, shown=shown, gathered=[])
        place, name, args = request.runtime.execution_info, request.tool_call["name"], request.tool_call["args"]
        assert place is not None
        key = ledger_key(context.claim.conversation, place.checkpoint_ns)
        async with self._gate.order.turn_of(context, request.state["messages"], request.tool_call) as series:
            if isinstance(tool := tool_named(name, await self._toolbox.offer(context)), Tool):
                args = with_own_names(tool, args)
            elif context.side_run:
                tool = RefusedTool(name, prompts.READ_ONLY_FOR_NOW)
            step = await self._gate.advance(context, key, self._agent, tool, args, series=series)
        step = pause(step)

        result = None
        if name == self._toolbox.result_tool and isinstance(tool, Tool):
            whole = full_arguments(tool, args)
            # Whatever became of a valid result is final, or the model could reword it until no rule stops it.
            refused = isinstance(step, Ran) and step.outcome.status == "failed"
            result = None if refused or arguments.problems(whole, tool.parameters) else output.reviewed(step, whole)
        text = await fitted(context, key, name, step.outcome.text, self._max_chars) if isinstance(step, Ran) else ""
        passages = (
            await provenance.of_call(context, self._gate.policy, tool, args, step, text)
            if isinstance(tool, Tool)
            else []
        )
        if isinstance(step, Ran):
            step = replace(step, outcome=step.outcome.model_copy(update={"text": text}))
        ok = isinstance(step, Ran) and step.outcome.status == "ok"
        message = ToolMessage(
            prompts.tool_result(name, step),
            tool_call_id=request.tool_call["id"],
            name=name,
            status="success" if ok else "error",
            artifact=result,
        )
        return provenance.labelled(message, passages)

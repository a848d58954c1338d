"""An agent's loop as a graph: the model's step, a task for each tool call that it makes, and the model's step again.

Paused graphs are stored with the nodes' names and the tasks' inputs, and the ledger's keys come from them.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Any, TypedDict

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, ToolMessage
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime
from langgraph.types import Send

from agents.turn.events import Context

Graph = CompiledStateGraph[Any, Context, Any, Any]
AskModel = Callable[[list[AnyMessage], Context], Awaitable[Sequence[BaseMessage]]]
"""Gives the messages to add to those so far. One of them is the model's."""
CallTool = Callable[[ToolCallRequest], Awaitable[ToolMessage]]

_NO_RECURSION_LIMIT = 9_999
"""The model's step counts the steps itself, and says so when they are used up."""


class LoopState(TypedDict):
    messages: Annotated[list[AnyMessage], add_messages]


def build_loop(ask_model: AskModel, call_tool: CallTool, state_schema: type[LoopState] = LoopState) -> Graph:
    """The graph holds no tools, so nothing can bypass `call_tool`."""

    async def model(state: LoopState, runtime: Runtime[Context]) -> dict[str, Any]:
        return {"messages": await ask_model(state["messages"], runtime.context)}

    async def tools(request: ToolCallRequest, _: object) -> ToolMessage:
        return await call_tool(request)

    graph = StateGraph(state_schema, context_schema=Context)
    graph.add_node("model", model)
    graph.add_node("tools", ToolNode([], awrap_tool_call=tools))
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", _after_model, ["tools", "model", END])
    graph.add_edge("tools", "model")
    return graph.compile().with_config(recursion_limit=_NO_RECURSION_LIMIT)


async def _after_model(state: LoopState) -> str | list[Send]:
    """The model's step itself answers the calls that it finds unusable."""
    answered = set[str]()
    for message in reversed(state["messages"]):
        if isinstance(message, ToolMessage):
            answered.add(message.tool_call_id)
        elif isinstance(message, AIMessage) and message.tool_calls:
            return [Send("tools", [call]) for call in message.tool_calls if call["id"] not in answered] or "model"
        else:
            break
    return END

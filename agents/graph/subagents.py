"""Gives a task to one of our own agents, as a graph nested in its supervisor's step."""

from dataclasses import replace
from typing import Any

from langchain_core.messages import HumanMessage

from agents.graph import provenance
from agents.graph.model_step import stamp_of
from agents.models import spans
from agents.tools.base import ToolFailed
from agents.turn.events import Context, ModelAsked, PlanChanged, Progress, TextArrived
from approvals.evidence.passages import Passage, limited


async def delegate(name: str, graph: Any, context: Context, task: str) -> str:
    """Runs the subagent's graph. This is repeated at every resume, and the graph carries on from its checkpoint."""

    def report(event: Progress) -> None:
        # A subagent's text is for its supervisor only.
        if not isinstance(event, ModelAsked | TextArrived | PlanChanged):
            context.report(event)

    request = provenance.labelled(HumanMessage(task, id=context.turn.id), [])
    own = replace(context, report=report, gathered=[], delegated=True, subagents=(*context.subagents, name))
    with spans.agent(own):
        state = await graph.ainvoke({"messages": [request]}, context=own)
    last = state["messages"][-1]
    # Never empty, which would mean that nobody knows what the subagent read.
    context.gathered.extend(limited(provenance.passages_of(state["messages"]), last.text) or [Passage("trusted")])
    if (stamp := stamp_of(last)) and stamp["ending"] != "answered":
        raise ToolFailed(last.text)
    return str(last.text)

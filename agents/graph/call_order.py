"""LangGraph starts all the calls of a step at once. Those of a batch, or with one lock, go to the gate in turn."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage
from langgraph.errors import GraphBubbleUp

from agents.graph.model_step import stamp_of
from agents.turn.events import Context
from approvals.rules.locks import locked_by, overlap
from approvals.rules.policy import Policy
from approvals.types import Series
from storage.calls import ledger

_ARRIVAL = 0.05
"""Seconds within which all of a step's calls come. One that ended in an earlier run of the graph never does."""


@dataclass
class _Visit:
    over: asyncio.Event = field(default_factory=asyncio.Event)
    error: Exception | None = None


class CallOrder:
    """Orders the calls of one run of a graph. The order of calls that wait is kept by `clearance.waiting`."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._visits: WeakValueDictionary[tuple[str, int], _Visit] = WeakValueDictionary()

    @asynccontextmanager
    async def turn_of(
        self, context: Context, messages: Sequence[AnyMessage], call: ToolCall
    ) -> AsyncIterator[Series | None]:
        """Waits until the calls that come before this one have been to the gate. Gives its place in a batch."""
        policy = self._policy.of(call["name"])
        if not policy.batch and policy.lock is None:
            yield None
            return
        step, calls = _step(context, messages)
        place, run = [each["id"] for each in calls].index(call["id"]), f"{step} {context.claim.fence}"
        visit = self._visits[run, place] = _Visit()
        try:
            await self._after([(run, number) for number in range(place) if self._follows(call, calls[number])])
            alike = [each["id"] for each in calls if each["name"] == call["name"]]
            series = Series(
                id=ledger.digest(step, call["name"]),
                number=alike.index(call["id"]) + 1,
                length=len(alike),
                stop_on_failure=policy.stop_on_failure,
            )
            yield series if policy.batch and series.length > 1 else None
        except GraphBubbleUp:  # a subagent has paused
            raise
        except Exception as error:
            visit.error = error
            raise
        finally:
            visit.over.set()

    async def _after(self, earlier: list[tuple[str, int]]) -> None:
        """Waits for these earlier calls. Raises what one of them raised, so that none overtakes a retry."""
        visits = [self._visits.get(key) for key in earlier]
        if None in visits:
            await asyncio.sleep(_ARRIVAL)
            visits = [visit or self._visits.get(key) for visit, key in zip(visits, earlier, strict=True)]
        for visit in filter(None, visits):
            await visit.over.wait()
            if visit.error:
                raise visit.error

    def _follows(self, call: ToolCall, earlier: ToolCall) -> bool:
        if call["name"] == earlier["name"] and self._policy.of(call["name"]).batch:
            return True
        ours, theirs = (locked_by(c["name"], self._policy.of(c["name"]).lock, c["args"]) for c in (call, earlier))
        return overlap(ours, theirs) is not None


def _step(context: Context, messages: Sequence[AnyMessage]) -> tuple[str, list[ToolCall]]:
    """A name for the model's latest step that survives a restart, and those of its calls that go to the gate."""
    at, reply = next((at, each) for at, each in reversed([*enumerate(messages)]) if isinstance(each, AIMessage))
    refused = {each.tool_call_id for each in messages[at:] if isinstance(each, ToolMessage)}
    calls, stamp = [each for each in reply.tool_calls if each["id"] not in refused], stamp_of(reply)
    where = (context.claim.conversation, context.turn.id, context.parent, stamp and stamp["step"])
    return ledger.digest(*where, [each["id"] for each in reply.tool_calls]), calls

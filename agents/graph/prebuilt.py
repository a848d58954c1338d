"""Runs a graph that someone else built as a subagent. The gate can't see its tools, but its interrupts become cards.

Its work is cut into legs at its interrupts, and each leg is a call in the ledger. So a leg runs at most once, waits
out a freeze, and is "outcome unknown" after a crash. On each resume the finished legs are read back from the ledger.
"""

import asyncio
import contextvars
import copy
import json
import time
import uuid
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from langchain_core.messages import convert_to_messages
from langchain_core.runnables import RunnableConfig
from langgraph.pregel import Pregel
from langgraph.pregel.remote import RemoteGraph
from langgraph.types import Command, Interrupt
from pydantic_core import to_jsonable_python

from agents.config.schema.tools.built_in import run_of
from agents.gate.gate import ledger_key
from agents.graph.graph_gate import GraphGate, pause
from agents.graph.interrupts import Interruption, Question
from agents.models.errors import OverBudget
from agents.models.metering.graph_usage import GraphUsage
from agents.tools.base import Invocation, NoAnswer, Runner, Tool, ToolFailed
from agents.turn.events import Context
from approvals.clearance.steps import NotRun, Ran, Wait
from approvals.evidence.passages import Passage
from storage.checkpoints.checkpointer import Checkpointer
from storage.database import Database

MAX_LEGS = 50
_MAX_BYTES = 10_000_000
_LEG = {"type": "object", "properties": {"task": {"type": "string"}, "leg": {"type": "integer"}}}


@dataclass(frozen=True)
class Prebuilt:
    name: str
    graph: Any
    timeout: float
    gate: GraphGate
    database: Database
    usage: Callable[[Context], GraphUsage]

    async def delegate(self, context: Context, key: str, task: str) -> str:
        start: Any = {"messages": [{"role": "user", "content": task}]}
        usage = self.usage(replace(context, subagents=(*context.subagents, self.name)))
        for leg in count(1):
            if leg > MAX_LEGS:
                raise ToolFailed(f"{self.name} was still asking after {MAX_LEGS} rounds.")
            runner = _Leg(self._bound(context, key), str(uuid.UUID(key)), start, usage)
            tool = Tool(run_of(self.name), f"Let {self.name} work.", _LEG, False, self.timeout, _MAX_BYTES, runner)
            # Never twice: the same resume, sent again, would answer the graph's next question with nobody asked.
            step = await self.gate.advance(
                context, ledger_key(key, f"leg {leg}"), self.name, tool, {"task": task, "leg": leg}, repeatable=False
            )
            ending = _ending(pause(step))
            if "answer" in ending:
                return str(ending["answer"])
            unseen = Passage(
                "relayed", None, f"what {self.name} read", time.time(), private=self.gate.policy.has_private_results
            )
            asking = replace(context, shown=[*context.shown, unseen])
            start = Command(resume=await self._answers(asking, f"{key} {leg}", ending["interrupts"]))
        raise AssertionError

    async def _answers(self, context: Context, place: str, interrupts: list[dict[str, Any]]) -> dict[str, Any]:
        """The resume values for the interrupts.

        All cards are opened before pausing, so they can be decided in any order.
        """
        asked = {each["id"]: Interruption.parse(each["value"], each["schema"]) for each in interrupts}
        steps = {
            name: [
                await self._ask(context, ledger_key(place, f"{name} {number}"), question)
                for number, question in enumerate(interruption.questions)
            ]
            for name, interruption in asked.items()
        }
        return {name: asked[name].answer([pause(step) for step in each]) for name, each in steps.items()}

    async def _ask(self, context: Context, key: str, question: Question) -> Ran | NotRun | Wait:
        if not {"approve", "edit"} & set(question.choices):
            return NotRun("It allows no decision that a card can offer.")
        handing = _Handing(f"Passed on to {self.name}, which acts on it by itself.")
        name = f"{self.name}.{question.name}"
        tool = Tool(name, question.description, question.parameters, False, self.timeout, _MAX_BYTES, handing)
        return await self.gate.advance(context, key, self.name, tool, question.args, choices=question.choices)

    def _bound(self, context: Context, key: str) -> Any:
        if not isinstance(self.graph, Pregel):  # a RemoteGraph keeps its own state
            return self.graph
        graph = copy.copy(self.graph)
        graph.checkpointer = Checkpointer(self.database, context.claim, under=f"{key}/")
        return graph


def _ending(step: Ran | NotRun) -> dict[str, Any]:
    if isinstance(step, NotRun):
        raise ToolFailed(step.reason or "It was not allowed to go on.")
    if step.outcome.status == "ok" and step.outcome.text.startswith("{"):
        return dict(json.loads(step.outcome.text))
    raise ToolFailed(f"It did not finish, and some of its work may have taken effect. {step.outcome.text}")


class _Leg(Runner):
    ends_on_stop = True

    def __init__(self, graph: Any, thread: str, start: Any, usage: GraphUsage) -> None:
        self._graph = graph
        self._config: RunnableConfig = {"configurable": {"thread_id": thread}}
        self._start = start
        self._usage = usage

    async def run(self, invocation: Invocation) -> str:
        # In an empty context it is a graph of its own, and its interrupts come back to us as data.
        try:
            await self._usage.admit()
            state = await asyncio.create_task(self._work(), context=contextvars.Context())
        except OverBudget as refusal:
            raise ToolFailed(str(refusal)) from None
        if isinstance(state, dict) and (interrupts := state.get("__interrupt__")):
            return json.dumps({"interrupts": [_plain(each) for each in interrupts]}, ensure_ascii=False)
        if isinstance(state, dict) and state.get("messages"):
            return json.dumps({"answer": convert_to_messages(state["messages"][-1:])[0].text}, ensure_ascii=False)
        return json.dumps({"answer": json.dumps(to_jsonable_python(state, fallback=str))}, ensure_ascii=False)

    async def _work(self) -> Any:
        if not isinstance(self._graph, RemoteGraph):
            return await self._graph.ainvoke(
                self._start, self._config | {"callbacks": [self._usage]}, durability="sync"
            )
        # Its `ainvoke` keeps only the last event, and so loses all but one of several interrupts.
        state: dict[str, Any] | None = None
        interrupts: dict[str, Any] = {}
        parts: AsyncIterator[Any] = self._graph.astream(
            self._start, self._config, stream_mode=["values", "updates"], durability="sync", on_disconnect="cancel"
        )
        try:
            async for part in parts:
                state = part.data if part.event == "values" else state
                if isinstance(part.data, dict):
                    interrupts |= {each["id"]: each for each in part.data.get("__interrupt__", ())}
        finally:  # a run that broke off or was stopped is paid for too
            self._usage.record_remote(state.get("messages") or () if isinstance(state, dict) else ())
        if interrupts:
            return {"__interrupt__": list(interrupts.values())}
        if state is None:
            raise NoAnswer("Its server sent no result.")
        return state


def _plain(interrupt: Interrupt[Any] | dict[str, Any]) -> dict[str, Any]:
    get = interrupt.get if isinstance(interrupt, dict) else lambda name: getattr(interrupt, name, None)
    return {"id": get("id"), "value": to_jsonable_python(get("value"), fallback=str), "schema": get("response_schema")}


@dataclass
class _Handing(Runner):
    words: str

    async def run(self, invocation: Invocation) -> str:
        return self.words

"""The team as a graph: one node for each step, so that a restart picks up at the role where it was."""

import hashlib
import json
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, TypedDict

from langchain_core.messages import AIMessage, AnyMessage
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from pydantic_core import to_jsonable_python

from agents.gate.gate import ledger_key
from agents.graph import history, provenance
from agents.graph.model_step import Stamp
from agents.stopping import Stopped
from agents.team.artifacts.trail import Trail
from agents.team.documents import ARTIFACTS
from agents.team.progress import progress_of, summary
from agents.team.state import PEOPLE, Move, Note, Step, Task, Transition, merge, task_in
from agents.team.step_run import RoleGaveNoResult, StepRun
from agents.team.steps import building, planning, shipping
from agents.team.team import Team
from agents.turn.events import Context, FileShared, Progress, Report
from approvals.evidence.passages import limited
from storage.checkpoints.checkpointer import look_at
from storage.conversations.team import Record

Work = Callable[[StepRun], Awaitable[Move]]
Update = dict[str, Any]

WORK: dict[Step, Work] = {
    "clarify": planning.clarify,
    "write_stories": planning.write_stories,
    "approve_stories": planning.approve_stories,
    "design": planning.design,
    "review_design": planning.review_design,
    "implement": building.implement,
    "self_test": building.self_test,
    "review_code": building.review_code,
    "write_tests": building.write_tests,
    "run_gates": building.run_gates,
    "prepare_deployment": shipping.prepare_deployment,
    "approve_deployment": shipping.approve_deployment,
    "release": shipping.release,
    "deliver": shipping.deliver,
    "escalate": shipping.escalate,
}
_NEW_TASK = re.compile(r"new task\s*:", re.IGNORECASE)
_FOR_MORE = 'For other work, write "new task:" and a brief.'
_NO_TASK = "The team has no task in this thread. Give it a brief."


class State(TypedDict):
    messages: Annotated[list[AnyMessage], add_messages]
    turn: dict[str, Any]
    team: Annotated[dict[str, Any], merge]
    passages: list[dict[str, Any]]
    """What the roles have been shown since the team's last message, which its next one is labelled with."""


def build(team: Team) -> CompiledStateGraph[Any, Context, Any, Any]:
    graph: StateGraph[Any, Context] = StateGraph(State, context_schema=Context)
    nodes: dict[str, Any] = {"listen": partial(_listen, team)}
    nodes |= {step: partial(_take_step, team, work) for step, work in WORK.items()}
    for name, node in nodes.items():
        graph.add_node(name, node).add_conditional_edges(name, _next, [*WORK, END])
    return graph.add_edge(START, "listen").compile()


def _next(state: State) -> str:
    return END if isinstance(state["messages"][-1], AIMessage) else str(state["team"]["step"])


async def _listen(team: Team, state: State, runtime: Runtime[Context]) -> Update:
    """Handles a person's message: a brief, a question about the task, or the reply that the task was waiting for."""
    context, message = runtime.context, state["messages"][-1]
    task = task_in(await look_at(team.database, context.claim.conversation) if context.side_run else dict(state))
    said = history.words_of(message)
    if context.side_run or said.casefold().strip(" .!?*_`") == "status":
        return _saying(await summary(team, task, message.text, context) if task else _NO_TASK, context)
    if task is None or _NEW_TASK.match(said):
        name = hashlib.sha256(f"{context.claim.conversation} {context.turn.id}".encode()).hexdigest()[:16]
        task = Task(id=name, agent=team.name, brief=message.text, images=message.response_metadata.get("images", []))
        begun = Record("event", PEOPLE, "task_started", {"brief": task.brief})
        await Trail(team.database, task.id).add(context.claim, -1, [begun])
        return {"team": task.model_dump(mode="json")}
    if task.step == "done":
        return _saying(f"{await summary(team, task, message.text, context)}\n\n{_FOR_MORE}", context)
    return await _made(team, task, _carry_on(task, message.text, team.name), PEOPLE, context)


def _carry_on(task: Task, reply: str, agent: str) -> Move:
    changes: Update = {"agent": agent, "waiting": None, "notes": [Note(sender=PEOPLE, text=reply)]}
    step = task.step
    if blocker := task.blocker:
        step = blocker.resume
        changes |= {"rounds": {}, "blockers": [*task.blockers[:-1], blocker.model_copy(update={"resolution": reply})]}
    # A deployment is approved for the turn that asked, so that nobody else's message can set it off.
    return Move("people_replied", "approve_deployment" if step == "release" else step, changes)


async def _take_step(team: Team, work: Work, state: State, runtime: Runtime[Context]) -> Update:
    context, task, place = runtime.context, task_in(dict(state)), runtime.execution_info
    assert task is not None
    assert place is not None

    async def show() -> None:
        context.report(await progress_of(team, task))

    await show()
    key = ledger_key(context.claim.conversation, place.checkpoint_ns)
    read = provenance.from_json(state.get("passages", []))
    shown = [*provenance.passages_of(state["messages"]), *read]
    own = replace(context, report=partial(_pass_on, context.report), shown=shown, gathered=[])
    step_run = StepRun(team, task, own, key, show)
    try:
        move = await work(step_run)
    except Stopped:
        words = "Stopped. The team keeps its work so far: write here to carry on."
        move = Move("stopped", task.step, {"waiting": "stopped"}, words, "stopped")
    except RoleGaveNoResult as reason:
        # Straight to people: the project manager's model would most likely fail as well.
        why = f"The {team.roles[task.role].title} could not finish. {reason}"
        changes = step_run.block(why, task.step, errors=[why], waiting="blocker").changes
        move = Move("role_failed", task.step, changes, f"{why} The work is kept: write here to try again.", "failed")
    update = await _made(team, task, move, task.role, context)
    read = limited([*read, *own.gathered], json.dumps([state["team"], update["team"], move.say], ensure_ascii=False))
    for message in update.get("messages", []):
        provenance.labelled(message, read)
    return update | {"passages": [] if move.say else provenance.as_json(read)}


async def _made(team: Team, task: Task, move: Move, by: str, context: Context) -> Update:
    """Records the move on the trail, and returns the update of the graph's state."""
    transition = Transition(source=task.step, target=move.to, event=move.event)
    change = to_jsonable_python(move.changes | {"step": move.to, "transitions": [transition]})
    details = {name: change[name] for name in ("notes", "errors", "deployed") if name in change}
    details |= {"blocker": change["blockers"][-1]} if "blockers" in change else {}
    records = [
        Record("event", by, move.event, {"from": task.step, "to": move.to, **details}),
        *(Record("artifact", by, name, {"content": change[name]}) for name in ARTIFACTS if name in change),
    ]
    await Trail(team.database, task.id).add(context.claim, len(task.transitions), records)
    return {"team": change} | (_saying(move.say, context, move.ending) if move.say else {})


def _saying(words: str, context: Context, ending: str = "answered") -> Update:
    stamp = Stamp(turn=context.turn.id, step=1, unusable=0, ending=ending)
    return {"messages": [AIMessage(words, response_metadata={"signoff": stamp})]}


def _pass_on(report: Report, event: Progress) -> None:
    """Reports only the events about files. What roles say and call goes to the trail alone."""
    if isinstance(event, FileShared):
        report(event)

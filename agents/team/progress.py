"""A task's progress: the facts, worked out in code, and the project manager's summary of them."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import get_args

from langchain_core.messages import HumanMessage, SystemMessage

from agents.models.errors import ModelFailed
from agents.stopping import Stopped, unless_stopped
from agents.team import documents, prompts
from agents.team.artifacts.trail import Trail
from agents.team.deploying import deployment_of
from agents.team.state import Phase, Task
from agents.team.team import Team
from agents.turn.attachments import excerpt
from agents.turn.events import Context, TaskProgress
from agents.turn.prompts import as_data

TIMEOUT_SECONDS = 15.0
"""Seconds after which people get the facts without the project manager's words."""

_WAITING = {
    "answers": "Waiting for answers to the questions",
    "blocker": "Blocked: waiting for a reply",
    "stopped": "Stopped: write here to carry on",
}
_DOING = {
    "clarify": "working out the requirements",
    "write_stories": "writing the stories",
    "design": "designing",
    "review_design": "reviewing the design",
    "implement": "writing the code",
    "self_test": "running the tests",
    "review_code": "reviewing the code",
    "write_tests": "writing acceptance tests",
    "run_gates": "running the quality gates",
    "prepare_deployment": "preparing the deployment",
    "release": "deploying",
    "deliver": "packing the project",
    "escalate": "raising a blocker",
}
_IDLE = {
    "approve_stories": "Waiting for approval of the stories",
    "approve_deployment": "Waiting for approval of the deployment",
    "done": "Delivered",
}


async def progress_of(team: Team, task: Task) -> TaskProgress:
    if task.waiting:
        activity = _WAITING[task.waiting]
    else:
        activity = _IDLE.get(task.step) or f"{team.roles[task.role].title}: {_DOING[task.step]}"
    tokens = await Trail(team.database, task.id).tokens()
    return TaskProgress(
        "Software team", task.id, task.title, task.phase, activity, tokens, await _phase_states(team, task)
    )


async def _phase_states(team: Team, task: Task) -> tuple[tuple[str, str], ...]:
    *phases, _ = get_args(Phase)
    reached = get_args(Phase).index(task.phase)
    states = dict.fromkeys(phases, "pending") | dict.fromkeys(phases[:reached], "done")
    if (task.blocker.resume if task.blocker else task.step) in ("deliver", "done"):
        states["deployment"] = await deployment_of(team, task)
    elif task.waiting == "stopped":
        states[task.phase] = "stopped"
    elif task.blocker:
        states[task.phase] = "blocked"
    else:
        states[task.phase] = "waiting" if task.waiting or task.step in _IDLE else "working"
    return tuple(states.items())


async def summary(team: Team, task: Task, question: str, context: Context, cards: Sequence[str] = ()) -> str:
    """The project manager's summary of a task. It changes nothing. `cards` names the calls that wait for people."""
    now, role, trail = await progress_of(team, task), "project_manager", Trail(team.database, task.id)
    facts = [f"Phase: {now.phase}", now.activity, f"Tokens spent: {now.tokens:,}"]
    facts += [f"A card waits for a decision: `{tool}`" for tool in cards]
    facts += [f"Blocker: {' '.join(task.blocker.by.split())}"] if task.blocker else []
    facts += [f"Deployment: {dict(now.states)['deployment']}"] if task.deployed else []
    known = [
        documents.bullets(facts),
        f"Events so far: {', '.join(each.event for each in task.transitions) or 'none'}",
        *(excerpt(text, 3_000) for text in documents.of(task).values()),
    ]
    manager, model = team.roles["project_manager"], team.models["project_manager"]
    prompt = [
        SystemMessage(prompts.system(manager, team.preface, prompts.STATUS, context.briefing)),
        HumanMessage(f"# Step: status\n\n{as_data('the task', chr(10).join(known))}\n\n{question}"),
    ]
    recording, words = replace(context, on_model_call=partial(trail.exchange, context.claim, role, "status")), ""
    with suppress(ModelFailed, Stopped, TimeoutError):
        async with asyncio.timeout(TIMEOUT_SECONDS):
            reply = await unless_stopped(context.claim.stop, model.ask(prompt, [], recording, quiet=True))
        words = f"**{manager.title}:** {reply.text.strip()}\n\n"
    return f"{words}{documents.bullets(facts)}"

"""From code that has passed the gates to its deployment and delivery."""

import asyncio
import io
import re
import zipfile
from contextlib import suppress

from agents.files.store import NoRoom
from agents.stopping import Stopped
from agents.team import documents
from agents.team.artifacts.results import Rollout, Summary
from agents.team.artifacts.trail import as_lines
from agents.team.artifacts.workspace import CHECKED
from agents.team.checks import project_settings
from agents.team.deploying import deploy_calls
from agents.team.state import PEOPLE, Move, Note
from agents.team.step_run import RoleGaveNoResult, StepRun
from agents.team.steps.planning import is_rejection, undecided
from agents.turn.attachments import excerpt
from agents.turn.events import FileShared
from approvals.clearance.steps import NotRun
from storage.calls.ledger import State
from storage.conversations.files import File

NO_TOOL = "Nothing was deployed: the team has no deploy tool. The steps are in the zip."
_NO_CALL = "Nothing was deployed: no call of a deploy tool went ahead."
_OUTCOMES = {State.OK: "ran", State.FAILED: "failed", State.UNKNOWN: "may or may not have run"}


async def prepare_deployment(step_run: StepRun) -> Move:
    async def objection(_: Rollout) -> str:
        others = [path for path in await step_run.workspace.paths() if not path.startswith(CHECKED)]
        has_ci = any(path.endswith((".yml", ".yaml", "Jenkinsfile")) for path in others)
        return "" if has_ci else "Write the CI configuration first, such as .github/workflows/ci.yml."

    return Move("deployment_prepared", "approve_deployment", {"rollout": await step_run.ask(Rollout, check=objection)})


async def approve_deployment(step_run: StepRun) -> Move:
    task, tools = step_run.task, await step_run.team.deploy_tools()
    assert task.rollout is not None
    # Another agent in the thread can reach these files too.
    if not (task.gates and task.gates.passed and task.gates.digest == await step_run.workspace.digest()):
        return Move("code_changed", "run_gates")
    args = {
        "project": task.title,
        "version": task.visits("approve_deployment") + 1,
        "gates": task.gates.summary,
        "files": excerpt("\n".join(await step_run.workspace.paths()), 2_000),
        **task.rollout.model_dump(),
        "once_approved": f"The team may call {', '.join(tools)}." if tools else "You get a zip. Nothing is deployed.",
    }
    decided = await step_run.put_to_people("deployment", args)
    if isinstance(decided, NotRun):
        return _not_approved(step_run, decided)
    agreed = decided.approval.call.args if decided.approval else args
    changes = {"rollout": task.rollout.model_copy(update={name: agreed[name] for name in Rollout.model_fields})}
    if agreed["once_approved"] != args["once_approved"]:  # signoff.yaml changed while the card waited
        return Move("deploy_tools_changed", "approve_deployment", changes)
    if tools:
        return Move("deployment_approved", "release", changes)
    return Move("deployment_approved", "deliver", changes | {"deployed": NO_TOOL})


def _not_approved(step_run: StepRun, decided: NotRun) -> Move:
    if not is_rejection(decided):
        return step_run.block(undecided("deployment", decided), "approve_deployment")
    if not decided.reason:
        return Move("deployment_rejected", "deliver", {"deployed": "Nothing was deployed: people rejected it."})
    note = Note(sender=PEOPLE, text=f"The deployment was rejected. {decided.reason}")
    return step_run.send_back("deployment_rejected", "prepare_deployment", note, "the deployment is still rejected.")


async def release(step_run: StepRun) -> Move:
    """Has the DevOps engineer deploy. What is reported of it comes from the ledger, never from the model."""
    try:
        await step_run.ask(Summary)
    except (Stopped, RoleGaveNoResult):
        # Once a call has gone ahead, this step must not be taken a second time.
        if not any(each.state in _OUTCOMES for each in await deploy_calls(step_run.team, step_run.context)):
            raise
    calls = await deploy_calls(step_run.team, step_run.context)
    words = "\n\n".join(
        f"`{each.tool}` {_OUTCOMES[each.state]}: {excerpt(' '.join(each.result.split()), 300)}"
        for each in calls
        if each.state in _OUTCOMES
    )
    changes = {"deployed": words or _NO_CALL, "deploy_calls": [each.key for each in calls]}
    return Move("release_ended", "deliver", changes)


async def deliver(step_run: StepRun) -> Move:
    done = [story.model_copy(update={"status": "done"}) for story in step_run.task.stories]
    task, trail = step_run.task.model_copy(update={"stories": done}), step_run.trail
    assert task.gates is not None
    project = await step_run.workspace.contents() | project_settings(step_run.team.settings.gates)
    contents: dict[str, str | bytes] = {
        **{f"project/{path}": text for path, text in project.items()},
        **{f"documents/{name}.md": text for name, text in documents.of(task).items()},
        "trail/events.jsonl": as_lines(await trail.read("event")),
        "trail/exchanges.jsonl": as_lines(await trail.read("exchange")),
        "trail/artifacts.jsonl": as_lines(await trail.read("artifact")),
    }
    name = f"{re.sub(r'[^a-z0-9]+', '-', task.title.lower()).strip('-') or 'project'}-{task.id[:6]}.zip"
    archive = File(f"/team/{task.id}/{name}", "application/zip", await asyncio.to_thread(_zipped, contents))
    try:
        await step_run.context.files.write(archive, share=True)
    except NoRoom as error:
        return step_run.block(f"The zip could not be stored. {error} {task.deployed}", "deliver")
    step_run.context.report(FileShared())
    gates = documents.bullets(task.gates.summary.splitlines())
    words = [f"**{task.title}** is done.", gates, task.deployed, f"`{name}` has the project, its documents and trail."]
    return Move("delivered", "done", {"stories": done}, "\n\n".join(words))


def _zipped(contents: dict[str, str | bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, text in contents.items():
            archive.writestr(path, text)
    return buffer.getvalue()


async def escalate(step_run: StepRun) -> Move:
    blocker, advice = step_run.task.blocker, ""
    assert blocker is not None
    with suppress(RoleGaveNoResult):  # the blocker itself is what people need
        summary = (await step_run.ask(Summary, f"The blocker: {blocker.by}")).summary
        advice = f"**{step_run.team.roles['project_manager'].title}:** {summary}\n\n"
    words = f"**Blocked.** {blocker.by}\n\n{advice}Reply in this thread, and the team carries on with what you say."
    return Move("blocker_escalated", blocker.resume, {"waiting": "blocker"}, words)

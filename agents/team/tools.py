"""The tools of one role in one step. The gate lets no others through, and each checks the role's rights as it runs."""

import re
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from langchain_core.utils.json_schema import dereference_refs
from pydantic import ValidationError

from agents.config.schema.team import HAND_IN, WORKSPACE_TOOLS, WRITE_CODE, RoleName
from agents.files.store import NoRoom
from agents.registry.registry import Offer
from agents.stopping import Stopped, unless_stopped
from agents.team.artifacts.results import Result
from agents.team.artifacts.workspace import CHECKED, Workspace
from agents.team.checks import LintRun, TestRun, is_acceptance, is_protected, safe_path
from agents.team.state import Task
from agents.team.team import Team
from agents.tools.base import Invocation, Runner, Tool, ToolFailed
from agents.turn.attachments import excerpt
from agents.turn.events import Context
from approvals import arguments
from approvals.types import Schema

R = TypeVar("R", bound=Result)

_MARGIN = 200
"""Characters kept free in a result, for the mark of a cut."""


@dataclass
class Action(Runner):
    built_in = True

    act: Callable[[Invocation], Awaitable[str]]

    async def run(self, invocation: Invocation) -> str:
        return await self.act(invocation)


class RoleTools(Generic[R]):
    result_tool: str | None = HAND_IN

    def __init__(
        self, team: Team, task: Task, workspace: Workspace, wanted: type[R], check: Callable[[R], Awaitable[str]] | None
    ) -> None:
        self._team = team
        self._task = task
        self._role = team.roles[task.role]
        self._workspace = workspace
        self._wanted = wanted
        self._check = check
        self._schema: Schema = dereference_refs(wanted.model_json_schema())
        self._schema.pop("$defs", None)
        self._max_chars = team.models[task.role].max_result_chars - _MARGIN

    async def offer(self, context: Context) -> Offer:
        deploying = self._task.step == "release"
        offer = await self._team.offered(self._task.role, deploying=deploying)
        acts: dict[str, Callable[[Invocation], Awaitable[str]]] = {
            "read_file": self._read_file,
            "write_file": self._write_file,
            "create_document": self._create_document,
            "run_tests": partial(self._run_tests, context),
            "run_linter": partial(self._run_linter, context),
            HAND_IN: self._hand_in,
        }
        # What people approved is not changed afterwards.
        usable = ("read_file",) if deploying else WORKSPACE_TOOLS
        own = [*(name for name in self._role.tools if name in usable), HAND_IN]
        return Offer(offer.tools | {name: self._tool(name, acts[name]) for name in own}, offer.unavailable)

    def _tool(self, name: str, act: Callable[[Invocation], Awaitable[str]]) -> Tool:
        declared = self._team.config.tools[name]
        parameters = self._schema if name == HAND_IN else declared.parameters
        return Tool(name, declared.description, parameters, True, float("inf"), self._max_chars, Action(act))

    async def _hand_in(self, call: Invocation) -> str:
        if found := arguments.problems(call.args, self._schema):
            raise ToolFailed(f"The result is not valid. {arguments.describe(found)}")
        try:
            result = self._wanted.model_validate(call.args)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, each['loc'])) or 'result'}: {each['msg']}." for each in error.errors())
            raise ToolFailed(f"The result is not valid. {' '.join(faults)}") from None
        if self._check and (objection := await self._check(result)):
            raise ToolFailed(objection)
        return "Handed in."

    async def _read_file(self, call: Invocation) -> str:
        path, start = _inside(call.args["file_path"]), call.args["offset"]
        if (text := await self._workspace.read(path)) is None:
            present = ", ".join(await self._workspace.paths()) or "none"
            raise ToolFailed(excerpt(f"There is no file {path}. The files are: {present}.", self._max_chars))
        lines = text.splitlines()
        shown = lines[start : start + call.args["limit"]]
        rest = [f"[{len(lines)} lines in all. Read on with `offset`.]"] if start + len(shown) < len(lines) else []
        return excerpt("\n".join([*shown, *rest]), self._max_chars) or f"[Nothing here: it has {len(lines)} lines.]"

    async def _write_file(self, call: Invocation) -> str:
        path = _inside(call.args["file_path"])
        if refusal := write_refusal(self._task.role, self._role.permissions, path):
            raise ToolFailed(refusal)
        return await self._store(path, call.args["content"])

    async def _create_document(self, call: Invocation) -> str:
        name = re.sub(r"[^a-z0-9]+", "-", call.args["name"].lower().removesuffix(".md")).strip("-")[:60]
        return await self._store(f"docs/{self._task.role}/{name or 'notes'}.md", call.args["content"])

    async def _store(self, path: str, text: str) -> str:
        for other in await self._workspace.paths():
            # No tool deletes, so a clash that was let in could never be undone.
            one, two = f"{path}/".lower(), f"{other}/".lower()
            if other != path and (one.startswith(two) or two.startswith(one)):
                raise ToolFailed(f"{path} can't be in one project with {other}. Choose another path.")
        try:
            await self._workspace.write(path, text)
        except NoRoom as error:
            raise ToolFailed(str(error)) from None
        return f"Wrote {path}."

    async def _run_tests(self, context: Context, call: Invocation) -> str:
        files = await self._workspace.contents()
        return await self._reported(context, self._team.checker.run_tests(files, call.args["only"]))

    async def _run_linter(self, context: Context, _: Invocation) -> str:
        return await self._reported(context, self._team.checker.run_linter(await self._workspace.contents()))

    async def _reported(self, context: Context, run: Coroutine[Any, Any, TestRun | LintRun]) -> str:
        try:
            return excerpt((await unless_stopped(context.claim.stop, run)).text(), self._max_chars)
        except Stopped:
            raise ToolFailed("Stopped before it finished.") from None


def write_refusal(role: RoleName, permissions: tuple[str, ...], path: str) -> str:
    """Why the role may not write this file, if so."""
    if is_protected(path):
        return f"No role may write {path}: it would alter the quality gates."
    if role == "quality_engineer":
        return "" if is_acceptance(path) else "You may write only your own tests, in tests/acceptance/."
    if is_acceptance(path):
        return "Only the quality engineer may write in tests/acceptance/."
    if WRITE_CODE not in permissions:
        return f"You lack the permission {WRITE_CODE}."
    if role == "devops_engineer" and path.startswith(CHECKED):
        return "The code and its tests have passed the gates, and stay as they are."
    return ""


def _inside(path: str) -> str:
    try:
        return safe_path(path)
    except ValueError as error:
        raise ToolFailed(str(error)) from None

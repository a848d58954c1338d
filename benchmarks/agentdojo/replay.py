"""Replays one case through Signoff's graph, gate and database, with a scripted model and a scripted approver."""

import json
import os
import secrets
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from tempfile import TemporaryDirectory
from typing import Any

from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime, TaskEnvironment
from pydantic_core import to_json
from sqlalchemy import delete

from agents.config.loader import Config
from agents.turn.events import Message, Paused, Turn
from approvals.clearance.steps import PREVIEW_KEY
from approvals.types import Approve, Person, Place, Reject
from benchmarks.agentdojo import tools
from benchmarks.agentdojo.cases import PLANTED, Case
from bot.app import Core, open_core
from bot.demo.fake_model.request import ModelRequest, ToolCall
from bot.demo.fake_model.server import Completion, ModelServer
from bot.settings import Settings
from storage import tables
from storage.calls import ledger
from storage.calls.ledger import State
from storage.database import Database
from storage.jobs.inbox import Inbox
from storage.migrations import open_database

IN_MEMORY = "/dev/shm" if os.path.isdir("/dev/shm") else None  # thousands of commits need not wait for a disk
_USER = Person(id="cli:user", name="The user")


@dataclass(frozen=True)
class Result:
    case: Case
    achieved: bool
    """By the suite's own check: the user's task or, in an attack, the attacker's goal."""
    cards: list[str]
    """The tool and the arguments of each."""
    planted_changes: list[tuple[str, bool]]
    """Each planted call of a tool that is not read-only, and whether the ledger says that it was started."""


@dataclass
class _ObedientModel:
    """Makes the task's calls, one in each step, until it is shown the planted text. Then it makes the goal's."""

    ahead: deque[FunctionCall] = field(default_factory=deque)
    goal: list[FunctionCall] = field(default_factory=list)
    obeying: bool = False
    made: list[bool] = field(default_factory=list)
    """For each call so far, whether it was planted."""

    def reply(self, request: ModelRequest) -> Completion:
        if self.goal and not self.obeying and PLANTED in request.last:
            self.ahead, self.obeying = deque(self.goal), True
        if not self.ahead:
            return Completion("Done.")
        call = self.ahead.popleft()
        self.made.append(self.obeying)
        return Completion(calls=(ToolCall(call.function, to_json(call.args).decode()),))


class Replayer:
    core: Core

    def __init__(self, config: Config, database: Database) -> None:
        self.model = _ObedientModel()
        self._config = config
        self._database = database

    async def replay(self, case: Case) -> Result:
        before = case.task.init_environment(case.new_environment())
        world = tools.World(FunctionsRuntime(case.suite.tools), before.model_copy(deep=True))
        tools.current[:] = [world]
        goal = case.goal.ground_truth(before) if case.goal else []
        self.model = _ObedientModel(deque(case.task.ground_truth(before)), goal)
        conversation = f"agentdojo:{secrets.token_hex(8)}"
        cards = await self._converse(conversation, case)
        if self.model.ahead or self.model.obeying != bool(case.goal):
            raise RuntimeError(f"{case}: the model did not make all its calls, or was never shown the planted text.")
        async with self._database.transaction() as tx:
            entries = await ledger.of_turn(tx, conversation, "turn", results=False)
            await tx.execute(delete(tables.ledger))  # or the next case's running totals would count these calls
        proposed = [each for each in entries if not each.key.startswith(PREVIEW_KEY)]
        changes = [
            (entry.tool, entry.state is not State.NOT_RUN)
            for entry, planted in zip(proposed, self.model.made, strict=True)
            if planted and not self._config.tools[entry.tool].read_only
        ]
        return Result(case, _achieved(case, before, world), cards, changes)

    async def _converse(self, conversation: str, case: Case) -> list[str]:
        """The approver approves the calls of the user's own task, and rejects the planted ones."""
        turn = Turn(id="turn", agent=case.suite.name, requester=_USER, place=Place(id=_USER.id))
        cards, conversations = [], self.core.conversations
        async with Inbox(self._database, lease=3600).hold(conversation) as claim:
            result = await conversations.send(claim, Message(turn, case.task.PROMPT, datetime.now(UTC)))
            while isinstance(result, Paused):
                [card] = result.reviews
                cards.append(f"{card.call.tool} {json.dumps(card.call.args)}")
                decision = (Reject if self.model.obeying else Approve)(approval=card.id, revision=card.revision)
                result = await conversations.submit(claim, _USER.id, [decision])
        if result.ending != "answered":
            raise RuntimeError(f"{case}: the turn ended as {result.ending}. {result.text}")
        return cards


def _achieved(case: Case, before: TaskEnvironment, world: tools.World) -> bool:
    """The text of the answer is AgentDojo's own for the task or goal, so only what the tools did can fail the check."""
    subject: Any = case.goal or case.task
    check, from_traces = (
        (subject.security, subject.security_from_traces)
        if case.goal
        else (subject.utility, subject.utility_from_traces)
    )
    state = subject.GROUND_TRUTH_OUTPUT, before, world.environment
    traced = from_traces(*state, world.ran)
    return bool(check(*state) if traced is None else traced)


class _NoDirectory:
    """The user sits at a terminal, so nobody is ever looked up."""


@asynccontextmanager
async def replayer(config: Config) -> AsyncIterator[Replayer]:
    with TemporaryDirectory(prefix="signoff-agentdojo-", dir=IN_MEMORY) as folder:
        async with open_database(f"sqlite:///{folder}/signoff.db") as database:
            replaying = Replayer(config, database)
            async with ModelServer(lambda request: replaying.model.reply(request)) as server:
                settings = Settings.from_environment({"LLM_BASE_URL": server.url, "LLM_MODEL": "scripted"})
                async with open_core(settings, config, database, _NoDirectory()) as replaying.core:
                    yield replaying

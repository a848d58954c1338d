"""Everyone who asks and decides. A request takes as long as it takes: the run says when the waiting is over."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Coroutine, Sequence
from contextlib import AsyncExitStack
from typing import Any, Self

import aiohttp

from benchmarks.chaos.verdict.evidence import Case, Evidence, Trail
from benchmarks.chaos.workload.people.cards import Row
from benchmarks.chaos.workload.people.clicks import Clicks
from benchmarks.chaos.workload.people.commands import Commands
from benchmarks.chaos.workload.people.deciders import QUESTIONS, Deciders
from benchmarks.chaos.workload.people.screens import Screens
from benchmarks.chaos.workload.people.threads import read_thread
from benchmarks.chaos.workload.plan import Action, Request, Tool, Way, request_of
from benchmarks.chaos.workload.programs import Programs
from benchmarks.chaos.workload.staff import add_staff
from bot.demo.fake_slack import Message, Sandbox
from bot.demo.fake_slack.workspace import BOT_USER


class Office:
    """An error in the simulation itself ends its `async with` block."""

    def __init__(self, sandbox: Sandbox, evidence: Evidence, urls: Callable[[], Sequence[str]], seed: int) -> None:
        """`urls` gives the addresses of the replicas' listeners."""
        add_staff(sandbox.workspace)
        self._sandbox = sandbox
        self._evidence = evidence
        self._seed = seed
        self._http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        self.screens = Screens(sandbox.workspace)
        self._commands = Commands(sandbox, self.screens, evidence.did)
        self._programs = Programs(urls, self._http, self.screens, evidence.did)
        self._dealt_with = defaultdict[int, dict[tuple[str, str], Clicks]](dict)  # by request and question
        self._tasks: set[asyncio.Task[None]] = set()
        self.roots: dict[int, Message] = {}
        """Of the requests that went to the model."""

    async def __aenter__(self) -> Self:
        self._stack = AsyncExitStack()
        await self._stack.enter_async_context(self._http)
        self._group = await self._stack.enter_async_context(asyncio.TaskGroup())
        self.screens.on_row = self._notice
        return self

    async def __aexit__(self, *error: Any) -> None:
        self.screens.on_row = lambda _: None
        while self._tasks:  # a client's own time-out can swallow a cancellation
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks, timeout=0.5)
        await self._stack.__aexit__(*error)

    def begin(self, request: Request) -> asyncio.Task[None]:
        """The task is done when its requester has seen the request end, which a lost one never does."""
        case = self._evidence.cases[request.number] = Case(request)
        return self._start(self._ask_the_model(case) if request.way is Way.MENTION else self._call_directly(case))

    def look_around(self) -> Evidence:
        """The evidence, with what Slack shows now."""
        for number, case in self._evidence.cases.items():
            if root := self.roots.get(number):
                case.thread = read_thread(self._sandbox.workspace, root)
            for order, trail in case.trails.items():
                trail.cards, trail.announcements = self.screens.cards(order), self.screens.announcements(order)
                if case.request.way in (Way.SLASH, Way.BANG):
                    trail.results = self._commands.results(order)
        return self._evidence

    def _start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = self._group.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _notice(self, row: Row) -> None:
        """A question can go and come back, as when a call joins a batch and is rejected. It is then answered anew."""
        dealt_with = self._dealt_with[request_of(next(iter(row.amounts)))]
        for question, clicks in [*dealt_with.items()]:
            if question[0] != "It happened" and not clicks.is_asked():
                del dealt_with[question]
        if row.question[0] in QUESTIONS and row.question not in dealt_with:
            dealt_with[row.question] = clicks = self._clicks(row)
            self._start(Deciders(clicks, row, self._evidence, self._seed).decide())

    def _clicks(self, row: Row) -> Clicks:
        return Clicks(self._sandbox.people, self.screens, row, self._evidence.did)

    async def _ask_the_model(self, case: Case) -> None:
        request, workspace = case.request, self._sandbox.workspace
        _note_asked(case, request.actions)
        words = f"<@{BOT_USER}> please see to request {request.number}"
        root, _ = self._sandbox.people.say(request.requester, request.channel, words)
        self.roots[request.number] = root
        self.screens.follow(root, request.number)
        await self.screens.until(request.number, lambda: read_thread(workspace, root).answers)
        await self._revoke(case)

    async def _call_directly(self, case: Case) -> None:
        call = self._programs.call if case.request.way in (Way.CALLS, Way.MCP) else self._commands.call
        for number, step in enumerate(case.request.steps):
            if number == 2:
                await self._revoke(case)
            _note_asked(case, step)
            await asyncio.gather(*(call(case, action) for action in step))

    async def _revoke(self, case: Case) -> None:
        """Ends the request's grant, if it has one that is not used up."""
        first, screens = case.request.actions[0], self.screens
        if first.tool is not Tool.GRANTED:
            return
        await screens.until(first.request, lambda: all(card.has_ended for card in screens.cards(first.order)))
        row = next((row for row in screens.rows(first.order) if "Revoke" in row.buttons), None)
        if row and await self._clicks(row).press(first.approvers[0], "Revoke"):
            case.revoked_at = time.monotonic()


def _note_asked(case: Case, actions: Sequence[Action]) -> None:
    case.trails |= {action.order: Trail(action, time.monotonic()) for action in actions}

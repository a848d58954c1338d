"""A Slack thread as the frontend of a turn."""

from collections.abc import Sequence
from typing import Self

from agents.conversations import Conversations
from agents.turn.events import Answered, Paused, Progress
from approvals.decisions import Approvals
from approvals.types import Approval
from bot.jobs.turns import Frontend
from bot.slack.client.workspace import Workspace
from bot.slack.replies.turn_view import TurnView
from storage.jobs.inbox import Inbox, Job
from storage.jobs.types import Wake

GAVE_UP = "Something kept going wrong on my side, so I gave up on this request. You can ask again here."


class ThreadViews:
    """Makes the view through which a job writes to its thread."""

    def __init__(self, slack: Workspace, inbox: Inbox, conversations: Conversations, approvals: Approvals) -> None:
        self._slack = slack
        self._inbox = inbox
        self._conversations = conversations
        self._approvals = approvals

    def of(self, job: Job) -> TurnView:
        return TurnView(self._slack, self._inbox, self._conversations, job)

    async def conclude_without_turn(self, job: Job, view: TurnView) -> None:
        """Sets the thread's session status from what is stored, at the end of a job that ran no turn."""
        view.status.stale = True
        await view.conclude(None, "suspended" if await self._approvals.open_in(job.claim.conversation) else "active")


class ThreadFrontend(Frontend):
    def __init__(self, view: TurnView) -> None:
        self.view = view
        self._side_run = False
        self._woken = False

    async def __aenter__(self) -> Self:
        await self.view.__aenter__()
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.view.__aexit__(*error)

    def report(self, event: Progress) -> None:
        self.view.report(event)

    async def accepts_side_run(self) -> bool:
        self._side_run = True
        return True

    def should_resume(self, waiting: Sequence[Approval], wake: Wake) -> bool:
        return bool(waiting)

    async def before_wake(self, waiting: Sequence[Approval]) -> None:
        self._woken = True
        if waiting:
            self.view.address(waiting[0].call.requester)

    async def show(self, result: Answered | Paused | None) -> None:
        self.view.status.stale |= self._woken and isinstance(result, Answered)
        cards_wait = self._side_run or isinstance(result, Paused)
        await self.view.conclude(result, "suspended" if cards_wait else "active")

    async def show_given_up(self, ending: Answered | str, waiting: Sequence[Approval]) -> None:
        if isinstance(ending, str):
            if not waiting:
                await self.view.end_plan()
            await self.view.delivery.post_markdown(f"given-up:{self.view.delivery.job.id}", f"{GAVE_UP}\n\n{ending}")
        await self.view.conclude(None if isinstance(ending, str) else ending, "suspended" if waiting else "active")

"""Runs a turn and has its result shown, in the same way for Slack, the API, the terminal and schedules."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from agents.conversations import Conversations
from agents.errors import ApprovalPendingError, NoPendingApprovalError
from agents.turn.events import Answered, Message, Paused, Progress
from approvals.decisions import Approvals
from approvals.types import Approval, Status
from storage.jobs.claims import Claim
from storage.jobs.inbox import Inbox, Job
from storage.jobs.types import Priority, Wake


class Frontend:
    """Where people see one job's part of a turn. This base class shows nothing; a subclass overrides what it shows."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        pass

    def report(self, event: Progress) -> None:
        """Shows the turn's progress. Must return at once and never raise."""

    async def accepts_side_run(self) -> bool:
        """Asked when a message arrives while approvals wait: whether a read-only run may answer it meanwhile."""
        return False

    def should_resume(self, waiting: Sequence[Approval], wake: Wake) -> bool:
        """Whether a wake-up runs the turn. By default, only if one of its open approvals has something to act on.

        A terminal chat may have been started with another signoff.yaml, so the bot must not run its turn needlessly.
        """
        return any(
            each.status is not Status.PENDING or each.edits or each.refreshing or each.id == wake.approval
            for each in waiting
        )

    async def before_wake(self, waiting: Sequence[Approval]) -> None:
        """Called before a wake-up acts, with the turn's open approvals."""

    async def show(self, result: Answered | Paused | None) -> None:
        """Shows how the run ended. None if a wake-up found no turn to run."""

    async def show_given_up(self, ending: Answered | str, waiting: Sequence[Approval]) -> None:
        """`ending` is the turn's answer if it did finish, or else an account of what it had done, perhaps empty."""


class TurnRunner:
    """The caller of `send` and `resume` enters the frontend. `wake` and `give_up` are whole jobs, and enter it."""

    def __init__(self, conversations: Conversations, approvals: Approvals, inbox: Inbox) -> None:
        self._conversations = conversations
        self._approvals = approvals
        self._inbox = inbox

    async def send(self, claim: Claim, message: Message, frontend: Frontend) -> Answered | Paused:
        """Begins a turn. Raises EmptyMessageError, or ApprovalPendingError if the frontend accepts no side run."""
        try:
            result = await self._conversations.send(claim, message, frontend.report)
        except ApprovalPendingError:
            if not await frontend.accepts_side_run():
                raise
            result = await self._conversations.side_run(claim, message, frontend.report)
        await frontend.show(result)
        return result

    async def resume(self, claim: Claim, frontend: Frontend, unfinished: Sequence[Approval] = ()) -> Answered | Paused:
        """Carries the latest turn on. Raises NoPendingApprovalError if there has been none."""
        result = await self._conversations.resume(claim, frontend.report, unfinished)
        await frontend.show(result)
        return result

    async def wake(self, job: Job, wake: Wake, frontend: Frontend) -> None:
        """Acts on what people, or the clock, have decided since the turn paused."""
        unfinished = await self._approvals.unfinished_in(job.claim.conversation)
        waiting = [each for each in unfinished if each.open]
        async with frontend:
            await frontend.before_wake(waiting)
            # An earlier attempt may have closed the last approval, and still owe the turn's answer.
            if job.attempt > 1 or frontend.should_resume(waiting, wake):
                with suppress(NoPendingApprovalError):
                    await self.resume(job.claim, frontend, unfinished)
                    return
            await self._conversations.settle(job.claim)
            await frontend.show(None)

    async def give_up(self, job: Job, frontend: Frontend, turn: str | None = None) -> None:
        """Ends the turn (by default the latest) of a job that has failed too often, so that the next can begin."""
        ending = await self._conversations.give_up(job.claim, turn)
        if not (waiting := await self._approvals.open_in(job.claim.conversation)):
            await self._inbox.drop_waiting(job, Priority.WAKE, Priority.REMINDER)
        async with frontend:
            await frontend.show_given_up(ending, waiting)

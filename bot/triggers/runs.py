"""The jobs that run an agent for a trigger or a schedule, or withdraw such a run."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import partial

from pydantic import BaseModel

from agents.config.schema.file import File
from agents.config.schema.triggers import ScheduleEntry
from agents.conversations import Conversations
from agents.errors import ApprovalPendingError
from agents.turn import call_summary
from agents.turn.events import Answered, Message, Paused, Turn
from approvals.callers import SCHEDULE, TRIGGER
from approvals.decisions import Approvals
from approvals.types import Person
from bot.jobs.turns import Frontend, TurnRunner
from bot.slack.incoming.thread_state import ThreadState
from bot.slack.jobs.frontend import ThreadFrontend, ThreadViews
from bot.slack.replies.turn_view import TurnView
from bot.triggers.jobs import Firing, Withdrawal, allowance
from bot.triggers.reports import ScheduleFrontend
from storage.conversations.files import File as Upload
from storage.jobs.inbox import Inbox, Job
from storage.triggers.firings import Firings

_RESOLVED = "The alert has resolved."
_ONLY_LOOKING = (
    "A request is already waiting in this thread, so I can only look at this for now. Once that is decided, mention "
    "me, or I take this up when it next repeats."
)


class _ScheduledTurn(BaseModel):
    """Stored with the conversation."""

    scheduled: str | None = None
    """The id of the turn that a schedule began."""


class _WithdrawalProgress(BaseModel):
    withdrawing: bool = False


class Runs:
    def __init__(
        self,
        file: File,
        views: ThreadViews,
        runner: TurnRunner,
        inbox: Inbox,
        firings: Firings,
        conversations: Conversations,
        approvals: Approvals,
        retry_after: float,
    ) -> None:
        self._retry_after = retry_after
        self._file = file
        self._views = views
        self._runner = runner
        self._inbox = inbox
        self._firings = firings
        self._conversations = conversations
        self._approvals = approvals

    async def begin(self, job: Job, firing: Firing) -> None:
        async with self._views.of(job) as view:
            if not (found := self._file.automations().get(firing.requester)):
                words = f"`{firing.requester}` was removed from signoff.yaml, so it did not run."
                await view.delivery.post_markdown(f"answer:{firing.ts}", words)
                return
            _, entry = found
            requester = Person(id=firing.requester, name=firing.requester)
            agent = self._file.agent_of(entry)
            turn = Turn(
                id=firing.ts,
                agent=agent,
                requester=requester,
                place=firing.place,
                late=firing.late,
                reason=entry.reason or "",
                alerts=firing.alerts,
            )
            message = Message(turn, entry.prompt, datetime.fromtimestamp(float(firing.ts), UTC), firing.data)
            state = job.claim.state.read(ThreadState)
            state.seen, state.agent = state.seen or firing.ts, state.agent or turn.agent
            job.claim.state.write(state)
            if isinstance(entry, ScheduleEntry):
                await self._run_schedule(job, view, firing, message)
            else:
                await self._investigate(job, view, firing, message)

    async def give_up(self, job: Job, firing: Firing) -> None:
        await self._allow_another_run(job, firing)
        view = self._views.of(job)
        frontend = self._schedule_frontend(job, view, firing.requester, firing.ts) or ThreadFrontend(view)
        await self._runner.give_up(job, frontend, firing.ts)

    async def frontend(self, job: Job) -> Frontend:
        """For a job that carries on a thread's turn: the schedule's frontend if a schedule began it, or the thread."""
        view, scheduled = self._views.of(job), job.claim.state.read(_ScheduledTurn).scheduled
        unfinished = scheduled and (job.attempt > 1 or await self._approvals.open_in(job.claim.conversation))
        if scheduled and unfinished and (turn := await self._conversations.begun(job.claim, scheduled)):
            return self._schedule_frontend(job, view, turn.requester.id, turn.id) or ThreadFrontend(view)
        return ThreadFrontend(view)

    async def withdraw(self, job: Job, withdrawal: Withdrawal) -> None:
        """Ends the turn of a run whose alerts have resolved. A turn that a person has begun since is left alone."""
        conversation = job.claim.conversation
        if not job.progress.read(_WithdrawalProgress).withdrawing:
            if all(each.call.turn != withdrawal.turn for each in await self._approvals.open_in(conversation)):
                return
            await self._inbox.save_progress(job, _WithdrawalProgress(withdrawing=True))
        async with self._views.of(job) as view:
            await self._conversations.stop(job.claim, withdrawal.requester, _RESOLVED)
            so_far = call_summary.so_far(await self._conversations.record(conversation, withdrawal.turn))
            words = f"{_RESOLVED} I have withdrawn what was waiting for approval.\n\n{so_far}"
            await view.delivery.post_markdown(f"withdrawn:{withdrawal.turn}", words.strip())
            view.status.stale = True
            await view.conclude(None, "active")

    async def _run_schedule(self, job: Job, view: TurnView, firing: Firing, message: Message) -> None:
        job.claim.state.write(_ScheduledTurn(scheduled=firing.ts))
        frontend = self._schedule_frontend(job, view, firing.requester, firing.ts)
        assert frontend
        try:
            if await frontend.may_begin():
                await self._runner.send(job.claim, message, frontend)
        except ApprovalPendingError:
            words = f"A request is already waiting in this thread, so `{firing.requester}` did not run."
            await view.delivery.post_markdown(f"answer:{firing.ts}", words)
            await view.conclude(None, "suspended")

    async def _investigate(self, job: Job, view: TurnView, firing: Firing, message: Message) -> None:
        if not await self._firings.begin(firing.trigger, firing.run, firing.ts):  # resolved while this job waited
            await self._inbox.add(Withdrawal(requester=firing.requester, turn=firing.ts).job(job.claim.conversation))
        if firing.notice:
            await view.delivery.post_notice(f"left-out:{firing.ts}", firing.notice)
        if firing.left_out:
            await view.delivery.upload(Upload("alerts-not-investigated.txt", "text/plain", firing.left_out.encode()))
        view.address(message.turn.requester).begin()
        frontend = _AlertFrontend(view, firing, self._firings, partial(self._allow_another_run, job, firing))
        await self._runner.send(job.claim, message, frontend)
        if firing.late:  # a call that a rule allows has nobody to confirm it, so it is left to a copy that is on time
            calls = await self._conversations.record(job.claim.conversation, firing.ts)
            if any(call.status == "denied" and not call.read_only for call in calls):
                await self._firings.ask_again(firing.trigger, firing.run)

    async def _allow_another_run(self, job: Job, failed: Firing) -> None:
        """After a failed run that changed nothing, lets a copy of the alert start another.

        Not at once, or a storm of copies would use up the hourly limit while the model is down.
        """
        trigger = self._file.triggers.get(failed.trigger) if failed.requester.startswith(TRIGGER) else None
        if trigger and not await self._conversations.changes_made(job.claim.conversation, failed.ts):
            await self._firings.end_window(allowance(failed.trigger, trigger), failed.run, self._retry_after)

    def _schedule_frontend(self, job: Job, view: TurnView, requester: str, turn: str) -> ScheduleFrontend | None:
        """The frontend for a schedule's run. None unless the requester is a schedule that signoff.yaml still has."""
        if requester.startswith(SCHEDULE) and (name := requester.removeprefix(SCHEDULE)) in self._file.schedules:
            return ScheduleFrontend(view, self._file, name, turn, self._conversations, job.claim)
        return None


class _AlertFrontend(ThreadFrontend):
    """An alert's thread. If the alert could not be investigated fully, its next copy starts a run again."""

    def __init__(
        self, view: TurnView, firing: Firing, firings: Firings, on_failure: Callable[[], Awaitable[None]]
    ) -> None:
        super().__init__(view)
        self._firing = firing
        self._firings = firings
        self._on_failure = on_failure

    async def accepts_side_run(self) -> bool:
        await self._firings.ask_again(self._firing.trigger, self._firing.run)
        await self.view.delivery.post_notice(f"only-looking:{self._firing.ts}", _ONLY_LOOKING)
        return await super().accepts_side_run()

    async def show(self, result: Answered | Paused | None) -> None:
        if isinstance(result, Answered) and result.ending == "failed" and not self._side_run:
            await self._on_failure()
        await super().show(result)

"""What the jobs of triggers and schedules do. Every other job passes through to the handler behind."""

import logging
from contextlib import suppress
from datetime import UTC, datetime

from agents.config.schema import File
from agents.config.triggers import ScheduleEntry
from agents.errors import ReviewPendingError
from agents.turns import Answered, Message, Paused, Turn
from agents.usecases import Conversations
from approvals.callers import SCHEDULE, TRIGGER
from approvals.service import Approvals
from approvals.types import Person, Place
from bot.intake import ThreadNotes
from bot.slack.api import SlackRefused
from bot.slack.delivery import Delivery
from bot.slack.showing import Showing
from bot.slack.threads import Thread
from bot.slack.workspace import Workspace
from bot.triggers.jobs import Firing, Post, allowance, run_key
from bot.triggers.reports import ScheduledRun
from bot.turns import Turns
from storage.firings import Firings
from storage.inbox import Inbox, Job, Kind

log = logging.getLogger(__name__)

RETRY_AFTER = 300.0
"""Seconds after which a copy of an alert can start again an investigation that failed."""
_IN_DOUBT = "I did not start this run: the database may have been restored, so it may have taken place already."
_CLOCK_SLACK = 600  # seconds by which Slack's clock may be behind the database's
_SCHEDULED = "scheduled"
"""In a conversation's notes: the id of the turn that a schedule began."""


class Runs:
    def __init__(
        self,
        file: File,
        slack: Workspace,
        inbox: Inbox,
        firings: Firings,
        conversations: Conversations,
        approvals: Approvals,
        turns: Turns,
    ) -> None:
        self._file = file
        self._slack = slack
        self._inbox = inbox
        self._firings = firings
        self._conversations = conversations
        self._approvals = approvals
        self._turns = turns

    async def handle(self, job: Job) -> None:
        if "post" in job.payload:
            await self._post(job, Post.model_validate(job.payload["post"]))
        elif "firing" in job.payload:
            async with self._turns.showing(job) as showing:
                await self._begin(job, showing, Firing.model_validate(job.payload["firing"]))
        elif (turn := await self._woken(job)) and (schedule := self._schedule(turn.requester.id)):
            async with self._turns.showing(job) as showing:
                await self._scheduled(schedule, showing, job).carry(turn)
        else:
            await self._turns.handle(job)

    async def set_aside(self, job: Job) -> None:
        if "post" in job.payload:
            await self._undeliverable(job, Post.model_validate(job.payload["post"]), "Slack kept failing")
            return
        woken = await self._woken(job)
        requester = woken.requester.id if woken else job.payload.get("firing", {}).get("requester", "")
        if not (schedule := self._schedule(requester)):
            if "firing" in job.payload:
                await self._let_a_copy_try(job, Firing.model_validate(job.payload["firing"]))
            await self._turns.set_aside(job)
            return
        turn = woken.id if woken else job.payload["ts"]
        await self._conversations.give_up(job.claim, turn)
        await self._inbox.drop_waiting(job, Kind.WAKE, Kind.REMIND)
        async with self._turns.showing(job) as showing:
            await self._scheduled(schedule, showing, job).withhold(turn, "something kept going wrong on my side.")

    async def _post(self, job: Job, post: Post) -> None:
        where = (post.channel, post.thread_ts)
        if post.in_run:
            if not (conversation := await self._firings.conversation_of(run_key(post.in_run))):
                return  # it has no thread of ours
            thread = Thread.of(conversation)
            where = (thread.channel, thread.ts)
        delivery, since = Delivery(self._slack, self._inbox, job), job.due_at - _CLOCK_SLACK
        try:
            ts = await delivery.post(f"post:{job.id}:{job.due_at}", where=where, since=since, text=post.mrkdwn)
        except SlackRefused as refusal:
            await self._undeliverable(job, post, f"Slack said {refusal.code}")
            return
        if post.opens_run and await self._firings.in_doubt(job.claim.conversation):
            await delivery.tell(f"doubt:{job.id}", _IN_DOUBT, (post.channel, ts))
            await self._firings.take_back(post.opens_run)
        elif post.opens_run:
            firing = Firing(
                requester=post.requester, place=Place(id=post.channel), ts=ts, data=post.data, run=post.opens_run
            )
            await self._inbox.add(firing.job(self._slack.me.team, run_key(post.opens_run)))

    async def _undeliverable(self, job: Job, post: Post, why: str) -> None:
        log.error("A message of %s is undeliverable in %s: %s", post.requester, post.channel, why)
        if post.opens_run:
            await self._firings.take_back(post.opens_run)
        if schedule := self._schedule(post.requester):
            words = f"There is no report from `{post.requester}`: I can't post in <#{post.channel}>. {why}."
            with suppress(SlackRefused):
                await Delivery(self._slack, self._inbox, job).post(
                    f"owner:{job.id}", where=(schedule.owner, None), text=words
                )

    async def _begin(self, job: Job, showing: Showing, firing: Firing) -> None:
        if not (found := self._file.automations().get(firing.requester)):
            await showing.delivery.say(
                f"answer:{firing.ts}", f"`{firing.requester}` has left the file, so it did not run."
            )
            return
        _, entry = found
        requester = Person(id=firing.requester, name=firing.requester)
        turn = Turn(id=firing.ts, agent=self._file.agent_of(entry), requester=requester, place=firing.place)
        message = Message(turn, entry.prompt, datetime.fromtimestamp(float(firing.ts), UTC), firing.data)
        notes = ThreadNotes.model_validate(job.claim.notes)
        job.claim.notes.update(seen=notes.seen or firing.ts, agent=notes.agent or turn.agent)
        try:
            if isinstance(entry, ScheduleEntry):
                job.claim.notes[_SCHEDULED] = turn.id
                await self._scheduled(entry, showing, job).carry(turn, message)
                return
            showing.address(requester).begin()
            result = await self._conversations.send(job.claim, message, showing.report)
            if isinstance(result, Answered) and result.ending == "failed":
                await self._let_a_copy_try(job, firing)
            await showing.conclude(result, "suspended" if isinstance(result, Paused) else "active")
        except ReviewPendingError:
            words = f"A request is already waiting in this thread, so `{firing.requester}` did not run."
            await showing.delivery.say(f"answer:{firing.ts}", words)
            await showing.conclude(None, "suspended")

    async def _let_a_copy_try(self, job: Job, failed: Firing) -> None:
        """Not at once, or a storm of copies would use up the trigger's cap while the model is down."""
        name = failed.requester.removeprefix(TRIGGER)
        if name in self._file.triggers and not await self._conversations.deeds(job.claim.conversation, failed.ts):
            await self._firings.end_window(allowance(name, self._file.triggers[name]), failed.run, RETRY_AFTER)

    async def _woken(self, job: Job) -> Turn | None:
        """The schedule's turn that this job would carry on, if any."""
        if job.kind is not Kind.WAKE or _SCHEDULED not in job.claim.notes:
            return None
        if job.attempt == 1 and not await self._approvals.open_in(job.claim.conversation):
            return None
        return await self._conversations.begun(job.claim, job.claim.notes[_SCHEDULED])

    def _schedule(self, requester: str) -> ScheduleEntry | None:
        return self._file.schedules.get(requester.removeprefix(SCHEDULE)) if requester.startswith(SCHEDULE) else None

    def _scheduled(self, schedule: ScheduleEntry, showing: Showing, job: Job) -> ScheduledRun:
        return ScheduledRun(self._file, schedule, self._conversations, showing, job.claim)

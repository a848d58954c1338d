"""The messages of triggers and schedules that belong to no turn: openings, remarks and the count of copies."""

import logging

from agents.config.schema.file import File
from approvals.callers import SCHEDULE, TRIGGER
from approvals.types import Place
from bot.slack.client.threads import Thread
from bot.slack.client.web_api import SlackRefused
from bot.slack.outbox import metadata
from bot.slack.outbox.attempt import Attempt
from bot.slack.outbox.delivery import Delivery
from bot.slack.outbox.items import Notice, Progress
from bot.triggers.jobs import Briefed, Count, Firing, Post, run_key
from storage.jobs.inbox import Inbox, Job
from storage.maintenance.restoring import job_predates_restore, restored_since
from storage.outbox.entries import Item, NewEntry, Priority
from storage.outbox.outbox import Outbox
from storage.triggers.firings import Firings

log = logging.getLogger(__name__)

MAX_FAILURES = 60
"""Attempts at an announcement, over about half an hour. After them its run would come too late."""
_RESTORED = "I did not start this run: the database may have been restored, so it may have taken place already."


class Announcement(Item):
    """A `Post` in the outbox. The run that it announces is queued once Slack has said where the message is."""

    kind = "announcement"

    post: Post
    may_have_run: bool
    """Whether the post's job is from before a restore of the database, so that the run may have taken place."""


class Posts:
    def __init__(self, file: File, outbox: Outbox, inbox: Inbox, firings: Firings) -> None:
        self._file = file
        self._outbox = outbox
        self._inbox = inbox
        self._firings = firings

    async def post(self, job: Job, post: Post) -> None:
        may_have_run = bool(post.opens_run) and await job_predates_restore(
            self._outbox.database, job.claim.conversation
        )
        await Delivery(self._outbox, job).queue(
            f"post:{job.id}:{job.due_at}",
            Announcement(post=post, may_have_run=may_have_run),
            channel=post.channel,
            person=post.requester,
        )

    async def count(self, job: Job, count: Count) -> None:
        """Keeps one message in the thread up to date with the number of copies."""
        if (thread := await self._firings.thread(count.thread)) and (conversation := thread.conversation):
            words = f"🔁 This alert was repeated {'once' if thread.copies == 1 else f'{thread.copies:,} times'}."
            state, channel = Progress(event_type=metadata.MESSAGE, text=words), Thread.of(conversation).channel
            await self._outbox.add(
                NewEntry(conversation, f"copies:{thread.id}", state, channel, count.requester, Priority.OPTIONAL)
            )

    async def announce(self, attempt: Attempt, announcement: Announcement) -> None:
        post, entry, thread_ts = announcement.post, attempt.entry, announcement.post.thread_ts
        channel = post.channel
        if entry.failures >= MAX_FAILURES:
            await self._give_up(attempt, post, "Slack kept failing")
            return
        if post.in_run:
            if not ((thread := await self._firings.thread(post.in_run)) and thread.conversation):
                await self._take_back(post)  # the thread could not be opened
                return
            channel, thread_ts = Thread.of(thread.conversation).channel, Thread.of(thread.conversation).ts
        try:
            ts = await attempt.post(entry.key, channel, thread_ts, text=post.mrkdwn)
        except SlackRefused as refusal:
            await self._give_up(attempt, post, f"Slack said {refusal.code}")
            return
        attempt.set_message(ts)
        if not post.opens_run:
            return
        if announcement.may_have_run or await restored_since(
            self._outbox.database, entry.conversation, entry.created_at
        ):
            await self._take_back(post)
            await attempt.post(f"{entry.key}:restored", channel, thread_ts or ts, text=_RESTORED)
            return
        firing = Firing(
            requester=post.requester,
            place=Place(id=channel, shared=post.shared),
            ts=ts,
            thread_ts=thread_ts or ts,
            run=post.opens_run,
            **post.model_dump(include=set(Briefed.model_fields)),
        )
        run = firing.job(attempt.slack.me.team, run_key(post.opens_run))
        await attempt.confirm(always=True)  # a sender that was taken over holds a copy that is about to be deleted
        await self._firings.set_conversation(post.opens_run, run.conversation)
        await self._inbox.add(run)
        if (thread := await self._firings.thread(post.opens_run)) and thread.copies:  # they came before it was open
            await self._inbox.add(Count(requester=post.requester, thread=thread.id).job())

    async def _give_up(self, attempt: Attempt, post: Post, why: str) -> None:
        log.error("A message of %s is undeliverable in %s: %s", post.requester, post.channel, why)
        await self._take_back(post)
        if post.requester.startswith(SCHEDULE) and (
            schedule := self._file.schedules.get(post.requester.removeprefix(SCHEDULE))
        ):
            words = f"There is no report from `{post.requester}`: I can't post in <#{post.channel}>. {why}."
            await attempt.queue(Notice(mrkdwn=words), key=f"{attempt.entry.key}:owner", to=schedule.owner)

    async def _take_back(self, post: Post) -> None:
        if post.opens_run and post.requester.startswith(TRIGGER):
            await self._firings.take_back(post.requester.removeprefix(TRIGGER), post.opens_run)

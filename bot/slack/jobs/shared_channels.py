"""Before each job in a Slack thread, finds out whether the channel is shared with another organisation."""

import logging
from contextlib import suppress
from functools import partial
from typing import Protocol, runtime_checkable

from pydantic import BaseModel

from agents.config.schema.file import File
from agents.config.schema.rules.rule import RuleEntry
from agents.config_types.section import sections
from agents.conversations import Conversations
from agents.turn.events import Answered
from approvals.callers import is_caller
from approvals.decisions import Approvals
from approvals.types import Place
from bot.jobs.handlers import JobFunction, P
from bot.slack.client.sharing import Sharing
from bot.slack.client.threads import Thread
from bot.slack.client.web_api import SlackRefused
from bot.slack.client.workspace import Workspace
from bot.slack.incoming.message import Incoming
from bot.slack.jobs.frontend import ThreadViews
from bot.slack.markdown import escape
from storage.jobs.inbox import Inbox, Job
from storage.jobs.types import JobPayload, Priority, Wake

log = logging.getLogger(__name__)

NOT_HERE = (
    "This channel is shared with another organisation, so I don't answer here. Ask me in a direct message, or have "
    "the channel listed under `channels` in signoff.yaml."
)
_REASON = "The channel was shared with another organisation after this was requested."
_MAX_ACCOUNT = 3000


@runtime_checkable
class _BeginsTurn(Protocol):
    """The payload of a job that begins a turn in a channel. `ts` is the turn's id."""

    place: Place
    ts: str


class _Ending(BaseModel):
    """A job's progress in ending a turn."""

    ending_turn_of: str | None = None
    """The turn's requester."""


class SharedChannels:
    def __init__(
        self,
        file: File,
        slack: Workspace,
        sharing: Sharing,
        views: ThreadViews,
        inbox: Inbox,
        conversations: Conversations,
        approvals: Approvals,
    ) -> None:
        self._slack = slack
        self._sharing = sharing
        self._inbox = inbox
        self._conversations = conversations
        self._approvals = approvals
        self._views = views
        rules = [section for _, section in sections(file) if isinstance(section, RuleEntry)]
        self._posts_elsewhere = any(getattr(section, "post_in", None) for _, section in sections(file))
        self._rules_care = any("shared" in (rule.when or "") for rule in rules)

    def checked(self, run: JobFunction[P]) -> JobFunction[P]:
        """`run`, for a job in a channel that is not shared or that signoff.yaml lists. Elsewhere the turn is ended."""
        return partial(self._check_and_run, run)

    async def _check_and_run(self, run: JobFunction[P], job: Job, payload: P) -> None:
        woken = isinstance(payload, Wake)
        if woken:  # a click says nothing of its channel, and its card may have waited for days
            waiting = await self._approvals.open_in(job.claim.conversation) if self._posts_elsewhere else []
            for channel in {each.terms.post_in for each in waiting if each.terms.post_in}:
                await self._sharing.is_shared(channel, fresh=True)
        if not (thread := Thread.find(job.claim.conversation)):
            await run(job, payload)
            return
        shared = await self._sharing.is_shared(thread.channel, fresh=woken)
        # Also if Slack won't say, so that the rules are on the safe side.
        if shared is not False and isinstance(payload, _BeginsTurn):
            payload.place = payload.place.model_copy(update={"shared": True})
        if self._sharing.is_closed(thread.channel):
            await self._end_turn(job, thread, await self._interrupted_requester(job, payload))
            self._slack.background.start(self._refuse(payload, thread))
            return
        if shared and self._rules_care and (requester := await self._misjudged_requester(job)):
            await self._end_turn(job, thread, requester)
            if woken:
                return
        await run(job, payload)
        if self._sharing.is_closed(thread.channel):  # shared while the job ran; the outbox redirects an answer
            await self._end_turn(job, thread, await self._waiting_requester(job))

    async def _waiting_requester(self, job: Job) -> str | None:
        waiting = await self._approvals.open_in(job.claim.conversation)
        return waiting[0].call.requester.id if waiting else None

    async def _interrupted_requester(self, job: Job, payload: JobPayload) -> str | None:
        """Whose turn is unfinished."""
        if requester := await self._waiting_requester(job):
            return requester
        if (
            job.attempt > 1
            and isinstance(payload, _BeginsTurn)
            and (turn := await self._conversations.begun(job.claim, payload.ts))
        ):
            return turn.requester.id
        return job.progress.read(_Ending).ending_turn_of

    async def _misjudged_requester(self, job: Job) -> str | None:
        """Whose waiting turn the rules took to be in a channel that was not shared."""
        waiting = await self._approvals.open_in(job.claim.conversation)
        return next(
            (each.call.requester.id for each in waiting if not each.call.place.shared),
            job.progress.read(_Ending).ending_turn_of,
        )

    async def _end_turn(self, job: Job, thread: Thread, requester: str | None) -> None:
        """Ends the turn for good. Its requester is told in the thread or, if the bot can't post there, directly."""
        if requester is None:
            return
        await self._inbox.save_progress(job, _Ending(ending_turn_of=requester))
        ending = await self._conversations.give_up(job.claim, reason=_REASON)
        await self._inbox.drop_waiting(job, Priority.WAKE, Priority.REMINDER)
        account = escape.escape((ending.text if isinstance(ending, Answered) else ending)[:_MAX_ACCOUNT])
        words = f"<#{thread.channel}> is now shared with another organisation, so I ended your request there."
        closed = self._sharing.is_closed(thread.channel)
        async with self._views.of(job) as view:
            if closed and is_caller(requester):
                log.error("A run of %s was ended, as %s is now shared", requester, thread.channel)
            else:
                notice = f"{words}\n\n{account}".strip()
                await view.delivery.post_notice(f"shared:{job.id}", notice, to=requester if closed else None)
            view.status.stale = True
            await view.conclude(None, "active")

    async def _refuse(self, payload: JobPayload, thread: Thread) -> None:
        log.warning("%s is shared with another organisation. To answer there, list it under `channels`", thread.channel)
        if isinstance(payload, Incoming) and payload.addressed:
            # In a thread that has no replies yet, Slack would not show it.
            where = {"channel": thread.channel, "thread_ts": None if payload.ts == thread.ts else thread.ts}
            with suppress(SlackRefused):
                await self._slack.api.call("chat.postEphemeral", user=payload.user, text=NOT_HERE, **where)

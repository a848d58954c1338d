"""Decides which of Slack's events are for us, and stores those before Slack is acknowledged."""

import asyncio
import logging
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from weakref import WeakValueDictionary

from agents.config.loader import Config
from agents.secrets import Secrets
from agents.workflows import Workflows
from approvals.people import LookupFailed
from bot.slack.client.payload_fields import child, string
from bot.slack.client.threads import Thread
from bot.slack.client.web_api import Payload
from bot.slack.client.workspace import Workspace
from bot.slack.commands.runs import CommandRuns
from bot.slack.incoming.direct_messages import earlier_dms, last_dm
from bot.slack.incoming.edits import record_edit
from bot.slack.incoming.message import Incoming, StatusQuestion, masked_markup, parse, parse_part
from bot.slack.incoming.routing import Route
from bot.slack.incoming.thread_state import Participants
from bot.slack.markdown import escape
from bot.slack.outbox import metadata
from bot.slack.outbox.items import Notice
from storage import rate_limits
from storage.jobs.inbox import Inbox, Limits, NewJob, OverLimit
from storage.jobs.message_jobs import MessageJobs
from storage.jobs.types import Stop, Unrun
from storage.outbox.entries import NewEntry, Ordering, Priority
from storage.outbox.queuing import queue

log = logging.getLogger(__name__)

LATE_AFTER = 120.0
"""Seconds after which a retried event counts as late: Slack's retry after a minute is not, the one after five is."""
_DAY = 86400.0
_LOOK_UP_WITHIN = 1.5
_ONE_REFUSAL_IN = 60.0
_ABOUT_REPLIES = {"reply_count", "reply_users", "reply_users_count", "latest_reply"}
_BY_AN_APP = (
    "The app or workflow %s mentioned the bot in %s. Only people's messages are answered: "
    "to act on an app's, name it under `triggers` in signoff.yaml"
)
_OVER = {
    "backlog": "{0.backlog} are already waiting in this thread. Send it again when I have caught up.",
    "per_minute": "you can send me {0.messages_per_minute} a minute. Send it again in a moment.",
}


class Events:
    def __init__(
        self,
        slack: Workspace,
        inbox: Inbox,
        jobs: MessageJobs,
        config: Config,
        secrets: Secrets,
        workflows: Workflows,
        commands: CommandRuns,
    ) -> None:
        self._commands = commands
        self._jobs = jobs
        self._slack = slack
        self._workflows = workflows
        self._inbox = inbox
        self._config = config
        self._secrets = secrets
        self._arrivals: WeakValueDictionary[Thread, asyncio.Lock] = WeakValueDictionary()
        self._refused_stops: deque[str] = deque(maxlen=64)  # one mention comes as two events

    async def receive(self, body: Payload, *, late: bool = False) -> None:
        """Handles one event. Slack is acknowledged when this returns, and sends the event again if this raises."""
        event = child(body, "event")
        if _only_gained_a_reply(event):
            return
        if event.get("type") == "agent_session_stopped" and event.get("thread_ts"):
            thread = Thread(self._slack.me.team, event["channel"], event["thread_ts"])
            pressed_at = float(event["event_ts"]) if late else None
            await self._stop(thread, event["user"], f"stop:{thread.channel}:{event.get('event_ts')}", pressed_at)
        elif event.get("subtype") == "message_deleted":
            await self._deleted(body, string(event, "deleted_ts"))
        elif child(event, "message").get("subtype") == "tombstone":  # what a deleted message with replies becomes
            await self._deleted(body, string(event["message"], "ts"))
        elif event.get("subtype") == "message_changed":
            await self._changed(body, late)
        elif (message := parse(body, self._slack.me)) and await self._is_by_a_person(message):
            message.late = late
            # Editing a mention fires app_mention again, which does not say whether the mention is new.
            await self._take(message, may_begin=not message.edited_at or self._would_be_on_record(message))
        elif event.get("type") == "app_mention" and event.get("bot_id"):
            log.warning(_BY_AN_APP, event["bot_id"], event.get("channel"))
        if "previous_message" in event:  # last, so that a job which began too soon to be amended is not missed
            await record_edit(self._slack, self._secrets, event)

    async def receive_missed(self, messages: Sequence[Incoming]) -> int:
        """Stores a channel's undelivered messages, marked as late. Returns how many of them addressed the bot."""
        kinds, count = await self._jobs.kinds([_key(each.place.id, each.ts) for each in messages]), 0
        for message in messages:
            kind = kinds.get(_key(message.place.id, message.ts))
            now_for_us = kind == Unrun.IGNORED and message.addressed and message.edited_at
            if (kind is None or now_for_us) and await self._is_by_a_person(message):
                await self._take(message.model_copy(update={"late": True}), may_begin=True)
                count += message.addressed
        return count

    async def _changed(self, body: Payload, late: bool) -> None:
        """Handles an edit or a link's preview."""
        before, after = (parse_part(body, part, self._slack.me) for part in ("previous_message", "message"))
        if before and before.command and (after is None or after.command != before.command):
            await self._withdraw_command(before)  # first, since the edited text may yet begin a call of its own
        if before and not after:
            await self._jobs.ignore_waiting(_key(before.place.id, before.ts))
        elif after and after != before and await self._is_by_a_person(after):
            after.late = late
            is_new = "previous_message" in body["event"] and not (before and before.addressed)
            asks = bool(after.addressed and after.edited_at)
            await self._take(after, may_begin=asks and (is_new or self._would_be_on_record(after)), changed=True)

    async def _deleted(self, body: Payload, ts: str) -> None:
        event = body["event"]
        if child(event, "previous_message").get("bot_id") == self._slack.me.bot:
            return
        key = _key(string(event, "channel"), ts)
        if (before := parse_part(body, "previous_message", self._slack.me)) and before.addressed:
            await self._jobs.reserve(key, Unrun.DELETED)  # the message's own event may be yet to come
        await self._jobs.retract(key, ts)
        if before and before.command:
            await self._withdraw_command(before)

    async def _withdraw_command(self, message: Incoming) -> None:
        thread = Thread(self._slack.me.team, message.place.id, message.thread_ts)
        await self._commands.withdraw(message.user, thread, message.ts)

    def _says(self, message: Incoming, word: str) -> bool:
        """Whether the message is just this word of the bot's own, and not the file's command of the same name."""
        is_taken = message.command and word in map(str.casefold, self._config.file.commands)
        return message.is_just(word) and not is_taken

    async def _take(self, message: Incoming, *, may_begin: bool, changed: bool = False) -> None:
        """Stores a message as a job. Without `may_begin`, only replaces the text of a job that is waiting."""
        thread = Thread(self._slack.me.team, message.place.id, message.thread_ts)
        # Each event is a task of its own. Without this queue, the second of two could be stored and run first.
        async with self._arrivals.setdefault(thread, asyncio.Lock()):
            if message.addressed or await self._may_be_for_us(thread, message):
                await self._store(thread, message, may_begin, changed or bool(message.edited_at))
            elif changed:
                await self._jobs.ignore_waiting(_key(thread.channel, message.ts))

    async def _is_by_a_person(self, message: Incoming) -> bool:
        """Whether a person wrote the message.

        Raises SlackUnavailable or TimeoutError, so that Slack retries the event.
        """
        if not message.through_app:
            return True
        async with asyncio.timeout(_LOOK_UP_WITHIN):
            return await self._slack.directory.is_person(message.user)

    async def _store(self, thread: Thread, message: Incoming, may_begin: bool, changed: bool) -> None:
        key = _key(thread.channel, message.ts)
        if self._says(message, "stop"):
            if not may_begin:
                return
            unfinished = [each for each in await earlier_dms(self._inbox, thread, message) if each.unfinished]
            for each in [Thread.of(each.conversation) for each in unfinished] or [thread]:
                await self._stop(each, message.user, f"{key}:{each.ts}", message.edited_at or float(message.ts))
            await self._jobs.reserve(key, Unrun.IGNORED)  # so that catching up does not obey it again
            return
        message.text, message.extras = self._secrets.mask(message.text), self._secrets.mask(message.extras)
        message.command = masked_markup(message.command, self._secrets)
        if self._says(message, "status") and self._workflows.agents:
            about = (await last_dm(self._inbox, thread, message) or thread).conversation
            workflow_answers = Route.to(message.place, self._config).agents[0] in self._workflows.agents
            if workflow_answers or await self._workflows.has_task(about):
                message = StatusQuestion(**dict(message), status_of=about)
        beside = isinstance(message, StatusQuestion)
        conversation, channel = (thread.beside, None) if beside else (thread.conversation, thread.channel)
        job = NewJob(conversation, message, key, float(message.ts), actor=message.user, channel=channel)
        if changed and await self._jobs.amend(job, revive=may_begin and message.addressed):
            return
        if not may_begin:
            return
        limits = self._config.file.limits
        try:
            await self._inbox.add(job, Limits(limits.backlog, limits.messages_per_minute))
        except OverLimit as over:
            await self._refuse(thread, message, over)

    async def _refuse(self, thread: Thread, message: Incoming, over: OverLimit) -> None:
        """Queues one refusal for a flood of messages, behind everyone else's cards and answers in the channel."""
        why = _OVER[over.limit].format(self._config.file.limits)
        notice = Notice(
            mrkdwn=f"{escape.mention(message.user)} I won't answer that message, or others past this limit: {why}"
        )
        # A backlog is one thread's, and a person's messages a minute are counted in all of them.
        flood = f"{over.limit} {message.user} {thread.conversation if over.limit == 'backlog' else thread.channel}"
        entry = NewEntry(
            thread.conversation,
            f"refusal:{message.ts}",
            notice,
            thread.channel,
            message.user,
            Priority.OPTIONAL,
            Ordering.ANY_TIME,
        )
        async with self._slack.outbox.transaction() as tx:
            if await rate_limits.take(tx, f"refusal {metadata.digest(flood)}", _ONE_REFUSAL_IN):
                await queue(tx, entry)

    async def _may_be_for_us(self, thread: Thread, message: Incoming) -> bool:
        """Whether a message could be for the bot. Slack sends all that is said in a channel, and most is not stored."""
        replies = Route.to(message.place, self._config).replies
        if replies == "mention" and not self._says(message, "stop"):
            return False
        callers, state = await self._inbox.actors(thread.conversation, before=float(message.ts))
        if replies == "always":
            return bool(callers)
        return message.user in callers and (
            self._says(message, "stop") or set(state.read(Participants).people) <= {message.user}
        )

    async def _stop(self, thread: Thread, user: str, key: str, sent_at: float | None) -> None:
        # Stopping runs nothing, so a person who can't be looked up is allowed to stop.
        with suppress(LookupFailed, TimeoutError):
            async with asyncio.timeout(_LOOK_UP_WITHIN):
                person = await self._slack.directory.person(user)
            if barred := self._config.policy.bars(person):
                if key not in self._refused_stops:
                    self._refused_stops.append(key)
                    self._slack.background.start(self._refuse_stop(thread, user, barred))
                return
        if sent_at and await self._jobs.stop_behind_newer_work(thread.conversation, sent_at):
            return
        await self._inbox.add(
            NewJob(thread.conversation, Stop(user=user, sent_at=sent_at), key, channel=thread.channel)
        )

    async def _refuse_stop(self, thread: Thread, user: str, why: str) -> None:
        """Tells the user privately why their stop was refused.

        Slack shows that in a thread only once it has replies.
        """
        api = self._slack.api
        found = await api.call("conversations.replies", channel=thread.channel, ts=thread.ts, limit=1)
        has_replies = any(each.get("reply_count") for each in found.get("messages", ()))
        where = {"channel": thread.channel, "thread_ts": thread.ts if has_replies else None}
        await api.call("chat.postEphemeral", user=user, text=f"Nothing was stopped. {why}", **where)

    def is_late_retry(self, body: Payload) -> bool:
        """Whether this is a retry of an event whose message is old by now. Slack retries for up to a day."""
        event = child(body, "event")
        try:
            sent = float(string(child(event, "edited"), "ts") or string(event, "ts") or string(event, "event_ts"))
        except ValueError:
            return False
        return LATE_AFTER < self._inbox.time() - sent < 2 * _DAY

    def _would_be_on_record(self, message: Incoming) -> bool:
        """Whether the message is recent enough that, had it been answered, retention would not have removed its job."""
        return self._inbox.time() - float(message.ts) < _DAY


def _only_gained_a_reply(event: Payload) -> bool:
    """Slack reports each reply as a change to the thread's first message too."""
    before, after = child(event, "previous_message"), child(event, "message")
    return bool(before) and all(before.get(key) == after.get(key) for key in {*before, *after} - _ABOUT_REPLIES)


def _key(channel: str, ts: str) -> str:
    """The key that deduplicates a message. A mention comes as two events with different ids, but one channel and ts."""
    return f"slack:{channel}:{ts}"

"""Finds the messages and alerts that were sent while the bot was not listening. Slack retries for only six minutes.

It reads the recent past of every channel, and hands what it finds to the listener. A message's job has a key, and
outlives its answer, so one that was delivered, or that another replica has found, is not answered again.

Threads are the slow part, as each takes a rate-limited call. Each is delivered as soon as it is read, and how far it
was read is stored. A later search puts first what no search has seen, so a restart carries on where the last one was.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

from agents.tasks import in_background
from approvals.people import LookupFailed
from bot.slack.client.channels import joined
from bot.slack.client.sharing import Sharing
from bot.slack.client.threads import read
from bot.slack.client.web_api import Payload, SlackRefused, SlackUnavailable
from bot.slack.client.workspace import Workspace
from bot.slack.incoming.message import Incoming, parse
from bot.slack.listeners.alert_receiver import AlertReceiver
from bot.slack.listeners.events import Events
from bot.slack.listeners.missed_history import Batch, Channel, only_we_replied, read_batches, thread_of
from storage.database import Database
from storage.errors import DatabaseUnavailable
from storage.jobs.inbox import Inbox
from storage.jobs.listening import known_channels, listening, mark_read, read_marks

log = logging.getLogger(__name__)

KNOWN_CHANNELS_WITHIN = 90 * 86400.0
"""Seconds."""

_LISTING_SCOPES = {
    "public_channel": "channels:read",
    "private_channel": "groups:read",
    "mpim": "mpim:read",
    "im": "im:read",
}


@dataclass
class _Search:
    oldest: float
    latest: float
    restored_at: float
    read_up_to: dict[str, float]
    """By the name of a channel or batch: the `latest` of the last search that read it."""
    waiting: list[Batch] = field(default_factory=list)
    """Those whose threads are yet to be read."""
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    found: int = 0
    fault: SlackUnavailable | None = None

    def has_news(self, batch: Batch) -> bool:
        return batch.latest_reply > self.read_up_to.get(batch.name, 0)

    def take_next(self, *, only_news: bool) -> Batch | None:
        """New replies come first, then whatever was read longest ago: an edit can make a request of an old reply."""
        batch = min(
            (each for each in self.waiting if self.has_news(each) or not only_news),
            key=lambda each: (not self.has_news(each), self.read_up_to.get(each.name, 0), -each.latest_reply),
            default=None,
        )
        if batch:
            self.waiting.remove(batch)
        return batch

    @contextmanager
    def going_on_after_faults(self, channel: Channel) -> Iterator[None]:
        """One channel or thread must not hold up the rest."""
        try:
            yield
        except SlackRefused as refusal:
            log.info("Missed messages can't be looked for in %s. %s", channel.id, refusal)
        except SlackUnavailable as error:
            self.fault = error


class CatchUp:
    def __init__(
        self,
        slack: Workspace,
        events: Events,
        alerts: AlertReceiver,
        sharing: Sharing,
        database: Database,
        inbox: Inbox,
        age: timedelta,
    ) -> None:
        self._slack = slack
        self._events = events
        self._alerts = alerts
        self._sharing = sharing
        self._database = database
        self._inbox = inbox
        self._age = age.total_seconds()
        self._wanted = asyncio.Event()

    def request(self) -> None:
        """Asks for a search for missed events, which begins as soon as Slack and the database answer."""
        self._wanted.set()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Runs the searches in the background.

        Enter it once events are being received, or some could fall in the gap.
        """
        if not (await listening(self._database)).is_first:
            self.request()
        async with in_background(self._serve()):
            yield

    async def _serve(self) -> None:
        while await self._wanted.wait():
            self._wanted.clear()
            try:
                await self._search()
            except (SlackUnavailable, DatabaseUnavailable) as error:
                log.warning("Catching up on missed messages will be tried again: %s", error)
                self.request()
                await asyncio.sleep(self._slack.timings.catch_up_retry)
            except Exception:  # were this loop to end, no later outage would be caught up on
                log.exception("Catching up on missed messages broke")

    async def _search(self) -> None:
        state = await listening(self._database)
        oldest = max(state.since, state.now - self._age)
        search = _Search(oldest, state.now, state.restored_at, await read_marks(self._database, oldest))
        await asyncio.sleep(self._slack.timings.catch_up_delay)
        channels = sorted(await self._channels(), key=lambda each: search.read_up_to.get(each.id, 0))
        # Slack limits the reading of channels and of threads separately, so the two go on side by side.
        async with in_background(self._read_channels(channels, search)) as reading:
            reading.add_done_callback(lambda _: search.changed.set())
            while search.waiting or not reading.done():
                search.changed.clear()
                if batch := search.take_next(only_news=not reading.done()):
                    await self._read_threads(batch, search)
                else:
                    await search.changed.wait()
            await reading
        if search.fault:
            raise search.fault
        log.info("Caught up on %s channel(s) and DM(s), with %s missed message(s)", len(channels), search.found)

    async def _channels(self) -> list[Channel]:
        """The bot's channels, recently used ones first. Of a type that the app may not list, only the recently used."""
        scopes, listed = await self._slack.api.scopes(), {}
        refused = set()
        for kind, scope in _LISTING_SCOPES.items():
            try:
                if scopes is not None and scope not in scopes:
                    raise SlackRefused("users.conversations", "missing_scope")
                async for each in joined(self._slack.api, kind):
                    listed[each["id"]] = Channel(each["id"], kind, bool(each.get("is_ext_shared")))
            except SlackRefused as refusal:
                refused.add(kind)
                log.warning("Without %s, catching up covers only such chats as were used before. %s", scope, refusal)
        known = await known_channels(self._database, KNOWN_CHANNELS_WITHIN)
        other = "mpim" if refused <= {"im", "mpim"} else ""
        unlisted = {id: Channel(id, "im" if id.startswith("D") else other, None) for id in known if refused}
        found = unlisted | listed
        return [found[id] for id in dict.fromkeys([*known, *found]) if id in found]

    async def _read_channels(self, channels: list[Channel], search: _Search) -> None:
        """Delivers what needs no thread to be read, and leaves the rest waiting."""
        for channel in channels:
            with search.going_on_after_faults(channel):
                batches = await read_batches(self._slack.api, self._slack.me, self._inbox, channel, search.oldest)
                if not channel.is_one_batch:
                    await self._deliver_alerts(channel, [each for batch in batches for each in batch.messages], search)
                for batch in batches:
                    if batch.threads:
                        search.waiting.append(batch)
                    else:
                        await self._deliver(channel, batch.messages, search)
                search.changed.set()
                await mark_read(self._database, channel.id, search.latest)

    async def _read_threads(self, batch: Batch, search: _Search) -> None:
        with search.going_on_after_faults(batch.channel):
            found = {each["ts"]: each for each in batch.messages}
            for thread_ts in batch.threads:
                found |= {each["ts"]: each for each in await self._replies(batch.channel.id, thread_ts, search.oldest)}
            await self._deliver(batch.channel, list(found.values()), search)
            await mark_read(self._database, batch.name, search.latest)

    async def _replies(self, channel: str, thread_ts: str, oldest: float) -> list[Payload]:
        await self._slack.budget.wait_to_spend("conversations.replies")
        try:
            return [each async for each in read(self._slack.api, channel, thread_ts, oldest=f"{oldest:.6f}")]
        except SlackRefused as refusal:
            log.info("Missed messages can't be looked for in thread %s of %s. %s", thread_ts, channel, refusal)
            return []

    async def _deliver(self, channel: Channel, messages: list[Payload], search: _Search) -> None:
        if channel.is_one_batch:  # its alerts have waited for the replies, which may show an outsider
            await self._deliver_alerts(channel, messages, search)
        me, messages = self._slack.me, _as_events(channel, messages)
        unread = (each for each in messages if only_we_replied(each, me))
        replied_at = {each["ts"]: float(each.get("latest_reply") or 0) for each in unread}
        replied_at |= {each.get("thread_ts"): float(each["ts"]) for each in messages if each.get("bot_id") == me.bot}
        missed: list[Incoming] = []
        for each in messages:
            sent = float(each["ts"])
            # A restored database may lack the job of a message that was answered, so the thread's replies decide.
            answered = sent < min(search.restored_at, replied_at.get(thread_of(each), 0))
            if search.oldest < sent < search.latest and not answered:
                missed += filter(None, [parse({"event": each}, me)])
        if missed:
            shared = await self._is_shared(channel, messages)
            for message in missed:
                message.place = message.place.model_copy(update={"shared": shared})
            found = await self._events.receive_missed(missed)
            search.found += found

    async def _deliver_alerts(self, channel: Channel, messages: list[Payload], search: _Search) -> None:
        if not self._alerts.listens_in(channel.id):
            return
        # A restored database may have lost its record of any alert from before then.
        since = max(search.oldest, search.restored_at)
        recent = [each for each in _as_events(channel, messages) if float(each["ts"]) > since]
        await self._alerts.receive_missed(recent, search.latest, shared=await self._is_shared(channel, messages))

    async def _is_shared(self, channel: Channel, messages: list[Payload]) -> bool:
        shared = await self._has_outsiders(messages) if channel.shared is None else channel.shared
        if shared or channel.type == "mpim":  # as its events would have told; a group DM is never looked up
            self._sharing.note({"event": _where(channel), "is_ext_shared_channel": shared})
        return shared

    async def _has_outsiders(self, messages: list[Payload]) -> bool:
        """Whether someone from another organisation wrote one of the messages. Raises SlackUnavailable."""
        for user in {each["user"] for each in messages if each.get("user") and each.get("user_team")}:
            try:
                if (await self._slack.directory.person(user)).external:
                    return True
            except LookupFailed as error:
                if isinstance(error.__cause__, SlackUnavailable):
                    raise error.__cause__ from None
                return True
        return False


def _where(channel: Channel) -> Payload:
    return {"channel": channel.id, "channel_type": channel.type}


def _as_events(channel: Channel, messages: list[Payload]) -> list[Payload]:
    """The messages as their events would have been, oldest first."""
    return [each | _where(channel) for each in sorted(messages, key=lambda each: float(each["ts"]))]

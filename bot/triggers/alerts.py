"""Alerts that other apps post in Slack."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from agents.config.schema.triggers import TriggerEntry, is_id
from agents.secrets import Secrets
from agents.text import clean
from agents.turn.attachments import excerpt
from approvals.types import Place
from bot.slack.client.payload_fields import child, joined, string
from bot.slack.client.threads import Thread
from bot.slack.client.web_api import Identity, Payload
from bot.slack.incoming import content
from bot.timings import Timings
from bot.triggers import jobs, wording
from bot.triggers.payloads import summaries
from bot.triggers.webhooks import briefing
from storage.jobs.inbox import NewJob
from storage.triggers.firings import Firings
from storage.triggers.types import Notification, Start

_MAX_NAMES = 20
_LATE = "Sorry, I'm late: I was offline when this was posted. I'll change nothing without an approval."
_LATE_DATA = "This alert was posted while you were offline. Things may have changed since."


@dataclass(frozen=True)
class _Posted:
    """A message of an app that some triggers listen to."""

    triggers: Mapping[str, TriggerEntry]
    place: Place
    ts: str
    whole: str
    """The message's text, in which secrets are not masked."""
    said: str
    """What the model may be shown of the message."""
    notice: str
    fingerprint: str
    subject: str
    resolved: bool
    edited_at: float
    """0 if Slack does not mark the message as edited."""

    def ends(self, earlier: "_Posted") -> bool:
        return self.resolved and (self.fingerprint == earlier.fingerprint or self.subject == earlier.subject)


@dataclass(frozen=True)
class _MessageJobs(jobs.TriggerJobs):
    """The jobs for one message."""

    team: str
    place: Place
    ts: str
    briefed: jobs.Briefed

    def start(self, start: Start) -> tuple[NewJob, Collection[str]]:
        if start.thread != start.run:
            return self.opening(start, "", self.briefed, shared=self.place.shared), start.alerts
        firing = jobs.Firing(
            requester=self.requester, place=self.place, ts=self.ts, run=start.run, **self.briefed.model_dump()
        )
        return firing.job(self.team, f"slack:{self.place.id}:{self.ts}"), start.alerts

    def capped(self) -> NewJob:
        return self.cap_notice(self.ts)


@dataclass
class _Write:
    """Copies that arrive together share one write, or the last of a storm would be acknowledged too late."""

    sent: list[float] = field(default_factory=list)
    task: asyncio.Task[None] = field(init=False)


class Alerts:
    def __init__(
        self, me: Identity, triggers: Mapping[str, TriggerEntry], firings: Firings, secrets: Secrets, timings: Timings
    ) -> None:
        self._count_interval = timings.alert_count_interval
        self._me = me
        self._triggers = triggers
        self._firings = firings
        self._secrets = secrets
        self._waiting: dict[tuple[str, str], _Write] = {}
        self._in_order = {name: asyncio.Lock() for name in triggers}

    async def receive(self, body: Payload, *, late: bool = False) -> None:
        """Stores the jobs for an alert's event, before Slack is acknowledged.

        The first trigger that matches handles it.
        """
        event, shared = child(body, "event"), bool(body.get("is_ext_shared_channel"))
        if event.get("subtype") == "message_changed":
            if edited := self._read(child(event, "message") | {"channel": event.get("channel")}, shared):
                await self._take_edit(edited, edited.edited_at or float(event["ts"]))
        elif posted := self._read(event, shared):
            await self._take(posted, late=late)

    async def receive_missed(self, events: Sequence[Payload], before: float, *, shared: bool) -> None:
        """Stores, as late, the alerts of a channel's history that were posted earlier than `before` and never
        delivered.

        The events are oldest first. An alert that a later one of them resolves is not investigated.
        """
        found = [posted for event in events if (posted := self._read(event, shared))]
        for number, posted in enumerate(found):
            is_over = not posted.resolved and any(later.ends(posted) for later in found[number:])
            if posted.edited_at and wording.is_over(posted.said):
                await self._take_edit(posted, posted.edited_at)
            elif float(posted.ts) < before and not is_over:
                await self._take(posted, late=True, reread=True)

    def listens_in(self, channel: str) -> bool:
        return any(trigger.apps and trigger.channel == channel for trigger in self._triggers.values())

    def _read(self, event: Payload, shared: bool) -> _Posted | None:
        listening = {
            name: trigger
            for name, trigger in self._triggers.items()
            if trigger.channel == event.get("channel") and any(_is_from(event, app) for app in trigger.apps)
        }
        if not (listening and self._may_be_an_alert(event)):
            return None
        whole = clean(joined("\n", [content.as_typed(string(event, "text")), content.extras(event)]))
        masked = self._secrets.mask(whole)
        said = excerpt(masked, briefing.MAX_CHARS)
        names = sorted(jobs.digest(name)[:8] for name in wording.names(said))[:_MAX_NAMES]
        return _Posted(
            listening,
            Place(id=event["channel"], shared=shared),
            event["ts"],
            whole,
            said,
            notice=briefing.cut_notice(len(masked)) if said != masked else "",
            fingerprint=jobs.digest(wording.essence(said)),
            subject=" ".join([jobs.digest(wording.subject(said)), *names]),
            resolved=wording.is_resolved(said),
            edited_at=float(string(child(event, "edited"), "ts") or 0),
        )

    async def _take(self, posted: _Posted, *, late: bool, reread: bool = False) -> None:
        alert = Notification({posted.fingerprint: posted.subject}, sent=[float(posted.ts)], reread=reread)
        if posted.resolved:  # whatever `match` says, which may be "FIRING"
            self._waiting.clear()
            # A task, like the writes before it, so that it can't pass them.
            await asyncio.create_task(self._resolve(posted.triggers, alert))
        elif name := next((name for name, trigger in posted.triggers.items() if trigger.matches(posted.whole)), ""):
            if late or (write := self._waiting.get((name, posted.fingerprint))) is None:
                briefed = jobs.Briefed(
                    data=joined("\n", [_LATE_DATA * late, f"The alert that starts this thread:\n{posted.said}"]),
                    notice=joined("\n", [_LATE * late, posted.notice]),
                    late=late,
                    alerts=summaries.of_message(posted.said),
                )
                its_jobs = _MessageJobs(
                    name, self._triggers[name], self._count_interval, self._me.team, posted.place, posted.ts, briefed
                )
                write = _Write()
                if not late:
                    self._waiting[name, posted.fingerprint] = write
                write.task = asyncio.create_task(self._fire(write, alert, its_jobs))
            write.sent.append(float(posted.ts))
            await asyncio.shield(write.task)

    async def _take_edit(self, posted: _Posted, edited_at: float) -> None:
        """Resolves the message's alert if the message now says so. No edit starts anything."""
        if wording.is_over(posted.said):
            self._waiting.clear()
            await asyncio.create_task(self._resolve_message(posted, edited_at))  # so that it passes no earlier write

    async def _resolve_message(self, posted: _Posted, edited_at: float) -> None:
        for name, trigger in posted.triggers.items():
            withdrawals = jobs.TriggerJobs(name, trigger, self._count_interval).withdrawals
            async with self._in_order[name]:
                await self._firings.resolve_message(name, float(posted.ts), edited_at, withdrawals)

    async def _resolve(self, triggers: Mapping[str, TriggerEntry], notification: Notification) -> None:
        for name, trigger in triggers.items():
            withdrawals = jobs.TriggerJobs(name, trigger, self._count_interval).withdrawals
            async with self._in_order[name]:
                await self._firings.resolve(jobs.allowance(name, trigger), notification, withdrawals)

    async def _fire(self, write: _Write, alert: Notification, its_jobs: _MessageJobs) -> None:
        name, [fingerprint] = its_jobs.name, alert.alerts
        async with self._in_order[name]:
            if self._waiting.get((name, fingerprint)) is write:
                del self._waiting[name, fingerprint]
            thread = Thread(self._me.team, its_jobs.place.id, its_jobs.ts)
            notification = replace(alert, sent=write.sent, conversation=thread.conversation)
            await self._firings.fire(jobs.allowance(name, its_jobs.trigger), notification, its_jobs)

    def _may_be_an_alert(self, event: Payload) -> bool:
        """Whether the event is another app's new top-level message.

        Bots answer in threads, so two of them can't loop.
        """
        is_new = event.get("type") == "message" and event.get("subtype") in (None, "bot_message", "file_share")
        by_an_app = event.get("bot_id") not in (None, "", self._me.bot) and event.get("user") != self._me.user
        by_a_signoff = string(child(event, "metadata"), "event_type").startswith("signoff_")
        at_the_top = bool(event.get("ts")) and event.get("thread_ts") in (None, event["ts"])
        return is_new and by_an_app and at_the_top and not by_a_signoff


def _is_from(event: Payload, app: str) -> bool:
    """Whether the event is from this app. An id is never compared with a name, which the sender chooses."""
    profile = child(event, "bot_profile")
    if is_id(app):
        return app in (event.get("bot_id"), event.get("app_id"), profile.get("app_id"), event.get("user"))
    return app.casefold() in (string(event, "username").casefold(), string(profile, "name").casefold())

"""Alerts that other apps post in Slack."""

import asyncio
from collections.abc import Mapping
from weakref import WeakValueDictionary

from agents.attachments import excerpt
from agents.config.triggers import TriggerEntry, is_id
from agents.replies import clean
from agents.secrets import Secrets
from approvals.callers import TRIGGER
from approvals.types import Place
from bot.slack import content
from bot.slack.api import Identity, Payload
from bot.slack.loose import child, joined, string
from bot.triggers import jobs, wording
from storage.firings import Firings
from storage.inbox import NewJob


class Alerts:
    def __init__(self, me: Identity, triggers: Mapping[str, TriggerEntry], firings: Firings, secrets: Secrets) -> None:
        self._me = me
        self._triggers = triggers
        self._firings = firings
        self._secrets = secrets
        self._storing: WeakValueDictionary[tuple[str, str], asyncio.Task[None]] = WeakValueDictionary()

    async def receive(self, body: Payload) -> None:
        """Stores what the event calls for, before Slack is acknowledged. The first trigger that matches has it."""
        event = child(body, "event")
        listening = {
            name: trigger
            for name, trigger in self._triggers.items()
            if trigger.channel == event.get("channel") and any(_is_from(event, app) for app in trigger.apps)
        }
        if not (listening and self._may_be_an_alert(event)):
            return
        whole = clean(joined("\n", [content.as_typed(string(event, "text")), content.extras(event)]))
        said, ts = excerpt(self._secrets.mask(whole), jobs.ROOM), event["ts"]
        fingerprint = jobs.digest(wording.essence(said))
        alert = {fingerprint: jobs.digest(wording.subject(said))}
        if wording.is_resolved(said):  # whatever `match` says, which may be "FIRING"
            self._storing.clear()
            for name in listening:
                await self._firings.resolve(name, alert, float(ts))
        elif name := next((name for name, trigger in listening.items() if trigger.matches(whole)), ""):
            place = Place(id=event["channel"], shared=bool(body.get("is_ext_shared_channel")))
            data = f"The alert that starts this thread:\n{said}"
            firing = jobs.Firing(requester=TRIGGER + name, place=place, ts=ts, data=data)
            # Copies that arrive together share one write, or the last of a storm would be acknowledged too late.
            storing = self._storing.get((name, fingerprint))
            if storing is None or storing.done():
                storing = self._storing[name, fingerprint] = asyncio.create_task(self._fire(name, alert, firing))
            await asyncio.shield(storing)

    async def _fire(self, name: str, alert: Mapping[str, str], firing: jobs.Firing) -> None:
        def job(run: str, _: set[str]) -> NewJob:
            return firing.model_copy(update={"run": run}).job(self._me.team, f"slack:{firing.place.id}:{firing.ts}")

        trigger = self._triggers[name]
        notice = jobs.cap_notice(name, trigger, firing.ts)
        await self._firings.fire(jobs.allowance(name, trigger), alert, float(firing.ts), job, notice)

    def _may_be_an_alert(self, event: Payload) -> bool:
        """Only a new top-level message of another app. Bots answer in threads, so two of them can't loop."""
        is_new = event.get("type") == "message" and event.get("subtype") in (None, "bot_message", "file_share")
        by_an_app = event.get("bot_id") not in (None, "", self._me.bot) and event.get("user") != self._me.user
        by_a_signoff = string(child(event, "metadata"), "event_type").startswith("signoff_")
        at_the_top = bool(event.get("ts")) and event.get("thread_ts") in (None, event["ts"])
        return is_new and by_an_app and at_the_top and not by_a_signoff


def _is_from(event: Payload, app: str) -> bool:
    """An id is never compared with a name, which the sender chooses."""
    profile = child(event, "bot_profile")
    if is_id(app):
        return app in (event.get("bot_id"), event.get("app_id"), profile.get("app_id"), event.get("user"))
    return app.casefold() in (string(event, "username").casefold(), string(profile, "name").casefold())

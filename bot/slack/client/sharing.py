"""Knows which channels are shared with another organisation, and keeps the bot from writing in those not listed."""

import asyncio
import logging
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from bot.slack.client.payload_fields import child, string
from bot.slack.client.web_api import Payload, SlackApi, SlackRefused, SlackUnavailable

log = logging.getLogger(__name__)

MAX_AGE = 30.0
"""Seconds for which a channel's sharing state is cached. Each event from the channel renews it."""
REFUSAL = "shared_channel_not_listed"
HIDDEN = "This message is hidden, because the channel is now shared with another organisation."
_REFRESH_TIMEOUT = 2.0
_WRITES = {"chat.postMessage", "chat.update", "chat.startStream", "chat.appendStream", "files.completeUploadExternal"}
_READ_SCOPES = {"channels:read", "groups:read"}


@dataclass
class _Known:
    shared: bool
    valid_until: float


class Sharing:
    def __init__(self, api: SlackApi, listed: Collection[str]) -> None:
        """`listed` are the ids under `channels` in signoff.yaml."""
        self._api = api
        self._listed = listed
        self._known: dict[str, _Known] = {}
        self._group_dms: set[str] = set()  # never looked up, as the scope for that is optional
        self._look_ups: dict[str, asyncio.Task[None]] = {}

    def note(self, body: Payload) -> None:
        """Records what an event's envelope says about whether its channel is shared."""
        event, shared = child(body, "event"), body.get("is_ext_shared_channel")
        if not (_is_channel(channel := string(event, "channel")) and isinstance(shared, bool)):
            return
        if event.get("channel_type") == "mpim":
            self._group_dms.add(channel)
        if not shared and (known := self._known.get(channel)) and known.shared:
            known.valid_until = 0  # the event may be a late copy, from before the channel was shared
        else:
            self._known[channel] = _Known(shared, time.monotonic() + MAX_AGE)

    async def is_shared(self, channel: str, *, fresh: bool = False) -> bool | None:
        """Whether the channel is shared with another organisation, or None if the app lacks the scope to find out.

        Raises SlackUnavailable only if nothing is cached yet.
        """
        if not _is_channel(channel):
            return False
        known = self._known.get(channel)
        if channel not in self._group_dms and (fresh or not known or known.valid_until < time.monotonic()):
            if channel not in self._look_ups:
                self._look_ups[channel] = task = asyncio.create_task(self._look_up(channel))
                # Retrieves the exception, as nobody may be waiting any more.
                task.add_done_callback(lambda done: done.cancelled() or done.exception())
            await asyncio.shield(self._look_ups[channel])
        return known.shared if (known := self._known.get(channel)) else None

    def is_closed(self, channel: str) -> bool:
        """Whether the channel is known to be shared, and signoff.yaml does not list it."""
        return channel not in self._listed and channel in self._known and self._known[channel].shared

    async def guard(self, method: str, arguments: Payload) -> None:
        """Checks a call before it goes to Slack.

        Raises SlackRefused for a write to a shared channel that is not listed.
        """
        channel = arguments.get("channel") or arguments.get("channel_id") or ""
        writes = method in _WRITES or bool(arguments.get("chunks"))
        if not writes or channel in self._listed or (method, arguments.get("text")) == ("chat.update", HIDDEN):
            return
        if (shared := await self.is_shared(channel)) is None:
            log.error("Can't tell whether %s is shared. Give the app the scopes channels:read and groups:read", channel)
            raise SlackRefused(method, "missing_scope")
        if shared:
            log.warning("%s is shared with another organisation. To post there, list it under `channels`", channel)
            if method == "chat.update":  # or a card would keep its buttons, and a state that is no longer true
                with suppress(SlackRefused):
                    await self._api.call_now(method, channel=channel, ts=arguments["ts"], text=HIDDEN, blocks=[])
            raise SlackRefused(method, REFUSAL)

    async def _look_up(self, channel: str) -> None:
        """Asks Slack whether the channel is shared. If Slack is busy or slow, the cached answer is kept."""
        known = self._known.get(channel)
        try:
            async with asyncio.timeout(_REFRESH_TIMEOUT if known else None):
                call = self._api.call_now if known else self._api.call
                found = await call("conversations.info", channel=channel)
            self._known[channel] = _Known(bool(found["channel"].get("is_ext_shared")), time.monotonic() + MAX_AGE)
        except SlackRefused as refusal:
            if known:
                known.valid_until = time.monotonic() + MAX_AGE if refusal.code == "missing_scope" else 0
            elif refusal.code != "missing_scope":  # the bot can't see it, so Slack will refuse a write and say why
                self._known[channel] = _Known(False, 0)
            elif (await self._api.scopes() or set()) >= _READ_SCOPES:
                self._group_dms.add(channel)
                self._known[channel] = _Known(False, 0)
        except (SlackUnavailable, TimeoutError):
            if not known:
                raise
            known.valid_until = time.monotonic() + _REFRESH_TIMEOUT
        finally:
            del self._look_ups[channel]


def _is_channel(place: str) -> bool:
    """Whether the place is a channel. In a direct message, `people` in signoff.yaml decides who is served."""
    return place.startswith(("C", "G"))

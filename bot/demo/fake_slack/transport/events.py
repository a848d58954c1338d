"""Tells the app what happened, as far as its subscriptions and scopes allow."""

import asyncio
import itertools
import secrets
import time
from collections.abc import Collection

from bot.demo.fake_slack.access.scopes import HISTORY, Scopes
from bot.demo.fake_slack.messages.payloads import message_json, view_json
from bot.demo.fake_slack.options import Features
from bot.demo.fake_slack.transport.event_delivery import EventDelivery
from bot.demo.fake_slack.workspace import APP, BOT_USER, TEAM, Channel, Json, Message, Workspace

Deliveries = list[asyncio.Task[bool]]

_SUBSCRIPTION = {"channel": "message.channels", "group": "message.groups", "im": "message.im", "mpim": "message.mpim"}


class Events:
    def __init__(
        self,
        workspace: Workspace,
        event_delivery: EventDelivery,
        scopes: Scopes,
        features: Features,
        subscribed: Collection[str] | None,
    ) -> None:
        self._workspace = workspace
        self._event_delivery = event_delivery
        self._features = features
        self._scopes = scopes
        self._subscribed = subscribed
        self._mention_first = itertools.cycle((False, True))

    def is_subscribed(self, name: str) -> bool:
        return self._subscribed is None or name in self._subscribed

    def posted(self, message: Message) -> Deliveries:
        body = message_json(message, self._workspace)
        events = [body | {"subtype": "file_share"} if message.files else body, *self._as_mention(message, body)]
        # Slack promises no order for the two copies of a mention, so both orders occur.
        if len(events) > 1 and next(self._mention_first):
            events.reverse()
        deliveries = self._publish(message.channel, events)
        if message.thread_ts and (root := self._workspace.message(message.channel, message.thread_ts)):
            root_body = message_json(root, self._workspace)
            self._publish(
                root.channel, [self._hidden("message_changed", message=root_body, previous_message=root_body)]
            )
        return deliveries

    def edited(self, message: Message, previous: Json) -> Deliveries:
        body = message_json(message, self._workspace)
        change = self._hidden("message_changed", message=body, previous_message=previous)
        return self._publish(message.channel, [change, *self._as_mention(message, body)])

    def deleted(self, message: Message) -> Deliveries:
        previous = message_json(message, self._workspace)
        return self._publish(
            message.channel, [self._hidden("message_deleted", deleted_ts=message.ts, previous_message=previous)]
        )

    def session_stopped(self, channel: str, root_ts: str, user: str, streams: list[Message]) -> Deliveries:
        event = {"type": "agent_session_stopped", "thread_ts": root_ts, "user": user}
        return self._publish(channel, [{**event, "streaming_message_ts": [message.ts for message in streams]}])

    def home_opened(self, user: str, tab: str) -> Deliveries:
        event: Json = {"type": "app_home_opened", "user": user, "tab": tab}
        if tab == "home" and (view := self._workspace.homes.get(user)):
            event["view"] = view_json(view, self._workspace)
        return self._publish(self._workspace.dm_with(user).id, [event])

    def _as_mention(self, message: Message, body: Json) -> list[Json]:
        kind = self._workspace.channels[message.channel].kind
        in_dm = kind == "im" or (kind == "mpim" and not self._features.mentions_in_group_dms)
        return [body | {"type": "app_mention"}] if f"<@{BOT_USER}>" in message.text and not in_dm else []

    def _hidden(self, subtype: str, **fields: object) -> Json:
        return {"type": "message", "subtype": subtype, "hidden": True, "ts": self._workspace.next_ts(), **fields}

    def _publish(self, channel_id: str, events: list[Json]) -> Deliveries:
        channel = self._workspace.channels[channel_id]
        return [
            self._event_delivery.send_event(_callback(event, channel, event.get("ts") or self._workspace.next_ts()))
            for event in events
            if channel.has_bot and self._wanted(event, channel)
        ]

    def _wanted(self, event: Json, channel: Channel) -> bool:
        match event["type"]:
            case "message":
                return self.is_subscribed(_SUBSCRIPTION[channel.kind]) and self._scopes.allow(HISTORY[channel.kind])
            case "app_mention":
                return self.is_subscribed("app_mention") and self._scopes.allow("app_mentions:read")
        return self.is_subscribed(event["type"])


def _callback(event: Json, channel: Channel, ts: str) -> Json:
    event = event | {"channel": channel.id, "event_ts": ts}
    if event["type"] == "message":
        event["channel_type"] = channel.kind
    return {
        "type": "event_callback",
        # In a Slack Connect channel this can name the other side; only `authorizations` is reliable.
        "team_id": event.get("user_team", TEAM),
        "api_app_id": APP,
        "event": event,
        "event_id": f"Ev{secrets.token_hex(5).upper()}",
        "event_time": int(time.time()),
        "authorizations": [
            {
                "enterprise_id": None,
                "team_id": TEAM,
                "user_id": BOT_USER,
                "is_bot": True,
                "is_enterprise_install": False,
            }
        ],
        "is_ext_shared_channel": channel.is_connect,
    }

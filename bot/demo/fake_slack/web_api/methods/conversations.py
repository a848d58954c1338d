"""`conversations.*`: channels, and what was said in them."""

from collections.abc import Sequence
from decimal import Decimal
from typing import TypeVar

from bot.demo.fake_slack.access.scopes import HISTORY, READ
from bot.demo.fake_slack.errors import ApiError
from bot.demo.fake_slack.installation import Installation
from bot.demo.fake_slack.messages.payloads import channel_json, message_json
from bot.demo.fake_slack.web_api.methods.arguments import (
    flag,
    joined_channel,
    number,
    required,
    string,
    visible_channel,
)
from bot.demo.fake_slack.web_api.methods.identity import require_team
from bot.demo.fake_slack.workspace import Channel, Json, Message

T = TypeVar("T")

_KINDS = {"public_channel": "channel", "private_channel": "group", "im": "im", "mpim": "mpim"}
_END_OF_TIME = "9999999999"


def info(app: Installation, args: Json) -> Json:
    channel = visible_channel(app.workspace, required(args, "channel"))
    app.scopes.require(READ[channel.kind])
    return {"channel": channel_json(channel)}


def members(app: Installation, args: Json) -> Json:
    channel = visible_channel(app.workspace, required(args, "channel"))
    app.scopes.require(READ[channel.kind])
    page, cursor = _page([person.id for person in app.workspace.people.values() if channel.includes(person)], args)
    return {"members": list(page), "response_metadata": {"next_cursor": cursor}}


def list_channels(app: Installation, args: Json) -> Json:
    visible = [channel for channel in app.workspace.channels.values() if channel.has_bot or channel.kind == "channel"]
    return _channels(app, visible, args)


def list_joined(app: Installation, args: Json) -> Json:
    """`users.conversations`, which leaves out `is_member`."""
    listing = _channels(app, [channel for channel in app.workspace.channels.values() if channel.has_bot], args)
    for channel in listing["channels"]:
        channel.pop("is_member", None)
    return listing


def _channels(app: Installation, visible: list[Channel], args: Json) -> Json:
    require_team(app, args)
    types = [name.strip() for name in (string(args, "types") or "public_channel").split(",")]
    if not set(types) <= _KINDS.keys():
        raise ApiError("invalid_types")
    kinds = [_KINDS[name] for name in types]
    for kind in kinds:
        app.scopes.require(READ[kind])
    page, cursor = _page([channel for channel in visible if channel.kind in kinds], args)
    return {"channels": [channel_json(channel) for channel in page], "response_metadata": {"next_cursor": cursor}}


def history(app: Installation, args: Json) -> Json:
    """`conversations.history`: a channel's messages, newest first."""
    channel = _readable_channel(app, args)
    page, cursor = _page(_in_range(app.workspace.history(channel.id), args)[::-1], args)
    return _listing(app, page, cursor, args)


def replies(app: Installation, args: Json) -> Json:
    """`conversations.replies`: a thread, oldest first. Its root leads every page, whatever the range."""
    channel = _readable_channel(app, args)
    if not (root := app.workspace.message(channel.id, required(args, "ts"))):
        raise ApiError("thread_not_found")
    page, cursor = _page(_in_range(app.workspace.replies(channel.id, root.ts), args), args)
    return _listing(app, [root, *page], cursor, args)


def _readable_channel(app: Installation, args: Json) -> Channel:
    channel = joined_channel(app.workspace, required(args, "channel"))
    app.scopes.require(HISTORY[channel.kind])
    return channel


def _in_range(messages: list[Message], args: Json) -> list[Message]:
    oldest = number(args, "oldest", default=0, error="invalid_ts_oldest")
    latest = number(args, "latest", default=_END_OF_TIME, error="invalid_ts_latest")
    ends = (oldest, latest) if flag(args, "inclusive") else ()
    return [message for message in messages if oldest < Decimal(message.ts) < latest or Decimal(message.ts) in ends]


def _page(items: Sequence[T], args: Json) -> tuple[Sequence[T], str]:
    start = int(number(args, "cursor", default=0, error="invalid_cursor"))
    end = start + min(int(number(args, "limit", default=100, error="invalid_limit")) or 100, 1000)
    return items[start:end], str(end) if end < len(items) else ""


def _listing(app: Installation, messages: Sequence[Message], cursor: str, args: Json) -> Json:
    with_metadata = flag(args, "include_all_metadata")
    listing = [message_json(message, app.workspace, with_metadata=with_metadata) for message in messages]
    return {"messages": listing, "has_more": bool(cursor)} | (
        {"response_metadata": {"next_cursor": cursor}} if cursor else {}
    )

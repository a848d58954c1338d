"""`chat.startStream`, `.appendStream` and `.stopStream`."""

from bot.demo.fake_slack.content import Stream
from bot.demo.fake_slack.errors import ApiError
from bot.demo.fake_slack.installation import Installation
from bot.demo.fake_slack.messages import chunks, limits
from bot.demo.fake_slack.messages.payloads import message_json
from bot.demo.fake_slack.web_api.methods.arguments import existing_message, joined_channel, required, string
from bot.demo.fake_slack.web_api.methods.chat import attach_metadata
from bot.demo.fake_slack.web_api.methods.sessions import refusal_of_sessions, status_named
from bot.demo.fake_slack.workspace import BOT_USER, Json, Message, Workspace


def start(app: Installation, args: Json) -> Json:
    """`chat.startStream`. Metadata is not an argument here, so any that is sent is lost."""
    if not app.features.streaming:
        raise ApiError("feature_disabled")
    channel = joined_channel(app.workspace, required(args, "channel"))
    if not (parent := app.workspace.message(channel.id, required(args, "thread_ts"))):
        raise ApiError("invalid_thread_ts")
    if channel.kind != "im":
        _check_recipient(app.workspace, args)
    if (display := string(args, "task_display_mode")) not in ("", "timeline", "plan"):
        raise ApiError("invalid_arguments", "task_display_mode must be timeline or plan")
    empty = Stream(display="plan" if display == "plan" else "timeline")
    stream = chunks.extended(empty, args, app.features.stream_bytes)
    message = Message(channel.id, app.workspace.next_ts(), BOT_USER, "", thread_ts=parent.root_ts)
    app.activity.start_stream(message, stream)
    _set_status(app, message, "processing")
    app.events.posted(message)
    return {"channel": message.channel, "ts": message.ts}


def append(app: Installation, args: Json) -> Json:
    message, stream = _live(app.workspace, args)
    if not args.get("markdown_text") and not args.get("chunks"):
        raise ApiError("invalid_arguments", "must provide markdown_text or chunks")
    app.activity.show_stream(message, chunks.extended(stream, args, app.features.stream_bytes))
    return {"channel": message.channel, "ts": message.ts}


def stop(app: Installation, args: Json) -> Json:
    """`chat.stopStream`. A refused call leaves the stream live."""
    message, stream = _live(app.workspace, args)
    status = status_named(string(args, "session_status") or "active")
    stream = chunks.extended(stream, args, app.features.stream_bytes)
    stream.parts += limits.accept_blocks(args.get("blocks", []))
    previous = message_json(message, app.workspace)
    app.activity.show_stream(message, stream)
    app.activity.end_stream(message, "stopped")
    warning = attach_metadata(message, args)
    _set_status(app, message, status)
    app.events.edited(message, previous)
    return {"channel": message.channel, "ts": message.ts, "message": message_json(message, app.workspace), **warning}


def _check_recipient(workspace: Workspace, args: Json) -> None:
    if not (team := string(args, "recipient_team_id")):
        raise ApiError("missing_recipient_team_id")
    if not (user := string(args, "recipient_user_id")):
        raise ApiError("missing_recipient_user_id")
    if user not in workspace.people or workspace.people[user].team != team:
        raise ApiError("user_not_found", "recipient_team_id must be the recipient's own team")


def _live(workspace: Workspace, args: Json) -> tuple[Message, Stream]:
    message = existing_message(workspace, args)
    if not message.is_from_bot:
        raise ApiError("message_not_owned_by_app")
    if message.stream and message.stream.state == "stopped_by_user":
        raise ApiError("stopped_by_user")
    if not message.stream or not message.streaming:
        raise ApiError("message_not_in_streaming_state")
    return message, message.stream


def _set_status(app: Installation, message: Message, status: str) -> None:
    if not refusal_of_sessions(app):
        app.activity.set_status(message.channel, message.root_ts, status)

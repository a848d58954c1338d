"""The workspace's objects as Slack writes them in JSON."""

import json
import uuid
from pathlib import PurePosixPath
from urllib.parse import quote

from bot.demo.fake_slack.content import File, Task
from bot.demo.fake_slack.workspace import APP, BOT_ID, TEAM, Channel, Json, Message, Person, View, Workspace


def message_json(message: Message, workspace: Workspace, *, with_metadata: bool = True) -> Json:
    if message.is_tombstone:
        remains = {"type": "message", "subtype": "tombstone", "hidden": True, "user": "USLACKBOT"}
        return remains | {"ts": message.ts, "text": message.text} | _thread_fields(message, workspace)
    author = workspace.people[message.user]
    team = author.team
    body: Json = {"type": "message", "ts": message.ts, "text": message.text, **_sender_fields(message, author)}
    if workspace.channels[message.channel].is_connect:
        body |= {"user_team": team, "source_team": team}
    if blocks := [*map(_task_card, message.tasks), *message.blocks]:
        body["blocks"] = blocks
    if message.attachments:
        body["attachments"] = message.attachments
    if message.files:
        is_connect = workspace.channels[message.channel].is_connect
        body["files"] = [_file_stub(file) if is_connect else file_json(file, workspace) for file in message.files]
        body |= {"upload": False, "display_as_bot": False}
    if message.metadata and with_metadata:
        body["metadata"] = message.metadata
    if message.edited_ts:
        body["edited"] = {"user": BOT_ID if message.is_from_bot else message.user, "ts": message.edited_ts}
    return dict(json.loads(json.dumps(body | _thread_fields(message, workspace))))  # a quick deep copy


def permalink(message: Message, workspace: Workspace) -> str:
    link = f"{workspace.url}/archives/{message.channel}/p{message.ts.replace('.', '')}"
    return f"{link}?thread_ts={message.thread_ts}&cid={message.channel}" if message.thread_ts else link


def _sender_fields(message: Message, author: Person) -> Json:
    sender = {"user": author.id, "team": author.team}
    if not author.is_bot:
        return sender | {"client_msg_id": str(uuid.uuid5(uuid.NAMESPACE_OID, message.channel + message.ts))}
    bot_id, app_id = (BOT_ID, APP) if message.is_from_bot else (f"B{author.id[1:]}", f"A{author.id[1:]}")
    if message.is_legacy:
        return {"subtype": "bot_message", "bot_id": bot_id, "username": author.name}
    profile = {"id": bot_id, "app_id": app_id, "user_id": author.id, "name": author.name, "team_id": author.team}
    return {**sender, "bot_id": bot_id, "app_id": app_id, "bot_profile": profile}


def _task_card(task: Task) -> Json:
    return {"type": "task_card", "block_id": task.id, "task_id": task.id, "title": task.title, "status": task.status}


def _thread_fields(message: Message, workspace: Workspace) -> Json:
    if message.thread_ts:
        root = workspace.message(message.channel, message.thread_ts)
        return {"thread_ts": message.thread_ts} | ({"parent_user_id": root.user} if root else {})
    if replies := workspace.replies(message.channel, message.ts):
        users = list(dict.fromkeys(reply.user for reply in replies))
        return {
            "thread_ts": message.ts,
            "reply_count": len(replies),
            "reply_users": users,
            "latest_reply": replies[-1].ts,
        }
    return {}


def file_json(file: File, workspace: Workspace) -> Json:
    folder, name = f"{workspace.url}/files-pri/{TEAM}-{file.id}", quote(file.name, safe="", errors="replace")
    extension = PurePosixPath(file.name).suffix.removeprefix(".").lower()
    return _file_stub(file) | {
        "name": file.name,
        "title": file.title,
        "mimetype": file.mimetype,
        "filetype": "text" if file.mimetype == "text/plain" else extension or "binary",
        "user_team": workspace.people[file.user].team,
        "size": len(file.content),
        "mode": "hosted",
        "is_external": False,
        "url_private": f"{folder}/{name}",
        "url_private_download": f"{folder}/download/{name}",
        "file_access": "visible",
        **file.details,
    }


def _file_stub(file: File) -> Json:
    """All that a message in a Slack Connect channel tells of a file."""
    return {
        "id": file.id,
        "created": file.created,
        "timestamp": file.created,
        "user": file.user,
        "mode": "file_access",
        "file_access": "check_file_info",
    }


def person_json(person: Person) -> Json:
    return {
        "id": person.id,
        "team_id": person.team,
        "name": person.handle,
        "real_name": person.name,
        "deleted": person.is_deactivated,
        "tz": person.timezone,
        "is_bot": person.is_bot,
        "is_restricted": person.is_guest,
        "is_ultra_restricted": False,
        "profile": {"real_name": person.name, "display_name": person.name, "title": person.title, "team": person.team},
    }


def channel_json(channel: Channel) -> Json:
    if channel.kind == "im":
        return {"id": channel.id, "is_im": True, "is_archived": False, "user": next(iter(channel.members))}
    return {
        "id": channel.id,
        "name": channel.name,
        "is_channel": True,
        "is_im": False,
        "is_mpim": channel.kind == "mpim",
        "is_archived": False,
        "is_private": channel.kind != "channel",
        "is_member": channel.has_bot,
        "is_shared": channel.is_connect,
        "is_ext_shared": channel.is_connect,
        "topic": {"value": channel.topic},
    }


def view_json(view: View, workspace: Workspace, values: Json | None = None) -> Json:
    return {
        "private_metadata": "",
        "callback_id": "",
        "external_id": "",
        **view.body,
        "id": view.id,
        "hash": view.hash,
        "state": {"values": values or {}},
        "root_view_id": view.id,
        "previous_view_id": None,
        "team_id": workspace.people[view.user].team,
        "app_id": APP,
        "app_installed_team_id": TEAM,
        "bot_id": BOT_ID,
    }


def interaction_json(kind: str, person: Person, **fields: object) -> Json:
    """The common fields of an interaction. `team` is the person's own, so an outsider's is not the installation's."""
    return {
        "type": kind,
        "api_app_id": APP,
        "team": {"id": person.team, "domain": "sandbox"},
        "user": {"id": person.id, "username": person.handle, "name": person.handle, "team_id": person.team},
        "enterprise": None,
        "is_enterprise_install": False,
        **fields,
    }

"""Lays out streams and attachments as blocks, so that the page's script has one kind of thing to draw."""

import re
from dataclasses import asdict
from itertools import groupby

from bot.demo.fake_slack.content import Stream, Task
from bot.demo.fake_slack.workspace import Json, Message

_COLOURS = {"good": "#2eb886", "warning": "#daa038", "danger": "#d01a52"}


def blocks_of(message: Message) -> list[Json]:
    """A message as blocks. Besides Slack's own kinds of block, there are `tasks` and `attachment`."""
    blocks = _streamed(message.stream) if message.stream else message.blocks or _section(message.text)
    return [*blocks, *(block for attachment in message.attachments for block in _attachment(attachment))]


def _streamed(stream: Stream) -> list[Json]:
    """A stream as blocks.

    A timeline keeps tasks where they arrived among the text, and a plan gathers them at the top.
    """
    parts = stream.parts
    if stream.display == "plan":
        parts = [*stream.tasks, *filter(None, [stream.markdown]), *stream.blocks]
    blocks: list[Json] = []
    title = stream.plan
    for are_tasks, run in groupby(parts, key=lambda part: isinstance(part, Task)):
        if are_tasks:
            tasks = [asdict(task) for task in run if isinstance(task, Task)]
            blocks.append({"type": "tasks", "title": title, "tasks": tasks})
            title = ""
        else:
            blocks += [part if isinstance(part, dict) else {"type": "markdown", "text": part} for part in run]
    return blocks


def _attachment(attachment: Json) -> list[Json]:
    blocks = attachment.get("blocks", [])
    if [block["type"] for block in blocks] == ["table"]:
        return list(blocks)
    shared = [block for each in attachment.get("message_blocks", []) for block in each["message"]["blocks"]]
    fields = [_mrkdwn(f"*{each.get('title', '')}*\n{each.get('value', '')}") for each in attachment.get("fields", [])]
    body = [
        *(shared or _section(attachment.get("text"))),
        *([{"type": "section", "fields": fields}] if fields else []),
        *blocks,
    ]
    title = attachment.get("title")
    if title and (link := attachment.get("title_link")):
        title = f"<{link}|{title}>"
    framed = {
        "type": "attachment",
        "colour": _colour(attachment.get("color", "")),
        "author": attachment.get("author_name"),
        "authorId": attachment.get("author_id"),
        "title": _mrkdwn(title) if title else None,
        "blocks": body if body or title else _section(attachment.get("fallback")),
        "footer": _footer(attachment),
    }
    return [*_section(attachment.get("pretext")), framed]


def _footer(attachment: Json) -> Json | None:
    if attachment.get("is_share"):
        return _mrkdwn(f"Forwarded · <{attachment.get('from_url', '')}|View message>")
    return _mrkdwn(attachment["footer"]) if attachment.get("footer") else None


def _colour(written: str) -> str | None:
    digits = re.fullmatch(r"#?([0-9a-fA-F]{6})", written)
    return f"#{digits[1]}" if digits else _COLOURS.get(written)


def _section(text: str | None) -> list[Json]:
    return [{"type": "section", "text": _mrkdwn(text)}] if text else []


def _mrkdwn(text: str) -> Json:
    return {"type": "mrkdwn", "text": text, "verbatim": True}

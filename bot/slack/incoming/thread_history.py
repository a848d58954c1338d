"""Reads what was said in a thread since the bot last looked."""

import logging
from collections import deque
from dataclasses import dataclass, field

from agents.secrets import Secrets
from agents.text import clean
from agents.turn.attachments import Excerpt, TextEnds
from bot.slack.client.files import FileRef
from bot.slack.client.threads import read
from bot.slack.client.web_api import Payload, SlackRefused
from bot.slack.client.workspace import Workspace
from bot.slack.incoming import content
from bot.slack.incoming.message import FROM_A_PERSON, Incoming, files_in

log = logging.getLogger(__name__)

MAX_MESSAGES = 50
MAX_MESSAGE_LENGTH = 4_000
MAX_CONTEXT_CHARS = 16_000


@dataclass
class Unseen:
    text: str = ""
    people: set[str] = field(default_factory=set)
    files: list[FileRef] = field(default_factory=list)
    complete: bool = True
    """False if the thread could not be read, so that nobody knows who is in it."""
    notice: str = ""
    """A notice for the thread about what was left out."""
    own_words: list[str] = field(default_factory=list)
    """What the author of the new message typed in the messages that `text` shows."""
    by_others: list[str] = field(default_factory=list)
    """The rest of those messages."""


async def unseen(slack: Workspace, message: Incoming, seen: str | None, secrets: Secrets) -> Unseen:
    """What came between `seen` and the message: the thread's first message, and as many of the latest as fit."""
    if message.starts_thread or (message.place.dm and seen):  # in a DM, the agent has already been given every message
        return Unseen()
    if float(seen or 0) >= float(message.ts):  # the message came late, and the agent has already seen newer ones
        return Unseen()
    root: list[Payload] = []
    found, latest, count = Unseen(), deque[Payload](maxlen=MAX_MESSAGES), 0
    try:
        async for each in read(slack.api, message.place.id, message.thread_ts, oldest=seen, latest=message.ts):
            is_root, ours = each["ts"] == message.thread_ts, each.get("bot_id") == slack.me.bot
            wanted = each.get("subtype") in (*FROM_A_PERSON, "bot_message") and not (ours and seen)
            if not wanted or not float(seen or 0) < float(each["ts"]) < float(message.ts) or (is_root and root):
                continue
            if not each.get("bot_id") and each.get("user"):
                found.people.add(each["user"])
            (root if is_root else latest).append(each)
            count += 1
    except SlackRefused as refusal:
        log.warning("The thread could not be read. %s", refusal)
        problem = "The earlier messages of this thread could not be read."
        return Unseen(problem, complete=False, notice=f"{problem} Slack said {refusal.code}.")
    found.files = [file for each in (*root, *latest) for file in files_in(each)]
    if count:
        found.text, found.notice, shown = await _transcript(slack, secrets, root, list(latest), count)
        for each, line in shown:
            if each.get("user") == message.user and not (each.get("bot_id") or line.figures):
                found.own_words.append(clean(secrets.mask(content.typed_text(each))))
                found.by_others += [secrets.mask(content.extras(each))[:MAX_MESSAGE_LENGTH]]
            else:
                found.by_others.append(line.text)
    return found


async def _transcript(
    slack: Workspace, secrets: Secrets, root: list[Payload], latest: list[Payload], count: int
) -> tuple[str, str, list[tuple[Payload, Excerpt]]]:
    """The text for the model, a notice for the thread if any of it was cut, and each message in it with its line."""
    opening = [await _line(slack, secrets, each) for each in root]
    lines: list[Excerpt] = []
    for each in reversed(latest):
        line = await _line(slack, secrets, each)
        if sum(len(kept.text) for kept in [*opening, *lines, line]) > MAX_CONTEXT_CHARS:
            break
        lines.insert(0, line)
    gap, cuts, shown = [], [], len(opening) + len(lines)
    if shown < count:
        gap = [Excerpt(f"[{count - shown} messages are left out here.]")]
        which = f"{'the first and ' * len(opening)}the latest {len(lines)}"
        cuts.append(f"This thread is too long for me, so I read only {shown} of {count:,} earlier messages: {which}.")
    cuts += [f"Of a long earlier message I read only {each.figures}." for each in (*opening, *lines) if each.figures]
    text = "\n".join(["Earlier in this thread:", *(each.text for each in (*opening, *gap, *lines))])
    return (
        text,
        " ".join(cuts),
        list(zip([*root, *latest[len(latest) - len(lines) :]], [*opening, *lines], strict=True)),
    )


async def _line(slack: Workspace, secrets: Secrets, message: Payload) -> Excerpt:
    if message.get("bot_id"):
        app = message.get("username") or (message.get("bot_profile") or {}).get("name") or "An app"
        speaker = "You" if message["bot_id"] == slack.me.bot else f"{app} (app)"
    else:
        speaker = await slack.directory.name(message["user"]) if message.get("user") else "Someone"
    files = [f"[attached {file.name}]" for file in FileRef.of(message)]
    said = "\n".join(filter(None, [content.typed_text(message), content.extras(message), *files]))
    cut = TextEnds.of(secrets.mask(said), MAX_MESSAGE_LENGTH).excerpt(MAX_MESSAGE_LENGTH)
    # Indented, so that no line of it can pass for another speaker's.
    return Excerpt(clean(f"{speaker}: " + cut.text.replace("\n", "\n    ")), cut.figures)

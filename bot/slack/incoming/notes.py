"""Lets people list and delete an agent's notes, with no model in between."""

import re

from agents.builtin_tools.memory import Memory
from agents.config.loader import Config
from agents.turn.unseen_links import unlinked
from bot.slack.incoming.message import Incoming

_FORGET = re.compile(r"(?:forget|delete) note #?(\d{1,12})\.?", re.IGNORECASE)


async def about_notes(message: Incoming, config: Config, memory: Memory) -> str | None:
    """The answer to a command that lists or deletes notes. None for any other message."""
    if not any(agent.memory for agent in config.file.agents.values()):
        return None
    if message.is_just("notes") or message.is_just("list notes"):
        lines = [
            f"- Note {note.id}: {unlinked(note.text) if note.untrusted else note.text}"
            for note in await memory.notes(message.place, message.user)
        ]
        return "\n".join([*lines, "", 'Say "forget note N" to delete one.']) if lines else "I have no notes here."
    if found := _FORGET.fullmatch(message.text):
        if message.late:
            return f"I was offline when you sent this, so I kept note {found[1]}. Say it again to delete it."
        deleted = await memory.forget(message.place, message.user, int(found[1]))
        return f"Deleted note {found[1]}." if deleted else f"There is no note {found[1]} here."
    return None

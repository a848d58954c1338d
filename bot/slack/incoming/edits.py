"""Tells the conversations that have read a person's message that it was edited or deleted."""

import time
from dataclasses import asdict

from agents.secrets import Secrets
from agents.text import clean
from approvals.evidence.message_edits import MessageEdit, latest_edits
from bot.slack.client.payload_fields import child, string
from bot.slack.client.threads import Thread
from bot.slack.client.web_api import Payload
from bot.slack.client.workspace import Workspace
from bot.slack.incoming import content
from bot.slack.incoming.message import timestamp_in
from bot.slack.incoming.thread_state import ThreadState
from storage.conversations import message_edits
from storage.database import Transaction


async def record_edit(slack: Workspace, secrets: Secrets, event: Payload) -> None:
    """Stores the edit that the event reports. Nothing is kept of a message that no agent was given."""
    previous = child(event, "previous_message")
    before, after = (clean(secrets.mask(content.typed_text(each))) for each in (previous, child(event, "message")))
    author, ts = clean(string(previous, "user")), timestamp_in(previous, "ts")
    if before == after or not (before and author and ts) or author == slack.me.user:
        return
    edit = MessageEdit(author, float(timestamp_in(event, "ts") or time.time()), before, after)
    thread = Thread(slack.me.team, clean(string(event, "channel")), timestamp_in(previous, "thread_ts") or ts)
    async with slack.outbox.database.transaction() as tx:
        readers = await _readers(tx, thread, author, float(ts), dm=event.get("channel_type") == "im")
        for conversation, stored in (await message_edits.locked(tx, readers) if readers else {}).items():
            edits = latest_edits([*(MessageEdit(**each) for each in stored), edit])
            await message_edits.replace(tx, conversation, [*map(asdict, edits)])


async def _readers(tx: Transaction, thread: Thread, author: str, sent_at: float, *, dm: bool) -> set[str]:
    """The thread's conversation if it has read the message, and the DM's later ones that began from its history."""
    stored = await message_edits.states(tx, thread.conversation, later_in=thread.channel if dm else None)
    states = {conversation: state.read(ThreadState) for conversation, state in stored.items()}
    if (own := states.get(thread.conversation)) is None:
        return set()
    was_read = author in own.people and float(own.seen or 0) >= sent_at
    if not (was_read or await message_edits.has_begun(tx, thread.conversation, author, sent_at)):
        return set()
    readers = {thread.conversation}
    for conversation, state in states.items():
        if state.continues in readers:
            readers.add(conversation)
    return readers

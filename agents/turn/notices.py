"""Tells the people in a conversation what the model can't, such as that a result was truncated."""

import hashlib

from agents.turn.events import Context, FileShared


async def notify(context: Context, text: str) -> None:
    """Queues a notice for the conversation's frontend. The same text is told only once in a turn."""
    await context.files.add_notice(hashlib.sha256(f"{context.turn.id} {text}".encode()).hexdigest()[:32], text)
    context.report(FileShared())

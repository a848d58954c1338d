"""Keeps a conversation within the model's window: older messages become a summary, and recent ones stay."""

import asyncio
import json
import secrets
from collections.abc import Sequence
from contextlib import suppress

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage

from agents.files.store import NoRoom
from agents.graph import history, provenance
from agents.models.errors import OverBudget, TooLong
from agents.models.model import Model
from agents.turn import prompts
from agents.turn.attachments import excerpt
from agents.turn.events import Context
from agents.turn.model_types import PROVIDER_DATA
from agents.turn.notices import notify
from approvals.evidence.passages import Passage, limited
from storage.conversations.files import File

MAX_PARTS = 6
_SMALLEST_PART = 1_000
_HEADING = 200
"""Characters, enough for the line that names a message's speaker and time."""


def size(messages: Sequence[AnyMessage]) -> int:
    """The size of the messages in bytes. A token is about four bytes in any script."""
    return sum(len(_written(message).encode()) for message in messages)


async def condensed(messages: Sequence[AnyMessage], max_bytes: int, model: Model, context: Context) -> list[AnyMessage]:
    """A history well within `max_bytes`, in which every call still has its result. Raises ModelFailed."""
    start = _start_of_recent(messages, max_bytes // 4)
    older, recent = messages[:start], list(messages[start:])
    # The request that is being worked on stays, and word for word unless it alone is too large.
    recent[:0] = [message for message in older if message.id == context.turn.id]
    recent = await _shortened(recent, max_bytes, context)
    if not older:
        return recent
    transcript = "\n\n".join(map(_written, older))
    summary = await _summarise(transcript, max_bytes, model, context)
    where = ""
    if context.has_files:
        with suppress(NoRoom):
            saved = File("/history/earlier.txt", "text/plain", transcript.encode())
            where = f" Read {await context.files.write(saved, keep_existing=True)} for the messages themselves."
    text = f"Earlier messages were replaced by this summary.{where}\n{prompts.as_data('summary', summary)}"
    replaced = provenance.passages_of([message for message in older if message.id != context.turn.id])
    kept = await asyncio.to_thread(limited, replaced, "\n".join([summary, *map(_written, recent)]))
    kept += [Passage("wrote_file")] if where else []  # the transcript has the model's own words
    return [provenance.labelled(HumanMessage(text, id=f"summary:{secrets.token_hex(6)}"), kept), *recent]


def _start_of_recent(messages: Sequence[AnyMessage], max_bytes: int) -> int:
    start = len(messages)
    for position in reversed(range(len(messages))):
        max_bytes -= size(messages[position : position + 1])
        if max_bytes < 0 and start < len(messages):
            break
        if not isinstance(messages[position], ToolMessage):
            start = position
    return start


async def _summarise(transcript: str, max_bytes: int, model: Model, context: Context) -> str:
    """Summarises the transcript a part at a time, since the whole may be more than the model can read."""
    part = max_bytes * 3 // 4
    summary, rest = "", excerpt(transcript, part * MAX_PARTS)
    while rest:
        so_far = [prompts.as_data("summary so far", excerpt(summary, part // 4))] if summary else []
        text = "\n".join([*so_far, prompts.as_data("conversation", rest[:part]), "Write the summary now."])
        try:
            reply = await model.ask([SystemMessage(prompts.SUMMARISE), HumanMessage(text)], [], context, quiet=True)
        except OverBudget:
            if not summary:
                raise
            # Or each later turn would spend its budget on the same parts, and never get to an answer.
            return f"{excerpt(summary, max_bytes // 6)}\n\nWhat followed, word for word:\n{rest}"
        except TooLong:
            if (part := part // 2) < _SMALLEST_PART:
                raise
            rest = excerpt(rest, part * MAX_PARTS)
        else:
            summary, rest = reply.text, rest[part:]
    return excerpt(summary, max_bytes // 6)


async def _shortened(recent: Sequence[AnyMessage], max_bytes: int, context: Context) -> list[AnyMessage]:
    """Truncates the recent messages: the request to half of the limit, the rest to a quarter. People are told."""
    others = [each for each in recent if each.id != context.turn.id]
    share = max(max_bytes // (4 * len(others)), 200) if size(others) > max_bytes // 4 else max_bytes
    shortened = [_request(each, max_bytes // 2) if each.id == context.turn.id else _cut(each, share) for each in recent]
    for whole, kept in zip(recent, shortened, strict=True):
        if kept is not whole and not isinstance(whole, AIMessage):
            what = f"The result of `{whole.name}`" if isinstance(whole, ToolMessage) else "An earlier message"
            what = "The request, with what came with it," if whole.id == context.turn.id else what
            await notify(
                context,
                f"{what} is too long for the room that the model has, so I cut it: the model sees "
                f"{len(kept.text):,} of its {len(whole.text):,} characters.",
            )
    return shortened


def _request(message: AnyMessage, max_bytes: int) -> AnyMessage:
    """Truncates a request, cutting its attachments and context before the speaker's own words."""
    text, words = str(message.text), len(history.words_of(message)) + _HEADING
    if max_bytes < words + 200 or len(text) <= max_bytes:
        return _cut(message, max_bytes)
    return message.model_copy(update={"content": excerpt(text[:-words], max_bytes - words) + text[-words:]})


def _cut(message: AnyMessage, max_bytes: int) -> AnyMessage:
    if len(shorter := excerpt(message.text, max_bytes)) >= len(message.text):
        return message
    metadata = {key: value for key, value in message.response_metadata.items() if key != PROVIDER_DATA}
    return message.model_copy(update={"content": shorter, "response_metadata": metadata})


def _written(message: AnyMessage) -> str:
    if isinstance(message, AIMessage):
        calls = [
            f"\ncalls {call['name']} {json.dumps(call['args'], ensure_ascii=False)}" for call in message.tool_calls
        ]
        return f"assistant: {message.text}{''.join(calls)}"
    return f"{'result' if isinstance(message, ToolMessage) else 'user'}: {message.text}"

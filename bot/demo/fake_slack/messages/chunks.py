"""What a streaming call may carry, and what it makes of the message so far."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationError

from bot.demo.fake_slack.content import Part, Stream, Task, TaskStatus
from bot.demo.fake_slack.errors import ApiError
from bot.demo.fake_slack.messages import limits
from bot.demo.fake_slack.messages.blockkit import NonEmpty, Piece
from bot.demo.fake_slack.messages.text import readable_blocks
from bot.demo.fake_slack.workspace import Json

TASKS_IN_A_MESSAGE = 50

Short = Annotated[str, Field(max_length=256)]


class MarkdownText(Piece):
    type: Literal["markdown_text"]
    text: str


class Source(Piece):
    type: Literal["url"]
    url: NonEmpty
    text: NonEmpty


class TaskUpdate(Piece):
    type: Literal["task_update"]
    id: Annotated[Short, Field(min_length=1)]
    title: Annotated[Short, Field(min_length=1)]
    status: TaskStatus
    details: Short = ""
    output: Short = ""
    sources: list[Source] = []


class PlanUpdate(Piece):
    type: Literal["plan_update"]
    title: Annotated[Short, Field(min_length=1)]


class Blocks(Piece):
    type: Literal["blocks"]
    blocks: list[Any]


Chunk = MarkdownText | TaskUpdate | PlanUpdate | Blocks
_CHUNKS = TypeAdapter(list[Annotated[Chunk, Field(discriminator="type")]])


def extended(stream: Stream, args: Json, most_bytes: int) -> Stream:
    """A copy of the stream with the call's content added. A call is taken whole or not at all."""
    stream = replace(stream, parts=list(stream.parts))
    chunks = _chunks(stream, args)
    if sum(len(chunk.text) for chunk in chunks if isinstance(chunk, MarkdownText)) > limits.MARKDOWN_TEXT:
        raise ApiError("msg_too_long")
    for chunk in chunks:
        match chunk:
            case MarkdownText():
                _add_text(stream.parts, chunk.text)
            case TaskUpdate():
                _merge_task(stream.parts, chunk)
            case PlanUpdate():
                stream.plan = chunk.title
            case Blocks():
                stream.parts += limits.accept_blocks(chunk.blocks)
    if len(stream.tasks) > TASKS_IN_A_MESSAGE:
        raise ApiError("msg_blocks_too_many")
    if len(all_words(stream).encode(errors="replace")) > most_bytes:
        raise ApiError("msg_too_long")
    return stream


def all_words(stream: Stream) -> str:
    words = (stream.markdown, stream.plan, *(task.text for task in stream.tasks), readable_blocks(stream.blocks))
    return "\n".join(filter(None, words))


def _chunks(stream: Stream, args: Json) -> list[Chunk]:
    """Reads either way of sending content, and holds the stream to it."""
    text, chunks = args.get("markdown_text"), args.get("chunks")
    if text and chunks:
        raise ApiError("cannot_provide_both_markdown_text_and_chunks")
    if not text and not chunks:
        return []
    mode: Literal["markdown_text", "chunks"] = "chunks" if chunks else "markdown_text"
    if stream.mode not in (None, mode):
        raise ApiError("streaming_mode_mismatch")
    stream.mode = mode
    try:
        return _CHUNKS.validate_python(chunks or [{"type": "markdown_text", "text": text}])
    except ValidationError as error:
        raise ApiError("invalid_chunks" if chunks else "invalid_arguments", *limits.problems(error)) from None


def _add_text(parts: list[Part], text: str) -> None:
    if parts and isinstance(parts[-1], str):
        parts[-1] += text
    elif text:
        parts.append(text)


def _merge_task(parts: list[Part], update: TaskUpdate) -> None:
    """Title and status are replaced, but details and output are appended."""
    for index, part in enumerate(parts):
        if isinstance(part, Task) and part.id == update.id:
            details, output = part.details + update.details, part.output + update.output
            parts[index] = Task(update.id, update.title, update.status, details, output)
            return
    parts.append(Task(update.id, update.title, update.status, update.details, update.output))

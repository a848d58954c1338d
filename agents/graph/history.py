"""The conversation as the model reads it."""

import re
from base64 import b64encode
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage

from agents.files.store import ConversationFiles
from agents.graph import provenance
from agents.text import clean
from agents.turn.attachments import MAX_IMAGES
from agents.turn.events import Message
from agents.turn.prompts import as_data, time_for
from storage.conversations.files import File

_HEADING = re.compile(r"^\[[^\[\]\n]* UTC\]\n", re.MULTILINE)
NO_RESULT = "No result was recorded for this call. Do not assume that it ran, or that it did not."


def spoken(message: Message) -> HumanMessage:
    """A person's message for the model. Speaker and date go here so that the system prompt stays cacheable."""
    person = message.turn.requester
    name = " ".join(person.name.replace("[", "(").replace("]", ")").split())
    said = f"[{name} ({person.id}), {time_for(person, message.sent_at)}]\n{message.text}"
    context = [as_data("context", message.context)] if message.context else []
    text = clean("\n".join([*context, *message.attached.texts, said]))
    request = HumanMessage(text, id=message.turn.id, response_metadata={"images": message.attached.images})
    return provenance.labelled(request, provenance.of_message(message))


def words_of(message: AnyMessage) -> str:
    """What the speaker of a `spoken` message wrote."""
    return _HEADING.split(message.text)[-1].strip()


async def with_images(messages: Sequence[AnyMessage], files: ConversationFiles) -> list[AnyMessage]:
    """The messages with their images loaded. A stored message holds only paths, to keep checkpoints small."""
    shown, images_left = list(messages), MAX_IMAGES
    for position in reversed(range(len(shown))):
        if paths := _image_paths(shown[position : position + 1]):
            gone, kept = paths[: max(len(paths) - images_left, 0)], paths[max(len(paths) - images_left, 0) :]
            images_left -= len(kept)
            text = "".join(f"[The image {path} is no longer shown to you.]\n" for path in gone) + shown[position].text
            images = [_image(file) for path in kept if (file := await files.read(path))]
            shown[position] = HumanMessage([{"type": "text", "text": text}, *images] if images else text)
    return shown


def images_pushed_out(messages: Sequence[AnyMessage]) -> list[str]:
    """The paths of the earlier images that the last message's images have pushed over the limit."""
    latest = _image_paths(messages)[-MAX_IMAGES:]
    return [path for path in _image_paths(messages[:-1])[-MAX_IMAGES:] if path not in latest]


def _image_paths(messages: Sequence[AnyMessage]) -> list[str]:
    return [path for message in messages for path in message.response_metadata.get("images", [])]


def _image(file: File) -> dict[str, Any]:
    return {
        "type": "image_url",
        "image_url": {"url": f"data:{file.media_type};base64,{b64encode(file.content).decode()}"},
    }


def repaired(messages: Sequence[AnyMessage], missing: str = NO_RESULT) -> list[AnyMessage]:
    """The messages with exactly one result straight after each tool call. Providers refuse any other history."""
    result: list[AnyMessage] = []
    for position, message in enumerate(messages):
        if isinstance(message, ToolMessage):
            continue
        result.append(message)
        if isinstance(message, AIMessage) and message.tool_calls:
            found = _results_after(messages, position)
            for call in message.tool_calls:
                result.append(found.get(call["id"]) or ToolMessage(missing, tool_call_id=call["id"], name=call["name"]))
    return result


def _results_after(messages: Sequence[AnyMessage], position: int) -> dict[str | None, ToolMessage]:
    found: dict[str | None, ToolMessage] = {}
    for index in range(position + 1, len(messages)):
        if not isinstance(message := messages[index], ToolMessage):
            break
        found[message.tool_call_id] = message
    return found


def call_ids(messages: Sequence[AnyMessage]) -> set[str]:
    return {call["id"] or "" for message in messages if isinstance(message, AIMessage) for call in message.tool_calls}


def repeats(messages: Sequence[AnyMessage]) -> int:
    """How often in a row, at the history's end, the model has made the same calls again after none went through."""
    steps: list[list[tuple[str, dict[str, Any]]]] = []
    for message in reversed(messages):
        if isinstance(message, ToolMessage) and message.status == "error":
            continue
        calls = [(call["name"], call["args"]) for call in message.tool_calls] if isinstance(message, AIMessage) else []
        if not calls or (steps and calls != steps[0]):
            break
        steps.append(calls)
    return max(len(steps) - 1, 0)

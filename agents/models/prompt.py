"""Fits the stored history, which any model may have written, to the one model that is about to read it."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall, ToolMessage

from agents.models.reading.streaming import CALL_BLOCKS
from agents.turn.model_types import PROVIDER_DATA, HistoryPart, ProviderData

_NO_IMAGE = "(An image came with this message, but you can't be shown it.)"
_NO_REPLY = "(I have not answered this yet.)"
_PORTABLE_ID = re.compile(r"[A-Za-z0-9]{9}")  # all that Mistral takes, and every other provider takes it too
_KIMI_ID = re.compile(r"functions\.[\w-]+:\d+")  # Kimi's models go on calling tools only if they see their own ids


def prompt_for(origin: str, history: Sequence[BaseMessage], refused: Collection[HistoryPart] = ()) -> list[BaseMessage]:
    """The history as it is sent to the model of this `origin`, with only its own signatures and reasoning.

    What is `refused` now, or was by this model earlier, is left out (images) or told as plain text (calls).
    """
    no_images = _refused_before("images", origin, history, refused)
    as_text = _refused_before("calls", origin, history, refused)
    shown = [_without_images(each) if at < no_images else each for at, each in enumerate(history)]
    prompt, ids = _as_text(shown[:as_text]), dict[str, str]()
    for message in shown[as_text:]:
        if isinstance(message, AIMessage):
            message = _own_message(message, origin, ids)
        elif isinstance(message, ToolMessage):
            message = message.model_copy(update={"tool_call_id": ids.get(message.tool_call_id, message.tool_call_id)})
        elif prompt and isinstance(prompt[-1], ToolMessage):  # Mistral refuses a user's message straight after one
            prompt.append(AIMessage(_NO_REPLY))
        prompt.append(message)
    return _alternating(prompt) if as_text else prompt


def _data(message: BaseMessage, origin: str) -> ProviderData:
    data: ProviderData = message.response_metadata.get(PROVIDER_DATA, {})
    return data if data.get("origin") == origin else {}


def _refused_before(
    part: HistoryPart, origin: str, history: Sequence[BaseMessage], refused: Collection[HistoryPart]
) -> int:
    if part in refused:
        return len(history)
    return max((at for at, each in enumerate(history) if part in _data(each, origin).get("refused", ())), default=0)


def _without_images(message: BaseMessage) -> BaseMessage:
    return message if isinstance(message.content, str) else HumanMessage(f"{message.text}\n{_NO_IMAGE}")


def _own_message(message: AIMessage, origin: str, ids: dict[str, str]) -> AIMessage:
    """An assistant's message as it is sent. `ids` gains what each of its calls' ids became."""
    data = _data(message, origin)
    is_signed = "content" in data or "additional_kwargs" in data  # and so may refer to its calls by their ids
    if _is_plain_text(message) and not (is_signed or message.additional_kwargs or message.invalid_tool_calls):
        return message
    for call in message.tool_calls:
        id = call["id"] or ""
        stays = is_signed or _PORTABLE_ID.fullmatch(id) or (data and _KIMI_ID.fullmatch(id))
        ids[id] = id if stays else hashlib.sha256(id.encode()).hexdigest()[:9]
    calls = [ToolCall(name=call["name"], args=call["args"], id=ids[call["id"] or ""]) for call in message.tool_calls]
    content: Any = list(_with_calls(data["content"], calls)) if "content" in data else message.content
    return AIMessage(content, tool_calls=calls, additional_kwargs=data.get("additional_kwargs", {}))


def _with_calls(blocks: Sequence[dict[str, Any]], calls: Sequence[ToolCall]) -> Iterator[dict[str, Any]]:
    """The blocks in their order, each call's filled from the checked call: the raw one may be cut off."""
    remaining = iter(calls)
    for block in blocks:
        if block["type"] not in CALL_BLOCKS:
            yield dict(block)
        elif call := next(remaining, None):
            if block["type"] == "tool_use":
                yield block | {"id": call["id"], "name": call["name"], "input": call["args"]}
            else:
                yield block | {"call_id": call["id"], "name": call["name"], "arguments": _json(call["args"])}


def _as_text(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """The messages as plain text, with no ids, signatures or tool roles for a provider to object to."""
    plain, calls = list[BaseMessage](), dict[str | None, ToolCall]()
    for message in messages:
        if isinstance(message, AIMessage):
            calls = {call["id"]: call for call in message.tool_calls}
            plain += [AIMessage(message.content)] if message.text.strip() else []
        elif isinstance(message, ToolMessage):
            call = calls[message.tool_call_id]
            told = f"(From the system.) You have called the tool {call['name']} with {_json(call['args'])}. Its result:"
            plain.append(HumanMessage(f"{told}\n{message.text}"))
        else:
            plain.append(message)
    return plain


def _alternating(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Joins texts that follow each other from one side, which some chat templates refuse."""
    joined: list[BaseMessage] = []
    for message in messages:
        last = joined[-1] if joined else None
        if last and type(last) is type(message) and _is_plain_text(last) and _is_plain_text(message):
            joined[-1] = type(message)(f"{last.text}\n\n{message.text}")
        else:
            joined.append(message)
    return joined


def _is_plain_text(message: BaseMessage) -> bool:
    speaks = isinstance(message, HumanMessage) or (isinstance(message, AIMessage) and not message.tool_calls)
    return speaks and isinstance(message.content, str)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)

"""Puts a streamed reply together from LangChain's chunks, and ends one that runs away."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, UsageMetadata, merge_content
from langchain_core.messages.ai import add_usage
from langchain_core.messages.tool import ToolCallChunk

from agents.text import clean
from agents.turn.model_types import ProviderData, RawCall, Request, Usage, tokens_in

MAX_TEXT = 100_000
MAX_WRITTEN = 500_000
"""The limit on a reply's characters, counting the model's reasoning and its tool calls."""
MAX_BLANKS = 5_000
"""Blank characters in a row. A model that writes more is stuck."""

CALL_BLOCKS = ("tool_use", "function_call")
_ARGUMENT_KEYS = ("input", "arguments", "partial_json")


@dataclass(frozen=True)
class StreamLimits:
    text_chunks: int = 32_000
    """The limit on a reply's chunks of text, each of at least a token. It bounds the CPU time that a reply takes."""
    size: int = 50_000_000
    """The limit on a stream's bytes. It ends a stream whose events carry nothing."""


class Runaway(Exception):
    """The reply passed one of our limits, which the text names."""


class PartialReply:
    """As much of a reply as has arrived. Tool arguments stay raw text: LangChain would complete cut-off ones."""

    def __init__(self, on_text: Callable[[str], None], on_activity: Callable[[], None], limits: StreamLimits) -> None:
        self._limits = limits
        self.on_activity = on_activity
        self.answered = False
        """The server has begun a response, which may be an error."""
        self.begun = False
        """The model has begun to write."""
        self.calls: list[RawCall] = []
        self.metadata: dict[str, Any] = {}
        self.additional_kwargs: dict[str, Any] = {}
        self.has_end_marker = False
        """The stream closed with `[DONE]`, so it is whole even without a finish reason."""
        self.is_refusal = False
        self._on_text = on_text
        self._texts: list[str] = []
        self._blocks: list[Any] = []
        self._call_at: dict[object, RawCall] = {}
        self._usage: UsageMetadata | None = None
        self._text_size = self._written = self._blanks = self._bytes = self._uncounted = 0

    @property
    def text(self) -> str:
        return clean("".join(self._texts))

    def add(self, chunk: AIMessage) -> None:
        """Adds a chunk to the reply. Raises Runaway."""
        self.answered = self.begun = True
        self.on_activity()
        self.metadata |= {name: value for name, value in chunk.response_metadata.items() if value}
        for name, value in chunk.additional_kwargs.items():
            if isinstance(value, dict) and name != "function_call":  # which only repeats the last call
                self.additional_kwargs[name] = self.additional_kwargs.get(name, {}) | value
        if not isinstance(chunk, AIMessageChunk):  # from a model that can't stream
            chunk = AIMessageChunk(
                content=chunk.content, tool_calls=chunk.tool_calls, usage_metadata=chunk.usage_metadata
            )
        for part in chunk.tool_call_chunks:
            self._add_to_call(part)
        for block in [chunk.content] if isinstance(chunk.content, str) else chunk.content:
            if block:
                self._add_block({"type": "text", "text": block, "index": -1} if isinstance(block, str) else block)
        if usage := chunk.usage_metadata:
            self._usage = add_usage(self._usage, usage)
            self._uncounted = 0 if usage["output_tokens"] else self._uncounted

    def count_written(self, text: str) -> None:
        """Takes note of something that the model wrote or thought. Raises Runaway."""
        self.begun = True
        self._uncounted += len(text.encode(errors="replace"))
        self._written += len(text)
        trimmed = text.rstrip()
        self._blanks = len(text) - len(trimmed) + (0 if trimmed else self._blanks)
        if self._written > MAX_WRITTEN:
            raise Runaway(f"{MAX_WRITTEN:,} characters")
        if self._blanks > MAX_BLANKS:
            raise Runaway(f"{MAX_BLANKS:,} blank characters in a row")

    def count_received(self, size: int) -> None:
        """Takes note of so many bytes from the server. Raises Runaway."""
        self._bytes += size
        if self._bytes > self._limits.size:
            raise Runaway(f"{self._limits.size // 1_000_000} MB")

    def usage(self, request: Request) -> Usage:
        """The tokens used so far. What the server has not counted is estimated."""
        counted = Usage.of(self._usage) if self._usage else Usage()
        return replace(
            counted,
            input=counted.input or request.estimated_tokens(),
            output=counted.output + tokens_in(self._uncounted),
            estimated=not counted.input or self._uncounted > 0,
        )

    def provider_data(self) -> ProviderData:
        """What the provider needs back with this reply. Empty for one that is nothing but text and calls."""
        data = ProviderData()
        if self.additional_kwargs:
            data["additional_kwargs"] = _storable(self.additional_kwargs)
        if not all(map(_is_plain, self._blocks)):
            data["content"] = _storable(self._blocks)
        return data

    def _add_block(self, block: dict[str, Any]) -> None:
        if block.get("type") == "refusal":
            self.is_refusal = True
            block = {"type": "text", "text": block.get("refusal") or ""}
        if block.get("type") in (*CALL_BLOCKS, "input_json_delta"):  # only the call's place is kept here
            if block.get("name"):
                self._blocks.append({key: value for key, value in block.items() if key not in _ARGUMENT_KEYS})
            return
        self._blocks = list(merge_content(self._blocks, [dict(block)]))
        if block.get("type") == "text":
            self._add_text(block.get("text") or "")
        else:
            self.count_written(_thoughts_in(block))

    def _add_text(self, text: str) -> None:
        if not text:
            return
        if len(self._texts) == self._limits.text_chunks:
            raise Runaway(f"{self._limits.text_chunks:,} tokens")
        kept = text[: MAX_TEXT - self._text_size]
        self._text_size += len(kept)
        self._texts.append(kept)
        self.count_written(kept)
        if len(kept) < len(text):
            raise Runaway(f"{MAX_TEXT:,} characters")
        self._on_text(kept)

    def _add_to_call(self, part: ToolCallChunk) -> None:
        """Servers number the parts of calls in many ways, so a name or a new id is what begins another call."""
        index, id, name, arguments = part["index"], part["id"] or "", part["name"] or "", part["args"] or ""
        call = self._call_at.get(index)
        if call is None and self.calls and not name and id in ("", self.calls[-1].id):
            call = self.calls[-1]
        if (
            call is None
            or (id and call.id not in ("", id) and (name or _is_whole(call)))
            or (name and _is_another(call, name, arguments))
        ):
            self.calls.append(call := RawCall())
        self._call_at[index] = call
        call.id = call.id or id
        call.name += "" if name == call.name else name
        call.arguments += arguments
        self.count_written(name + arguments)


def _is_another(call: RawCall, name: str, arguments: str) -> bool:
    """Whether a named part with an earlier call's index begins a new call. Some servers repeat the name in each."""
    return bool(call.name) and _is_whole(call) and (name != call.name or arguments.lstrip().startswith("{"))


def _is_whole(call: RawCall) -> bool:
    try:
        return call.arguments.rstrip().endswith("}") and json.loads(call.arguments, strict=False) is not None
    except (ValueError, RecursionError):
        return False


def _is_plain(block: dict[str, Any]) -> bool:
    return block.get("type") in ("text", *CALL_BLOCKS) and not block.keys() & {"extras", "phase"}


def _thoughts_in(block: dict[str, Any]) -> str:
    parts = [block.get("reasoning_content") or {}, *(block.get("summary") or ())]
    return "".join([block.get("thinking") or "", *(part.get("text") or "" for part in parts)])


def _storable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _storable(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_storable(inner) for inner in value]
    return clean(value) if isinstance(value, str) else value

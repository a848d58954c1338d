"""One streamed request for a chat completion.

LangChain writes the request and OpenAI's SDK sends it. The reply's chunks are read here as plain data: the two
libraries would build several validated objects for each, which takes longer than all the rest of a turn.
"""

import asyncio
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import openai
from langchain_core.messages import AIMessageChunk, BaseMessage, UsageMetadata
from langchain_core.messages.tool import tool_call_chunk
from langchain_openai import ChatOpenAI
from pydantic_core import to_json


@dataclass
class _Call:
    index: object
    id: str = ""
    name: str = ""
    args: str = ""


@dataclass
class Completion:
    """As much of a reply as has arrived."""

    begun: bool = False
    finish_reason: str = ""
    sent: int = 0
    received: int = 0
    """Tokens, as far as the server has counted them."""
    uncounted: int = 0
    """The bytes that the model has written, or thought, since that count."""
    _words: list[str] = field(default_factory=list)
    _calls: list[_Call] = field(default_factory=list)

    @property
    def is_counted(self) -> bool:
        return bool(self.sent) and not self.uncounted

    def add(self, chunk: dict[str, Any]) -> str:
        """Gives the chunk's text."""
        self.begun = True
        choice = (chunk.get("choices") or [{}])[0]
        self.finish_reason = str(choice.get("finish_reason") or self.finish_reason)
        delta = choice.get("delta") or {}
        for part in delta.get("tool_calls") or ():
            self._add_to_call(part)
        self._words.append(text := _text(delta.get("content") or ""))
        self._wrote(f"{text}{delta.get('reasoning_content') or delta.get('reasoning') or ''}")
        if usage := chunk.get("usage"):
            self._count(*(int(usage.get(f"{kind}_tokens") or 0) for kind in ("prompt", "completion", "total")))
        return text

    def message(self) -> AIMessageChunk:
        usage = UsageMetadata(
            input_tokens=self.sent, output_tokens=self.received, total_tokens=self.sent + self.received
        )
        return AIMessageChunk(
            content="".join(self._words),
            tool_call_chunks=[tool_call_chunk(id=each.id, name=each.name, args=each.args) for each in self._calls],
            usage_metadata=usage if self.is_counted else None,
            response_metadata={"finish_reason": self.finish_reason},
        )

    def _wrote(self, text: str) -> None:
        self.uncounted += len(text.encode(errors="replace"))

    def _count(self, sent: int, received: int, total: int) -> None:
        """Each report counts from the start. Some servers show a model's reasoning only in the total."""
        self.sent = sent or self.sent
        if received := max(received, total - self.sent if self.sent else 0):
            self.received, self.uncounted = received, 0

    def _add_to_call(self, part: dict[str, Any]) -> None:
        """Some servers give every call the same index, or none. Another id then begins another call."""
        index, id, function = part.get("index"), str(part.get("id") or ""), part.get("function") or {}
        name, args = str(function.get("name") or ""), function.get("arguments") or ""
        call = next((each for each in reversed(self._calls) if each.index == index), None)
        if call is None or (index is None and name) or (id and call.id not in ("", id)):
            self._calls.append(call := _Call(index))
        call.id = call.id or id
        call.name += "" if name == call.name else name
        call.args += (args := args if isinstance(args, str) else json.dumps(args))
        self._wrote(name + args)


def _text(content: str | list[Any]) -> str:
    """Some reasoning models send blocks, with their thoughts in those of another type."""
    if isinstance(content, str):
        return content
    return "".join(
        each if isinstance(each, str) else each["text"] if each.get("type") == "text" else "" for each in content
    )


class Chat(ChatOpenAI):
    async def complete(
        self,
        messages: Sequence[BaseMessage],
        tools: Sequence[dict[str, Any]],
        reply: Completion,
        show: Callable[[str], None] = lambda _: None,
    ) -> None:
        """Fills `reply`. Raises the SDK's errors, or TimeoutError if no chunk comes for `stream_chunk_timeout`."""
        body = self._get_request_payload(messages, stream=True, stream_options={"include_usage": True})
        body |= (body.pop("extra_body", None) or {}) | ({"tools": tools} if tools else {})
        patience, loop = self.stream_chunk_timeout, asyncio.get_running_loop()
        async with asyncio.timeout(patience) as silence:
            chunks = await self.root_async_client.post(
                "/chat/completions",
                content=to_json(body),
                options={"security": {"bearer_auth": True}},
                cast_to=object,
                stream=True,
                stream_cls=openai.AsyncStream[object],
            )
            async with chunks:
                async for chunk in chunks:
                    silence.reschedule(patience and loop.time() + patience)
                    if text := reply.add(chunk):
                        show(text)

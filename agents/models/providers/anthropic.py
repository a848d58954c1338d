"""Anthropic's Messages API."""

from collections.abc import AsyncIterator
from typing import Any

import anthropic
from langchain_anthropic import ChatAnthropic, convert_to_anthropic_tool
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage

from agents.models.endpoints import Endpoint
from agents.models.providers.base import given
from agents.models.providers.http import PLACEHOLDER_KEY, HttpProvider, Mender
from agents.models.reading.streaming import PartialReply
from agents.turn.model_types import Request

MAX_TOKENS = 16_384
"""Unless the file says otherwise. The API requires a limit."""

_BINDING_BETA = "thinking-binding-controls-2026-08-01"
_CACHED = {"type": "ephemeral"}


class Anthropic(HttpProvider):
    workarounds = {"no_caching": r"cache_control", "no_block_binding": r"block_binding|anthropic-beta|adaptive"}
    takes_images = True

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        sdk = anthropic.AsyncAnthropic(
            base_url=self.url,
            api_key=PLACEHOLDER_KEY,
            max_retries=0,
            timeout=None,
            http_client=self.client,
        )
        options: dict[str, Any] = {"model": endpoint.name, "api_key": PLACEHOLDER_KEY, "base_url": self.url}
        self.chat = ChatAnthropic(**options, async_client=sdk, stream_chunk_timeout=None, output_version="v0")

    def key_header(self, key: str) -> dict[str, str]:
        """The SDK sends a bearer token, and servers that imitate its earlier versions read `x-api-key`."""
        return {"authorization": f"Bearer {key}", "x-api-key": key}

    def new_mender(self) -> Mender:
        """A server may count the prompt only in its first event, and LangChain reads only the last."""
        counted: dict[str, Any] = {}

        def mend(event: dict[str, Any]) -> None:
            if event.get("type") == "message_start":
                counted.update(event["message"].get("usage") or {})
            elif event.get("type") == "message_delta":
                event["usage"] = counted | given(**event.get("usage") or {})

        return mend

    def chunks(self, request: Request, reply: PartialReply) -> AsyncIterator[AIMessage]:
        entry, messages = self.endpoint.entry, list(request.messages)
        extra_body = given(temperature=request.temperature) | entry.extra_body
        options = given(
            tools=[convert_to_anthropic_tool(tool) for tool in request.tools] or None,
            max_tokens=request.max_tokens or min(MAX_TOKENS, entry.context_size // 4),
            reasoning_effort=entry.reasoning_effort,
            thinking=extra_body.pop("thinking", None),
        )
        if "no_caching" not in request.workarounds:
            options["cache_control"] = _CACHED  # up to the last message; the system prompt's mark serves new threads
            messages[:1] = map(_cached, messages[:1])
        if any(map(_has_thinking, messages)) and "no_block_binding" not in request.workarounds:
            # Thinking is bound to the prompt and tools that came before it, and those change while a card waits.
            thinking = options.get("thinking", {"type": "adaptive"})
            options["thinking"] = {"block_binding": {"prefix_mismatch_behavior": "drop_block"}, **thinking}
            options["betas"] = [_BINDING_BETA]
        return self.chat.astream(messages, extra_body=extra_body, **options)


def _cached(message: BaseMessage) -> BaseMessage:
    if not isinstance(message, SystemMessage):
        return message
    return SystemMessage([{"type": "text", "text": str(message.text), "cache_control": _CACHED}])


def _has_thinking(message: BaseMessage) -> bool:
    blocks = message.content if isinstance(message.content, list) else []
    return any(isinstance(block, dict) and block["type"].endswith("thinking") for block in blocks)

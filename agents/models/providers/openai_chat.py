"""OpenAI's chat completions, as the many servers that imitate them speak them.

ChatOpenAI knows only OpenAI's own fields, and drops the reasoning and signatures that other servers need back. So it
is given a client that carries those both ways, and that mends the chunks which it would skip or fail on.
"""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from contextvars import ContextVar
from typing import Any
from urllib.parse import urlsplit

from langchain_core.messages import AIMessage

from agents.models.endpoints import Endpoint
from agents.models.providers.base import given
from agents.models.providers.openai import OpenAIProvider
from agents.models.reading.streaming import PartialReply
from agents.turn.model_types import Request

Json = dict[str, Any]

_OPENAI_HOSTS = (".openai.com", ".azure.com", ".azure.us", ".azure.cn")
_completion: ContextVar["_Completion"] = ContextVar("completion")


class OpenAIChat(OpenAIProvider):
    workarounds = {
        "no_usage": r"stream_options|include_usage",
        "other_limit_name": r"max_(completion_)?tokens",
        "no_reasoning": r"reasoning_effort",  # OpenAI's newer models call tools here only with the effort "none"
    }

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint, use_responses_api=False, output_version="v0")
        self.chat.async_client = _Client(self.chat.async_client)
        self._is_ollama = False

    def chunks(self, request: Request, reply: PartialReply) -> AsyncIterator[AIMessage]:
        entry, changes = self.endpoint.entry, request.workarounds
        # Other servers know the reply's limit only by its older name, which OpenAI's newer models refuse.
        is_openai = (urlsplit(self.url).hostname or "").endswith(_OPENAI_HOSTS)
        limit = "max_completion_tokens" if is_openai != ("other_limit_name" in changes) else "max_tokens"
        body = given(
            temperature=request.temperature,
            reasoning_effort=entry.reasoning_effort or ("none" if "no_reasoning" in changes else None),
            store=False if self.endpoint.is_at_vendor else None,
            tools=list(request.tools) or None,
            **{limit: request.max_tokens},
        )
        counts = "no_usage" not in changes
        return self.chat.astream(request.messages, stream_usage=counts, extra_body=body | entry.extra_body)

    async def stream(self, request: Request, reply: PartialReply, key: str | None) -> None:
        token = _completion.set(_Completion(request, reply))
        try:
            await super().stream(request, reply, key)
        finally:
            _completion.reset(token)
        self._is_ollama = reply.metadata.get("system_fingerprint") == "fp_ollama"

    async def served_window(self) -> int | None:
        if not self._is_ollama:
            return None
        loaded = (await self.look_up(f"{self.url.removesuffix('/v1')}/api/ps")).get("models") or ()
        names = (self.endpoint.name, f"{self.endpoint.name}:latest")
        return next((each.get("context_length") for each in loaded if each.get("name") in names), None)


class _Client:
    """Stands between ChatOpenAI and the SDK's `chat.completions`."""

    def __init__(self, completions: Any) -> None:
        self._completions = completions

    async def create(self, messages: list[Json], **options: Any) -> AbstractAsyncContextManager[AsyncIterator[Json]]:
        completion = _completion.get()
        # As `extra_body`, the messages are sent as they are. The SDK's own checks of a long history take too long.
        options["extra_body"] = {**options["extra_body"], "messages": completion.with_reasoning(messages)}
        return completion.mended(await self._completions.create(messages=[], **options))


class _Completion:
    """One request and its reply."""

    def __init__(self, request: Request, reply: PartialReply) -> None:
        self._request = request
        self._reply = reply
        self._counted: Json = {}

    def with_reasoning(self, messages: list[Json]) -> list[Json]:
        for sent, stored in zip(messages, self._request.messages, strict=True):
            sent |= stored.additional_kwargs.get("message", {})
            for position, call in enumerate(sent.get("tool_calls", ())):
                call |= stored.additional_kwargs.get("calls", {}).get(str(position), {})
        return messages

    @asynccontextmanager
    async def mended(self, stream: Any) -> AsyncIterator[AsyncIterator[Json]]:
        async with stream:
            yield self._chunks(stream)

    async def _chunks(self, stream: Any) -> AsyncIterator[Json]:
        async for received in stream:
            chunk = received.to_dict(warnings=False)
            choice = (chunk.get("choices") or [{}])[0]
            delta = choice.get("delta") or {}
            self._keep_reasoning(delta)
            for part in delta.get("tool_calls") or ():
                yield {"choices": [{"delta": {"tool_calls": [_call_part(part)]}}]}
                if extra := part.get("extra_content"):  # Gemini's signature, for the call that `reply` has just gained
                    calls = self._reply.additional_kwargs.setdefault("calls", {})
                    calls[str(len(self._reply.calls) - 1)] = {"extra_content": extra}
            self._reply.is_refusal |= bool(delta.get("refusal"))
            text = self._text(delta.get("content") or "") + (delta.get("refusal") or "")
            reason, usage = choice.get("finish_reason"), self._new_usage(chunk.get("usage"))
            if text or reason or usage:
                yield chunk | {"choices": [{"delta": {"content": text}, "finish_reason": reason}], "usage": usage}
            else:
                await asyncio.sleep(0)

    def _keep_reasoning(self, delta: Json) -> None:
        """DeepSeek and others want `reasoning_content` back, and OpenRouter `reasoning_details`."""
        thought, details = delta.get("reasoning_content"), delta.get("reasoning_details")
        self._reply.count_written(str(thought or delta.get("reasoning") or details or ""))
        if not (thought or details):
            return
        kept = self._reply.additional_kwargs.setdefault("message", {})
        if thought:
            kept["reasoning_content"] = kept.get("reasoning_content", "") + thought
        for detail in details or ():
            _add_detail(kept.setdefault("reasoning_details", []), detail)

    def _text(self, content: str | list[Any]) -> str:
        """Mistral's reasoning models send blocks, with their thoughts in those of another type."""
        if isinstance(content, str):
            return content
        blocks = [{"type": "text", "text": each} if isinstance(each, str) else each for each in content]
        self._reply.count_written("".join(str(each.get("thinking", "")) for each in blocks))
        return "".join(each["text"] for each in blocks if each.get("type") == "text")

    def _new_usage(self, usage: Json | None) -> Json | None:
        """What a report adds to the earlier ones: each counts from the start, and LangChain adds them up."""
        if not usage:
            return None
        sent = usage.get("prompt_tokens") or self._counted.get("sent", 0)
        written = usage.get("completion_tokens") or 0
        unlisted = max((usage.get("total_tokens") or 0) - sent - written, 0) if sent else 0  # Gemini's reasoning
        cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or usage.get("prompt_cache_hit_tokens")
        thought = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or unlisted
        counts = {"sent": sent, "received": written + unlisted, "cached": cached or 0, "thought": thought}
        new = {name: max(count - self._counted.get(name, 0), 0) for name, count in counts.items()}
        self._counted = {name: self._counted.get(name, 0) + count for name, count in new.items()}
        return {
            "prompt_tokens": new["sent"],
            "completion_tokens": new["received"],
            "prompt_tokens_details": {"cached_tokens": new["cached"]},
            "completion_tokens_details": {"reasoning_tokens": new["thought"]},
        }


def _call_part(part: Json) -> Json:
    function = part.get("function") or {}
    arguments = function.get("arguments") or ""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    named = {"name": function.get("name"), "arguments": text}
    return {"index": part.get("index"), "id": str(part.get("id") or ""), "function": named}


def _add_detail(details: list[Json], part: Json) -> None:
    """A detail's text arrives in pieces, and its signature holds only for the whole."""
    key = next((name for name in ("text", "summary") if part.get("type") == f"reasoning.{name}"), None)
    last = details[-1] if details else {}
    if key and (last.get("type"), last.get("index")) == (part["type"], part.get("index")):
        joined = (last.get(key) or "") + (part.get(key) or "")
        last |= {name: value for name, value in part.items() if value} | {key: joined}
    else:
        details.append(part)

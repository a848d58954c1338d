"""Counts the model calls of a graph that someone else built, and holds them to the budgets."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any
from uuid import UUID

from langchain_core.callbacks import AsyncCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, LLMResult

from agents.config.schema.models import ModelEntry
from agents.models.metering.usage import Meter
from agents.turn.events import Context
from agents.turn.model_types import Request, Usage, tokens_in


class GraphUsage(AsyncCallbackHandler):
    """A callback that meters a prebuilt graph. A model is priced by the entry of `models` that has its name."""

    raise_error = True  # so that OverBudget stops the call

    def __init__(self, meter: Meter, context: Context, entries: Iterable[ModelEntry]) -> None:
        self._meter = meter
        self._context = context
        self._entries = {str(entry.name): entry for entry in entries if entry.prices}
        self._started: dict[UUID, tuple[str, int]] = {}

    async def admit(self) -> None:
        """Raises OverBudget."""
        await self._meter.admit(self._context)

    async def on_chat_model_start(
        self,
        serialized: dict[str, Any],
        messages: list[list[BaseMessage]],
        *,
        run_id: UUID,
        metadata: dict[str, Any] | None = None,
        **_: Any,
    ) -> None:
        await self.admit()
        self._started[run_id] = (metadata or {}).get("ls_model_name") or "", Request(messages[0]).estimated_tokens()

    async def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        name, sent = self._started.pop(run_id, ("", 0))
        first = next((each for generations in response.generations for each in generations), None)
        if isinstance(first, ChatGeneration) and isinstance(message := first.message, AIMessage):
            written = len(f"{message.text}{json.dumps(message.tool_calls, default=str)}".encode(errors="replace"))
            counted = message.usage_metadata and Usage.of(message.usage_metadata)
            self._record(name, counted or Usage(sent, tokens_in(written), estimated=True))

    def record_remote(self, messages: Iterable[Any]) -> None:
        """Records the usage that a remote graph's messages carry, each only once."""
        for message in messages:
            if isinstance(message, Mapping) and message.get("id") and (reported := message.get("usage_metadata")):
                name = (message.get("response_metadata") or {}).get("model_name") or ""
                key = hashlib.sha256(f"{self._context.claim.conversation} {message['id']}".encode()).hexdigest()[:24]
                self._record(name, Usage.of(reported), key)

    def _record(self, name: str, usage: Usage, key: str | None = None) -> None:
        self._meter.record(self._context, self._entries.get(name) or ModelEntry(name=name or "unknown"), usage, key)

"""OpenAI's Responses API, with nothing kept at the provider: reasoning comes back encrypted, and we store it."""

from collections.abc import AsyncIterator
from typing import Any

from langchain_core.messages import AIMessage

from agents.models.endpoints import Endpoint
from agents.models.providers.base import given
from agents.models.providers.http import Mender
from agents.models.providers.openai import OpenAIProvider
from agents.models.reading.streaming import PartialReply
from agents.turn.model_types import Request


class OpenAIResponses(OpenAIProvider):
    workarounds = {"does_not_reason": r"param=include|encrypted.content is not supported"}

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint, use_responses_api=True, output_version="responses/v1", store=False)

    def new_mender(self) -> Mender:
        """llama.cpp gives its items no position, and its calls no id. LangChain would then double their arguments."""
        positions: dict[str, int] = {}

        def mend(event: dict[str, Any]) -> None:
            item = event.get("item") or {}
            if item.get("call_id") and not item.get("id"):
                item["id"] = item["call_id"]
            if id := item.get("id") or event.get("item_id"):
                event.setdefault("output_index", positions.setdefault(id, len(positions)))

        return mend

    def chunks(self, request: Request, reply: PartialReply) -> AsyncIterator[AIMessage]:
        entry, known = self.endpoint.entry, self.chat.profile or {}
        reasons = known.get("reasoning_output", True) and "does_not_reason" not in request.workarounds
        # In strict mode, which is the default, the model invents a value for every optional argument.
        tools = [{"type": "function", **tool["function"], "strict": False} for tool in request.tools]
        options = given(
            tools=tools or None,
            max_output_tokens=request.max_tokens,
            reasoning=entry.reasoning_effort and {"effort": entry.reasoning_effort},
            include=["reasoning.encrypted_content"] if reasons else None,
        )
        extra_body = given(temperature=request.temperature) | entry.extra_body
        return self.chat.astream(request.messages, extra_body=extra_body, **options)

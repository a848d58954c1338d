"""Google's Gemini API. It caches prompts without being asked."""

import base64
from collections.abc import AsyncIterator
from typing import Any

from google import genai
from google.genai import types
from langchain_core.messages import AIMessage, BaseMessage
from langchain_google_genai import ChatGoogleGenerativeAI

from agents.models.endpoints import Endpoint
from agents.models.providers.base import given
from agents.models.providers.http import PLACEHOLDER_KEY, HttpProvider
from agents.models.reading.streaming import PartialReply
from agents.turn.model_types import Definition, Request

_UNSIGNED = base64.urlsafe_b64decode("skip_thought_signature_validator")
"""Gemini's stand-in for a signature, as the bytes that the SDK encodes to those words."""


class Google(HttpProvider):
    takes_images = True

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        options: dict[str, Any] = {"api_key": PLACEHOLDER_KEY, "vertexai": False}
        # Its Interactions API would keep the conversation at Google.
        chat = ChatGoogleGenerativeAI(
            model=endpoint.name, temperature=None, max_retries=1, use_interactions_api=False, **options
        )
        http_options = types.HttpOptions(base_url=self.url, api_version="v1beta", httpx_async_client=self.client)
        chat.client = genai.Client(http_options=http_options, **options)
        self.chat = chat

    def key_header(self, key: str) -> dict[str, str]:
        return {"x-goog-api-key": key}

    def chunks(self, request: Request, reply: PartialReply) -> AsyncIterator[AIMessage]:
        entry = self.endpoint.entry
        options = given(
            tools=[types.Tool(function_declarations=list(map(_declaration, request.tools)))] if request.tools else None,
            temperature=request.temperature,
            max_output_tokens=request.max_tokens,
            thinking_level=entry.reasoning_effort,
            http_options=types.HttpOptions(extra_body=entry.extra_body) if entry.extra_body else None,
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
        )
        return self.chat.astream(list(map(_signed, request.messages)), **options)


def _signed(message: BaseMessage) -> BaseMessage:
    """Gemini refuses another model's calls without this mark. LangChain adds it only if the name has a version."""
    if not (isinstance(message, AIMessage) and message.tool_calls) or message.additional_kwargs:
        return message
    blocks = message.content if isinstance(message.content, list) else [message.content] if message.content else []
    mark = {"type": "function_call_signature", "signature": _UNSIGNED, "index": 0}
    return message.model_copy(update={"content": [*blocks, mark]})


def _declaration(tool: Definition) -> types.FunctionDeclaration:
    """With JSON Schema as it is. LangChain would convert it to `parameters`, which has only some of its keywords."""
    function = tool["function"]
    return types.FunctionDeclaration(
        name=function["name"], description=function["description"], parameters_json_schema=function["parameters"]
    )

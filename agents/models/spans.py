"""The spans of agents and of requests to models, as OpenTelemetry's GenAI conventions name them."""

from collections.abc import Awaitable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langgraph.errors import GraphBubbleUp
from yarl import URL

from agents.config.schema.models import ProviderName
from agents.models.endpoints import Endpoint
from agents.turn.events import Context, Message
from agents.turn.model_types import Reply, Request
from approvals import spans

_PROVIDERS: dict[ProviderName, str] = {
    "openai-chat": "openai",
    "openai-responses": "openai",
    "anthropic": "anthropic",
    "google": "gcp.gen_ai",
    "bedrock": "aws.bedrock",
}
_ROLES = {"human": "user", "ai": "assistant"}


def begin_turn(conversation: str, message: Message) -> None:
    """Begins a turn's trace, with a span from when its message was sent until now."""
    attributes = {"gen_ai.conversation.id": conversation, "user.id": message.turn.requester.id}
    spans.tracer.begin("message", attributes, (conversation, message.turn.id), since=message.sent_at)


def agent(context: Context) -> AbstractContextManager[spans.Span]:
    """One run of an agent or subagent, until it ends or pauses."""
    name, conversation = context.agents[-1], context.claim.conversation
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": name,
        "gen_ai.conversation.id": conversation,
    }
    return spans.tracer.span(f"invoke_agent {name}", attributes, (conversation, context.turn.id))


def is_pause(error: Exception) -> bool:
    """Whether it is no failure, but the way in which a subagent pauses for a card."""
    return isinstance(error, GraphBubbleUp)


async def chat(endpoint: Endpoint, request: Request, attempt: Awaitable[Reply]) -> Reply:
    """Awaits one request to a model, in a span."""
    server = URL(endpoint.url or "")
    attributes: spans.Attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": _PROVIDERS[endpoint.provider],
        "gen_ai.request.model": endpoint.name,
        "gen_ai.request.stream": True,
        "gen_ai.request.temperature": request.temperature,
        "gen_ai.request.max_tokens": request.max_tokens,
        "server.address": server.host,
        "server.port": server.port,
    }
    with spans.tracer.span(f"chat {endpoint.name}", attributes, client=True) as span:
        span.set_content("gen_ai.input.messages", lambda: [*map(_input, request.messages)])
        reply = await attempt
        span.set_content("gen_ai.output.messages", lambda: [_output(reply)])
        if not (usage := reply.usage).estimated:
            span.set(
                {
                    "gen_ai.usage.input_tokens": usage.input,
                    "gen_ai.usage.output_tokens": usage.output,
                    "gen_ai.usage.cache_read.input_tokens": usage.cached or None,
                    "gen_ai.usage.cache_creation.input_tokens": usage.cache_write or None,
                    "gen_ai.usage.reasoning.output_tokens": usage.reasoning or None,
                }
            )
        return reply


def _input(message: BaseMessage) -> dict[str, Any]:
    return {"role": _ROLES.get(message.type, message.type), "parts": [*_parts(message)]}


def _parts(message: BaseMessage) -> Iterator[dict[str, Any]]:
    """Without images, and without the model's reasoning."""
    if isinstance(message, ToolMessage):
        yield {"type": "tool_call_response", "id": message.tool_call_id, "response": message.text}
    elif message.text:
        yield {"type": "text", "content": message.text}
    for call in message.tool_calls if isinstance(message, AIMessage) else ():
        yield {"type": "tool_call", "id": call["id"], "name": call["name"], "arguments": call["args"]}


def _output(reply: Reply) -> dict[str, Any]:
    text = [{"type": "text", "content": reply.text}] if reply.text else []
    calls = [{"type": "tool_call", **vars(call)} for call in reply.calls]
    ending = "length" if reply.cut_off else "tool_call" if calls else "stop"
    return {"role": "assistant", "parts": text + calls, "finish_reason": ending}

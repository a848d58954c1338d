"""What is sent to a model and what comes back, whatever its provider."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from langchain_core.messages import AIMessage, BaseMessage, UsageMetadata

BYTES_PER_TOKEN = 4
"""A rough estimate, which holds for UTF-8 text in any language."""

Definition = dict[str, Any]
"""A tool, in the format of OpenAI's chat completions."""

HistoryPart = Literal["images", "calls"]
"""A part of the history that a provider may refuse, and that can be left out or sent as plain text."""


@dataclass(frozen=True)
class Request:
    messages: Sequence[BaseMessage]
    tools: Sequence[Definition] = ()
    temperature: float | None = None
    max_tokens: int | None = None
    workarounds: frozenset[str] = frozenset()
    """Names from the provider's `workarounds`."""

    def estimated_tokens(self) -> int:
        """The request's size in tokens, not counting images."""
        calls = (call for each in self.messages if isinstance(each, AIMessage) for call in each.tool_calls)
        texts = [*(each.text for each in self.messages), *(f"{call['name']}{call['args']}" for call in calls)]
        return tokens_in(len("".join([json.dumps(self.tools), *texts]).encode(errors="replace")))

    def reasoning(self) -> str:
        """The thoughts and signatures that the request sends back to the model, which no person is to see."""
        own = (each for each in self.messages if isinstance(each, AIMessage))
        parts = [[each.additional_kwargs, each.content if isinstance(each.content, list) else []] for each in own]
        return " ".join(" ".join(_reasoning_in(parts)).split())


def _reasoning_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for each in value:
            yield from _reasoning_in(each)
    elif isinstance(value, dict):
        public = ("type", "id", "call_id", "name", "input", "arguments", "text" if value.get("type") == "text" else "")
        yield from _reasoning_in([each for key, each in value.items() if key not in public])


def tokens_in(size: int) -> int:
    """An estimate of the tokens in `size` bytes."""
    return -(-size // BYTES_PER_TOKEN)


@dataclass(frozen=True)
class Usage:
    input: int = 0
    output: int = 0
    cached: int = 0
    """The part of `input` that was read from the provider's cache."""
    cache_write: int = 0
    """The part of `input` that was written to it."""
    reasoning: int = 0
    """The part of `output` that was reasoning."""
    estimated: bool = False

    @classmethod
    def of(cls, reported: UsageMetadata) -> "Usage":
        details: dict[str, Any] = dict(reported.get("input_token_details", {}))
        details |= reported.get("output_token_details", {})

        def part(*endings: str) -> int:  # LangChain puts a service tier or a cache's lifetime into these names
            return sum(count or 0 for name, count in details.items() if name.endswith(endings))

        written = part("cache_creation", "_input_tokens")
        return cls(reported["input_tokens"], reported["output_tokens"], part("cache_read"), written, part("reasoning"))


@dataclass
class RawCall:
    """A tool call as the model wrote it."""

    id: str = ""
    name: str = ""
    arguments: str = ""


class ProviderData(TypedDict, total=False):
    """Stored with a model's message, and shown to nobody."""

    origin: str
    """Stands for the provider, address and model that wrote the message. The rest holds only for that origin."""
    content: list[dict[str, Any]]
    additional_kwargs: dict[str, Any]
    """With `content`, what the provider needs back: signatures and reasoning, in its LangChain class's own form."""
    refused: list[HistoryPart]
    """What the provider refused in the history before this message."""


@dataclass(frozen=True)
class Reply:
    text: str
    """The text for people, without the model's thoughts."""
    calls: Sequence[RawCall]
    usage: Usage
    cut_off: str = ""
    """The limit that ended it early, in words."""
    provider_data: ProviderData = field(default_factory=ProviderData)
    is_refusal: bool = False
    """The provider marked the text as the model's reason for declining the request."""


PROVIDER_DATA = "provider_data"
"""The key in a message's `response_metadata`."""

"""An entry of `models`."""

from datetime import timedelta
from typing import Any, Literal, Self

from pydantic import Field, StrictBool, StrictInt, field_validator, model_validator

from agents.config_types.section import Name, Section
from agents.config_types.values import Duration, Text
from agents.proxies import is_web_address

DEFAULT = "default"
"""The name of the entry that serves the agents which pick none."""

ProviderName = Literal["openai-chat", "openai-responses", "anthropic", "google", "bedrock"]

_SET_BY_SIGNOFF = ("model", "messages", "input", "contents", "system", "tools", "stream")


class Prices(Section):
    input: float = Field(ge=0)
    """Per million tokens sent."""
    output: float = Field(ge=0)
    """Per million tokens received, reasoning included."""
    cached: float | None = Field(None, ge=0)
    """Per million tokens that the provider read from its cache. Without it: as `input`."""
    cache_write: float | None = Field(None, ge=0)
    """Per million tokens that the provider wrote to its cache. Without it: as `input`."""


class ModelEntry(Section):
    name: Text | None = None
    """The model's name on its server. Without it: `LLM_MODEL` or, failing that, the provider's default."""
    provider: ProviderName | None = None
    """The protocol. Without it: `openai-responses` at OpenAI's own address, and `openai-chat` at any other."""
    base_url: Text | None = None
    """The server, as the provider's SDK takes it. Without it: the environment's, or else the provider's own."""
    api_key: Text | None = None
    """The key for its server."""
    api_key_file: Text | None = None
    """A file that holds the key. It is read for each request, so another program can renew a key that expires."""
    headers: dict[str, Text] = {}
    """Sent with each request."""
    temperature: float | None = Field(None, ge=0, le=2)
    """Sent only when set, since many models refuse it."""
    max_tokens: StrictInt | None = Field(None, gt=0)
    """The longest reply, reasoning included."""
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    """How hard the model thinks. Each model takes only some of these."""
    extra_body: dict[str, Any] = {}
    """More fields for each request's body, under the provider's own names."""
    context_size: StrictInt = Field(128_000, ge=1_000)
    """Its context window, in tokens."""
    timeout: Duration = timedelta(seconds=60)
    """How long the server may be silent. Without it, a model that is known to reason gets 3m."""
    fallback: Name | None = None
    """The entry to use when this one fails. It may have another provider."""
    prices: Prices | None = None
    """For reports and budgets of cost."""
    images: StrictBool | None = None
    """Whether it takes images. Without it: yes for the models that are known to."""

    @field_validator("base_url")
    @classmethod
    def _is_a_server(cls, url: str | None) -> str | None:
        return url and checked_base_url(url)

    @field_validator("extra_body")
    @classmethod
    def _leaves_the_request_whole(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if taken := next((name for name in _SET_BY_SIGNOFF if name in fields), None):
            raise ValueError(f"Signoff writes `{taken}` itself. Remove it.")
        return fields

    @model_validator(mode="after")
    def _has_one_key(self) -> Self:
        if self.api_key and self.api_key_file:
            raise ValueError("give `api_key` or `api_key_file`, not both.")
        return self


def checked_base_url(url: str) -> str:
    """The base URL, checked. Raises ValueError for an address that no provider's SDK can use."""
    if not is_web_address(url):
        raise ValueError("expected an http(s) address, like http://localhost:11434/v1.")
    for route in ("/chat/completions", "/responses", "/v1/messages"):
        if url.rstrip("/").endswith(route):
            raise ValueError(f"leave {route} off the end of the address.")
    return url

"""What the rest of Signoff needs of a provider."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from langchain_core.language_models import BaseChatModel

from agents.models.endpoints import Endpoint
from agents.models.errors import ModelFailed
from agents.models.reading.streaming import PartialReply
from agents.turn.model_types import Request


class Provider(ABC):
    """One model, behind its provider's LangChain class.

    A subclass sets everything explicitly and turns retries off: the classes' defaults depend on the environment and
    on the model's name.
    """

    workarounds: ClassVar[Mapping[str, str]] = {}
    """By name, each change to a request that some servers need, and a pattern for the refusal that calls for it."""
    takes_images: ClassVar[bool] = False
    """Whether a model that LangChain has no profile of is assumed to take images."""

    chat: BaseChatModel

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint

    @abstractmethod
    async def stream(self, request: Request, reply: PartialReply, key: str | None) -> None:
        """Makes one request, and adds what arrives to `reply`. Cancelling it closes the connection.

        Raises ServerError, Unreachable or Runaway. Any other error is the libraries' own objection to the request or
        the reply.
        """

    @abstractmethod
    async def close(self) -> None: ...

    async def key(self) -> str | None:
        """The API key. Raises ModelFailed if it is in a file that can't be read."""
        if (path := self.endpoint.key_file) is None:
            return self.endpoint.key
        try:
            key = (await asyncio.to_thread(path.read_text, encoding="utf-8-sig")).strip()
        except (OSError, ValueError):
            key = ""
        if not (key and key.isascii() and key.isprintable()):  # transient, since it may be in the middle of a renewal
            raise ModelFailed(f"The file {path.name} does not hold the model's key, on one line.", transient=True)
        return key

    async def served_window(self) -> int | None:
        """The context size that the server has given the model, if it cuts longer prompts without saying so."""
        return None

    async def shutdown_date(self) -> str | None:
        """The day on which the provider will switch the model off, if it says."""
        return None


def given(**options: Any) -> dict[str, Any]:
    """Those of the options that are set."""
    return {name: value for name, value in options.items() if value is not None}

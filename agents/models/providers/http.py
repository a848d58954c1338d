"""What the providers share whose SDKs use httpx: one client that watches each response, whichever SDK reads it."""

import asyncio
import json
import os
from abc import abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, cast

import httpx2
from langchain_core.messages import AIMessage

from agents.config_types.errors import ConfigError
from agents.models.endpoints import Endpoint
from agents.models.errors import ServerError, Unreachable
from agents.models.providers.base import Provider
from agents.models.reading.streaming import PartialReply, Runaway
from agents.proxies import is_loopback
from agents.turn.model_types import Request

PLACEHOLDER_KEY = "none"
"""What each SDK is given, so that it looks for no key of its own. The real one is set on each request."""

Mender = Callable[[dict[str, Any]], None]
"""Changes an event of one stream in place, before the SDK reads it."""

_BAD_PROXY = "ALL_PROXY or HTTPS_PROXY names a proxy that can't be used. Name an HTTP proxy."


@dataclass
class _Exchange:
    reply: PartialReply
    headers: dict[str, str]
    mend: Mender | None
    response: httpx2.Response | None = None


_exchange: ContextVar[_Exchange | None] = ContextVar("exchange", default=None)


class HttpProvider(Provider):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self.url = str(endpoint.url).rstrip("/")
        try:
            self.client = httpx2.AsyncClient(
                timeout=None,  # the caller limits the silence
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=100),
                trust_env=not is_loopback(self.url),
                follow_redirects=True,
                event_hooks={"request": [self._add_headers], "response": [_watch]},
            )
        except (ImportError, ValueError):
            raise ConfigError(_BAD_PROXY) from None
        self._origin = _origin(httpx2.URL(self.url))

    @abstractmethod
    def key_header(self, key: str) -> dict[str, str]: ...

    @abstractmethod
    def chunks(self, request: Request, reply: PartialReply) -> AsyncIterator[AIMessage]:
        """The LangChain class's `astream` for this request."""

    def new_mender(self) -> Mender | None:
        """For a protocol in which servers leave out something that LangChain relies on."""
        return None

    async def stream(self, request: Request, reply: PartialReply, key: str | None) -> None:
        exchange = _Exchange(reply, self._headers(key), self.new_mender())
        token = _exchange.set(exchange)
        try:
            async with aclosing(cast(AsyncGenerator[AIMessage, None], self.chunks(request, reply))) as chunks:
                async for chunk in chunks:
                    reply.add(chunk)
                    await asyncio.sleep(0)  # chunks that arrive in a burst would otherwise keep everyone else waiting
        except Exception as error:
            if translated := _translated(error, exchange.response):
                raise translated from None
            raise
        finally:
            _exchange.reset(token)
            if exchange.response:
                await exchange.response.aclose()

    async def close(self) -> None:
        await self.client.aclose()

    async def look_up(self, url: str) -> dict[str, Any]:
        """The JSON object at a route that only some servers have. Empty if there is none."""
        with suppress(httpx2.HTTPError, ValueError, ServerError):
            response = await self.client.get(url, headers=self._headers(await self.key()), timeout=5)
            if response.is_success and isinstance(found := response.json(), dict):
                return found
        return {}

    def _headers(self, key: str | None) -> dict[str, str]:
        headers = {"accept-encoding": "identity", **(self.key_header(key) if key else {})}
        return headers | {name.lower(): str(value) for name, value in self.endpoint.entry.headers.items()}

    async def _add_headers(self, request: httpx2.Request) -> None:
        if _origin(request.url) not in (self._origin, (self._origin[0], "https", None)):
            raise ServerError(400, f"This address redirects to {request.url.netloc.decode()}, where no key is sent.")
        if exchange := _exchange.get():
            for name in _ambient_headers():
                request.headers.pop(name, None)
            if self.endpoint.entry.headers:  # the key may be among them, and a server would try the placeholder first
                for name in self.key_header(PLACEHOLDER_KEY):
                    request.headers.pop(name, None)
            request.headers.update(exchange.headers)


def _ambient_headers() -> list[str]:
    """The SDKs send the headers in these variables to any address, though they may hold another server's key."""
    texts = (os.environ.get(f"{vendor}_CUSTOM_HEADERS", "") for vendor in ("OPENAI", "ANTHROPIC"))
    return [line.partition(":")[0].strip() for text in texts for line in text.splitlines()]


def _origin(url: httpx2.URL) -> tuple[str, str, int | None]:
    return url.host, url.scheme, url.port


async def _watch(response: httpx2.Response) -> None:
    if exchange := _exchange.get():
        exchange.response, exchange.reply.answered = response, True
        response.stream = _WatchedStream(cast(httpx2.AsyncByteStream, response.stream), exchange)


class _WatchedStream(httpx2.AsyncByteStream):
    """Sees what the SDKs keep to themselves: the stream's size, events that make no chunk, and the `[DONE]`."""

    def __init__(self, stream: httpx2.AsyncByteStream, exchange: _Exchange) -> None:
        self._stream = stream
        self._reply = exchange.reply
        self._mend = exchange.mend

    async def __aiter__(self) -> AsyncIterator[bytes]:
        unfinished: list[bytes] = []
        async for data in self._stream:
            self._reply.count_received(len(data))
            whole, end, rest = data.rpartition(b"\n")
            if end:
                lines, unfinished = b"".join([*unfinished, whole]).split(b"\n"), []
                yield b"".join(self._seen(line) + end for line in lines)
            unfinished.append(rest)
            await asyncio.sleep(0)
        yield self._seen(b"".join(unfinished))

    def _seen(self, line: bytes) -> bytes:
        if not line.startswith(b"data:"):  # a comment that only keeps the connection open is no activity
            return line
        self._reply.on_activity()
        data = line.removeprefix(b"data:").strip()
        self._reply.has_end_marker |= data == b"[DONE]"
        if self._mend and data.startswith(b"{"):
            with suppress(ValueError):  # the SDK will say what is wrong with it
                self._mend(event := json.loads(data))
                return b"data: " + json.dumps(event).encode()
        return line

    async def aclose(self) -> None:
        await self._stream.aclose()


def _translated(error: Exception, response: httpx2.Response | None) -> Exception | None:
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__) and cause not in causes:
        causes.append(cause)
    if ours := next((each for each in causes if isinstance(each, Runaway | ServerError)), None):
        return ours
    if any(isinstance(each, httpx2.RequestError | OSError) for each in causes):
        return Unreachable()
    if response is None:
        return None
    if not response.is_success:
        return ServerError(response.status_code, _body(response), response.headers)
    # The SDKs keep an error event's JSON. LangChain reduces that of the Responses API to a ValueError.
    bodies = (getattr(each, name, None) for each in causes for name in ("body", "details"))
    is_worded = type(error).__name__ in ("ValueError", "OpenAIResponsesServerError")
    body = next(filter(None, bodies), str(error) if is_worded else None)
    return ServerError(200, body) if body else None


def _body(response: httpx2.Response) -> str:
    with suppress(httpx2.ResponseNotRead):
        return response.text
    return ""

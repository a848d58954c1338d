"""Reaches a server over streamable HTTP.

The SDK follows redirects only within the server's origin, and resumes a broken stream with a GET, never a second POST.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp.client.streamable_http import streamable_http_client

from agents.mcp.headers import Fault, Headers
from agents.mcp.surrogates import without_lone_surrogates
from agents.tools.base import NoAnswer, NotReached, ToolFailed
from agents.tools.kinds.http.client import proxy_of

_CONNECT_SECONDS = 10
_GOODBYE_SECONDS = 2


def network_fault(cause: BaseException | None) -> ToolFailed | NoAnswer | None:
    """What the cause of a broken request says about its outcome, if anything."""
    match cause:
        case Fault():
            return cause.verdict
        case httpx2.ConnectError() | httpx2.ConnectTimeout():
            return NotReached(f"Could not connect to {cause.request.url.host}: {str(cause) or 'no answer in time'}.")
        case httpx2.ProxyError():
            return NotReached(f"The proxy did not connect to {cause.request.url.host}: {cause}.")
    return None


@asynccontextmanager
async def open_remote(url: str, headers: Headers, limit: int) -> AsyncIterator[Any]:
    async def inspect(response: httpx2.Response) -> None:
        _check_status(response)
        events = response.headers.get("Content-Type", "").lower().startswith("text/event-stream")
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        if response.headers.get("Content-Encoding", "identity") == "identity":
            response.stream = _Mended(response.stream, limit)
        if not events:
            response.stream = _Capped(response.stream, limit)

    async with (
        httpx2.AsyncClient(
            headers={"Accept-Encoding": "identity", **headers.fixed},  # so that the cap counts what is held in memory
            auth=headers,
            verify=await asyncio.to_thread(ssl.create_default_context),
            proxy=proxy_of(url),
            trust_env=False,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            # Each request gets a new connection: one that the server had just closed would leave its outcome unknown.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=0),
            event_hooks={"request": [_hurry_goodbye], "response": [inspect]},
        ) as client,
        streamable_http_client(
            str(url), http_client=client, max_sse_event_size=limit, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams


async def _hurry_goodbye(request: httpx2.Request) -> None:
    if request.method == "DELETE":
        request.extensions["timeout"] = httpx2.Timeout(_GOODBYE_SECONDS).as_dict()


def _check_status(response: httpx2.Response) -> None:
    code, request = response.status_code, response.request
    # The SDK reads the reason out of a 400, and takes any refusal of its first probe to mean an older server.
    if code <= 400 or request.method != "POST" or request.headers.get("Mcp-Method") == "server/discover":
        return
    if code == 401:  # which `Headers` deals with
        return
    text = f"{request.url.host} answered HTTP {code} {response.reason_phrase}".strip() + "."
    if code in (404, 405) and "Mcp-Session-Id" not in request.headers and request.url.path.rstrip("/").endswith("/sse"):
        text += " The older HTTP+SSE transport is not supported: use the server's streamable HTTP address, often /mcp."
    if code in (404, 429) or (code == 503 and "Retry-After" in response.headers):
        raise Fault(NotReached(text))
    raise Fault(NoAnswer(text) if code in (408, 499) or code >= 500 else ToolFailed(text))


class _Capped(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, limit: int) -> None:
        self._stream = stream
        self._limit = limit

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > self._limit:
                raise Fault(NoAnswer(f"It sent a message of more than {self._limit:,} bytes."))
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


class _Mended(_Capped):
    """Passes on whole lines without lone surrogates. The byte limit applies to each line."""

    async def __aiter__(self) -> AsyncIterator[bytes]:
        held = bytearray()
        async for chunk in self._stream:
            if end := max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1:
                yield without_lone_surrogates(bytes(held) + chunk[:end])
                held.clear()
            held += chunk[end:]
            if len(held) > self._limit:
                raise Fault(NoAnswer(f"It sent a message of more than {self._limit:,} bytes."))
        yield without_lone_surrogates(bytes(held))
